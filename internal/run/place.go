package run

import (
	"cmp"
	"context"
	"fmt"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// unready is a workspace that could not be made ready. No model has been called.
type unready struct{ pause *task.Pause }

func (u *unready) Error() string { return u.pause.Detail }

func (a *attempt) unready(reason string, cause error, ways ...task.Way) error {
	detail := a.masker.Mask(fmt.Sprintf("task %d: %v", a.task.ID, cause))
	return &unready{&task.Pause{Reason: reason, TaskID: a.task.ID, Detail: detail, Ways: append(ways, runAgain)}}
}

// checkNotBare pauses if something that an earlier task ran has set core.bare, after which no git works in the project.
func (a *attempt) checkNotBare(ctx context.Context) error {
	if a.checkout == nil || a.checkout.GitDir != a.checkout.CommonDir || !a.checkout.Exists() {
		return nil
	}
	config, err := a.checkout.Config(ctx)
	if err != nil || !config.Bool("core.bare", false) {
		return err
	}
	return a.unready("the repository cannot be used", statedir.Unusable(ctx, string(a.checkout.GitDir)))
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
	crash.At(crash.PlaceRecorded)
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
		if err := a.moveInto(kept); err != nil || !a.isolated() {
			return err
		}
		return a.resumeSandbox(ctx, tip)
	} else if a.place.Isolation == task.OwnWorktree {
		return a.openWorktree(ctx, tip)
	}
	// Unfinished work is taken up as it was left, in the middle of a rebase too.
	if operation, err := a.repo.Operation(ctx); err != nil || a.task.Work.Open && operation != "" {
		return err
	}
	if err := a.repo.Switch(ctx, a.place.Branch); err != nil {
		return a.unready("the task's branch cannot be checked out", err, task.Way{To: "see what is in the way", Command: "git status"})
	}
	crash.At(crash.BranchSwitched)
	return nil
}

// newPlace gives up what the task's last place still holds.
func (a *attempt) newPlace(ctx context.Context, isolation task.Isolation) (err error) {
	if a.place.Isolation.Merges() && a.checkout != nil {
		// The project's directory is back on the user's branch already.
		a.place.Isolation = task.OwnWorktree
		a.vacate(ctx, string(a.place.Worktree), false)
	}
	if a.place = (record.Place{Isolation: isolation, Executor: a.Executor}); !isolation.Merges() {
		return nil
	}
	a.place.Target, a.place.ForPullRequest = a.target, a.ProposeFor
	if a.place.Branch, err = a.checkout.FreeBranch(ctx, a.task.Branch(a.Dir.Feature())); err != nil {
		return err
	}
	return a.Update(ctx, func(tx *store.Tx) error {
		_, err := tx.ChangeTask(a.task.ID, func(t *record.Task) error {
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
			task.Way{To: "make it again", Command: "git branch " + text.ShellWord(a.place.Target)})
	case at(own) != "":
		return at(own), nil
	case a.task.Work.Open && a.place.Worktree != "":
		// The worktree's files go with that commit, and would undo what the target has gained.
		tip := cmp.Or(a.task.Work.Head, a.task.Work.Base)
		return tip, a.checkout.CreateRef(ctx, own, tip)
	case a.task.Work.Open:
		a.note("the branch " + a.place.Branch + " was deleted, so the task starts afresh")
		a.task.Work, a.task.Gate = record.Work{Saved: a.task.Work.Saved}, nil
		a.place.Approved, a.place.Merge = "", nil
	}
	return at(target), a.checkout.CreateRef(ctx, own, at(target))
}
