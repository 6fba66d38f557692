package testcmd

import (
	"maps"
	"slices"
	"testing"
)

func TestFind(t *testing.T) {
	const jest = `{"scripts": {"test": "jest"}}`
	type files = map[string]string
	for _, tt := range []struct {
		files files
		want  string
	}{
		{files{"README.md": ""}, ""},
		{files{"go.mod": "", "a/a_test.go": ""}, "go test ./..."},
		{files{"go.mod": "", "main.go": ""}, ""},
		{files{"Cargo.toml": ""}, "cargo test"},
		{files{"package.json": jest}, "npm test"},
		{files{"package.json": "\uFEFF" + jest + "\r\n", "pnpm-lock.yaml": ""}, "pnpm test"},
		{files{"package.json": `{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}`}, ""},
		{files{"package.json": `{"scripts": `}, ""},
		{files{"tests/test_a.py": ""}, "pytest"},
		{files{"a_test.py": "", "uv.lock": ""}, "uv run pytest"},
		{files{"latest_a.py": ""}, ""},
		{files{"Makefile": "all:\r\n\r\nlint test: all\r\n"}, "make test"},
		{files{"Makefile": "test := 1\npretest:\ntest-all:\n"}, ""},
		{files{"GNUmakefile": "all:\n", "Makefile": "test:\n"}, ""},
		{files{"gradlew": ""}, "./gradlew test"},
	} {
		project := Project{Names: slices.Collect(maps.Keys(tt.files)), Read: func(name string) (string, error) { return tt.files[name], nil }}
		if got, err := project.Find(); got != tt.want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", tt.files, got, err, tt.want)
		}
	}
}
