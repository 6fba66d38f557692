package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/engine"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/report"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/workspace/obstacle"
)

// Wrap runs a person's interactive command as a task. It continues the task of an earlier session, if that is unfinished.
func (h Handler) Wrap(ctx context.Context, argv []string, asked OneOff, opts engine.Options, observer engine.Observer) (*report.Summary, error) {
	if pid, running, err := h.Home.Dir.Runner(); err != nil {
		return nil, err
	} else if running {
		why := fmt.Sprintf("a run is already going in this project (pid %d)", pid)
		return nil, cmp.Or(app.MayChange(h.Home.Dir), inAnotherWorktree(why, append([]string{"wrap", "--"}, argv...)...))
	}
	lock, err := h.Home.Dir.LockSession(ctx)
	if err != nil {
		return nil, err
	}
	summary, err := h.wrap(ctx, argv, asked, opts, observer)
	return summary, errors.Join(err, lock.Unlock())
}

func (h Handler) wrap(ctx context.Context, argv []string, asked OneOff, opts engine.Options, observer engine.Observer) (*report.Summary, error) {
	t, err := h.openSession(ctx)
	if err != nil {
		return nil, err
	}
	var coder agent.Provider
	for _, kind := range providers.All() {
		if kind.Program == filepath.Base(argv[0]) {
			coder = kind.Name
		}
	}
	own := record.Own{Wraps: text.Convert[text.Raw](argv), OneOff: true, Allowed: asked.Allowed}
	if own.Settings, err = h.own(ctx, asked, t.Settings, &coder); err != nil {
		return nil, err
	}
	opts.OneOff, opts.ExecutorGiven, opts.TaskTimeout = true, true, 0
	start := func(id task.ID) (*report.Summary, error) {
		opts.Only = id
		return h.Run(ctx, opts, observer)
	}
	if t.ID == 0 {
		t.Title, t.Own = "Session: "+text.Line(own.Session(), maxShortTitle), own
		t.Description = "A person led this work in an interactive session, so no task is written down. Judge the change by itself and by its commit messages."
		return h.runNew(ctx, t, start)
	}
	_, err = h.ChangeTask(ctx, t.ID, journal.TaskReset, "goes on in another session", func(tx *store.Tx, t *record.Task) (*record.Task, error) {
		return tx.ChangeTask(t.ID, func(t *record.Task) { t.Own = own }, task.Reset{})
	})
	if err != nil {
		return nil, err
	}
	return start(t.ID)
}

// openSession returns a task with no id if no earlier session has left anything.
func (h Handler) openSession(ctx context.Context) (*record.Task, error) {
	if _, err := h.BeginChange(ctx); err != nil {
		return nil, err
	}
	if err := h.removeUnstartedSessions(ctx); err != nil {
		return nil, err
	}
	waiting, err := store.Read(ctx, h.Home.Store, (*store.Tx).Attention)
	if err != nil {
		return nil, err
	}
	repo, err := h.Home.Dir.Checkout(ctx)
	if err != nil {
		return nil, err
	}
	for _, t := range waiting {
		closed, err := obstacle.SettleSession(ctx, h.Home, repo, t)
		if err != nil || !closed && t.Wraps != nil && t.Status != task.InProgress {
			return t, err
		}
	}
	return &record.Task{Priority: record.DefaultPriority}, nil
}

// removeUnstartedSessions removes the task of a belay wrap that was killed before it had started its command.
func (h Handler) removeUnstartedSessions(ctx context.Context) error {
	pending, err := store.Read(ctx, h.Home.Store, func(tx *store.Tx) ([]*record.Task, error) { return tx.TasksWith(task.Pending) })
	if err != nil {
		return err
	}
	for _, t := range pending {
		if t.Wraps == nil || t.Attempts > 0 {
			continue
		}
		if _, err := h.Tasks.Remove(ctx, t.ID); err != nil {
			return err
		}
	}
	return nil
}

// FindCommand refuses a session whose program does not exist, before anything is recorded.
func FindCommand(dir, name string) error {
	if strings.Contains(name, "/") && !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
		if !filepath.IsAbs(name) {
			name = "./" + name
		}
	}
	if _, err := proc.Find(name); err != nil {
		return fault.Usage.Errorf("%s cannot be run: %w", text.Path(name), errors.Unwrap(err))
	}
	return nil
}
