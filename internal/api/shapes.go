package api

import (
	"github.com/belay-run/belay/internal/app/pool"
	"github.com/belay-run/belay/internal/app/status"
	"github.com/belay-run/belay/internal/decision"
	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/report"
	"github.com/belay-run/belay/internal/task"
)

// Status is a project at a glance.
type Status struct {
	*status.Status
	Pause *Pause `json:"pause"`
}

// StatusOf passes err through, and so do its like.
func StatusOf(s *status.Status, err error) (*Status, error) {
	if err != nil {
		return nil, err
	}
	return &Status{Status: s, Pause: PauseOf(s.Pause)}, nil
}

// Done says what a decision about saved work has done.
type Done struct {
	decision.Done
	Next string `json:"next,omitempty"`
}

// DoneOf adds the command to go on with.
func DoneOf(done decision.Done, err error) (Done, error) {
	return Done{Done: done, Next: Command(done.Next)}, err
}

// Worktree is one of the worktrees that tasks run in.
type Worktree struct {
	pool.Pooled
	Next string `json:"next"`
}

// WorktreesOf adds the commands that deal with them.
func WorktreesOf(pooled []pool.Pooled, err error) ([]Worktree, error) {
	worktrees := make([]Worktree, len(pooled))
	for i, w := range pooled {
		worktrees[i] = Worktree{Pooled: w, Next: Command(w.Next)}
	}
	return worktrees, err
}

// Summary is how a run ended, task by task.
type Summary struct {
	Run         task.RunID         `json:"run"`
	Tasks       []Row              `json:"tasks"`
	Decisions   []*record.Decision `json:"decisions"`
	Pause       *Pause             `json:"pause"`
	Interrupted bool               `json:"interrupted"`
	Stopped     bool               `json:"stopped,omitempty"`
	USD         *float64           `json:"cost_usd"`
	PullRequest *forge.Opened      `json:"pull_request,omitempty"`
	Branch      string             `json:"branch,omitempty"`
}

// SummaryOf is the released form of s.
func SummaryOf(s *report.Summary) *Summary {
	rows := make([]Row, len(s.Tasks))
	for i, row := range s.Tasks {
		rows[i] = rowOf(row)
	}
	return &Summary{
		Run: s.Run, Tasks: rows, Decisions: s.Decisions, Pause: PauseOf(s.Pause), Interrupted: s.Interrupted,
		Stopped: s.Stopped, USD: s.USD, PullRequest: s.PullRequest, Branch: s.Branch,
	}
}

// Row is one task of a summary.
type Row struct {
	ID        task.ID     `json:"id"`
	Title     string      `json:"title"`
	Status    task.Status `json:"status"`
	Reason    task.Reason `json:"reason"`
	Outcome   string      `json:"-"`
	Commits   int         `json:"commits"`
	Unchecked bool        `json:"unchecked,omitempty"`
	Pushed    int         `json:"pushed"`
	// Review is the verdict in words, or "".
	Review string      `json:"review"`
	Flags  []task.Flag `json:"flags"`
	Left   string      `json:"left"`
	Next   string      `json:"next"`
	Result string      `json:"result,omitempty"`
	// Question is what a waiting task asks.
	Question string `json:"question,omitempty"`
}

func rowOf(r report.Row) Row {
	row := Row{
		ID: r.ID, Title: r.Title, Status: r.Status, Reason: r.Reason, Outcome: r.Outcome, Commits: r.Commits,
		Unchecked: r.Unchecked, Pushed: r.Pushed, Left: r.Left, Next: Command(r.Next), Result: r.Result, Question: r.Question,
		Flags: append([]task.Flag{}, r.Flags...),
	}
	if r.Review != nil {
		row.Review = r.Review.Label()
	}
	return row
}
