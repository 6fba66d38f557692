package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/engine/janitor"
	"github.com/belay-run/belay/internal/engine/pipeline"
	"github.com/belay-run/belay/internal/engine/rescue"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/report"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// gitTimeout is how long a dead run's git commands get to finish.
const gitTimeout = time.Minute

// Recover cleans up after a power cut, or a belay that was killed. It leaves a run that is going alone.
func Recover(ctx context.Context, h *home.Home, settings *config.Config) error {
	unended, err := store.Read(ctx, h.Store, (*store.Tx).UnendedRuns)
	if err != nil {
		return err
	}
	// A project whose repository cannot be opened has nothing to mend there. The command says what is wrong, if it needs one.
	if checkout, openErr := h.Dir.Repo(ctx); openErr == nil {
		err = clearAfterPowerCut(ctx, h, checkout)
		// A run that is going sees to that itself, and a dead one's git is waited for first.
		if err == nil && len(unended) == 0 {
			err = clearAfterGit(ctx, h, settings, checkout)
		}
	}
	if err != nil || len(unended) == 0 {
		return err
	}
	if _, running, err := h.Dir.Runner(); err != nil || running {
		return err
	}
	run, err := attempt.OpenRun(ctx, h.As(""))
	if err != nil {
		return err
	}
	return h.AsRunner(ctx, func() error {
		_, err := recoverRuns(ctx, run, settings)
		return err
	})
}

// recoverRuns ends what dead runs left running, and puts their tasks back in the queue.
func recoverRuns(ctx context.Context, run *attempt.Run, settings *config.Config) (*task.Pause, error) {
	h := run.Home
	last, err := store.Read(ctx, h.Store, (*store.Tx).LastRun)
	if err != nil {
		return nil, err
	}
	dead, err := store.Read(ctx, h.Store, (*store.Tx).UnendedRuns)
	if err != nil || len(dead) == 0 && (last.Pause == nil || last.Pause.Reason != task.GitLocked) {
		return nil, err
	}
	attempts, err := store.Read(ctx, h.Store, (*store.Tx).UnendedAttempts)
	if err != nil {
		return nil, err
	}
	ended := map[task.ID]int{}
	for _, row := range attempts {
		if ended[row.TaskID], err = endLeftovers(ctx, h, row); err != nil {
			return nil, fmt.Errorf("end the processes of task %d: %w", row.TaskID, err)
		}
	}
	for _, d := range dead {
		if err := outlast(ctx, h, d); err != nil {
			return nil, fmt.Errorf("end the processes of run %d: %w", d.ID, err)
		}
		// Until its row is closed, the dead run also answers for recovery's own git.
		ctx = proc.WithTag(ctx, d.Tag)
	}
	crash.At(crash.RecoveryEnded)
	pause, err := clearLocks(ctx, h, run.Checkout)
	if err == nil && pause == nil {
		err = h.MendCheckouts(ctx, settings, run.Checkout)
	}
	if err == nil {
		err = recoverWork(ctx, run, settings, dead, attempts, ended)
	}
	if err == nil && pause == nil {
		err = janitor.TidyAfterKill(ctx, run, settings)
	}
	if err != nil {
		return nil, fmt.Errorf("recover from the killed run: %w", err)
	}
	for _, d := range dead {
		if err := closeKilled(context.WithoutCancel(ctx), h, d.ID, pause); err != nil {
			return nil, err
		}
	}
	return pause, nil
}

func recoverWork(ctx context.Context, run *attempt.Run, settings *config.Config, dead []store.Run, attempts []*store.Attempt, ended map[task.ID]int) error {
	for _, d := range dead {
		if err := rescue.PushOwed(ctx, run.Home, settings, d.ID); err != nil {
			return err
		}
	}
	for _, row := range attempts {
		if err := pipeline.Recover(context.WithoutCancel(ctx), run, settings, row, ended[row.TaskID]); err != nil {
			return err
		}
	}
	return nil
}

// closeKilled ends a dead run's row, and records how that run has left its tasks.
func closeKilled(ctx context.Context, h *home.Home, id task.RunID, pause *task.Pause) error {
	summary, err := report.SummarizeKilled(ctx, h, id, pause)
	if err != nil {
		return err
	}
	return h.Update(ctx, summary.Write, func(tx *store.Tx) error {
		if err := tx.EndRun(id, pause); err != nil {
			return err
		}
		message := fmt.Sprintf("run %d was killed, and has been cleaned up after", id)
		return tx.Record(journal.SessionEnded, 0, journal.Detail{Message: message, Run: id, Cut: journal.Killed})
	})
}

// outlast lets a dead run's git commands finish, and ends those that do not.
func outlast(ctx context.Context, h *home.Home, dead store.Run) error {
	busy, err := proc.Count(dead.Tag)
	if busy == 0 || err != nil {
		return err
	}
	message := fmt.Sprintf("waiting up to %.0f s for %s that run %d had started, such as a push",
		gitTimeout.Seconds(), text.Count(busy, "process"), dead.ID)
	recordErr := h.Record(ctx, journal.SessionWaiting, 0, journal.Detail{Message: message, Run: dead.ID})
	_, err = proc.End(ctx, dead.Tag, gitTimeout)
	return errors.Join(recordErr, err)
}
