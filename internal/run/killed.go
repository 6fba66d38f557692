package run

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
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
		if t.Place.Executor != task.Host {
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
