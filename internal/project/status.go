package project

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox/backends"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// State is what a project is doing.
type State string

// The states.
const (
	Idle    State = "idle"
	Running State = "running"
	Paused  State = "paused"
)

// Status is a project at a glance, with what needs a person.
type Status struct {
	State       State       `json:"state"`
	PID         int         `json:"pid,omitempty"`
	PauseReason string      `json:"pause_reason"`
	Pause       *task.Pause `json:"pause"`
	// Error is why the last run failed, or "".
	Error            string              `json:"error"`
	Provider         agent.Provider      `json:"provider"`
	Model            string              `json:"model"`
	RequireCommitted config.Requirement  `json:"require_committed"`
	Check            string              `json:"check"`
	ReviewGate       config.Review       `json:"review_gate"`
	Tasks            map[task.Status]int `json:"tasks"`
	// Attention lists the tasks that are running, failed or unfinished.
	Attention     []*record.Task     `json:"attention"`
	OpenDecisions int                `json:"open_decisions"`
	Decisions     []*record.Decision `json:"decisions"`
	// Saved is the latest saved work of each of those tasks.
	Saved    []salvage.Saved `json:"saved"`
	Warnings []string        `json:"warnings"`
	// Fleet is there after AddFleet, in a project that has one.
	Fleet *backends.Workers `json:"fleet,omitempty"`
	// Repository says that the project is in a git repository, and Ready that a task can run.
	Repository bool           `json:"repository"`
	Ready      bool           `json:"-"`
	Settings   *config.Config `json:"-"`
}

// Status reads the project's status. It changes nothing, not even after a kill.
func (p *Project) Status(ctx context.Context) (*Status, error) {
	settings, err := p.Config(ctx)
	if err != nil {
		return nil, err
	}
	if settings.Provider == "" {
		// A project that belay do began has no agent but that of its tasks.
		used, err := lastAgent(ctx, p.home)
		if err == nil {
			err = settings.With(used...)
		}
		if err != nil {
			return nil, err
		}
	}
	s := &Status{
		State: Idle, Provider: settings.Provider, Model: settings.Coder().Model, RequireCommitted: settings.Requirement(),
		Check: settings.Check, ReviewGate: settings.Review, Settings: settings, Saved: []salvage.Saved{}, Warnings: []string{},
	}
	pid, running, err := p.home.Dir.Runner()
	if err != nil {
		return nil, err
	}
	repo, err := p.home.Dir.Repo(ctx)
	if err != nil {
		return nil, err
	}
	var last store.Run
	var next *record.Task
	var stored map[string]string
	err = p.home.Store.View(ctx, func(tx *store.Tx) (err error) {
		if last, err = tx.LastRun(); err != nil {
			return err
		}
		if stored, err = tx.Settings(); err != nil {
			return err
		}
		if s.Tasks, err = tx.CountTasks(); err != nil {
			return err
		}
		if s.Decisions, err = tx.OpenDecisions(0); err != nil {
			return err
		}
		if next, err = tx.NextTask(0, nil); err != nil {
			return err
		}
		s.Attention, err = tx.Attention()
		return err
	})
	if err != nil {
		return nil, err
	}
	s.OpenDecisions, s.Repository = len(s.Decisions), repo != nil
	s.Ready = next != nil && !slices.ContainsFunc(s.Attention, func(t *record.Task) bool { return t.Work.Open && t.ID != next.ID && !t.Place.Isolation.Merges() })
	if last.Error != "" && !running {
		s.Error, s.Warnings = last.Error, append(s.Warnings, fmt.Sprintf("run %d failed: %s", last.ID, last.Error))
	}
	switch {
	case running:
		s.State, s.PID = Running, pid
	case last.Pause != nil:
		s.State, s.Pause, s.PauseReason = Paused, last.Pause, last.Pause.Reason
	case slices.ContainsFunc(s.Attention, onFleet):
		s.Warnings = append(s.Warnings, "the last run left work on the fleet; take it up with: belay run, or end any agent that is still at it with: belay stop")
	case s.Tasks[task.InProgress] > 0:
		s.Warnings = append(s.Warnings, "the last run was cut off in the middle of a task; its work is kept; go on with: belay run")
	}
	if branch, _, _ := strings.Cut(stored[proposedBranch], " "); branch != "" && !running {
		s.Warnings = append(s.Warnings, "the pull request of "+branch+" is unfinished; go on with: belay run --pr")
	}
	unapproved, err := p.unapprovedOnBranch(ctx, repo, s)
	s.Warnings = append(s.Warnings, unapproved...)
	return s, errors.Join(err, p.addSaved(ctx, s))
}

func (p *Project) addSaved(ctx context.Context, s *Status) error {
	if len(s.Attention) == 0 {
		return nil
	}
	namespaces := []git.Ref{salvage.Recovered}
	for _, t := range s.Attention {
		if t.Status == task.InProgress {
			// A feature may have a task of the same id; only the attempt's key is unique.
			last, err := store.Read(ctx, p.home.Store, func(tx *store.Tx) (*store.Attempt, error) { return tx.LastAttempt(t.ID) })
			if err != nil {
				return err
			}
			if last != nil {
				namespaces = append(namespaces, salvage.Checkpoints+git.Ref(last.Key()+"/"))
			}
		}
	}
	saved, err := p.listSaved(ctx, namespaces...)
	for _, t := range s.Attention {
		for _, one := range slices.Backward(saved) {
			if one.Ref == t.Work.Saved && t.Status != task.InProgress || t.Status == task.InProgress && one.TaskID != nil && *one.TaskID == t.ID {
				one.TaskID = &t.ID
				s.Saved = append(s.Saved, one)
				break
			}
		}
	}
	return err
}

// Events returns the oldest events that q selects.
func (p *Project) Events(ctx context.Context, q store.EventQuery) ([]journal.Event, error) {
	return store.Read(ctx, p.home.Store, func(tx *store.Tx) ([]journal.Event, error) { return tx.Events(q) })
}

// EachEvent passes the journal to fn, for one task or, with 0, for all. With
// follow it goes on with new events until ctx ends.
func (p *Project) EachEvent(ctx context.Context, id task.ID, follow bool, fn func(journal.Event) error) error {
	const page, poll = 1000, 200 * time.Millisecond
	for q := (store.EventQuery{Task: id, Limit: page}); ctx.Err() == nil; {
		events, err := p.Events(ctx, q)
		if err == nil && q.After == 0 && len(events) == 0 && id != 0 {
			_, err = p.Task(ctx, id)
		}
		for i := 0; i < len(events) && err == nil; i++ {
			q.After, err = events[i].Seq, fn(events[i])
		}
		if err != nil || len(events) < page && !follow {
			return err
		}
		if len(events) < page {
			select {
			case <-ctx.Done():
			case <-time.After(poll):
			}
		}
	}
	return nil
}

// Cost is the ledger, summed by task, role, provider and model.
type Cost struct {
	Entries []store.Spend `json:"entries"`
	Total   agent.Usage   `json:"total"`
}

// Cost reads the ledger of one task or, with 0, of all.
func (p *Project) Cost(ctx context.Context, id task.ID) (cost Cost, err error) {
	cost.Entries, err = store.Read(ctx, p.home.Store, func(tx *store.Tx) ([]store.Spend, error) { return tx.Ledger(id) })
	for _, entry := range cost.Entries {
		cost.Total = cost.Total.Plus(entry.Usage)
	}
	return cost, err
}
