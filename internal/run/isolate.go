package run

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/gate/hold"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/backends"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// isolated reports whether the task works in a sandbox, of which its worktree is the mirror.
func (a *attempt) isolated() bool { return a.place.Executor != task.Host }

// chooseExecutor readies the task's sandbox before its workspace is touched.
// Unfinished work stays where it began, so that of the host may have to wait.
func (a *attempt) chooseExecutor(ctx context.Context) (err error) {
	kind, id := a.Executor, a.task.ID.String()
	if a.task.Work.Open || a.row.Reopened {
		kind = a.place.Executor
	}
	if kind == task.Host && (a.Executor != task.Host && !a.row.Reopened || !a.settings.Executor.AllowHost) {
		way := task.Way{To: "finish it there", Command: "belay run --executor host --task " + id}
		if !a.settings.Executor.AllowHost {
			way = task.Way{To: "allow that", Command: "belay config set executor.allow_host true"}
		}
		return a.unready("unfinished work on the host", errors.New("it began on the host, and can only go on there"), way, task.Way{To: "or give it up", Command: "belay task skip " + id})
	} else if kind == task.Host {
		return nil
	}
	if a.Executor == task.Host && !a.row.Reopened {
		// Whoever asks for the host after a refused write-back does not want the same turn again.
		if a.ExecutorGiven && a.sandboxHoldsMore(a.place.Worktree) {
			return a.unready("unfinished work in a sandbox", errors.New("it began in a sandbox, and can only go on there"),
				task.Way{To: "finish it there", Command: fmt.Sprintf("belay run --executor %s --task %s", kind, id)},
				task.Way{To: "or start it afresh on the host", Command: fmt.Sprintf("belay task skip %s && belay task reset %[1]s && belay run --executor host --task %[1]s", id)})
		}
		a.note("it began in a sandbox, so it goes on there")
	}
	needs := sandboxNeeds(a.Dir, a.checkout, kind, a.settings)
	if needs.Caller = a.caller(ctx); a.row.Reopened {
		needs.Agent = agent.Config{}
	}
	if a.sandbox, err = backends.Ready(ctx, a.settings, needs); err != nil {
		return a.unready("the sandbox cannot run", err, task.Way{To: "check it", Command: "belay doctor"})
	}
	return nil
}

// reflect makes the attempt's worktree the mirror of a sandbox. base is where a new task starts.
func (a *attempt) reflect(base git.OID) (err error) {
	if a.task.Work.Open {
		base = a.task.Work.Base
	}
	prefix, err := a.checkout.Prefix(a.Dir.Root)
	if err != nil {
		return err
	}
	var reviewer string
	if a.settings.Review.Enabled {
		reviewer = a.settings.Reviewer().Command
	}
	a.mirror, err = a.sandbox.Mirror(sandbox.Reflection{
		Worktree: a.repo, Branch: a.place.Branch, Targets: []string{a.place.Target, a.place.Home()}, Saving: a.saving(), Extras: a.extras, Note: a.note,
		Commands: []string{a.settings.Coder().Command, a.settings.Workspace.Setup, a.settings.Check}, Reviewer: reviewer,
		Remote: func() git.OID { return a.place.Remote },
		Door:   func() salvage.Door { return a.Door(a.settings, a.scope(), "taking the sandbox's work") },
		Terms: wire.Terms{
			Prefix: text.Raw(prefix), Base: base, Carried: slices.Sorted(maps.Keys(a.carried())),
			Hold: hold.Spec{Unreviewed: !a.settings.Review.Enabled}, MaxFile: a.settings.Salvage.MaxFile, Caches: a.settings.Workspace.Caches,
		},
	})
	a.executor = a.mirror
	return err
}

// extras are what the prompts and the hooks may name.
func (a *attempt) extras() ([]git.Ref, []git.OID) {
	commits := []git.OID{a.place.Remote}
	for _, d := range a.deliveries() {
		commits = append(commits, d.Commit)
	}
	return []git.Ref{a.task.Work.Saved}, commits
}

// resumeSandbox takes up the clone that goes with a kept worktree.
func (a *attempt) resumeSandbox(ctx context.Context, tip git.OID) error {
	if err := a.reflect(tip); err != nil {
		return err
	}
	if a.attaches() {
		a.note("its agent was still on the fleet, and belay attached to it")
		return nil
	}
	if err := a.mirror.Collect(ctx); unserved(err) {
		return a.unready(fleetReason, err, checkFleet)
	} else if errors.Is(err, sandbox.ErrRuined) {
		a.place.Approved = ""
		if err := a.openSandbox(ctx, tip, fmt.Sprintf("the task goes on from its last write-back in a new sandbox, since %v; the old one's files", err)); err != nil {
			return err
		}
	} else if err != nil {
		// It still cannot come out, so the agent gets to mend it.
		a.note(err.Error())
		a.place.Approved = ""
	}
	if a.mirror.Loaded() {
		return nil
	}
	if err := a.setUp(ctx, io.Discard); err != nil {
		return a.setUpFailed("the sandbox's set-up failed", err)
	}
	return nil
}

// recoverSandbox ends what a killed run left of the task's sandbox, and fetches the work in it.
func (a *attempt) recoverSandbox(ctx context.Context) error {
	b, err := box.Open(sandbox.BoxOf(string(a.place.Worktree)))
	if err == nil {
		err = b.Stop(ctx)
	}
	// What is on the fleet goes on, and the next attempt attaches to it.
	if err != nil || a.repo == a.checkout || a.place.Executor == task.Fleet {
		return err
	}
	if a.sandbox, err = sandbox.Open(ctx, sandbox.Needs{Dir: a.Dir, Checkout: a.checkout, Kind: a.place.Executor}); err == nil {
		err = a.reflect(a.task.Work.Base)
	}
	if err == nil {
		err = a.mirror.Collect(ctx)
	}
	if err != nil {
		a.note(fmt.Sprintf("the next attempt goes on with what is in the sandbox, which belay could not read now: %v", err))
	}
	return nil
}

// sandboxHoldsMore errs on the side of yes.
func (a *attempt) sandboxHoldsMore(worktree text.Raw) bool {
	if !a.isolated() || worktree == "" {
		return false
	}
	b, err := box.Open(sandbox.BoxOf(string(worktree)))
	return err != nil || b.HoldsMore()
}

// clearBox is the first step in giving up a worktree, which may have a sandbox beside it.
func clearBox(ctx context.Context, worktree string) func(salvage.Door) error {
	return func(door salvage.Door) error {
		b, err := box.Open(sandbox.BoxOf(worktree))
		if err != nil && door.Force {
			// Without its state, all of it may be work.
			b, err = &box.Box{Dir: sandbox.BoxOf(worktree), State: box.State{Dirty: true}}, nil
		}
		if err != nil {
			return err
		}
		return b.Clear(ctx, door.Trash, door.Force)
	}
}

// openSandbox gives the worktree a new clone. An old one goes to the attic, and a note calls that oldFiles.
func (a *attempt) openSandbox(ctx context.Context, tip git.OID, oldFiles string) error {
	door := salvage.Door{Trash: salvage.NewTrash(a.Dir.TrashDir()), Force: true}
	if err := clearBox(ctx, string(a.repo.Top))(door); err != nil || !a.isolated() {
		return err
	}
	if door.Trash.Used() {
		a.note(oldFiles + " are kept for 30 days in " + string(door.Trash))
	}
	return a.reflect(tip)
}
