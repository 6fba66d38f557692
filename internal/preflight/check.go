package preflight

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"

	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/text"
)

// The statuses with which a shell ends if it cannot start a program, and if it does not find one.
const notExecutable, notFound = 126, 127

// Lack is what keeps a check command from running at all.
type Lack struct {
	// Name is the program, script or target that is missing. It is "" if the output does not say.
	Name string
	// Said is the line of the output that tells of it.
	Said string
	// Indirect says that the command does not name it, but runs something that does.
	Indirect bool
}

// lacks match how shells and common tools say that they lack what they were asked to run. The first group is its name.
var lacks = []func() *regexp.Regexp{
	text.Pattern(`(?m)^.*?(\S+): (?:command not found|not found|No such file or directory|Permission denied)\r?$`),
	text.Pattern(`(?m)^\S*sh: \d+: (?:cannot open|Can't open|cd: can't cd to) ([^\s:]+).*$`),
	text.Pattern(`(?m)^g?make(?:\[\d+\])?: \*\*\* No rule to make target .([^']+)'\.(?:  Stop\.)?$`),
	text.Pattern(`(?mi)^.*(?:Missing script:|Command|Script not found|Couldn't find a script named|no such command:|unknown command:?) ` +
		`["\x60]([^"\x60]+)["\x60](?: not found.*|\.)?$`),
	text.Pattern(`(?m)^g?make(?:\[\d+\])?: (?:\*\*\* (\S+): No such file or directory\.  Stop\.)$`),
	text.Pattern(`(?m)^\S+: '([^'\s]+)' is not a \w+ command.*$`),
	text.Pattern(`(?mi)^.*(?:unrecognized (?:option|arguments:)|unknown (?:option|flag):?) '?(-[\w-]+).*$`),
	text.Pattern(`(?m)^Error: Cannot find module '/(?:[^']*/)?([^']+)'$`),
	text.Pattern(`(?m)^go (\S+): unknown command$`),
	text.Pattern(`(?m)^\S*python[\d.]*: (?:No module named |can't open file '(?:[^']*/)?)([^\s']+).*$`),
}

// syntaxError matches a shell that cannot read its command.
var syntaxError = text.Pattern(`(?m)^\S*sh: (?:\d+|-c: line \d+): (?:[Ss]yntax error|unexpected EOF).*$`)

// CheckLacks tells a check that cannot run from one that runs and fails. line has exited with code in dir.
func CheckLacks(line string, code int, output, dir string) (Lack, bool) {
	// A script that the command runs may have the error, and be the task.
	_, unreadable := syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).Parse(strings.NewReader(line), "")
	if said := syntaxError().FindString(output); said != "" && unreadable != nil {
		return Lack{Said: said}, true
	}
	unstarted := code == notExecutable || code == notFound
	words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\n;&|()'\"", r) })
	lack := Lack{Said: cmp.Or(text.Line(text.LastLine(output), 300), fmt.Sprintf("it exited with status %d", code)), Indirect: true}
	for i, pattern := range lacks {
		m := pattern().FindStringSubmatch(output)
		// A test's own tools say "No such file" too, so that counts only with the shell's status.
		if m == nil || i == 0 && !unstarted || strings.Contains(m[0], "No rule to make") && !hasMakefile(dir) {
			continue
		}
		named := slices.ContainsFunc(words, func(word string) bool { return word == m[1] || path.Base(word) == m[1] })
		lack = Lack{Name: m[1], Said: text.Line(m[0], 300), Indirect: !named}
		if named {
			return lack, true
		}
	}
	return lack, unstarted
}

// hasMakefile is false in a new project, where the first task may write one.
func hasMakefile(dir string) bool {
	return slices.ContainsFunc([]string{"GNUmakefile", "makefile", "Makefile"}, sandbox.In(dir))
}

// MayBeMadeBy reports whether the work on t may well bring what is lacking: the task names it, or it is a dependency that a fresh worktree lacks.
func (l Lack) MayBeMadeBy(t *record.Task, fresh bool) bool {
	words := strings.FieldsFunc(t.Title+" "+t.Description, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("`'\",;:()", r) })
	named := l.Name != "" && slices.ContainsFunc(words, func(word string) bool {
		word = strings.TrimRight(word, ".")
		// The last part of a path counts only if it is no ordinary word, as "test" is.
		return path.Clean(word) == path.Clean(l.Name) && !strings.Contains(path.Clean(l.Name), "/") ||
			path.Base(word) == path.Base(l.Name) && strings.ContainsAny(word, "./")
	})
	return named || l.Indirect && fresh
}
