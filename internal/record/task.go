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
	"github.com/belay-run/belay/internal/seen"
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
	Priority  int       `json:"priority"`
	DependsOn []task.ID `json:"depends_on"`
	task.State
	Attempts int `json:"attempts"`
	// Notes are belay's remarks on the task. Messages are a person's for the agent, and Guidance has just their texts.
	Notes    []string `json:"notes"`
	Messages Messages `json:"messages"`
	Guidance []string `json:"guidance"`
	// Flags are what the guards have found in its work.
	Flags []task.Flag `json:"flags"`
	// Diagnosis says why the last attempt did not finish.
	Diagnosis string `json:"diagnosis"`
	// Result is the agent's last message, after what it reported in earlier turns. With reason needs_input, it is its question.
	Result string `json:"result"`
	// Summary is what the agent has said of all its work on the task, and Question what it waits to have answered.
	Summary  string `json:"summary"`
	Question string `json:"question,omitempty"`
	// Results has an entry for each time that the task was done.
	Results []Result `json:"results"`
	// Earlier has the task as it stood before each follow-up that its work builds on.
	Earlier []Standing `json:"-"`
	Work    Work       `json:"work"`
	Place   Place      `json:"place"`
	// Proposed is the branch that it belongs to, if any, and PullRequest the one for that. They are stored apart from the task.
	Proposed    *Proposed    `json:"-"`
	PullRequest *PullRequest `json:"pull_request"`
	// LeftBranch is the branch that a done task's commits are no longer on. It is read from git, and not stored.
	LeftBranch string `json:"left_branch,omitempty"`
	Own
	// Review is nil until something of the task has been reviewed.
	Review    *gate.Review `json:"review"`
	Gate      *gate.State  `json:"-"`
	CreatedAt time.Time    `json:"created_at"`
	UpdatedAt time.Time    `json:"updated_at"`
	// Version is for a request that must be refused if the task has changed.
	Version seen.Version `json:"version"`
}

// Own is a task's own configuration, from belay do or belay wrap. It holds for every attempt and review.
type Own struct {
	// Settings take the place of the project's. An empty value is the default.
	Settings map[string]string `json:"settings,omitempty"`
	// Wraps is the command of an interactive session, which stands for the agent.
	Wraps []text.Raw `json:"wraps,omitempty"`
	// Allowed are the guards whose findings do not stop it.
	Allowed []task.Guard `json:"allowed,omitempty"`
	// OneOff says that the task is no part of the project's list.
	OneOff bool `json:"one_off,omitempty"`
	// ProposedOn is the branch of [Task.Proposed].
	ProposedOn string `json:"proposed_on,omitempty"`
	// Beside is the run that was going when belay do added the task. That run starts it at once, beside its others.
	Beside task.RunID `json:"beside,omitempty"`
	// ImportedFrom is set if belay task import added the task.
	ImportedFrom *Source `json:"imported_from,omitempty"`
}

// Parked is work on the branch [Work.Aside] that is to be brought back.
type Parked struct {
	// The task's commits lead from Base to Head. Tip is that of the branch, and has what was uncommitted if it is not Head.
	Base git.OID `json:"base"`
	Head git.OID `json:"head"`
	Tip  git.OID `json:"tip"`
	// Origins is [Work.Origins].
	Origins map[text.Raw]git.OID `json:"origins,omitempty"`
}

// Set gives the task a setting of its own.
func (o *Own) Set(name, value string) {
	if o.Settings == nil {
		o.Settings = map[string]string{}
	}
	o.Settings[name] = value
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
	// Run is that of the last attempt, and Check how the check command ended in it. DoneIn is the attempt that has made the task done.
	Run    task.RunID `json:"run,omitempty"`
	Check  string     `json:"check,omitempty"`
	DoneIn int        `json:"done_in,omitempty"`
	// LandedOn is the branch that has a done task's commits, where its agent left the one that the run was on.
	LandedOn string `json:"landed_on,omitempty"`
	// Rewritten is a person's word that a done task stays done, though its commits have left their branch.
	Rewritten bool `json:"rewritten,omitempty"`
	// On is the branch that unfinished work was left on, unless a person has let it go on elsewhere.
	On string `json:"on,omitempty"`
	// Left summarises what was outstanding when the last attempt ended.
	Left string `json:"left"`
	// Operation is the merge, rebase or the like that the last attempt ended in the middle of.
	Operation git.Operation `json:"operation,omitempty"`
	// Remedy is what delivers the work, where trying again would not.
	Remedy task.Action `json:"remedy,omitempty"`
	// Saved is the latest recovery ref with the task's work, and Aside the
	// branch that it was set aside on.
	Saved git.Ref `json:"saved,omitempty"`
	Aside string  `json:"aside,omitempty"`
	// AsideTip is where that branch was made, until the task's next attempt.
	AsideTip git.OID `json:"aside_tip,omitempty"`
	// Parked is set if the work was only set aside while the task waited for a person, until belay has tried to bring it back.
	Parked *Parked `json:"parked,omitempty"`
	// Doubts are those that cannot be told from the rest of the task.
	Doubts []Doubt `json:"doubts,omitempty"`
	// Origins names, for each path that held the user's edits when the task
	// took it over, the snapshot that has them.
	Origins map[text.Raw]git.OID `json:"origins,omitempty"`
	// Unattributed are paths that changed while no run was watching: they may be the user's. They are sorted.
	Unattributed []text.Raw `json:"unsure,omitempty"`
	// Guarded are the objects that the task's flags are about.
	Guarded []git.OID `json:"guarded,omitempty"`
	// GuardedPushes are those that the guards have stopped with the task.
	GuardedPushes []gate.Planned `json:"guarded_pushes,omitempty"`
	// Ignored are the files that the task has made and git ignores, other than caches.
	Ignored []text.Raw `json:"ignored,omitempty"`
	// Private are the user's ignored files that the task has committed.
	Private []text.Raw `json:"private,omitempty"`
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

// Outcome says how the task stands, in a few words.
func (t *Task) Outcome() string {
	if t.LeftBranch != "" {
		return "done, but its commits have left " + text.Path(t.LeftBranch)
	} else if t.FollowsUp() {
		return t.State.Outcome() + " in a follow-up"
	}
	return t.State.Outcome()
}

// Note adds the remarks that the task does not have yet.
func (t *Task) Note(notes ...string) {
	for _, note := range notes {
		if note != "" && !slices.Contains(t.Notes, note) {
			t.Notes = append(t.Notes, note)
		}
	}
}

// Reopens reports whether the task's review or delivery can be repeated without its agent.
func (t *Task) Reopens() bool {
	return t.Reason.AtGate() && (t.Gate != nil || (t.Place.Isolation.Merges() || t.Reason == task.Guarded) && t.Work.Open)
}

// Overrulable reports whether a guard or a review holds the task back, so that a person's approval would let it go on.
func (t *Task) Overrulable() bool {
	return t.Reopens() && (t.Reason == task.Guarded || t.Reason != task.NotDelivered && t.Gate != nil && len(t.Gate.Tips) > 0)
}

// CanBeDisowned reports whether the task is blamed for uncommitted changes in the user's own directory.
func (t *Task) CanBeDisowned() bool {
	return t.Status != task.InProgress && t.Work.Open && t.Place.Isolation != task.OwnWorktree && len(t.Work.Paths()) > 0
}

// Parks reports whether the task's work makes way for other tasks without a person's word, since nothing is wrong with it.
func (t *Task) Parks() bool { return t.Reason == task.NeedsInput || t.Stopped() }

// Next is what moves the task on. A task that is running or finished needs nothing.
func (t *Task) Next() task.Remedy {
	switch {
	case t.Reason == task.NeedsInput:
		return task.AnswerTask.For(t.ID)
	case t.Reason == task.Guarded && t.Reopens(), t.Gate != nil && t.Reason == task.ReviewUnavailable && t.Review.Verdict == task.TooLarge:
		return task.Overrule.For(t.ID)
	case t.Reason == task.CheckFailed && t.Work.Remedy == task.EditCheck:
		edit := task.EditCheck.For(t.ID)
		edit.Then = new(task.ResetTask.For(t.ID))
		return edit
	case t.Reason == task.NotDelivered && t.Work.Remedy != "":
		return t.Work.Remedy.For(t.ID)
	case t.Reopens() && t.Reason != task.ReviewRejected:
		return task.RetryReview.For(t.ID)
	case t.Wraps != nil && t.Reason == task.AgentExited && t.Gate != nil && len(t.Gate.Held) > 0:
		// A held push may be why the command failed, and would be again.
		return task.Wrap.With("true")
	case t.Wraps != nil && (t.Status.NeedsPerson() || t.Status == task.Pending):
		return task.Wrap.With(text.Convert[string](t.Wraps)...)
	case t.Status.NeedsPerson(), t.Status == task.Undone && t.Wraps == nil, t.LeftBranch != "":
		return task.ResetTask.For(t.ID)
	case t.Status == task.Pending:
		return task.Run.With()
	}
	return task.Remedy{}
}

// Again is what has the task worked on once more.
func (t *Task) Again() task.Remedy {
	if t.Wraps != nil {
		return task.Wrap.With(text.Convert[string](t.Wraps)...)
	}
	return task.ResetTask.For(t.ID)
}

// NextAmong is [Task.Next], unless one of the open decisions is the task's.
func (t *Task) NextAmong(open []*Decision) task.Remedy {
	// The task's own work goes first, since that is what holds a run up.
	for _, kind := range []task.DecisionKind{task.LeftWork, task.LostEdits, task.Destroyed} {
		if i := slices.IndexFunc(open, func(d *Decision) bool { return d.TaskID == t.ID && d.Kind == kind }); i >= 0 {
			return task.Remedy{Action: task.ShowDecision, Decision: open[i].ID}
		}
	}
	return t.Next()
}

// LeaveGate forgets what the gate keeps of a task. Its waiting pushes will never be sent.
func (t *Task) LeaveGate(why string) {
	if t.Gate != nil && len(t.Gate.Held) > 0 {
		t.Note(fmt.Sprintf("belay dropped %s: %s", text.Count(len(t.Gate.Held), "held push"), why))
	}
	if t.Review != nil {
		for i, push := range t.Review.Pushes {
			if push.Status == gate.Held {
				t.Review.Pushes[i].Status, t.Review.Pushes[i].Reason = gate.Dropped, why
			}
		}
	}
	t.Gate = nil
}

// ReviewMarkdown renders the parts of a review as Markdown list items, for a report or a pull request.
func ReviewMarkdown(r *gate.Review) (verdict, findings, overrule string) {
	reviewer := text.Code(r.Who()+" "+r.Model, 100)
	verdict = fmt.Sprintf("- Review: %s (%s, %s) %s\n", r.Label(), reviewer, text.Count(r.Rounds, "round"), text.Code(r.Summary, 500))
	for _, finding := range r.Findings[:min(len(r.Findings), 10)] {
		findings += "  - " + text.Code(finding.String(), 300) + "\n"
	}
	if r.Overrule != nil {
		overrule = "- Overruled because: " + text.Code(r.Overrule.Reason, 500) + "\n"
	}
	return verdict, findings, overrule
}

// FlagsMarkdown renders flags as the items of a Markdown list, each after lead.
func FlagsMarkdown(lead string, flags []task.Flag) (items string) {
	const most = 10
	for _, flag := range flags[:min(len(flags), most)] {
		items += "- " + lead + text.Code(flag.String(), 600) + "\n"
	}
	if len(flags) > most {
		items += fmt.Sprintf("- %sand %d more\n", lead, len(flags)-most)
	}
	return items
}
