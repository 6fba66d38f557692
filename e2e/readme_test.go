package e2e

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// readmeBlocks joins the code blocks of a language in one section of the README.
func (s scene) readmeBlocks(heading, language string) string {
	s.Helper()
	readme, err := os.ReadFile("../README.md")
	s.check(err)
	_, section, _ := strings.Cut(string(readme), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var blocks string
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(section, -1) {
		blocks += match[1]
	}
	if blocks == "" {
		s.Fatalf("the README has no %s block under %q", language, heading)
	}
	return blocks
}

func TestReadmeFirstTasks(t *testing.T) {
	s := newScene(t, `echo work >"task-$BELAY_TASK_ID"; git add .; git commit -qm "Task $BELAY_TASK_ID"; echo TASK_DONE`)
	// The scripted agent is the user's own default, so the commands run as they are printed.
	s.sh(`rm -rf .belay
		printf 'test:\n\ttrue\n' >Makefile; git add Makefile; git commit -qm 'Add a test'
		for dir in "$HOME/.config/belay" "$HOME/Library/Application Support/belay"; do
			mkdir -p "$dir"; printf 'provider: command\ncommand: sh -e $WORK/agent\n' >"$dir/config.yaml"
		done`)
	s.matches(s.sh(s.readmeBlocks("First tasks", "sh")), `(?s)belay require-check 'make test'.*Add a logout button +done`)
	s.prints("git log -2 --format=%s; git status --short", "Task 2\nTask 1\n")
	s.prints("belay config get done.committed", "true\n")
}

func TestReadmeTranscriptIsTheDemos(t *testing.T) {
	s := newScene(t, "")
	clock := regexp.MustCompile(`(?m)^\d\d:\d\d:\d\d `)
	output := s.sh("belay demo")
	rest := strings.Split(clock.ReplaceAllString(output, ""), "\n")
	for line := range strings.SplitSeq(clock.ReplaceAllString(s.readmeBlocks("What it looks like", "console"), ""), "\n") {
		at := slices.Index(rest, line)
		if at < 0 {
			t.Fatalf("the demo does not print this line of the README, or not in its order:\n%s\nit prints:\n%s", line, output)
		}
		rest = rest[at+1:]
	}
}
