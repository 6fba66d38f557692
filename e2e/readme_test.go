package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// blocks joins the code blocks of a language in one section of a page.
func (s scene) blocks(page, heading, language string) string {
	s.Helper()
	content, err := os.ReadFile("../" + page)
	s.check(err)
	_, section, _ := strings.Cut(string(content), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var blocks string
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(section, -1) {
		blocks += match[1]
	}
	if blocks == "" {
		s.Fatalf("%s has no %s block under %q", page, language, heading)
	}
	return blocks
}

func TestReadmeFirstTasks(t *testing.T) {
	s := newScene(t, `echo work >"task-$BELAY_TASK_ID"; git add .; git commit -qm "Task $BELAY_TASK_ID"; echo TASK_DONE`)
	s.asNewcomer()
	s.matches(s.sh(s.blocks("README.md", "First tasks", "sh")), `(?s)belay require-check 'make test'.*Add a logout button +done`)
	s.prints("git log -2 --format=%s; git status --short", "Task 2\nTask 1\n")
	s.prints("belay config get done.committed", "true\n")
}

// asNewcomer removes the project, and makes the scripted agent the user's own default, so that a page's commands run as they are printed.
func (s scene) asNewcomer() {
	s.Helper()
	s.sh(`rm -rf .belay
		printf 'test:\n\ttrue\n' >Makefile; git add Makefile; git commit -qm 'Add a test'
		for dir in "$HOME/.config/belay" "$HOME/Library/Application Support/belay"; do
			mkdir -p "$dir"; printf 'provider: command\ncommand: sh -e $WORK/agent\n' >"$dir/config.yaml"
		done`)
}

func TestTheTutorial(t *testing.T) {
	const page = "docs/tutorial.md"
	s := newScene(t, `case $BELAY_ROLE:$BELAY_TASK_ID:$(cat) in
		gate:*) echo '{"verdict": "approve", "summary": "Fine.", "findings": []}'; exit ;;
		*:1:*) echo button >logout ;;
		*'In SQLite.'*) echo sqlite >sessions ;;
		*) echo 'In Redis or in SQLite?'; echo TASK_QUESTION; exit ;;
		esac; git add .; git commit -qm "Task $BELAY_TASK_ID"; echo TASK_DONE`)
	s.asNewcomer()
	s.sh(s.blocks(page, "In the evening", "sh"))
	s.await("belay events | grep -q 'run 1 ended' && belay status | grep -q 'State: idle'")
	morning := s.sh(s.blocks(page, "In the morning", "sh"))
	if shown := s.blocks(page, "In the morning", "console"); !strings.HasPrefix(morning, shown) {
		t.Errorf("the tutorial shows:\n%s\nbelay prints:\n%s", shown, morning)
	}
	s.matches(morning, `(?s)\+sqlite.*Undid run 2.*Store the sessions \(undone\)`)
	s.prints("git log -1 --format=%s; git status --short", "Task 1\n")
}
