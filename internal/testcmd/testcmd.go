// Package testcmd finds the command that runs a project's tests, from the files that the project has.
package testcmd

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// MaxFile bounds a package.json or a Makefile that is read.
const MaxFile = 4 << 20

var (
	pythonTest = text.Pattern(`(^|/)test_[^/]*\.py$|_test\.py$`)
	makeTarget = text.Pattern(`(?m)^([\w.-]+ +)*test( +[\w.-]+)* *:([^=]|$)`)
)

// Project is the files of a project, named from its directory.
type Project struct {
	Names []string
	Read  func(name string) (string, error)
}

// Find returns the test command, or "" if the files call for none.
func (p Project) Find() (string, error) {
	// Without a test file, go test would pass on anything that compiles.
	if p.has("go.mod") && p.hasAny(func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		return "go test ./...", nil
	} else if p.has("Cargo.toml") {
		return "cargo test", nil
	}
	manifest, err := p.readFirst("package.json")
	switch {
	case err != nil:
		return "", err
	case hasTestScript(manifest):
		return p.byFile("npm test", choice{"pnpm-lock.yaml", "pnpm test"}, choice{"yarn.lock", "yarn test"}, choice{"bun.lock", "bun run test"}), nil
	case p.hasAny(pythonTest().MatchString):
		return p.byFile("pytest", choice{"uv.lock", "uv run pytest"}, choice{"poetry.lock", "poetry run pytest"}, choice{"Pipfile.lock", "pipenv run pytest"}), nil
	}
	// make reads only the first of its files that exists.
	makefile, err := p.readFirst("GNUmakefile", "makefile", "Makefile")
	if err != nil {
		return "", err
	} else if makeTarget().MatchString(makefile) {
		return "make test", nil
	}
	return p.byFile("", choice{"gradlew", "./gradlew test"}, choice{"mvnw", "./mvnw test"}, choice{"pom.xml", "mvn test"},
		choice{".rspec", "bundle exec rspec"}, choice{"mix.exs", "mix test"}), nil
}

// choice is the command for a project that has a file.
type choice struct{ file, command string }

func (p Project) byFile(otherwise string, choices ...choice) string {
	if i := slices.IndexFunc(choices, func(c choice) bool { return p.has(c.file) }); i >= 0 {
		return choices[i].command
	}
	return otherwise
}

func (p Project) has(name string) bool { return slices.Contains(p.Names, name) }

func (p Project) hasAny(matches func(string) bool) bool { return slices.ContainsFunc(p.Names, matches) }

func (p Project) readFirst(names ...string) (string, error) {
	i := slices.IndexFunc(names, p.has)
	if i < 0 {
		return "", nil
	}
	content, err := p.Read(names[i])
	return strings.TrimPrefix(content, "\uFEFF"), err
}

// hasTestScript reports whether npm test runs anything. The script that npm init writes does not count.
func hasTestScript(packageJSON string) bool {
	var manifest struct{ Scripts struct{ Test string } }
	err := json.Unmarshal([]byte(packageJSON), &manifest)
	return err == nil && manifest.Scripts.Test != "" && !strings.Contains(manifest.Scripts.Test, "no test specified")
}
