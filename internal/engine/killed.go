package engine

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/engine/pipeline"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/userdir"
	"github.com/belay-run/belay/internal/work"
)

// Orphans counts the processes of unfinished attempts. While no run is going, nobody watches them.
func Orphans(ctx context.Context, h *home.Home) (n int, err error) {
	attempts, err := store.Read(ctx, h.Store, (*store.Tx).UnendedAttempts)
	for _, row := range attempts {
		alive, err := proc.Count(row.Tag)
		if err != nil {
			return n, err
		}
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

// SaveKilled takes one last checkpoint of each attempt whose agent was at work on the host when its run was killed.
// It reports whether it took any. It changes no task: that is for the next run, or the next command that changes one.
func SaveKilled(ctx context.Context, h *home.Home) (saved bool, err error) {
	// The attempts are read first, so that none is of a run which starts meanwhile.
	attempts, err := store.Read(ctx, h.Store, (*store.Tx).UnendedAttempts)
	if err != nil || len(attempts) == 0 {
		return false, err
	}
	if _, running, err := h.Dir.Runner(); err != nil || running {
		return false, err
	}
	for _, row := range attempts {
		t, err := h.Task(ctx, row.TaskID)
		if err != nil {
			return saved, err
		}
		if t.Place.Executor != task.Host || beganIn(row, h) != h.Dir {
			continue
		}
		took, err := saveKilled(ctx, h, row)
		if err != nil {
			return saved, fmt.Errorf("task %d: %w", t.ID, err)
		}
		saved = saved || took
	}
	return saved, nil
}

func saveKilled(ctx context.Context, h *home.Home, row *store.Attempt) (bool, error) {
	// Its watchdog may not have finished yet.
	if _, err := proc.End(ctx, row.Tag, 0); err != nil {
		return false, err
	}
	// After a turn the work is saved already. A repository that has moved or gone is left to recovery.
	if row.Phase != task.Working || len(row.Starts) == 0 || !row.Starts[0].Repo.Exists() {
		return false, nil
	}
	ref := salvage.Checkpoints + git.Ref(row.Key()+"/"+pipeline.AfterKill)
	if taken, err := salvage.Resolve(ctx, row.Starts[0].Repo, ref); taken != "" || err != nil {
		return false, err
	}
	settings, err := h.Config(ctx)
	if err != nil {
		return false, err
	}
	reading, err := work.Read(ctx, h.Dir.Root, row.Baseline, donecheck.Options{})
	if err != nil {
		return false, err
	}
	subject := fmt.Sprintf("task %d, attempt %d, after belay was killed", row.TaskID, row.Number)
	snapshots, err := reading.Save(ctx, ref, subject, settings.Salvage.MaxFile, row.Starts)
	return slices.ContainsFunc(snapshots, func(s salvage.Snapshot) bool { return s.Ref == ref }), err
}

// beganIn is the project in which an attempt began. It is not h's if that has been moved or copied since.
func beganIn(row *store.Attempt, h *home.Home) statedir.Dir {
	if row.Baseline == nil || git.SameDir(row.Baseline.Dir, h.Dir.Root) {
		return h.Dir
	}
	root := row.Baseline.Dir
	if end := strings.LastIndex(root, "/"+scan.StateDir+"/worktrees/"); end >= 0 {
		root = root[:end]
	} else if owner := userdir.Owner(filepath.Dir(row.Baseline.Top)); owner != "" {
		root = owner
	}
	if git.SameDir(root, h.Dir.Root) {
		return h.Dir
	}
	return statedir.Dir{Root: root}
}

// endLeftovers ends the processes of an attempt whose run is dead. In a copy that
// was made of a project during its run they are still that run's, and it refuses.
func endLeftovers(ctx context.Context, h *home.Home, row *store.Attempt) (int, error) {
	if original := beganIn(row, h); original != h.Dir {
		if _, running, err := original.Runner(); err != nil {
			return 0, err
		} else if running {
			return 0, fault.Refused.Errorf("this project was copied from %s during a run; try again once that has ended", text.Path(original.Root))
		}
	}
	return proc.End(ctx, row.Tag, 0)
}
