package run

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/donecheck"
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
	"github.com/belay-run/belay/internal/work"
)

// afterKill ends the name of the checkpoint that the first command after a kill takes. It may hold the user's edits too.
const afterKill = "after-kill"

// SaveKilled takes one last checkpoint of each attempt whose agent was at work on the host when its run was killed.
// It reports whether it took any.
func SaveKilled(ctx context.Context, h *home.Home, attempts []*store.Attempt) (saved bool, err error) {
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
	ref := salvage.Checkpoints + git.Ref(row.Key()+"/"+afterKill)
	if taken, err := row.Starts[0].Repo.Resolve(ctx, string(ref)); taken != "" || err != nil {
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
	snapshots, err := reading.Save(ctx, ref, fmt.Sprintf("task %d, attempt %d, after belay was killed", row.TaskID, row.Number), settings.Salvage.MaxFile, row.Starts)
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
