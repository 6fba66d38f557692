// Package notice records the whole repository around each attempt, so that the attempt can be undone.
// It asks the user about what an attempt has destroyed, and about any change to git's settings or hooks.
package notice

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/repostate"
	"github.com/belay-run/belay/internal/retention"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/undo"
	"github.com/belay-run/belay/internal/vault"
)

// maxCheckpointFile keeps a growing file from being stored again at every checkpoint.
const maxCheckpointFile = 32 << 20

// Run watches the attempts of one run. It is safe for concurrent use. A nil one is that of a project without a repository.
type Run struct {
	run   *attempt.Run
	vault *vault.Vault
	kind  undo.Kind

	mu sync.Mutex
	// first is the state in which the run's first attempt began.
	first *repostate.State
	// active are the attempts that are under way.
	active map[*Watch]bool
	// readAt is when every working tree was last read, and nextBackUp the earliest time to copy the store again.
	readAt, nextBackUp time.Time
}

// Open returns the watcher of a run.
func Open(ctx context.Context, run *attempt.Run, kind undo.Kind) (*Run, error) {
	if run.Checkout == nil {
		return nil, nil
	}
	v, err := vault.Of(ctx, run.Checkout)
	return &Run{run: run, vault: v, kind: kind, active: map[*Watch]bool{}}, err
}

func (r *Run) place() text.Raw { return r.vault.Place(r.run.Home.Dir.Root) }

// Admit returns a [*task.Pause] if no task may start before a person has looked at the repository. pushes says that belay will push.
func Admit(ctx context.Context, run *attempt.Run, pushes bool) error {
	open, err := store.Read(ctx, run.Home.Store, func(tx *store.Tx) ([]*record.Decision, error) { return tx.OpenDecisions(0) })
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(open, (*record.Decision).LostRepository); i >= 0 {
		return replaced(open[i])
	} else if run.Checkout == nil {
		return nil
	}
	if v := vault.Existing(run.Checkout); v != nil {
		if span, err := undo.Unfinished(v); err != nil {
			return err
		} else if span != nil {
			return task.HalfUndone.Pausef(0, "%s was cut off", span.Name()).ThenRun(task.UndoRun.With().To("finish it"))
		}
	}
	runs := git.RunsPrograms
	if pushes {
		runs = git.RunsHooks
	}
	err = run.Checkout.CheckSeen(ctx, runs)
	if errors.Is(err, git.ErrUnseen) {
		return Unseen(0, err)
	}
	return err
}

// Unseen is the pause for a git command that was refused with [git.ErrUnseen].
func Unseen(id task.ID, cause error) *task.Pause {
	return task.UnseenSettings.Pausef(id, "%v", cause).ThenRun(task.ListDecisions.With().To("look at it, and answer"))
}

func replaced(d *record.Decision) *task.Pause {
	return task.RepositoryReplaced.Pausef(d.TaskID, "during task %d, %s", d.TaskID, d.Losses[0]).ThenRun(
		task.UndoRun.With().To("bring it back, and take the whole run back"),
		task.Remedy{Action: task.RecoverDecision, Decision: d.ID, Purpose: "or take back only that attempt"},
		task.Remedy{Action: task.DiscardDecision, Decision: d.ID, Purpose: "or leave it as it is"})
}

// Start comes before the run's first attempt. Until stop is called, it saves the repository and the store at intervals.
func (r *Run) Start(ctx context.Context, settings *config.Config) (stop func() error, err error) {
	if r == nil {
		return func() error { return nil }, nil
	}
	if err := errors.Join(r.dropStalePins(ctx), r.backUp(ctx)); err != nil {
		return nil, err
	}
	done := make(chan struct{})
	var ticking errgroup.Group
	ticking.Go(func() (err error) {
		for {
			select {
			case <-done:
				return err
			case <-time.After(max(settings.Salvage.CheckpointEvery, time.Second)):
				// The next one may work, so only the last failure is reported.
				err = r.checkpoint(context.WithoutCancel(ctx), settings)
			}
		}
	})
	return func() error {
		close(done)
		return ticking.Wait()
	}, nil
}

// dropStalePins removes the project's pins that no open decision is about.
func (r *Run) dropStalePins(ctx context.Context) error {
	open, err := store.Read(ctx, r.run.Home.Store, func(tx *store.Tx) ([]*record.Decision, error) { return tx.OpenDecisions(0) })
	if err != nil {
		return err
	}
	return r.vault.Source.Unpin(func(owner string) bool {
		span, own := strings.CutPrefix(owner, undo.PinPrefix(r.place()))
		return own && !slices.ContainsFunc(open, func(d *record.Decision) bool { return d.Span == span })
	})
}

func (r *Run) checkpoint(ctx context.Context, settings *config.Config) error {
	r.mu.Lock()
	active := slices.Collect(maps.Keys(r.active))
	r.mu.Unlock()
	if len(active) == 0 || !active[0].before.IsOf(r.vault.Source) {
		return nil
	}
	request := repostate.Request{Limits: repostate.LimitsOf(settings), Subject: fmt.Sprintf("run %d, checkpoint", r.run.ID), Since: active[0].before}
	request.MaxFile, request.Own = min(request.MaxFile, maxCheckpointFile), []text.Raw{r.run.Checkout.WorktreeName()}
	if _, err := repostate.Take(ctx, r.vault, request); err != nil && r.vault.Source.Works(ctx) {
		return err
	}
	return r.backUp(ctx)
}

// backUp copies the store to the vault, but spends no more than a hundredth of the time on that.
func (r *Run) backUp(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	began := time.Now()
	if began.Before(r.nextBackUp) {
		return nil
	}
	err := r.run.Home.BackUp(ctx, r.vault)
	r.nextBackUp = time.Now().Add(100 * time.Since(began))
	return err
}

// Close follows the record of the run's end. It saves the store, and prunes the vault if that is due.
func (r *Run) Close(ctx context.Context, settings *config.Config) error {
	if r == nil {
		return nil
	}
	if err := r.run.Home.BackUp(context.WithoutCancel(ctx), r.vault); err != nil || ctx.Err() != nil {
		return err
	}
	return retention.PruneIfDue(ctx, r.vault, settings.Vault)
}
