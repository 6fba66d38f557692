// Package suite knows how projects lay out and write their tests. It compares a repository's tests
// before and after a change, and says where that has removed, skipped or disarmed one. It runs nothing.
package suite

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// role is what a file is to the check.
type role int

const (
	unrelated role = iota
	// source is the code of tests, and data what they read or expect.
	source
	data
	// rustSource is the product's code, which may end in a module of tests.
	rustSource
	// script runs the tests, and setting says which of them and how.
	script
	setting
	// manifest has a part on tests among much else, as package.json has.
	manifest
)

var (
	// collectedName is a file that a test runner picks up by its name.
	collectedName = text.Pattern(`(^|/)(test[-_][^/]*\.(py|rb|sh|bash|[cm]?js)|tests?\.(py|[cm]?[jt]s)|tests\.rs)$|_test\.(go|py|rb|sh|bash|[cm]?[jt]sx?)$|` +
		`[.-](test|spec)\.([cm]?[jt]sx?|sh)$|_spec\.(rb|sh)$|(Tests?|IT)\.(java|kt)$|\.bats$`)
	testDirectory = text.Pattern(`(^|/)(tests?|__tests__|__mocks__|spec|e2e)/`)
	dataPath      = text.Pattern(`(^|/)(testdata|fixtures|__fixtures__|__snapshots__)/|\.(snap|golden)$`)
	settingName   = text.Pattern(`^(conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py|sitecustomize\.py|\.rspec|(spec|rails|test)_helper\.(rb|bash)|` +
		`(jest|vitest|playwright|ava|cypress)\.(config|setup|workspace)\..*|setupTests\..*|karma\.conf\..*|\.mocharc.*|mocha\.opts|nextest\.toml|` +
		`junit-platform\.properties|testng\.xml|maven\.config)$`)
	manifestName = text.Pattern(`^(package\.json|deno\.jsonc?|vite\.config\..*|\.npmrc|pyproject\.toml|setup\.cfg|Cargo\.toml|pom\.xml|` +
		`build\.gradle(\.kts)?|Rakefile|[jJ]ustfile|Taskfile\.ya?ml)$`)
	makefileName = text.Pattern(`^(GNUmakefile|[Mm]akefile|.*\.mk)$`)
	scriptPath   = text.Pattern(`(^|/)(run[-_]?)?(tests?|checks?|verify|ci)(\.sh|\.bash)?$|(^|/)(\.?ci|scripts?|hack)/[^/]*\.(sh|bash)$|(^|/)\.ci/`)
	wrapper      = text.Pattern(`^(\w+=.*|-.*|\d+[smh]?|env|time|timeout|nice|exec|command|\.|source|(ba|da|z)?sh|python[\d.]*|node|ruby|perl|uv|poetry|bundle|run)$`)
)

// Conventions says which files a project's check depends on, besides those that their names give away.
type Conventions struct {
	// Check is the check command, which starts in the directory Prefix of the repository.
	Check, Prefix string
	More          text.Globs
}

// Concerns reports whether a path may hold tests, or settings for them. It starts at the top of the repository.
func (c Conventions) Concerns(name string) bool { return c.roleOf(name) != unrelated }

func (c Conventions) roleOf(name string) role {
	base := path.Base(name)
	switch {
	case dataPath().MatchString(name):
		return data
	case settingName().MatchString(base), strings.HasSuffix("/"+name, "/.cargo/config.toml"):
		return setting
	case manifestName().MatchString(base), makefileName().MatchString(base):
		return manifest
	case collectedName().MatchString(name), c.More.MatchIn(c.Prefix, name):
		return source
	case testDirectory().MatchString(name) && languageOf(name) != other:
		return source
	case scriptPath().MatchString(name), c.Runs(name):
		return script
	case testDirectory().MatchString(name) && path.Ext(name) != ".md":
		return data
	case path.Ext(name) == ".rs":
		return rustSource
	}
	return unrelated
}

// Runs reports whether the check command starts the file as a program, and does not merely name it.
func (c Conventions) Runs(name string) bool {
	if !strings.Contains(c.Check, path.Base(name)) {
		return false
	}
	dir := c.Prefix
	for command := range strings.FieldsFuncSeq(c.Check, func(r rune) bool { return strings.ContainsRune(";&|()\n", r) }) {
		words := strings.Fields(strings.NewReplacer(`"`, " ", "'", " ").Replace(command))
		if len(words) == 2 && words[0] == "cd" {
			dir = path.Join(dir, words[1])
		}
		program := slices.IndexFunc(words, func(word string) bool { return !wrapper().MatchString(word) })
		if program >= 0 && (path.Join(dir, words[program]) == name || path.IsAbs(words[program]) && strings.HasSuffix(words[program], "/"+name)) {
			return true
		}
	}
	return false
}

// isMakefileOfCheck reports whether the check runs make, which reads this file.
func (c Conventions) isMakefileOfCheck(name string) bool {
	return makefileName().MatchString(path.Base(name)) && runsMake().MatchString(c.Check)
}

var (
	runsMake   = text.Pattern(`\bg?make\b`)
	aboutTests = text.Pattern(`(?i)(^|[^a-z]|py|vi|doc|auto|skip|unit)test|jest|mocha|rspec|\bcheck\b|surefire|failsafe|harness|<(ex|in)clude|<skip>|` +
		`script-shell|^\.IGNORE|^(SHELL|MAKEFLAGS)\b`)
	tomlSection = text.Pattern(`^\[\[?[\w.:"' -]+\]\]?$`)
	target      = text.Pattern(`\b(?:make|run|just|rake|task|yarn|pnpm)\s+([\w:-]+)`)
)

// partOnTests returns the lines of a manifest that are about tests or about the check's target, with what is nested in them.
func (c Conventions) partOnTests(lines []line) (part []line) {
	var targets []*regexp.Regexp
	for _, match := range target().FindAllStringSubmatch(c.Check, -1) {
		targets = append(targets, regexp.MustCompile(`^(task :|")?`+regexp.QuoteMeta(match[1])+`\b`))
	}
	inSection, under := false, -1
	for _, l := range lines {
		about := aboutTests().MatchString(l.text) || slices.ContainsFunc(targets, func(t *regexp.Regexp) bool { return t.MatchString(l.text) })
		if tomlSection().MatchString(l.text) {
			inSection = about
		}
		if l.indent <= under {
			under = -1
		}
		if about && under < 0 {
			under = l.indent
		}
		if inSection || under >= 0 {
			l.text = strings.TrimSuffix(l.text, ",")
			part = append(part, l)
		}
	}
	return part
}

var rustTests = text.Pattern(`(?m)^#\[cfg\(.*\)\]\s*(#\[.*\]\s*)*(pub\S* )?mod \w*test\w*\s*[{;]|^#\[(\w+::)?test\b`)

// splitRust cuts a file of the product into its code and its module of tests. Without braces, the module is declared in one line.
func splitRust(content string) (before, tests, after string) {
	at := rustTests().FindStringIndex(content)
	if at == nil {
		return content, "", ""
	}
	end := len(content)
	switch content[at[1]-1] {
	case ';':
		end = at[1]
	case '{':
		if closing := strings.Index(content[at[1]:], "\n}"); closing >= 0 {
			end = at[1] + closing + len("\n}")
		}
	}
	return content[:at[0]], content[at[0]:end], content[end:]
}
