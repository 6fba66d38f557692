// Package obstacle finds what in the user's checkout would spoil the next task, such as another
// task's unfinished work. It clears that away where that is safe. Otherwise its error is a [*task.Pause].
package obstacle

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/dustin/go-humanize/english"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/decision"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/workspace"
)

// Checkout is the project's own working tree, as one run uses it.
type Checkout struct {
	Run *attempt.Run
	// SetsAside moves unfinished work to a branch, instead of pausing for it.
	SetsAside bool
}

// FinishAside completes a setting aside that was cut off, or pauses if the user has changed the checkout since.
func (c Checkout) FinishAside(ctx context.Context, settings *config.Config) error {
	open, err := store.Read(ctx, c.Run.Home.Store, (*store.Tx).OpenTasks)
	if err != nil {
		return err
	}
	for _, t := range open {
		err := decision.Handler{Home: c.Run.Home, Settings: settings}.FinishAside(ctx, t)
		if fault.KindOf(err) == fault.Refused {
			return task.HalfSetAside.Pausef(t.ID, "setting task %d aside was cut off, and cannot be finished: %v", t.ID, err).
				ThenRun().Offer(task.SkipTask.For(t.ID).To("or leave it as it is"))
		} else if err != nil {
			return err
		}
	}
	return nil
}

// MakeWay keeps next from starting on top of another task's changes or commits. No task may be running.
func (c Checkout) MakeWay(ctx context.Context, next *record.Task, settings *config.Config) error {
	open, err := store.Read(ctx, c.Run.Home.Store, (*store.Tx).OpenTasks)
	if err != nil {
		return err
	}
	current := sync.OnceValues(func() (string, error) { return c.Run.Checkout.Branch(ctx) })
	for _, t := range open {
		switch {
		case c.Run.Checkout == nil:
			const gone = "task %d began in a git repository, and this directory is none any more, so its work cannot be checked"
			err = task.RepositoryGone.Pausef(t.ID, gone, t.ID).ThenRun(task.SkipTask.For(t.ID).To("restore .git, or give the task up"))
		case t.Place.Isolation == task.OwnWorktree:
			err = onItsBranch(t, current)
		case t.ID == next.ID:
			err = c.offItsBranch(ctx, t, current)
		default:
			err = c.clear(ctx, t, next.ID, settings)
		}
		if err != nil {
			return err
		}
	}
	return c.ComeHome(ctx, next.ID)
}

// MakeWayForMerge keeps the task next from being merged on top of another's unfinished work. No task may be running in place.
func (c Checkout) MakeWayForMerge(ctx context.Context, next task.ID, settings *config.Config) error {
	open, err := store.Read(ctx, c.Run.Home.Store, (*store.Tx).OpenTasks)
	for _, t := range open {
		if t.LiesInPlace() && err == nil {
			// A pending task is about to go on with its work.
			err = Checkout{c.Run, c.SetsAside && t.Status.NeedsPerson()}.clear(ctx, t, next, settings)
		}
	}
	return err
}

// onItsBranch pauses if the user has checked out the branch of a task that works in a worktree.
func onItsBranch(t *record.Task, current func() (string, error)) error {
	branch, err := current()
	if err != nil || branch != t.Place.Branch {
		return err
	}
	return task.OnTasksBranch.Pausef(t.ID, "you are on %s, which has the unfinished work of task %d", branch, t.ID).
		ThenRun(task.Git.With("switch", t.Place.Home()).To("go back"))
}

// offItsBranch pauses rather than let a task go on in place away from the rest of its work.
func (c Checkout) offItsBranch(ctx context.Context, t *record.Task, current func() (string, error)) error {
	if t.Place.Isolation != task.InPlace || t.Work.On == "" || c.Run.Attended {
		return nil
	}
	branch, err := current()
	if err != nil || branch == t.Work.On {
		return err
	}
	// In the middle of a rebase, HEAD is on no branch.
	if operation, err := c.Run.Checkout.Operation(ctx); err != nil || branch == "" && operation != "" {
		return err
	}
	pause := task.OnAnotherBranch.Pausef(t.ID, "you are on %s, and task %d was last seen at work on %s", cmp.Or(branch, "no branch"), t.ID, t.Work.On)
	return pause.ThenRun(
		task.Git.With("switch", t.Work.On).To("if you switched, go back"),
		task.ResetTask.For(t.ID).To("if its agent did, or to go on here"))
}

// clear deals with a task that has left work in the project's directory.
func (c Checkout) clear(ctx context.Context, t *record.Task, next task.ID, settings *config.Config) error {
	if settled, err := SettleSession(ctx, c.Run.Home, c.Run.Checkout, t); settled || err != nil {
		return err
	}
	left, err := c.stillInTree(ctx, t)
	if err != nil {
		return err
	}
	if left == "" {
		return c.forgetWork(ctx, t)
	}
	pause := task.WorkInTheWay.Pausef(t.ID, "task %d would start on top of %s of task %d, which is %s", next, left, t.ID, t.Outcome())
	if c.SetsAside || t.Parks() {
		_, err := decision.Handler{Home: c.Run.Home, Settings: settings}.SetAside(ctx, t.ID)
		if fault.KindOf(err) != fault.Refused {
			return err
		}
		pause.Detail += ", and it could not be set aside: " + err.Error()
	}
	return c.WithRemedies(ctx, pause, t, t.Next().To("go on with it"))
}

// stillInTree describes what is left of a task's work, which the user may have committed or reverted since. It is "" if nothing is.
func (c Checkout) stillInTree(ctx context.Context, t *record.Task) (string, error) {
	carry := c.Run.Home.Carry(t)
	now, err := scan.Read(ctx, c.Run.Checkout, carry.Rules())
	if err != nil {
		return "", err
	}
	var parts []string
	if carry != nil {
		paths := slices.DeleteFunc(slices.Clone(carry.Paths), func(path string) bool {
			_, dirty := now.Find(text.Raw(path))
			return !dirty
		})
		if len(paths) > 0 {
			parts = append(parts, fmt.Sprintf("%s (%s)", text.Count(len(paths), "uncommitted path"), text.Paths(paths, len(paths))))
		}
	}
	if now.Operation != "" && t.Work.Left != "" {
		parts = append(parts, "an unfinished "+string(now.Operation))
	}
	// The commits of a task with a branch of its own stay behind on that.
	if t.Place.Isolation != task.OwnBranch {
		commits, err := commitsOn(ctx, c.Run.Checkout, t, now.Head)
		if err != nil {
			return "", err
		}
		if len(commits) > 0 {
			parts = append(parts, text.Count(len(commits), "commit"))
		}
	}
	return english.WordSeries(parts, "and"), nil
}

// forgetWork lets go of the base of a task that has nothing in the tree any more, since other
// tasks' commits will follow it. It leaves a task alone whose work waits on another branch.
func (c Checkout) forgetWork(ctx context.Context, t *record.Task) error {
	if t.Place.Isolation == task.OwnBranch {
		return nil
	}
	if t.Work.On != "" {
		tip, err := c.Run.Checkout.Resolve(ctx, string(git.BranchRef(t.Work.On)))
		if err != nil {
			return err
		}
		if commits, err := commitsOn(ctx, c.Run.Checkout, t, tip); err != nil || len(commits) > 0 {
			return err
		}
	}
	return c.Run.Home.Update(ctx, func(tx *store.Tx) error {
		t, err := tx.ChangeTask(t.ID, func(t *record.Task) {
			t.Work.Open, t.Work.Origins, t.Work.Unattributed = false, nil, nil
			t.Work.ClearLeft()
			t.LeaveGate("the task's work is no longer in the tree")
			if t.Work.Carry != nil {
				t.Work.Carry.Paths = nil
			}
		}, task.Withdraw{})
		if err != nil {
			return err
		}
		return c.Run.Home.CloseLeftWork(tx, t, "the work is no longer in the tree")
	})
}

// commitsOn lists the commits of a task that head contains. For one under the gate, copies of them count.
func commitsOn(ctx context.Context, repo *git.Repo, t *record.Task, head git.OID) ([]git.OID, error) {
	if t.Work.Commits == 0 || head == "" {
		return nil, nil
	}
	fork, err := repo.MergeBase(ctx, head, t.Work.Head)
	if err != nil {
		return nil, err
	}
	commits, err := repo.Commits(ctx, git.Between(t.Work.Base, fork))
	own := git.Names(commits)
	if err == nil && fork != t.Work.Head && (t.Gate != nil || gatesItself(t)) {
		var copies []git.OID
		copies, err = repo.Copies(ctx, t.Work.Base, t.Work.Head, head)
		own = append(copies, own...)
	}
	return own[:min(len(own), t.Work.Commits)], err
}

// ComeHome takes the project's directory off the branch of a task other than next, where a killed run or an answered decision has left it.
func (c Checkout) ComeHome(ctx context.Context, next task.ID) error {
	h, checkout := c.Run.Home, c.Run.Checkout
	if checkout == nil {
		return nil
	}
	if used, err := store.Read(ctx, h.Store, (*store.Tx).BranchesInPlace); err != nil || !used {
		return err
	}
	branch, owner, err := workspace.CurrentBranch(ctx, h, checkout)
	if err != nil || owner == nil || branch == "" {
		return err
	}
	if owner.Work.Open && (owner.ID == next || len(owner.Work.Paths()) > 0 && next == 0) {
		return nil
	}
	home := owner.Place.Home()
	if err := checkout.SwitchKeeping(ctx, home, owner.Work.Private); err != nil {
		return task.OnTasksBranch.Pausef(owner.ID, "belay could not go back from %s to %s: %v", branch, home, err).
			ThenRun(task.Git.With("switch", home).To("go back yourself"))
	}
	if !owner.Work.Open {
		_, err = salvage.DropBranch(ctx, checkout, branch, git.BranchRef(owner.Place.Target))
	}
	return err
}
