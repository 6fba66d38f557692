package project

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/run"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// Summary is how a run ended, task by task.
type Summary struct {
	Run         task.RunID         `json:"run"`
	Tasks       []Row              `json:"tasks"`
	Decisions   []*record.Decision `json:"decisions"`
	Pause       *task.Pause        `json:"pause"`
	Interrupted bool               `json:"interrupted"`
	// Stopped says that belay stop --after-task ended it.
	Stopped     bool          `json:"stopped,omitempty"`
	USD         *float64      `json:"cost_usd"`
	PullRequest *forge.Opened `json:"pull_request,omitempty"`
	// Branch is that of an unfinished task, if the run has left it checked out.
	Branch string `json:"branch,omitempty"`

	// tasks has the task of each row.
	tasks []*record.Task
}

// Row is one task that the run worked on, or that is not finished.
type Row struct {
	ID      task.ID     `json:"id"`
	Title   string      `json:"title"`
	Status  task.Status `json:"status"`
	Reason  task.Reason `json:"reason"`
	Outcome string      `json:"-"`
	Commits int         `json:"commits"`
	// Unchecked says that the task shared its directory, so its commits are not known.
	Unchecked bool `json:"unchecked,omitempty"`
	// Pushed counts those of its commits that a remote has, as far as this repository knows.
	Pushed int `json:"pushed"`
	// Review is the verdict in words, or "".
	Review string `json:"review"`
	Left   string `json:"left"`
	Next   string `json:"next"`
	// Result is the agent's last message, where the run was for this task alone.
	Result string `json:"result,omitempty"`
}

// AllWell reports whether every task that the run covers is finished, or waits because a person stopped the run.
func (s *Summary) AllWell() bool {
	return !slices.ContainsFunc(s.Tasks, func(row Row) bool { return !row.Status.Finished() && (!s.Stopped || row.Status != task.Pending) })
}

func (p *Project) summarize(ctx context.Context, outcome run.Outcome, only task.ID) (*Summary, error) {
	s := &Summary{Run: outcome.ID, Tasks: []Row{}, Pause: outcome.Pause, Interrupted: outcome.Interrupted, Stopped: outcome.Stopped, USD: outcome.USD}
	var tasks []*record.Task
	err := p.home.Store.View(ctx, func(tx *store.Tx) (err error) {
		if tasks, err = tx.Tasks(); err != nil {
			return err
		}
		tasks = slices.DeleteFunc(tasks, func(t *record.Task) bool {
			return !slices.Contains(outcome.Touched, t.ID) && (t.Status.Finished() || only != 0 && t.ID != only)
		})
		if s.Decisions, err = tx.OpenDecisions(0); err != nil {
			return err
		}
		for _, t := range tasks {
			row := Row{ID: t.ID, Title: t.Title, Status: t.Status, Reason: t.Reason, Outcome: t.Outcome(), Commits: t.Work.Commits, Left: t.Work.Left}
			if t.ID == only {
				row.Result = t.Result
			}
			row.Unchecked = t.Place.Isolation == task.SharedTree
			if row.Next = NextFor(t, s.Decisions); t.Review != nil {
				row.Review = t.Review.Label()
			}
			waits, err := tx.WaitsFor(t.ID)
			if err != nil {
				return err
			}
			if len(waits) > 0 && t.Status == task.Pending {
				row.Outcome, row.Next = "waits for "+task.Join(waits, ", "), ""
			}
			if t.Work.Aside != "" && !t.Status.Finished() && !t.Work.Open {
				row.Left = "set aside on " + t.Work.Aside
			} else if row.Left == "" && t.Work.Open && t.Place.Isolation.Merges() && (t.Place.Merge == nil || !t.Place.Merge.Done) {
				row.Left = "on " + t.Place.Branch
			}
			s.Tasks = append(s.Tasks, row)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	s.tasks = tasks
	repo, err := p.home.Dir.Repo(ctx)
	// A pause may be for the very repository that cannot be opened.
	if fault.KindOf(err) == fault.Usage && outcome.Pause != nil {
		return s, nil
	} else if err != nil || repo == nil {
		return s, err
	}
	s.Branch, err = leftCheckedOut(ctx, repo, tasks)
	return s, errors.Join(err, countPushed(ctx, repo, s.Tasks, tasks))
}

func leftCheckedOut(ctx context.Context, repo *git.Repo, tasks []*record.Task) (string, error) {
	for _, t := range tasks {
		if t.Work.Open && t.Place.Isolation == task.OwnBranch {
			if branch, err := repo.Branch(ctx); err != nil || branch == t.Place.Branch {
				return branch, err
			}
		}
	}
	return "", nil
}

// NextFor is the command that moves a task on, given the open decisions.
func NextFor(t *record.Task, open []*record.Decision) string {
	// The task's own work goes first: that is what holds a run up.
	for _, kind := range []task.DecisionKind{task.LeftWork, task.LostEdits} {
		if i := slices.IndexFunc(open, func(d *record.Decision) bool { return d.TaskID == t.ID && d.Kind == kind }); i >= 0 {
			return fmt.Sprintf("belay decision show %d", open[i].ID)
		}
	}
	return t.Next()
}

func countPushed(ctx context.Context, repo *git.Repo, rows []Row, tasks []*record.Task) (err error) {
	for i := 0; err == nil && i < len(tasks); i++ {
		if w := tasks[i].Work; w.Commits > 0 {
			var local []git.Commit
			local, err = repo.Commits(ctx, git.Range{Tips: []git.OID{w.Head}, Not: []git.OID{w.Base, tasks[i].Since()}, NotRemotes: true})
			local = slices.DeleteFunc(local, func(c git.Commit) bool { return !w.Owns(c.OID) })
			rows[i].Pushed = max(0, w.Commits-len(local))
		}
	}
	return err
}
