package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/dustin/go-humanize/english"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/decision"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// finishAside completes a setting aside that was cut off, or pauses if the user has changed the checkout since.
func (r *runner) finishAside(ctx context.Context, settings *config.Config) (*task.Pause, error) {
	open, err := store.Read(ctx, r.Store, (*store.Tx).OpenTasks)
	if err != nil {
		return nil, err
	}
	desk := decision.Desk{Home: r.Home, Settings: settings}
	for _, t := range open {
		if err := desk.FinishAside(ctx, t); fault.KindOf(err) == fault.Refused {
			return &task.Pause{
				Reason: "a task is half set aside", TaskID: t.ID, Detail: fmt.Sprintf("setting task %d aside was cut off, and cannot be finished: %v", t.ID, err),
				Ways: []task.Way{runAgain, {To: "or leave it as it is", Command: "belay task skip " + t.ID.String()}},
			}, nil
		} else if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// makeWay pauses rather than let next start on top of another task's changes
// or commits. With KeepGoing it sets them aside.
func (r *runner) makeWay(ctx context.Context, next *record.Task, settings *config.Config) (*task.Pause, error) {
	open, err := store.Read(ctx, r.Store, (*store.Tx).OpenTasks)
	if err != nil || len(open) == 0 {
		return nil, err
	}
	if r.checkout == nil {
		return &task.Pause{
			Reason: "the repository is gone", TaskID: open[0].ID,
			Detail: fmt.Sprintf("task %d began in a git repository, and this directory is none any more, so its work cannot be checked", open[0].ID),
			Ways:   []task.Way{{To: "restore .git, or give the task up", Command: "belay task skip " + open[0].ID.String()}, runAgain},
		}, nil
	}
	current := sync.OnceValues(func() (string, error) { return r.checkout.Branch(ctx) })
	for _, t := range open {
		if t.Place.Isolation == task.OwnWorktree {
			if branch, err := current(); err != nil || branch == t.Place.Branch {
				return &task.Pause{
					Reason: "a task's branch is checked out", TaskID: t.ID, Detail: fmt.Sprintf("you are on %s, which has the unfinished work of task %d", branch, t.ID),
					Ways: []task.Way{{To: "go back", Command: "git switch " + text.ShellWord(t.Place.Home())}, runAgain},
				}, err
			}
			continue
		} else if t.ID == next.ID {
			if pause, err := r.offItsBranch(ctx, t, current); pause != nil || err != nil {
				return pause, err
			}
			continue
		}
		if settled, err := SettleSession(ctx, r.Home, r.checkout, t); err != nil {
			return nil, err
		} else if settled {
			continue
		}
		left, err := r.stillInTree(ctx, t)
		if err != nil {
			return nil, err
		}
		if left == "" {
			elsewhere, err := r.waitsOnItsBranch(ctx, t)
			if err == nil && !elsewhere {
				err = r.forgetWork(ctx, t.ID)
			}
			if err != nil {
				return nil, err
			}
			continue
		}
		detail := fmt.Sprintf("task %d would start on top of %s of task %d, which is %s", next.ID, left, t.ID, t.Outcome())
		if r.KeepGoing {
			if _, err = (decision.Desk{Home: r.Home, Settings: settings}).SetAside(ctx, t.ID); err == nil {
				continue
			} else if fault.KindOf(err) != fault.Refused {
				return nil, err
			}
			detail += ", and it could not be set aside: " + err.Error()
		}
		return r.withWays(ctx, &task.Pause{Reason: "unfinished work in the way", TaskID: t.ID, Detail: detail}, t,
			task.Way{To: "go on with it", Command: t.Next()})
	}
	return nil, nil
}

// offItsBranch pauses rather than let a task go on in place away from the rest of its work.
func (r *runner) offItsBranch(ctx context.Context, t *record.Task, current func() (string, error)) (*task.Pause, error) {
	if t.Place.Isolation != task.InPlace || t.Work.On == "" || r.Session != nil {
		return nil, nil
	}
	branch, err := current()
	if err != nil || branch == t.Work.On {
		return nil, err
	}
	// In the middle of a rebase, HEAD is on no branch.
	if operation, err := r.checkout.Operation(ctx); err != nil || branch == "" && operation != "" {
		return nil, err
	}
	return &task.Pause{
		Reason: "another branch is checked out", TaskID: t.ID,
		Detail: fmt.Sprintf("you are on %s, and task %d was last seen at work on %s", cmp.Or(branch, "no branch"), t.ID, t.Work.On),
		Ways: []task.Way{
			{To: "if you switched, go back", Command: "git switch " + text.ShellWord(t.Work.On)},
			{To: "if its agent did, or to go on here", Command: "belay task reset " + t.ID.String()}, runAgain,
		},
	}, nil
}

// stillInTree describes what is left of a task's work, which the user may have
// committed or reverted since. It is "" if nothing is.
func (r *runner) stillInTree(ctx context.Context, t *record.Task) (string, error) {
	carry := r.Carry(t)
	now, err := scan.Read(ctx, r.checkout, carry.Rules())
	if err != nil {
		return "", err
	}
	var parts []string
	if carry != nil {
		paths := slices.DeleteFunc(slices.Clone(carry.Paths), func(path string) bool { _, dirty := now.Find(text.Raw(path)); return !dirty })
		if len(paths) > 0 {
			parts = append(parts, fmt.Sprintf("%s (%s)", text.Count(len(paths), "uncommitted path"), text.Paths(paths, len(paths))))
		}
	}
	if now.Operation != "" && t.Work.Left != "" {
		parts = append(parts, "an unfinished "+string(now.Operation))
	}
	if t.Place.Isolation == task.OwnBranch {
		// Its commits stay behind on its branch.
		return english.WordSeries(parts, "and"), nil
	}
	commits, err := commitsOn(ctx, r.checkout, t, now.Head)
	if len(commits) > 0 {
		parts = append(parts, text.Count(len(commits), "commit"))
	}
	return english.WordSeries(parts, "and"), err
}

// waitsOnItsBranch reports whether a task with nothing in the tree has work on a branch that is not checked out.
func (r *runner) waitsOnItsBranch(ctx context.Context, t *record.Task) (bool, error) {
	if t.Place.Isolation == task.OwnBranch || t.Work.On == "" {
		return t.Place.Isolation == task.OwnBranch, nil
	}
	tip, err := r.checkout.Resolve(ctx, string(git.BranchRef(t.Work.On)))
	if err != nil {
		return false, err
	}
	commits, err := commitsOn(ctx, r.checkout, t, tip)
	return len(commits) > 0, err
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

// forgetWork lets go of the base of a task that has nothing in the tree any
// more, since other tasks' commits will follow it.
func (r *runner) forgetWork(ctx context.Context, id task.ID) error {
	return r.Update(ctx, func(tx *store.Tx) error {
		t, err := tx.ChangeTask(id, func(t *record.Task) error {
			t.Work.Open, t.Work.Origins, t.Work.Unattributed = false, nil, nil
			t.Work.ClearLeft()
			t.LeaveGate("the task's work is no longer in the tree")
			if t.Work.Carry != nil {
				t.Work.Carry.Paths = nil
			}
			return nil
		})
		if err == nil {
			err = tx.Supersede(id, "the work is no longer in the tree")
		}
		if err != nil {
			return err
		}
		return r.WriteCarry(t)
	})
}
