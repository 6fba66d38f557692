package reproduce

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// maxManifest bounds a package.json or a Makefile that is read.
const maxManifest = 4 << 20

var (
	testFile = text.Pattern(`(^|/)(tests?|__tests__|specs?|testdata)/|_(test|spec)\.\w+$|\.(test|spec)\.\w+$|` +
		`(^|/)(test[_.-][^/]*|conftest\.py)$`)
	pythonTest = text.Pattern(`(^|/)test_[^/]*\.py$|_test\.py$`)
	makeTarget = text.Pattern(`(?m)^([\w.-]+ +)*test( +[\w.-]+)* *:([^=]|$)`)
)

func isTest(path string) bool { return testFile().MatchString(path) }

// hasTestScript reports whether npm test runs anything. The script that npm init writes does not count.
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
	manifest, err := read("package.json")
	if err != nil {
		return "", err
	}
	if hasTestScript(manifest) {
		return "npm test", nil
	}
	if r.hasAny(s, pythonTest().MatchString) {
		return r.pytestCommand(s), nil
	}
	// make reads only the first of its files that exists.
	names := runnerFiles["make"]
	i := slices.IndexFunc(names, func(name string) bool { return r.has(s, name) })
	if i < 0 {
		return "", nil
	}
	makefile, err := read(names[i])
	if err != nil || !makeTarget().MatchString(makefile) {
		return "", err
	}
	return "make test", nil
}

// pytestCommand runs pytest through the package manager whose lock file s has.
func (r *reproduction) pytestCommand(s side) string {
	switch {
	case r.has(s, "uv.lock"):
		return "uv run pytest"
	case r.has(s, "poetry.lock"):
		return "poetry run pytest"
	case r.has(s, "Pipfile.lock"):
		return "pipenv run pytest"
	}
	return "pytest"
}
