package record

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/task"
)

// Standing is a task as it stood at one moment, as far as a follow-up changes that.
type Standing struct {
	Status    task.Status      `json:"status"`
	Reason    task.Reason      `json:"reason,omitempty"`
	Progress  task.Progress    `json:"progress"`
	Work      Work             `json:"work"`
	Carry     *donecheck.Carry `json:"carry,omitempty"`
	Place     Place            `json:"place"`
	Review    *gate.Review     `json:"review,omitempty"`
	Gate      *gate.State      `json:"gate,omitempty"`
	Flags     []task.Flag      `json:"flags,omitempty"`
	Result    string           `json:"result,omitempty"`
	Diagnosis string           `json:"diagnosis,omitempty"`
	// Counted says for each message that the task had then whether it counted.
	Counted []bool `json:"counted,omitempty"`
}

// Standing returns the task as it stands now. A message that is still to be sent is part of what follows.
func (t *Task) Standing() Standing {
	s := Standing{
		Status: t.Status, Reason: t.Reason, Progress: t.Progress, Work: t.Work, Carry: t.Work.Carry, Place: t.Place,
		Review: t.Review, Gate: t.Gate, Flags: t.Flags, Result: t.Result, Diagnosis: t.Diagnosis,
	}
	for _, m := range t.Messages {
		s.Counted = append(s.Counted, !m.Dropped && (t.Status != task.Done || !m.Unsent()))
	}
	return s
}

// State is the task's at that moment.
func (s Standing) State() task.State {
	return task.State{Status: s.Status, Reason: s.Reason, Progress: s.Progress}
}

// Task returns a task that has nothing but this standing.
func (s Standing) Task() *Task {
	t := &Task{State: s.State()}
	t.GoBack(s)
	return t
}

// GoBack gives the task all of s but its state, which only an event changes. It drops the messages that came later.
func (t *Task) GoBack(s Standing) {
	t.Work, t.Place, t.Review, t.Gate, t.Flags, t.Result, t.Diagnosis = s.Work, s.Place, s.Review, s.Gate, s.Flags, s.Result, s.Diagnosis
	t.Work.Carry = s.Carry
	for i := range t.Messages {
		t.Messages[i].Dropped = i >= len(s.Counted) || !s.Counted[i]
	}
}

// Apply changes the task's state by an event, and what goes with that state.
// A task that is finished or undone gives up its open work, its worktree and its held pushes.
func (t *Task) Apply(e task.Event) (err error) {
	before := *t
	if t.State, err = task.Apply(t.State, e); err != nil {
		return fmt.Errorf("task %d %w", t.ID, err)
	}
	if t.Status.Finished() || t.Status == task.Undone {
		t.Work.Open, t.Work.Carry = false, nil
		t.Place.Worktree = ""
		t.LeaveGate("the task is " + string(t.Status))
	}
	switch e := e.(type) {
	case task.Tell, task.Reset:
		t.requeue(&before)
	case task.Finish:
		t.finish(&before, e.NoChanges)
	case task.Accept, task.Propose:
		t.finish(&before, t.Work.Commits == 0 && t.Work.Left == "" && t.Review == nil)
	case task.Skip:
		if before.FollowsUp() && before.Status == task.InProgress {
			// Its agent has found nothing to do.
			t.finish(&before, true)
		} else if before.FollowsUp() {
			t.giveUpFollowUp(&before)
		}
	}
	return nil
}

// requeue keeps the result that a follow-up builds on. A done task that is reset starts over, and builds on nothing.
func (t *Task) requeue(before *Task) {
	switch {
	case t.FollowsUp() && !before.FollowsUp():
		t.Earlier = append(t.Earlier, before.Standing())
		t.Work, t.Review, t.Flags, t.Result = Work{}, nil, nil, ""
	case !t.FollowsUp() && t.Status == task.Pending:
		t.Earlier = nil
	}
}

// finish adds a result. That of a follow-up keeps the earlier one's flags. If the follow-up is unchanged, the earlier work is still the task's.
func (t *Task) finish(before *Task, unchanged bool) {
	t.addResult()
	if !before.FollowsUp() {
		return
	}
	if unchanged {
		earlier := t.popEarlier()
		earlier.Result = joinSummaries(said(earlier.Result), t.Result)
		earlier.Work.Doubts = append(slices.Clip(earlier.Work.Doubts), FollowUpUnchanged)
		messages := slices.Clone(t.Messages)
		t.GoBack(earlier)
		t.Messages = messages
		return
	}
	kept := slices.DeleteFunc(slices.Clone(t.Earlier[len(t.Earlier)-1].Flags), func(f task.Flag) bool { return slices.Contains(t.Flags, f) })
	t.Flags = append(kept, t.Flags...)
}

// giveUpFollowUp goes back to the earlier result. It says what stays of the follow-up.
func (t *Task) giveUpFollowUp(before *Task) {
	t.GoBack(t.popEarlier())
	switch w := before.Work; {
	case before.LiesInPlace() && (w.Commits > 0 || w.Left != ""):
		t.Work.Doubts = append(slices.Clip(t.Work.Doubts), FollowUpLeft)
		t.Note(fmt.Sprintf("a follow-up was given up, and its work stays in place; to see its commits: git log %s..%s", w.Base.Short(), w.Head.Short()))
	case w.Aside != "":
		t.Note("a follow-up was given up, and its work is on the branch " + w.Aside)
	default:
		t.Note("a follow-up was given up, so the task is done as it was before")
	}
}

// LiesInPlace reports whether the task has unfinished work on the user's own branch.
func (t *Task) LiesInPlace() bool { return t.Work.Open && !t.Place.Isolation.Merges() }

// joinSummaries joins what an agent has said of a result and of its follow-ups.
func joinSummaries(summaries ...string) string {
	return strings.Join(slices.DeleteFunc(summaries, func(s string) bool { return said(s) == "" }), "\n\nIn a follow-up: ")
}

func (t *Task) popEarlier() Standing {
	last := len(t.Earlier) - 1
	earlier := t.Earlier[last]
	t.Earlier = t.Earlier[:last]
	return earlier
}

// Changes lists the changes that make up the task's work, oldest first: its earlier results, and what has followed them.
func (t *Task) Changes() (changes []Change) {
	for _, earlier := range t.Earlier {
		changes = append(changes, earlier.Task().Change())
	}
	return append(changes, t.Change())
}

// Describe sets the fields that follow from the others.
func (t *Task) Describe() {
	var parts []string
	for _, earlier := range t.Earlier {
		parts = append(parts, said(earlier.Result))
	}
	t.Question, t.PullRequest = "", nil
	if t.Proposed != nil {
		t.PullRequest = t.Proposed.PullRequest
	}
	if t.Reason == task.NeedsInput {
		t.Question = said(t.Result)
	} else {
		parts = append(parts, said(t.Result))
	}
	t.Summary, t.Guidance = joinSummaries(parts...), t.Messages.Texts()
	t.Notes, t.Flags = append([]string{}, t.Notes...), append([]task.Flag{}, t.Flags...)
	t.Messages, t.Results = append(Messages{}, t.Messages...), append([]Result{}, t.Results...)
	t.Version = t.version()
}
