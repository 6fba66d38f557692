package obstacle

import (
	"context"
	"slices"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/workspace"
)

// SettleSession closes the task of an earlier session of which nothing waits
// any more: nothing outstanding, and nothing for its gate or check. It reports whether it did.
func SettleSession(ctx context.Context, h *home.Home, checkout *git.Repo, t *record.Task) (bool, error) {
	judged := t.Gate != nil || t.Settings[string(config.CheckCommand)] != ""
	waits := judged && t.Work.Commits > 0 || t.Gate != nil && len(t.Gate.Held) > 0 || t.Reason == task.CheckFailed
	if t.Wraps == nil || t.Status == task.InProgress || waits {
		return false, nil
	}
	baseline, err := donecheck.TakeWhole(ctx, string(checkout.Top), t.Work.Carry)
	if err != nil {
		return false, err
	}
	// What a guard has stopped waits for as long as it is on the branch.
	if len(task.Stopping(t.Flags)) > 0 {
		if stopped, err := commitsOn(ctx, checkout, t, baseline.Scan().Head); len(stopped) > 0 || err != nil {
			return false, err
		}
	}
	if judged {
		if adopted, err := adoptCommits(ctx, h, checkout, t, baseline.Scan().Head); adopted || err != nil {
			return false, err
		}
	}
	if report, err := donecheck.Check(ctx, baseline.Logging(workspace.OwnOutput()...), donecheck.Options{}); err != nil || report.Outstanding() {
		return false, err
	}
	const why = "you have dealt with what the session left"
	return true, h.Update(ctx, func(tx *store.Tx) error {
		t, err := tx.Apply(t.ID, task.Skip{})
		if err != nil {
			return err
		}
		if err := h.CloseLeftWork(tx, t, why); err != nil {
			return err
		}
		return tx.Record(journal.TaskSkipped, t.ID, journal.Detail{Message: "closed: " + why})
	})
}

// adoptCommits makes the commits since a session's base its own, if a person has committed what it left. It reports whether so.
func adoptCommits(ctx context.Context, h *home.Home, checkout *git.Repo, t *record.Task, head git.OID) (bool, error) {
	deltas, err := checkout.Deltas(ctx, t.Work.Base, head)
	left := t.Work.Paths()
	if err != nil || !slices.ContainsFunc(deltas, func(d git.Delta) bool { return slices.Contains(left, d.Path) }) {
		return false, err
	}
	commits, err := checkout.Commits(ctx, git.Between(t.Work.Base, head))
	if err != nil {
		return false, err
	}
	t.Work.Head, t.Work.Commits = head, len(commits)
	return true, h.Update(ctx, func(tx *store.Tx) error {
		_, err := tx.ChangeTask(t.ID, func(stored *record.Task) { stored.Work.Head, stored.Work.Commits = head, len(commits) })
		return err
	})
}

// SettleSessions closes every session that can be.
func (c Checkout) SettleSessions(ctx context.Context) error {
	open, err := store.Read(ctx, c.Run.Home.Store, (*store.Tx).OpenTasks)
	if err != nil || c.Run.Checkout == nil {
		return err
	}
	for _, t := range open {
		if _, err := SettleSession(ctx, c.Run.Home, c.Run.Checkout, t); err != nil {
			return err
		}
	}
	return nil
}
