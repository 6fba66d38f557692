package project

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strconv"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// Listed is a task with the verdict of its latest reproduction.
type Listed struct {
	*record.Task
	Reproduced record.Likeness `json:"reproduced"`
}

// TaskPage returns the tasks that q selects.
func (p *Project) TaskPage(ctx context.Context, q store.TaskQuery) ([]Listed, error) {
	return store.Read(ctx, p.home.Store, func(tx *store.Tx) ([]Listed, error) {
		tasks, err := tx.TaskPage(q)
		listed := make([]Listed, len(tasks))
		for i := 0; i < len(tasks) && err == nil; i++ {
			listed[i].Task = tasks[i]
			listed[i].Reproduced, err = tx.LastVerdict(tasks[i].ID)
		}
		return listed, err
	})
}

// LatestEvents returns events newest first, of one task or, with 0, of all.
func (p *Project) LatestEvents(ctx context.Context, id task.ID, before int64, limit int) ([]journal.Event, error) {
	return store.Read(ctx, p.home.Store, func(tx *store.Tx) ([]journal.Event, error) { return tx.LatestEvents(id, before, limit) })
}

// LatestAttempts returns attempts newest first, of one task or, with 0, of all.
func (p *Project) LatestAttempts(ctx context.Context, id task.ID, limit int) ([]store.Span, error) {
	return store.Read(ctx, p.home.Store, func(tx *store.Tx) ([]store.Span, error) { return tx.LatestSpans(id, limit) })
}

// LatestSpend returns what each of the newest tasks has used.
func (p *Project) LatestSpend(ctx context.Context, limit int) ([]store.TaskSpend, error) {
	return store.Read(ctx, p.home.Store, func(tx *store.Tx) ([]store.TaskSpend, error) { return tx.LatestSpend(limit) })
}

// Reproduction returns one stored verdict.
func (p *Project) Reproduction(ctx context.Context, id int) (record.Reproduction, error) {
	r, err := store.Read(ctx, p.home.Store, func(tx *store.Tx) (record.Reproduction, error) { return tx.Reproduction(id) })
	if err == nil && r.ID == 0 {
		err = fault.NotFound.Errorf("there is no reproduction %d", id)
	}
	return r, err
}

// Pulse changes whenever what a person sees of the project does.
type Pulse struct {
	// State follows the journal, the run and its phases. Output follows the live transcripts.
	State  string `json:"state"`
	Output int64  `json:"output"`
}

// Pulse costs two small queries, and starts no process.
func (p *Project) Pulse(ctx context.Context) (pulse Pulse, err error) {
	pid, _, err := p.home.Dir.Runner()
	if err != nil {
		return pulse, err
	}
	err = p.home.Store.View(ctx, func(tx *store.Tx) error {
		last, err := tx.LatestEvents(0, 0, 1)
		live, liveErr := tx.LiveSpans()
		if pulse.State = strconv.Itoa(pid); len(last) > 0 {
			pulse.State += "." + strconv.FormatInt(last[0].Seq, 10)
		}
		for _, span := range live {
			pulse.State += "." + string(span.Phase)
			// There is no transcript before the first turn.
			if info, err := os.Stat(p.home.Dir.Transcript(span.TaskID, span.Attempt)); err == nil {
				pulse.Output += info.Size()
			}
		}
		return errors.Join(err, liveErr)
	})
	return pulse, err
}

// Spent sums the whole ledger.
func (p *Project) Spent(ctx context.Context) (agent.Usage, error) {
	return store.Read(ctx, p.home.Store, (*store.Tx).Spent)
}

// InRepository reports whether the project is in a git repository.
func (p *Project) InRepository(ctx context.Context) (bool, error) {
	repo, err := p.home.Dir.Repo(ctx)
	return repo != nil, err
}

// TrySandbox starts an empty sandbox of the kind that a reproduction gets. It works after Close too.
func (p *Project) TrySandbox(ctx context.Context) error {
	repo, err := p.home.Dir.Repo(ctx)
	// A project with a fleet may reproduce there.
	if err == nil && !UsesFleet(p.Root()) {
		_, err = sandbox.Ready(ctx, sandbox.Needs{Dir: p.home.Dir, Checkout: repo})
	}
	return err
}

// Missing says so if the project is no longer where it was opened.
func (p *Project) Missing() error {
	if _, err := os.Stat(p.Root()); errors.Is(err, fs.ErrNotExist) {
		return fault.NotFound.Errorf("the directory %s has been moved or deleted; put it back, or serve it from its new place with: belay ui DIR", p.Root())
	}
	return nil
}
