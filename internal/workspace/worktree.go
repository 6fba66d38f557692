package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/worktree"
)

// inWorktree is a worktree from the project's pool, on a branch of the task's own.
type inWorktree struct {
	hostDir
	// yield lets another task open its worktree, while this one waits for its set-up.
	yield func()
	// keeps says that the task holds on to the worktree after the attempt. Otherwise toRelease is the one that it has let go of.
	keeps     bool
	toRelease text.Raw
}

func newWorktree(a *attempt.Attempt, yield func()) *inWorktree {
	return &inWorktree{hostDir: hostDir{a: a}, yield: yield}
}

func (w *inWorktree) open(ctx context.Context) error {
	if _, err := w.find(ctx); err != nil || !w.a.Fresh {
		return err
	}
	err := w.clearSandbox(ctx, "the files of a sandbox whose worktree was gone")
	if err == nil {
		err = w.prepare(ctx, false, w.setUp)
	}
	if err != nil {
		return w.abandon(ctx, setupFailed(w.a, task.WorktreeSetupFailed, err))
	}
	return nil
}

// find moves the attempt into the worktree that its task has kept, or else into a fresh one. It returns the tip of the task's branch.
func (w *inWorktree) find(ctx context.Context) (git.OID, error) {
	a := w.a
	crash.At(crash.PlaceRecorded)
	if err := w.recover(ctx); errors.Is(err, ErrGone) {
		a.Note("the task's worktree was gone, so it gets a new one")
		if saved := a.Task.Work.Saved; saved != "" {
			a.Notef("what the old one held is saved at %s", saved)
		}
		w.recycle(ctx, a.Place.Worktree, false)
		a.Place.Worktree = ""
	} else if err != nil {
		return "", err
	}
	tip, err := makeBranch(ctx, a)
	if err != nil || a.Place.Worktree != "" {
		return tip, err
	}
	return tip, w.acquire(ctx, tip)
}

// recover moves the attempt into the worktree that is on record, if one is.
func (w *inWorktree) recover(ctx context.Context) error {
	path := w.a.Place.Worktree
	if path == "" || w.a.Run.Checkout == nil {
		return nil
	}
	repo, err := w.poolOf(path).Open(ctx, string(path))
	if errors.Is(err, git.ErrNotRepository) {
		return ErrGone
	} else if err != nil {
		return err
	}
	return w.moveInto(repo)
}

func (w *inWorktree) acquire(ctx context.Context, tip git.OID) error {
	a := w.a
	need := worktree.Need{Task: a.Task.ID, Branch: a.Place.Branch, Commit: tip, Caches: a.Settings.Workspace.Caches}
	others, err := store.Read(ctx, a.Home.Store, (*store.Tx).OpenTasks)
	if err != nil {
		return err
	}
	for _, other := range others {
		if other.ID != a.Task.ID {
			need.Claimed = append(need.Claimed, other.Place.Worktree)
		}
	}
	// Some agents can go on with a conversation only where it was held.
	last, err := store.Read(ctx, a.Home.Store, func(tx *store.Tx) (*store.Attempt, error) { return tx.LastAttempt(a.Task.ID) })
	if err != nil {
		return err
	} else if last != nil {
		need.Preferred = last.Conversation.Tree
	}
	a.ShowPhase(task.SettingUp, "")
	pool, err := a.Home.Pool(a.Run.Checkout, a.Settings)
	if err != nil {
		return unready(a, task.NoWorktree, err)
	}
	repo, err := pool.Acquire(ctx, need)
	if err != nil {
		return unready(a, task.NoWorktree, err)
	}
	crash.At(crash.WorktreeLocked)
	a.Fresh, a.Place.Worktree = true, repo.Top
	return w.moveInto(repo)
}

func (w *inWorktree) poolOf(path text.Raw) worktree.Pool {
	return worktree.Pool{Repo: w.a.Run.Checkout, Root: filepath.Dir(string(path))}
}

func (w *inWorktree) moveInto(repo *git.Repo) error {
	prefix, err := w.a.Run.Checkout.Prefix(w.a.Home.Dir.Root)
	w.a.Repo, w.a.Dir = repo, repo.Path(text.Raw(prefix))
	return err
}

// abandon gives back a fresh worktree that could not be made ready, and returns why.
func (w *inWorktree) abandon(ctx context.Context, why error) error {
	w.release(context.WithoutCancel(ctx), w.a.Place.Worktree, false)
	return why
}

func (w *inWorktree) Baseline(ctx context.Context) error {
	a := w.a
	carry := a.Home.Carry(a.Task)
	if a.Task.Work.Open && a.Fresh {
		// The task's first base goes with its branch to another worktree.
		carry = (&donecheck.Baseline{Top: string(a.Repo.Top), Head: string(a.Task.Work.Base)}).Next(int(a.Task.ID), nil)
	}
	if err := w.takeBaseline(ctx, carry); err != nil {
		return err
	}
	return disownOthersCommits(ctx, a, false)
}

// Excuse stores nothing, since the check command's files go with the worktree.
func (*inWorktree) Excuse([]string) func(*store.Tx) error { return store.Steps() }

func (w *inWorktree) Refresh(ctx context.Context, deltas []git.Delta) error {
	if !worktree.ChangesDependencies(deltas) {
		return nil
	}
	return w.setUp(ctx)
}

// notFound is how shells and interpreters say that a script is not there.
var notFound = text.Pattern(`(?i)no such file|not found|can(not|'t) (open|find)`)

func (w *inWorktree) Leave(ctx context.Context, end attempt.End) Left {
	if end.Reason == task.AgentExited || end.Reason == task.ReviewUnavailable {
		w.explainMissingFile(end)
	}
	w.narrowShield(ctx, w.a.Scan)
	return w.keep(w.isNeeded(ctx, end))
}

// explainMissingFile says why a command that works in the project may not in a worktree.
func (w *inWorktree) explainMissingFile(end attempt.End) {
	if notFound().MatchString(end.Why) {
		w.a.Note("the task ran in a worktree, which has only committed files; " +
			"if a command names any other, give its absolute path (see: belay config show)")
	}
}

// isNeeded reports whether the worktree holds something that the task's branch does not, or that a next attempt is about to go on with.
func (w *inWorktree) isNeeded(ctx context.Context, end attempt.End) bool {
	a, report := w.a, w.a.Result.Report
	switch {
	case end.Status.Finished() || report == nil:
		return false
	case report.Outstanding() || report.Branch != a.Place.Branch:
		return report.Changed()
	case slices.ContainsFunc(a.Gate.Held, func(p gate.HeldPush) bool { return p.Repo.CommonDir != a.Repo.CommonDir }):
		return true
	case !report.Changed():
		return false
	case end.Status == task.Pending || end.Reason == task.NeedsInput:
		return true
	}
	// A submodule's new commits are in this worktree alone.
	deltas, err := a.Repo.Deltas(ctx, cmp.Or(a.Place.Seen, a.Base()), a.Head())
	return err != nil || slices.ContainsFunc(deltas, func(d git.Delta) bool { return d.New.Mode == git.ModeGitlink })
}

// keep decides on the worktree. The task lets go of one on record, and only then does Close recycle it.
func (w *inWorktree) keep(needed bool) Left {
	w.keeps = needed
	if needed {
		return Left{Worktree: w.a.Place.Worktree}
	}
	w.toRelease = w.a.Place.Worktree
	return Left{}
}

// Close hands the worktree's caches on only after work that was done and never rejected.
func (w *inWorktree) Close(ctx context.Context) {
	w.close(ctx, w.a.Task.Status == task.Done && w.a.Gate.Asked == "")
}

func (w *inWorktree) close(ctx context.Context, keepCaches bool) {
	if !w.keeps && w.a.Run.Checkout != nil {
		w.release(ctx, w.toRelease, keepCaches)
	}
}

// release recycles the worktree at path, if there is one, and then drops the task's branch.
func (w *inWorktree) release(ctx context.Context, path text.Raw, keepCaches bool) {
	if path == "" || w.recycle(ctx, path, keepCaches) {
		dropBranch(ctx, w.a)
	}
}

// recycle saves what a worktree holds and gives it back to the pool. It reports whether that worked.
func (w *inWorktree) recycle(ctx context.Context, path text.Raw, keepCaches bool) bool {
	a := w.a
	how := worktree.Release{
		Door: a.Home.Door(a.Settings, a.Scope(), fmt.Sprintf("recycling the worktree of task %d", a.Task.ID)),
		Task: a.Task.ID, Caches: a.Settings.Workspace.Caches, KeepCaches: keepCaches, First: ClearSandbox(ctx, string(path)),
	}
	if a.Task.Status == task.Done {
		// What a done task leaves is its set-up's or its check's, and no work to recover.
		how.Door.On = salvage.Results + git.Ref(a.Row.Key()+"-left")
	}
	err := w.poolOf(path).Release(ctx, string(path), how)
	if how.Door.Trash.Used() {
		a.Notef("ignored files from its worktree are kept for 30 days in %s", how.Door.Trash)
	}
	if err != nil {
		a.Notef("its worktree %s is kept (%v); remove it with: belay worktree prune", path, err)
	}
	return err == nil
}
