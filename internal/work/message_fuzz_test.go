package work

import (
	"regexp"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/task"
)

var signalLine = regexp.MustCompile("^[*_`\ufeff]*(TASK_(?:DONE|FAILED|SKIPPED))[*_`.]*$")

func FuzzSignal(f *testing.F) {
	for _, message := range []string{
		"Done.\n\n**TASK_DONE**.\r\n", "TASK_DONE\nTASK_FAILED", "TASK_SKIPPED\n1\n2\n3\n4\n5", "I will say TASK_DONE", "> TASK_DONE",
		"Which one?\n\n1. a\n\n- b",
	} {
		f.Add(message)
	}
	f.Fuzz(func(t *testing.T, message string) {
		var want task.Signal
		lines := strings.Split(strings.TrimSpace(message), "\n")
		for i, line := range lines {
			if m := signalLine.FindStringSubmatch(strings.TrimSpace(line)); m != nil && len(lines)-i <= 5 {
				want = task.Signal(m[1])
			}
		}
		if got := task.ParseSignal(message); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		if got := task.ParseSignal(message + "\nTASK_FAILED\n"); got != task.SignalFailed {
			t.Errorf("the last signal lost to %q", got)
		}
		if got := task.ParseSignal(message + strings.Repeat("\nmore", 5)); got != "" {
			t.Errorf("%q counts from above the last five lines", got)
		}
		if got := task.ParseSignal(task.WithoutSignal(message)); got != "" {
			t.Errorf("%q is left for people to read", got)
		}
		if !IsQuestion(message+"\n\nShall I go on?") || IsQuestion(message+"\nx\n\nAll is committed.") {
			t.Error("something other than the last paragraph decides what is a question")
		}
	})
}
