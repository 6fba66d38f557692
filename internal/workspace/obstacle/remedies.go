package obstacle

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay-run/belay/internal/decision"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// WithRemedies returns pause, with what a person can do about a task's unfinished work: the answers
// to its decision if it has one, and otherwise the given remedies. The likeliest come first, and none would be refused.
func (c Checkout) WithRemedies(ctx context.Context, pause *task.Pause, t *record.Task, otherwise ...task.Remedy) error {
	decisions := decision.Handler{Home: c.Run.Home}
	open, err := store.Read(ctx, c.Run.Home.Store, func(tx *store.Tx) (*record.Decision, error) { return tx.LeftWork(t.ID) })
	if open != nil {
		otherwise, err = decisions.Remedies(ctx, open)
	}
	if err != nil {
		return err
	}
	if lock := IndexLock(c.Run.Checkout); lock != "" {
		pause.Detail += "; " + LockedOut(lock) + ", so first let the git or the editor that holds it finish"
	}
	if len(t.Work.Unattributed) > 0 && t.Place.Isolation != task.OwnWorktree {
		prefix, err := c.Run.Checkout.Prefix(c.Run.Home.Dir.Root)
		if err != nil {
			return err
		}
		pause = pause.Offer(disown(t, prefix).To("if these changes are yours"))
	}
	var aside []task.Remedy
	if t.Work.Open {
		if movable, err := decisions.CanSetAside(ctx, t.ID); err != nil {
			return err
		} else if movable {
			aside = []task.Remedy{task.SetAside.For(t.ID).To("move it to a branch")}
		}
	}
	other, err := store.Read(ctx, c.Run.Home.Store, func(tx *store.Tx) (*record.Task, error) { return tx.NextTask(0, []task.ID{t.ID}) })
	if err != nil {
		return err
	}
	// The likeliest way out lets the other tasks run, if there are any, and otherwise helps this one on.
	if other != nil && aside != nil {
		pause, aside = pause.Offer(aside[0].To("move it to a branch, and go on").AndRun()), nil
	}
	if t.Wraps == nil && t.Status == task.Pending {
		pause = pause.Offer(task.TellTask.For(t.ID).To("tell the agent what to do").AndRun())
	}
	pause = pause.Offer(otherwise...)
	if open != nil && t.Status == task.Pending {
		pause = pause.Offer(task.Run.With().To("try again as it is"))
	}
	if !t.Work.Open {
		return pause
	}
	return pause.Offer(aside...).Offer(task.SkipTask.For(t.ID).To("leave it as it is"))
}

// disown takes back from a task the paths that may be the user's. Its project is at prefix in the repository.
func disown(t *record.Task, prefix string) task.Remedy {
	const most = 10
	if len(t.Work.Unattributed) > most {
		return task.Disown.For(t.ID, "PATH...")
	}
	var names []string
	for _, path := range t.Work.Unattributed {
		name := git.FromPrefix(prefix, string(path))
		if strings.HasPrefix(name, "-") {
			name = "./" + name
		}
		names = append(names, name)
	}
	return task.Disown.For(t.ID, names...)
}

// IndexLock is the path of git's lock on the index, if somebody holds it.
func IndexLock(repo *git.Repo) string {
	if repo == nil {
		return ""
	}
	path := filepath.Join(string(repo.GitDir), "index.lock")
	if _, err := os.Lstat(path); err != nil {
		return ""
	}
	return path
}

// LockedOut says what follows from such a lock.
func LockedOut(lock string) string { return "nothing can be committed while " + lock + " is there" }
