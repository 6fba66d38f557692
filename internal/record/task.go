// Package record holds what a project has on record: its tasks, their decisions and their provenance.
// The store reads and writes these types, and the front ends show them.
package record

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Limits on what a task holds.
const (
	MaxTitle        = 1000
	MaxText         = 16 << 20
	MaxPriority     = 1_000_000
	DefaultPriority = 100
)

// Task is one piece of work for an agent.
type Task struct {
	ID          task.ID `json:"id"`
	Title       string  `json:"title"`
	Description string  `json:"description"`
	// Priority orders the tasks that can run: the lowest number goes first.
	Priority  int         `json:"priority"`
	DependsOn []task.ID   `json:"depends_on"`
	Status    task.Status `json:"status"`
	Reason    task.Reason `json:"reason"`
	Attempts  int         `json:"attempts"`
	// Notes are belay's remarks on the task, and Guidance is a person's for the agent.
	Notes    []string `json:"notes"`
	Guidance []string `json:"guidance"`
	// Diagnosis says why the last attempt did not finish.
	Diagnosis string `json:"diagnosis"`
	// Result is the agent's last message, after what it reported in earlier turns. With reason needs_input, it is its question.
	Result string `json:"result"`
	Work   Work   `json:"work"`
	Place  Place  `json:"place"`
	Own
	// Review is nil until something of the task has been reviewed.
	Review    *gate.Review `json:"review"`
	Gate      *gate.State  `json:"-"`
	CreatedAt time.Time    `json:"created_at"`
	UpdatedAt time.Time    `json:"updated_at"`
}

// Own is what belay do and belay wrap give a task. It holds for every attempt and review of it.
type Own struct {
	// Settings take the place of the project's. An empty value is the default.
	Settings map[string]string `json:"settings,omitempty"`
	// Wraps is the command of an interactive session, which stands for the agent.
	Wraps []text.Raw `json:"wraps,omitempty"`
	// OneOff says that the task is no part of the project's list.
	OneOff bool `json:"one_off,omitempty"`
}

// Session is the command of belay wrap as a shell would read it.
func (o Own) Session() string { return text.ShellLine(text.Convert[string](o.Wraps)) }

// Work is what a task's attempts have put into the repository.
type Work struct {
	// Open says that the work is neither delivered nor set aside, so that the
	// next attempt is measured from the same Base.
	Open    bool    `json:"open"`
	Base    git.OID `json:"base"`
	Head    git.OID `json:"head"`
	Branch  string  `json:"branch"`
	Commits int     `json:"commits"`
	// Own lists the task's commits, where not all from Base to Head are.
	Own []git.OID `json:"own,omitempty"`
	// LandedOn is the branch that has a done task's commits, where its agent left the one that the run was on.
	LandedOn string `json:"landed_on,omitempty"`
	// On is the branch that unfinished work was left on, unless a person has let it go on elsewhere.
	On string `json:"on,omitempty"`
	// Left summarises what was outstanding when the last attempt ended.
	Left string `json:"left"`
	// Operation is the merge, rebase or the like that the last attempt ended in the middle of.
	Operation git.Operation `json:"operation,omitempty"`
	// Next is the command that delivers the work, where trying again would not.
	Next string `json:"next,omitempty"`
	// Saved is the latest recovery ref with the task's work, and Aside the
	// branch that it was set aside on.
	Saved git.Ref `json:"saved,omitempty"`
	Aside string  `json:"aside,omitempty"`
	// Origins names, for each path that held the user's edits when the task
	// took it over, the snapshot that has them.
	Origins map[text.Raw]git.OID `json:"origins,omitempty"`
	// Unattributed are paths that changed while no run was watching: they may be the user's. They are sorted.
	Unattributed []text.Raw `json:"unsure,omitempty"`
	// Carry backs up the carry file, which an agent can reach.
	Carry *donecheck.Carry `json:"-"`
}

// Paths lists the uncommitted paths that are blamed on the task.
func (w Work) Paths() []text.Raw {
	if w.Carry == nil {
		return nil
	}
	return text.Convert[text.Raw](w.Carry.Paths)
}

// Owns reports whether a commit between Base and Head is the task's.
func (w Work) Owns(commit git.OID) bool { return w.Own == nil || slices.Contains(w.Own, commit) }

// ClearLeft records that nothing of what the last attempt left is outstanding any more.
func (w *Work) ClearLeft() { w.Left, w.Operation = "", "" }

// LeftUnfinished reports whether the last attempt ended in the middle of op.
func (w Work) LeftUnfinished(op git.Operation) bool { return op != "" && w.Operation == op }

// Branch is the name of the task's own branch. feature is "" outside one.
func (t *Task) Branch(feature string) string {
	return strings.TrimRight(text.Head(task.BranchPrefix+t.ID.String()+"-"+task.Slug(feature+" "+t.Title), 60), "-")
}

// Validate checks what a person may have typed.
func (t *Task) Validate() error {
	switch {
	case strings.TrimSpace(t.Title) == "":
		return fault.Usage.Errorf("a task needs a title")
	case utf8.RuneCountInString(t.Title) > MaxTitle:
		return fault.Usage.Errorf("the title is over %d characters; put the detail in --desc", MaxTitle)
	case len(t.Description) > MaxText:
		return fault.Usage.Errorf("the description is over %d MiB; commit it as a file and name that instead", MaxText>>20)
	case !utf8.ValidString(t.Title+t.Description) || strings.ContainsRune(t.Title+t.Description, 0):
		return fault.Usage.Errorf("the task is not plain text; save it as UTF-8")
	case t.Priority < 0 || t.Priority > MaxPriority:
		return fault.Usage.Errorf("priority %d is out of range; use 0 (first) to %d", t.Priority, MaxPriority)
	}
	return nil
}

// Note adds the remarks that the task does not have yet.
func (t *Task) Note(notes ...string) {
	for _, note := range notes {
		if note != "" && !slices.Contains(t.Notes, note) {
			t.Notes = append(t.Notes, note)
		}
	}
}

// Outcome is the status as people read it, such as "failed (timed_out)".
func (t *Task) Outcome() string {
	if t.Reason == "" {
		return string(t.Status)
	}
	return string(t.Status) + " (" + string(t.Reason) + ")"
}

// Reopens reports whether the task's review or delivery can be repeated without its agent.
func (t *Task) Reopens() bool {
	return t.Reason.AtGate() && (t.Gate != nil || t.Place.Isolation.Merges() && t.Work.Open)
}

// Next is the command that moves the task on, or "" if it needs none.
func (t *Task) Next() string {
	id := t.ID.String()
	switch {
	case t.Reason == task.NeedsInput:
		return "belay task reset " + id + ` --note "ANSWER"`
	case t.Gate != nil && t.Reason == task.ReviewUnavailable && t.Review.Verdict == task.TooLarge:
		return "belay review approve " + id + ` --reason "WHY"`
	case t.Reason == task.NotDelivered && t.Work.Next != "":
		return t.Work.Next
	case t.Reopens() && t.Reason != task.ReviewRejected:
		return "belay review retry " + id
	case t.Wraps != nil && t.Reason == task.AgentExited && t.Gate != nil && len(t.Gate.Held) > 0:
		// A held push may be why the command failed, and would be again.
		return "belay wrap -- true"
	case t.Wraps != nil && (t.Status == task.Failed || t.Status == task.Pending):
		return "belay wrap -- " + text.Line(t.Session(), 200)
	case t.Status == task.Failed:
		return "belay task reset " + id
	case t.Status == task.Pending:
		return "belay run"
	}
	return ""
}

// Disown is the command that takes paths back from the task, whose project is at prefix in its repository.
func (t *Task) Disown(prefix string, paths []text.Raw) string {
	const most = 10
	words := []string{"belay", "task", "disown", t.ID.String()}
	if len(paths) > most {
		return text.ShellLine(words) + " PATH..."
	}
	for _, path := range paths {
		name := git.FromPrefix(prefix, string(path))
		if strings.HasPrefix(name, "-") {
			name = "./" + name
		}
		words = append(words, name)
	}
	return text.ShellLine(words)
}

// Move changes the task's status, if that is a legal step. Only an attempt leads
// to failed, and only that, a pull request of approved work or Accept to done.
func (t *Task) Move(to task.Status, why task.Reason) error {
	from := map[task.Status][]task.Status{
		task.Pending:    {task.Pending, task.InProgress, task.Done, task.Failed, task.Skipped},
		task.InProgress: {task.Pending},
		task.Done:       {task.InProgress},
		task.Failed:     {task.InProgress},
		task.Skipped:    {task.Pending, task.InProgress, task.Failed, task.Skipped},
	}[to]
	reopens := to == task.InProgress && t.Reason.AtGate()
	proposed := to == task.Done && t.Reason == task.NotDelivered
	if !slices.Contains(from, t.Status) && !reopens && !proposed || why != "" && why.Status() != to {
		return fault.Refused.Errorf("task %d is %s and cannot become %s", t.ID, t.Status, to)
	}
	t.settle(to, why)
	return nil
}

// Accept is a person's word that the task is done. It approves nothing.
func (t *Task) Accept() { t.settle(task.Done, "") }

func (t *Task) settle(to task.Status, why task.Reason) {
	t.Status, t.Reason = to, why
	if to.Finished() {
		t.Work.Open, t.Work.Carry = false, nil
		t.Place.Worktree = ""
		t.LeaveGate("the task is " + string(to))
	}
}

// LeaveGate forgets what the gate keeps of a task. Its waiting pushes will never be sent.
func (t *Task) LeaveGate(why string) {
	if t.Gate != nil && len(t.Gate.Held) > 0 {
		t.Note(fmt.Sprintf("belay dropped %s: %s", text.Count(len(t.Gate.Held), "held push"), why))
	}
	for i := 0; t.Review != nil && i < len(t.Review.Pushes); i++ {
		if push := &t.Review.Pushes[i]; push.Status == gate.Held {
			push.Status, push.Reason = gate.Dropped, why
		}
	}
	t.Gate = nil
}
