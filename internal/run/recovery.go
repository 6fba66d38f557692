package run

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

const (
	// gitTimeout is how long a dead run's git commands get to finish.
	gitTimeout = time.Minute
	// lockTimeout is how long an editor's lock gets to go away.
	lockTimeout  = 2 * time.Second
	lockedReason = "git is locked"
)

// Recover cleans up after a run that was killed, if there was one. It does
// nothing while a run is going.
func Recover(ctx context.Context, h *home.Home, settings *config.Config) error {
	unended, err := store.Read(ctx, h.Store, (*store.Tx).UnendedRuns)
	if err != nil || len(unended) == 0 {
		return err
	}
	if _, running, err := h.Dir.Runner(); err != nil || running {
		return err
	}
	r := &runner{Home: h}
	if err = r.openRepository(ctx); err != nil {
		return err
	}
	return h.AsRunner(ctx, func() error {
		_, err := r.recoverRuns(ctx, settings)
		return err
	})
}

// Orphans counts the processes of unfinished attempts. While no run is going, nobody watches them.
func Orphans(ctx context.Context, h *home.Home) (n int, err error) {
	attempts, err := store.Read(ctx, h.Store, (*store.Tx).UnendedAttempts)
	for i := 0; i < len(attempts) && err == nil; i++ {
		var alive int
		alive, err = proc.Count(attempts[i].Tag)
		n += alive
	}
	return n, err
}

// EndOrphans ends them. Unlike Recover it needs no settings, which may be broken.
func EndOrphans(ctx context.Context, h *home.Home) error {
	return h.AsRunner(ctx, func() error {
		attempts, err := store.Read(ctx, h.Store, (*store.Tx).UnendedAttempts)
		for _, row := range attempts {
			_, endErr := endLeftovers(ctx, h, row)
			err = errors.Join(err, endErr)
		}
		return err
	})
}

// recoverRuns ends what dead runs left running, and puts their tasks back in
// the queue. It reads the store and the repository, never the agent's words.
func (r *runner) recoverRuns(ctx context.Context, settings *config.Config) (*task.Pause, error) {
	var last store.Run
	var runs []store.Run
	var attempts []*store.Attempt
	err := r.Store.View(ctx, func(tx *store.Tx) (err error) {
		if last, err = tx.LastRun(); err == nil {
			runs, err = tx.UnendedRuns()
		}
		if err == nil {
			attempts, err = tx.UnendedAttempts()
		}
		return err
	})
	if err != nil || len(runs) == 0 && (last.Pause == nil || last.Pause.Reason != lockedReason) {
		return nil, err
	}
	ended := map[task.ID]int{}
	for _, row := range attempts {
		if ended[row.TaskID], err = endLeftovers(ctx, r.Home, row); err != nil {
			return nil, fmt.Errorf("end the processes of task %d: %w", row.TaskID, err)
		}
	}
	for _, dead := range runs {
		if err := r.outlast(ctx, dead); err != nil {
			return nil, fmt.Errorf("end the processes of run %d: %w", dead.ID, err)
		}
		// Until its row is closed, the dead run also answers for recovery's own git.
		ctx = proc.WithTag(ctx, dead.Tag)
	}
	crash.At(crash.RecoveryEnded)
	pause, err := r.checkLocks(ctx)
	for i := 0; i < len(runs) && err == nil; i++ {
		err = r.pushOwed(ctx, settings, runs[i].ID)
	}
	for i := 0; i < len(attempts) && err == nil; i++ {
		err = r.recoverAttempt(context.WithoutCancel(ctx), settings, attempts[i], ended[attempts[i].TaskID])
	}
	if err != nil {
		return nil, fmt.Errorf("recover from the killed run: %w", err)
	}
	return pause, r.Update(ctx, func(tx *store.Tx) error {
		for _, dead := range runs {
			if err := tx.EndRun(dead.ID, pause); err != nil {
				return err
			}
			message := fmt.Sprintf("run %d was killed, and has been cleaned up after", dead.ID)
			if err := tx.Record(journal.SessionEnded, 0, journal.Detail{Message: message, Run: dead.ID, Cut: journal.Killed}); err != nil {
				return err
			}
		}
		return nil
	})
}

// outlast lets a dead run's git commands finish, and ends those that do not.
func (r *runner) outlast(ctx context.Context, dead store.Run) error {
	busy, err := proc.Count(dead.Tag)
	if busy == 0 || err != nil {
		return err
	}
	message := fmt.Sprintf("waiting up to %.0f s for %s that run %d had started, such as a push", gitTimeout.Seconds(), text.Count(busy, "process"), dead.ID)
	recordErr := r.Record(ctx, journal.SessionWaiting, 0, journal.Detail{Message: message, Run: dead.ID})
	_, err = proc.End(ctx, dead.Tag, gitTimeout)
	return errors.Join(recordErr, err)
}

// checkLocks removes belay's own stale locks. Any other is not belay's to judge.
func (r *runner) checkLocks(ctx context.Context) (*task.Pause, error) {
	if r.checkout == nil {
		return nil, nil
	}
	locks, err := r.checkout.ClearOwnLocks()
	for deadline := time.Now().Add(lockTimeout); len(locks) > 0 && err == nil && ctx.Err() == nil && time.Now().Before(deadline); {
		time.Sleep(lockTimeout / 20)
		locks, err = r.checkout.ClearOwnLocks()
	}
	if len(locks) == 0 {
		return nil, err
	}
	return &task.Pause{
		Reason: lockedReason, Detail: "a run was killed, and git's lock is still there: " + strings.Join(locks, ", "),
		Ways: []task.Way{{To: "if no git is running", Command: "rm " + text.ShellWord(locks[0])}, runAgain},
	}, err
}
