package run

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/belay-run/belay/internal/decision"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// withWays adds the commands that deal with a task's unfinished work: those of
// its decision if it has one, and otherwise the given ones. It leaves out any
// that would be refused.
func (r *runner) withWays(ctx context.Context, pause *task.Pause, t *record.Task, otherwise ...task.Way) (*task.Pause, error) {
	desk := decision.Desk{Home: r.Home}
	open, err := store.Read(ctx, r.Store, func(tx *store.Tx) (*record.Decision, error) { return tx.LeftWork(t.ID) })
	if open != nil {
		otherwise, err = desk.Ways(ctx, open)
	}
	if lock := indexLock(r.checkout); lock != "" {
		pause.Detail += "; " + lockedOut(lock)
		pause.Ways = append(pause.Ways, task.Way{To: "first, if no git is running", Command: "rm " + text.ShellWord(lock)})
	}
	if unsure := t.Work.Unattributed; len(unsure) > 0 && t.Place.Isolation != task.OwnWorktree {
		prefix, prefixErr := r.checkout.Prefix(r.Dir.Root)
		err = errors.Join(err, prefixErr)
		pause.Ways = append(pause.Ways, task.Way{To: "if these changes are yours", Command: t.Disown(prefix, unsure)})
	}
	if pause.Ways = append(pause.Ways, otherwise...); open != nil && t.Status == task.Pending {
		pause.Ways = append(pause.Ways, task.Way{To: "try again as it is", Command: "belay run"})
	}
	if !t.Work.Open {
		return pause, err
	}
	movable, asideErr := desk.CanSetAside(ctx, t.ID)
	if movable {
		pause.Ways = append(pause.Ways, task.Way{To: "move it to a branch", Command: "belay task set-aside " + t.ID.String()})
	}
	pause.Ways = append(pause.Ways, task.Way{To: "leave it as it is", Command: "belay task skip " + t.ID.String()})
	return pause, errors.Join(err, asideErr)
}

// remedies are for what the agent may not be to blame for.
func (a *attempt) remedies() []task.Way {
	report := a.result.Report
	if report == nil || report.UnpushedCount == 0 || a.gate.State != nil {
		return nil
	}
	return []task.Way{{To: "push it yourself", Command: text.ShellLine([]string{"git", "push", report.Remote, "HEAD:" + report.RemoteBranch})}}
}

// indexLock is the path of git's lock on the index, if somebody holds it.
func indexLock(repo *git.Repo) string {
	if repo == nil {
		return ""
	}
	path := filepath.Join(string(repo.GitDir), "index.lock")
	if _, err := os.Lstat(path); err != nil {
		return ""
	}
	return path
}

func lockedOut(lock string) string { return "nothing can be committed while " + lock + " is there" }

// noteLock names the likely cause of work that was left uncommitted.
func (a *attempt) noteLock() {
	if lock := indexLock(a.repo); lock != "" && a.result.Report.Outstanding() {
		a.note(lockedOut(lock))
	}
}
