package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/gate/hold"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/workspace"
)

// unready is a workspace that could not be made ready. No model has been called.
type unready struct{ pause *task.Pause }

func (u *unready) Error() string { return u.pause.Detail }

func (a *attempt) unready(reason string, cause error, ways ...task.Way) error {
	detail := a.masker.Mask(fmt.Sprintf("task %d: %v", a.task.ID, cause))
	return &unready{&task.Pause{Reason: reason, TaskID: a.task.ID, Detail: detail, Ways: append(ways, runAgain)}}
}

// settle opens the task's workspace. Order: record the branch's name, make the
// branch, lock a worktree, set it up. The attempt's own record claims the worktree.
func (a *attempt) settle(ctx context.Context, isolation task.Isolation) error {
	if !a.task.Work.Open && !a.row.Reopened {
		if err := a.newPlace(ctx, isolation); err != nil {
			return err
		}
	}
	if !a.place.Isolation.Merges() {
		return nil
	}
	kept, err := a.keptWorktree(ctx)
	if err != nil {
		return err
	}
	tip, err := a.branchTip(ctx)
	if err != nil {
		return err
	}
	crash.At(crash.BranchMade)
	if kept != nil {
		return a.moveInto(kept)
	} else if a.place.Isolation == task.OwnWorktree {
		return a.openWorktree(ctx, tip)
	}
	// Unfinished work is taken up as it was left, in the middle of a rebase too.
	if a.task.Work.Open && a.repo.Operation() != "" {
		return nil
	}
	if err := a.repo.Switch(ctx, a.place.Branch); err != nil {
		return a.unready("the task's branch cannot be checked out", err, task.Way{To: "see what is in the way", Command: "git status"})
	}
	return nil
}

// newPlace gives up what the task's last place still holds.
func (a *attempt) newPlace(ctx context.Context, isolation task.Isolation) (err error) {
	if a.place.Isolation.Merges() && a.checkout != nil {
		// The project's directory is back on the user's branch already.
		a.place.Isolation = task.OwnWorktree
		a.vacate(ctx, string(a.place.Worktree), false)
	}
	if a.place = (task.Place{Isolation: isolation}); !isolation.Merges() {
		return nil
	}
	a.place.Target, a.place.ForPullRequest = a.target, a.ProposeFor
	if a.place.Branch, err = a.checkout.FreeBranch(ctx, a.task.Branch(a.Dir.Feature())); err != nil {
		return err
	}
	return a.Update(ctx, func(tx *store.Tx) error {
		_, err := tx.ChangeTask(a.task.ID, func(t *task.Task) error {
			t.Place = a.place
			return nil
		})
		return err
	})
}

// branchTip cuts the task's branch from its target, unless it has one.
func (a *attempt) branchTip(ctx context.Context) (git.OID, error) {
	own, target := git.BranchRef(a.place.Branch), git.BranchRef(a.place.Target)
	tips, err := a.checkout.Refs(ctx, own, target)
	at := git.Listing{Refs: tips}.At
	switch {
	case err != nil:
		return "", err
	case at(target) == "":
		return "", a.unready("the target branch is gone", fmt.Errorf("it is to be merged into %s, which no longer exists", a.place.Target),
			task.Way{To: "make it again", Command: "git branch " + shellWord(a.place.Target)})
	case at(own) != "":
		return at(own), nil
	case a.task.Work.Open && a.place.Worktree != "":
		// The worktree's files go with that commit, and would undo what the target has gained.
		tip := cmp.Or(a.task.Work.Head, a.task.Work.Base)
		return tip, a.checkout.CreateRef(ctx, own, tip)
	case a.task.Work.Open:
		a.note("the branch " + a.place.Branch + " was deleted, so the task starts afresh")
		a.task.Work, a.task.Gate = task.Work{Saved: a.task.Work.Saved}, nil
		a.place.Approved, a.place.Merge = "", nil
	}
	return at(target), a.checkout.CreateRef(ctx, own, at(target))
}

// keptWorktree opens the worktree that the task left its work in. It returns nil if there is none any more.
func (a *attempt) keptWorktree(ctx context.Context) (*git.Repo, error) {
	kept := string(a.place.Worktree)
	if kept == "" {
		return nil, nil
	}
	repo, err := a.poolOf(kept).Open(ctx, kept)
	if !errors.Is(err, git.ErrNotRepository) {
		return repo, err
	}
	a.note("the task's worktree was gone, so it gets a new one")
	if saved := a.task.Work.Saved; saved != "" {
		a.note("what the old one held is saved at " + string(saved))
	}
	a.release(ctx, kept, false)
	a.place.Worktree = ""
	return nil, nil
}

func (a *attempt) openWorktree(ctx context.Context, tip git.OID) error {
	need := workspace.Need{Task: a.task.ID, Branch: a.place.Branch, Commit: tip, Caches: a.settings.Workspace.Caches}
	others, err := store.Read(ctx, a.Store, (*store.Tx).OpenTasks)
	if err != nil {
		return err
	}
	for _, other := range others {
		if other.ID != a.task.ID {
			need.Claimed = append(need.Claimed, other.Place.Worktree)
		}
	}
	a.observer.Progress(Progress{a.task.ID, a.task.Title, task.SettingUp, a.row.Started, "", a.spending()})
	pool, err := a.Pool(a.checkout, a.settings)
	if err != nil {
		return a.unready("no worktree could be made", err)
	}
	repo, err := pool.Acquire(ctx, need)
	if err != nil {
		return a.unready("no worktree could be made", err)
	}
	crash.At(crash.WorktreeLocked)
	a.fresh, a.place.Worktree = true, repo.Top
	if err = a.moveInto(repo); err == nil {
		err = a.furnish(ctx)
	}
	if err != nil {
		a.vacate(context.WithoutCancel(ctx), string(repo.Top), false)
		return a.unready("the worktree's set-up failed", err, task.Way{To: "correct the command", Command: "belay config set workspace.setup CMD"})
	}
	return nil
}

func (r *runner) poolOf(worktree string) workspace.Pool {
	return workspace.Pool{Repo: r.checkout, Root: filepath.Dir(worktree)}
}

// moveInto makes repo the attempt's working tree.
func (a *attempt) moveInto(repo *git.Repo) error {
	prefix, err := a.checkout.Prefix(a.Dir.Root)
	a.repo, a.dir = repo, repo.Path(text.Raw(prefix))
	return err
}

func (a *attempt) furnish(ctx context.Context) error {
	warnings, err := workspace.Furnish(ctx, a.checkout, a.repo, a.dir)
	if a.note(warnings...); err == nil {
		err = a.setUp(ctx, io.Discard)
	}
	if err != nil {
		return err
	}
	a.note(workspace.MissingHooks(a.gitConfig, a.checkout, a.repo))
	return workspace.MarkReady(string(a.repo.Top))
}

// setUp runs workspace.setup. Under the review gate it may push nothing.
func (a *attempt) setUp(ctx context.Context, log io.Writer) error {
	line := a.settings.Workspace.Setup
	if line == "" {
		return nil
	}
	// The command mostly waits for the network.
	if a.started != nil {
		a.started()
	}
	command := executor.Command{Line: line, Project: a.Dir.Root, Dir: a.dir, TaskID: a.task.ID, Attempt: a.row.Number, Timeout: a.settings.Workspace.SetupTimeout}
	if a.settings.Review.Enabled {
		command.Hold = &hold.Spec{Dir: a.holdDir() + "-setup", Workspace: text.Raw(a.dir), Own: a.repo, Refuse: true}
	}
	a.observer.Progress(Progress{a.task.ID, a.task.Title, task.SettingUp, a.row.Started, "$ " + text.Line(line, 200), a.spending()})
	output := &text.TailBuffer{Limit: checkOutput}
	exit, err := a.executor.Exec(ctx, command, io.MultiWriter(log, output))
	if command.Hold != nil {
		err = errors.Join(err, command.Hold.Remove())
	}
	if err == nil && !exit.Passed() {
		err = errors.New(strings.TrimSuffix(fmt.Sprintf("workspace.setup (%s) %s: %s", text.Line(line, 200), exit, text.Tail(a.masker.Mask(output.String()), 1500)), ": "))
	}
	return err
}
