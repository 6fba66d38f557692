package reproduce

import (
	"testing"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/testkit/gittest"
)

func TestMain(m *testing.M) { gittest.Main(m) }

func TestTheTestCommandIsDetected(t *testing.T) {
	type files = map[string]string
	const script = `{"scripts": {"test": "jest"}}`
	for name, c := range map[string]struct {
		files               files
		prefix, check, want string
	}{
		"the check comes first":  {files: files{"Cargo.toml": ""}, check: "just test", want: "just test"},
		"Go":                     {files: files{"go.mod": "", "a/a_test.go": "", "Makefile": "test:"}, want: "go test ./..."},
		"Go without a test":      {files: files{"go.mod": "", "a.go": ""}},
		"Cargo":                  {files: files{"Cargo.toml": "", "package.json": script}, want: "cargo test"},
		"npm":                    {files: files{"package.json": script}, want: "npm test"},
		"npm with a BOM":         {files: files{"package.json": "\uFEFF" + script}, want: "npm test"},
		"npm init's script":      {files: files{"package.json": `{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}`}},
		"npm's test directory":   {files: files{"package.json": `{"scripts": {}, "directories": {"test": "test"}}`}},
		"pytest":                 {files: files{"tests/test_a.py": ""}, want: "pytest"},
		"pytest through uv":      {files: files{"a_test.py": "", "uv.lock": ""}, want: "uv run pytest"},
		"Python without a test":  {files: files{"latest_a.py": ""}},
		"make":                   {files: files{"Makefile": "all:\ncheck test: all\n"}, want: "make test"},
		"make's variable":        {files: files{"Makefile": "test := 1\nunit-test:\n"}},
		"make's first choice":    {files: files{"GNUmakefile": "all:", "Makefile": "test:"}},
		"in a subdirectory":      {files: files{"Cargo.toml": "", "web/package.json": script}, prefix: "web/", want: "npm test"},
		"tests of another place": {files: files{"api/go.mod": "", "cli/a_test.go": ""}, prefix: "api/"},
	} {
		t.Run(name, func(t *testing.T) {
			project := gittest.New(t)
			for path, content := range c.files {
				project.Write(path, content)
			}
			project.Sh("git add .; git commit -qm files")
			repo, err := git.Open(t.Context(), project.Dir)
			if err != nil {
				t.Fatal(err)
			}
			r := &reproduction{Job: Job{Settings: &config.Config{Check: c.check}}, scratch: repo, prefix: c.prefix}
			r.original.flat = git.OID(project.Git("rev-parse", "HEAD"))
			if r.original.files, err = repo.Tree(t.Context(), r.original.flat); err != nil {
				t.Fatal(err)
			}
			if got, err := r.testCommand(t.Context()); got != c.want || err != nil {
				t.Errorf("got %q, %v; want %q", got, err, c.want)
			}
		})
	}
}
