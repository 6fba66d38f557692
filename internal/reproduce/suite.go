package reproduce

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// maxManifest bounds a package.json or a Makefile that is read.
const maxManifest = 4 << 20

var (
	testFile   = regexp.MustCompile(`(^|/)(tests?|__tests__|specs?|testdata)/|_(test|spec)\.\w+$|\.(test|spec)\.\w+$|(^|/)(test[_.-][^/]*|conftest\.py)$`)
	pythonTest = regexp.MustCompile(`(^|/)test_[^/]*\.py$|_test\.py$`)
	makeTarget = regexp.MustCompile(`(?m)^([\w.-]+ +)*test( +[\w.-]+)* *:([^=]|$)`)
)

func isTest(path string) bool { return testFile.MatchString(path) }

// hasTestScript passes over the script that npm init writes, which only fails.
func hasTestScript(packageJSON string) bool {
	var manifest struct{ Scripts struct{ Test string } }
	err := json.Unmarshal([]byte(strings.TrimPrefix(packageJSON, "\uFEFF")), &manifest)
	return err == nil && manifest.Scripts.Test != "" && !strings.Contains(manifest.Scripts.Test, "no test specified")
}

// testCommand is the check command, or else the one that the original's files call for, or "".
func (r *reproduction) testCommand(ctx context.Context) (string, error) {
	s := r.original
	read := func(name string) (string, error) {
		content, _, err := r.scratch.Show(ctx, s.flat, r.prefix+name, maxManifest)
		return content, err
	}
	switch {
	case r.Settings.Check != "":
		return r.Settings.Check, nil
	case r.has(s, "go.mod") && r.hasAny(s, func(name string) bool { return strings.HasSuffix(name, "_test.go") }):
		// Without a test file it would pass on anything that compiles.
		return "go test ./...", nil
	case r.has(s, "Cargo.toml"):
		return "cargo test", nil
	}
	if manifest, err := read("package.json"); err != nil || hasTestScript(manifest) {
		return "npm test", err
	}
	if r.hasAny(s, pythonTest.MatchString) {
		for _, tool := range [][2]string{{"uv.lock", "uv run "}, {"poetry.lock", "poetry run "}, {"Pipfile.lock", "pipenv run "}} {
			if r.has(s, tool[0]) {
				return tool[1] + "pytest", nil
			}
		}
		return "pytest", nil
	}
	names := []string{"GNUmakefile", "makefile", "Makefile"}
	if i := slices.IndexFunc(names, func(name string) bool { return r.has(s, name) }); i >= 0 {
		if makefile, err := read(names[i]); err != nil || makeTarget.MatchString(makefile) {
			return "make test", err
		}
	}
	return "", nil
}
