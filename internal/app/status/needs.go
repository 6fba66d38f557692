package status

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
)

// NeedKind says what a person is needed for.
type NeedKind string

// The kinds of need.
const (
	// Unreadable is a project or a feature whose status cannot be read, so that it may need anything.
	Unreadable NeedKind = "unreadable"
	Paused     NeedKind = "pause"
	RunFailed  NeedKind = "run_failed"
	Question   NeedKind = "question"
	Guard      NeedKind = "guard"
	Decision   NeedKind = "decision"
	Rejection  NeedKind = "rejection"
	Failure    NeedKind = "failure"
	// Unfinished is a task that was cut off, while no run is going. Lost is a done one whose commits have left their branch.
	Unfinished NeedKind = "unfinished"
	Lost       NeedKind = "lost"
	OpenPull   NeedKind = "pull_request"
	Warning    NeedKind = "warning"
)

// Compare puts the kind first that holds up more work.
func (k NeedKind) Compare(other NeedKind) int {
	order := []NeedKind{Unreadable, Paused, RunFailed, Question, Guard, Decision, Rejection, Failure, Unfinished, Lost, OpenPull, Warning}
	return cmp.Compare(slices.Index(order, k), slices.Index(order, other))
}

// Need is one thing that waits for a person. Its kind says which of the pointers are set.
type Need struct {
	Kind        NeedKind         `json:"kind"`
	Message     string           `json:"message"`
	Task        *record.Task     `json:"task,omitempty"`
	Decision    *record.Decision `json:"decision,omitempty"`
	PullRequest *PullRequest     `json:"pull_request,omitempty"`
}

// Needs lists all that waits for a person in the project.
func (s *Status) Needs() (needs []Need) {
	if s.Pause != nil {
		needs = append(needs, Need{Kind: Paused, Message: s.Pause.Detail})
	}
	if s.Error != "" {
		needs = append(needs, Need{Kind: RunFailed, Message: fmt.Sprintf("run %d failed: %s", s.LastRun, s.Error)})
	}
	for _, d := range s.Decisions {
		needs = append(needs, Need{Kind: Decision, Message: d.Question, Decision: d})
	}
	for _, t := range s.Attention {
		if need := s.needOf(t); need.Kind != "" {
			need.Task = t
			needs = append(needs, need)
		}
	}
	for _, pull := range s.PullRequests {
		needs = append(needs, Need{Kind: OpenPull, Message: pull.Waits, PullRequest: &pull})
	}
	for _, warning := range s.cautions {
		needs = append(needs, Need{Kind: Warning, Message: warning})
	}
	if !s.Repository {
		needs = append(needs, Need{Kind: Warning, Message: "this is no git repository, so nothing is checked, reviewed or saved; make it one with: git init"})
	}
	if s.Settings.CoderCommandReviews() {
		needs = append(needs, Need{Kind: Warning, Message: "the agent's own command will review its work; choose another reviewer for the review gate"})
	}
	return needs
}

// needOf has no kind for a task that needs nobody, or whose decision on its work stands for it.
func (s *Status) needOf(t *record.Task) Need {
	decided := slices.ContainsFunc(s.Decisions, func(d *record.Decision) bool { return d.TaskID == t.ID && d.Kind == task.LeftWork })
	switch {
	case t.Reason == task.NeedsInput:
		return Need{Kind: Question, Message: t.Question}
	case t.Reason == task.Guarded:
		return Need{Kind: Guard, Message: t.Diagnosis}
	case t.Reason == task.ReviewRejected:
		return Need{Kind: Rejection, Message: t.Diagnosis}
	case decided:
	case t.Status.NeedsPerson():
		return Need{Kind: Failure, Message: t.Diagnosis}
	case t.LeftBranch != "":
		return Need{Kind: Lost, Message: "it is " + t.Outcome()}
	case s.State != app.Idle:
	case t.Status == task.InProgress || t.Reason == task.Interrupted:
		return Need{Kind: Unfinished, Message: "it was stopped with its work kept, and the next run goes on with it"}
	case t.Status == task.Pending && t.Reason != "":
		return Need{Kind: Unfinished, Message: t.Diagnosis}
	}
	return Need{}
}

// NothingToRun says why a run would have nothing to do, or "".
func (s *Status) NothingToRun() string {
	switch {
	case s.HasNext || s.Plans || s.Tasks[task.InProgress] > 0:
		return ""
	case s.Tasks[task.Pending] > 0:
		return "Every pending task waits for another, or is an interactive session."
	}
	return "No task is ready to run."
}
