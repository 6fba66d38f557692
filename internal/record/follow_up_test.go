package record

import (
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
)

func apply(t *testing.T, to *Task, events ...task.Event) {
	t.Helper()
	for _, e := range events {
		if err := to.Apply(e); err != nil {
			t.Fatal(err)
		}
	}
	to.Describe()
}

// work makes an attempt that ends at head, and is done unless a reason is given. With an empty head it commits nothing.
func work(t *testing.T, on *Task, head git.OID, said string, reason task.Reason) {
	t.Helper()
	on.Attempts++
	apply(t, on, task.Start{})
	on.Messages.MarkSent(on.Attempts)
	on.Work, on.Result = Work{Open: true, Base: "base", Head: head, Commits: min(len(head), 1)}, said+"\nTASK_DONE"
	if reason != "" {
		apply(t, on, task.Stop{Reason: reason})
		return
	}
	for _, step := range task.Steps() {
		apply(t, on, task.Pass{Step: step, Commit: "any"})
	}
	apply(t, on, task.Finish{NoChanges: head == ""})
}

// followedUp is a task that was done at the commit "one", and has been told more.
func followedUp(t *testing.T) *Task {
	t.Helper()
	told := &Task{State: task.State{Status: task.Pending}, Flags: []task.Flag{{Guard: task.Tests}}}
	work(t, told, "one", "Made it.", "")
	if err := told.AddMessage("Rename it", ""); err != nil {
		t.Fatal(err)
	}
	apply(t, told, task.Tell{})
	return told
}

func heads(changes []Change) (heads []git.OID) {
	for _, c := range changes {
		heads = append(heads, c.Head)
	}
	return heads
}

func TestAFollowUpAddsToTheResult(t *testing.T) {
	got := followedUp(t)
	work(t, got, "two", "Renamed it.", "")
	if want := []git.OID{"one", "two"}; !slices.Equal(heads(got.Changes()), want) || len(got.Results) != 2 || got.Results[0].Head != "one" {
		t.Errorf("the changes are %v and the results %+v, want %v", heads(got.Changes()), got.Results, want)
	}
	if got.Summary != "Made it.\n\nIn a follow-up: Renamed it." || len(got.Flags) != 1 {
		t.Errorf("the summary is %q and the flags are %v", got.Summary, got.Flags)
	}
}

func TestAFollowUpThatIsGivenUpLeavesTheEarlierResult(t *testing.T) {
	got := followedUp(t)
	work(t, got, "two", "Broke it.", task.CheckFailed)
	apply(t, got, task.Skip{})
	if got.Status != task.Done || got.Work.Head != "one" || got.Summary != "Made it." || len(got.Results) != 1 || len(got.Flags) != 1 {
		t.Errorf("the task is %+v", got)
	}
	if !slices.Contains(got.Doubts(), FollowUpLeft) || !got.Messages.EndsDropped() {
		t.Errorf("its commit is still in place, and the doubts are %q", got.Doubts())
	}
	if len(got.Guidance) != 0 || len(got.Messages) != 1 {
		t.Errorf("the message should be on record and count no more, but guidance is %q and the messages are %+v", got.Guidance, got.Messages)
	}
}

func TestAFollowUpThatChangesNothingKeepsTheWork(t *testing.T) {
	got := followedUp(t)
	work(t, got, "", "It has that name already.", "")
	if got.Outcome() != "done" || got.Work.Head != "one" || got.Summary != "Made it.\n\nIn a follow-up: It has that name already." || !slices.Contains(got.Doubts(), FollowUpUnchanged) {
		t.Errorf("the task is %s at %s, with the summary %q", got.Outcome(), got.Work.Head, got.Summary)
	}
}

func TestAResetOfADoneTaskBuildsOnNothing(t *testing.T) {
	got := followedUp(t)
	work(t, got, "two", "Renamed it.", "")
	apply(t, got, task.Reset{})
	if got.FollowsUp() || got.Earlier != nil || len(got.Results) != 2 {
		t.Errorf("the task builds on %+v, and has %d results on record", got.Earlier, len(got.Results))
	}
}

func TestAQuestionIsNoSummary(t *testing.T) {
	got := followedUp(t)
	work(t, got, "", "To what?\n1. a\n2. b", task.NeedsInput)
	if got.Question != "To what?\n1. a\n2. b" || got.Summary != "Made it." {
		t.Errorf("the question is %q, and the summary %q", got.Question, got.Summary)
	}
}

func TestBadMessagesAreRefused(t *testing.T) {
	full := &Task{}
	for range MaxText / MaxMessage {
		if err := full.AddMessage(strings.Repeat("x", MaxMessage), ""); err != nil {
			t.Fatal(err)
		}
	}
	for want, tt := range map[string]struct {
		to   *Task
		text string
	}{
		"is empty":       {&Task{}, " \r\n"},
		"over 1 MiB":     {&Task{}, strings.Repeat("x", MaxMessage+1)},
		"as UTF-8":       {&Task{}, "caf\xe9"},
		"not plain text": {&Task{}, "a\x00b"},
		"together":       {full, "x"},
	} {
		before := len(tt.to.Messages)
		if err := tt.to.AddMessage(tt.text, ""); fault.KindOf(err) != fault.Usage || !strings.Contains(err.Error(), want) || len(tt.to.Messages) != before {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
	}
}

func TestAnAgentThatSkipsAFollowUpDropsNoMessage(t *testing.T) {
	got := followedUp(t)
	got.Attempts++
	apply(t, got, task.Start{})
	got.Messages.MarkSent(got.Attempts)
	if err := got.AddMessage("And move it", ""); err != nil {
		t.Fatal(err)
	}
	got.Result = "No need.\nTASK_SKIPPED"
	apply(t, got, task.Skip{})
	if !slices.Equal(got.Messages.Unsent(), []string{"And move it"}) || !strings.HasSuffix(got.Summary, "No need.") {
		t.Errorf("the messages are %+v, and the summary is %q", got.Messages, got.Summary)
	}
}

func TestAFollowUpDoesNotHideAnOverruledReview(t *testing.T) {
	got := followedUp(t)
	got.Earlier[0].Review = &gate.Review{}
	got.Earlier[0].Review.Verdict = task.Overruled
	work(t, got, "two", "Renamed it.", "")
	if !slices.Contains(got.Doubts(), Overruled) {
		t.Errorf("the doubts are %q", got.Doubts())
	}
}
