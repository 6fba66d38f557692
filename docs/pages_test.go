package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/cli"
)

const readme = "../README.md"

var (
	link        = regexp.MustCompile(`\]\(([^):]+)\)`)
	headingLine = regexp.MustCompile(`(?m)^#+ (.+)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
	shellBlock  = regexp.MustCompile("(?s)```sh\n(.*?)```")
	shellLine   = regexp.MustCompile(`(?m)^belay ([^#\n]+)`)
	codeSpan    = regexp.MustCompile("`belay ([^`]+)`")
	quoted      = regexp.MustCompile(`'[^']*'|"[^"]*"`)
	longFlag    = regexp.MustCompile(`--([a-z-]+)`)
)

func pages(t *testing.T) []string {
	t.Helper()
	found, err := filepath.Glob("*.md")
	if err != nil {
		t.Fatal(err)
	}
	return found
}

// captures lists the first group of each match.
func captures(pattern *regexp.Regexp, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// anchor is the fragment that GitHub gives a heading.
func anchor(heading string) string {
	return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
}

func TestRelativeLinksResolve(t *testing.T) {
	for _, page := range append(pages(t), readme, "../SECURITY.md", "../CHANGELOG.md") {
		for _, target := range captures(link, read(t, page)) {
			file, fragment, _ := strings.Cut(target, "#")
			path := page
			if file != "" {
				path = filepath.Join(filepath.Dir(page), file)
			}
			named := func(heading string) bool { return anchor(heading) == fragment }
			if _, err := os.Stat(path); err != nil {
				t.Errorf("%s links to %s: %v", page, target, err)
			} else if fragment != "" && !slices.ContainsFunc(captures(headingLine, read(t, path)), named) {
				t.Errorf("%s links to %s, which has no such heading", page, target)
			}
		}
	}
}

func TestReadmeListsEveryPage(t *testing.T) {
	links := captures(link, read(t, readme))
	for _, page := range pages(t) {
		if !slices.Contains(links, "docs/"+page) {
			t.Errorf("add docs/%s to the README's table", page)
		}
	}
}

func TestCommandsInPagesExist(t *testing.T) {
	root := cli.Root()
	root.InitDefaultCompletionCmd()
	for _, page := range append(pages(t), readme) {
		text := read(t, page)
		scripts := strings.Join(captures(shellBlock, text), "")
		for _, line := range append(captures(codeSpan, text), captures(shellLine, scripts)...) {
			requireCommand(t, root, page, line)
		}
	}
}

// requireCommand returns the command that a line calls, and requires that it has the line's flags.
func requireCommand(t *testing.T, root *cobra.Command, where, line string) *cobra.Command {
	t.Helper()
	words, _, _ := strings.Cut(quoted.ReplaceAllString(line, "TEXT"), " -- ")
	cmd, rest, err := root.Find(strings.Fields(words))
	if err != nil || cmd.HasSubCommands() && len(rest) > 0 && !strings.HasPrefix(rest[0], "-") {
		t.Errorf("%s names an unknown command: belay %s", where, line)
		return nil
	}
	for _, name := range captures(longFlag, words) {
		if cmd.Flag(name) == nil {
			t.Errorf("%s gives %s the unknown flag --%s", where, cmd.CommandPath(), name)
		}
	}
	return cmd
}

var exampleCall = regexp.MustCompile(`(?m)(?:^ *|\| |-- )belay ([^|#\n]+)`)

var redirection = regexp.MustCompile(` (\d?[<>]|&&).*`)

// requireArguments requires that the command of a line takes its arguments.
func requireArguments(t *testing.T, line string) {
	cmd, rest, err := cli.Root().Find(strings.Fields(redirection.ReplaceAllString(quoted.ReplaceAllString(line, "TEXT"), "")))
	if err == nil {
		err = cmd.ParseFlags(rest)
	}
	if err == nil {
		err = cmd.ValidateArgs(cmd.Flags().Args())
	}
	if err != nil {
		t.Errorf("belay %s: %v", line, err)
	}
}

func TestEveryCommandHasAnExampleOfItself(t *testing.T) {
	root := cli.Root()
	for waiting := root.Commands(); len(waiting) > 0; waiting = waiting[1:] {
		cmd := waiting[0]
		waiting = append(slices.Clip(waiting), cmd.Commands()...)
		shown := cmd.HasSubCommands() || cmd.Hidden
		for _, line := range captures(exampleCall, cmd.Example) {
			shown = requireCommand(t, root, cmd.CommandPath(), line) == cmd || shown
			requireArguments(t, line)
		}
		if !shown {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
	}
}
