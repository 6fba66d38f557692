package api

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/task"
)

func TestEveryActionHasACommand(t *testing.T) {
	source, err := os.ReadFile("../task/remedy.go")
	if err != nil {
		t.Fatal(err)
	}
	actions := regexp.MustCompile(`Action = "(\w+)"`).FindAllSubmatch(source, -1)
	if len(actions) <= len(commands) {
		t.Errorf("found %d actions for %d commands and OtherProgram", len(actions), len(commands))
	}
	for _, action := range actions {
		if command := Command(task.Action(action[1]).For(7, "x")); command == "" || strings.ContainsAny(command, "{}") {
			t.Errorf("%s is spelled %q", action[1], command)
		}
	}
}

func TestArgumentsStayText(t *testing.T) {
	back := task.Git.With("switch", "a b; rm {id}")
	back.Then = new(task.Disown.For(7, "$(x)", "{args}"))
	if got, want := Command(back), `git switch 'a b; rm {id}' && belay task disown 7 '$(x)' '{args}'`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAWrappedErrorKeepsItsRemedy(t *testing.T) {
	err := fmt.Errorf("first: %w\nlast", task.ResetTask.For(7).To("go on with").Mends(errors.New("it failed")))
	if got, want := Message(err), "first: it failed; go on with: belay task reset 7\nlast"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
