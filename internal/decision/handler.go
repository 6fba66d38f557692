// Package decision carries out what a person decides about saved work:
// answering a decision, setting a task aside and restoring a snapshot. The tree is
// saved before any of these changes it.
package decision

import (
	"context"
	"strings"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/seen"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Handler acts on one project.
type Handler struct {
	Home     *home.Home
	Settings *config.Config
	// Force gives up what no snapshot can hold.
	Force bool
	// Seen, if set, is the version of the task that the user saw. Its work is not set aside if the task has changed since.
	Seen seen.Version
}

// Done tells a person what was done.
type Done struct {
	Message string `json:"message"`
	// Saved holds the tree as it was, and Trash any ignored files that were in the way.
	Saved git.Ref `json:"saved,omitempty"`
	Trash string  `json:"attic,omitempty"`
	// GivenUp names what Force let go without a snapshot.
	GivenUp string `json:"given_up,omitempty"`
	// Next is what to go on with.
	Next task.Remedy `json:"-"`
}

// idle runs fn under the tree lock, and refuses if a task is working in the project's directory.
func (d Handler) idle(ctx context.Context, fn func() (Done, error)) (Done, error) {
	return d.locked(ctx, func() (Done, error) {
		if err := d.refuseBusy(ctx, nil); err != nil {
			return Done{}, err
		}
		return fn()
	})
}

// locked runs fn under the tree lock.
func (d Handler) locked(ctx context.Context, fn func() (Done, error)) (done Done, err error) {
	err = d.Home.WithTree(ctx, func() error {
		done, err = fn()
		return err
	})
	return done, err
}

// refuseBusy refuses while a task works in repo or, without one, in the project's own directory.
func (d Handler) refuseBusy(ctx context.Context, repo *git.Repo) error {
	running, err := store.Read(ctx, d.Home.Store, func(tx *store.Tx) ([]*record.Task, error) { return tx.TasksWith(task.InProgress) })
	for _, t := range running {
		// A task's worktree is never the project's directory, nor one that holds it.
		inWorktree := repo != nil && !strings.HasPrefix(d.Home.Dir.Root+"/", string(repo.Top)+"/") && repo.GitDir != repo.CommonDir
		if inWorktree && t.Place.Worktree == repo.Top || !inWorktree && t.Place.Worktree == "" {
			return fault.Refused.Errorf("task %d is working in this tree; try again when the run has ended, or end it with: belay stop", t.ID)
		}
	}
	return err
}

// change is a working tree that has been saved, and so may be changed.
type change struct {
	*salvage.Opened
	trash   salvage.Trash
	givenUp []salvage.Gap
}

func (c change) done(message string) Done {
	done := Done{Message: message, Saved: c.Saved.Ref}
	if len(c.givenUp) > 0 {
		done.GivenUp = salvage.DescribeGaps(c.givenUp)
	}
	if c.trash.Used() {
		done.Trash = string(c.trash)
	}
	return done
}

// open saves the tree so that paths may be changed. It reuses the snapshot last if the tree still matches it.
func (d Handler) open(ctx context.Context, id task.ID, now *scan.State, last salvage.Snapshot, why purpose, paths []text.Raw) (change, error) {
	run, err := store.Read(ctx, d.Home.Store, (*store.Tx).LastRun)
	if err != nil {
		return change{}, err
	}
	// The ref that a person is told of must have the task's stashes and stray commits too.
	earlier, err := salvage.Read(ctx, now.Repo, last.Commit)
	if err != nil {
		return change{}, err
	}
	var gaps []salvage.Gap
	newDoor := d.Home.Door
	if why.clears {
		newDoor = d.Home.ClearingDoor
	}
	door := newDoor(d.Settings, salvage.Scope{Run: run.ID, Feature: d.Home.Dir.Feature(), Task: id}, why.text)
	door.State, door.Last, door.Loose = now, last, earlier.Loose
	door.Force = d.Force
	record := door.Record
	door.Record = func(saved salvage.Snapshot, givenUp []salvage.Gap) error {
		gaps = givenUp
		return record(saved, givenUp)
	}
	opened, err := door.Open(ctx, paths)
	return change{opened, door.Trash, gaps}, err
}

// clearing plans to take a task's changes out of paths, for a tree whose HEAD
// will be at base. A path that held the user's edits gets them back, unless
// base has them.
func clearing(ctx context.Context, repo *git.Repo, t *record.Task, base git.OID, paths []text.Raw) (salvage.Plan, error) {
	plan, err := salvage.NewPlan(ctx, repo, base)
	if err != nil {
		return plan, err
	}
	starts := map[git.OID]salvage.Manifest{}
	for _, path := range paths {
		plan.Reset(path)
		origin := t.Work.Origins[path]
		if _, read := starts[origin]; !read {
			if starts[origin], err = salvage.Read(ctx, repo, origin); err != nil {
				return plan, err
			}
		}
		item, ok := starts[origin].Find(path)
		if !ok {
			continue
		}
		committed, err := salvage.InCommit(ctx, repo, item, plan.Holds(path))
		if err != nil {
			return plan, err
		}
		if !committed {
			plan.Put(item)
		}
	}
	return plan, nil
}
