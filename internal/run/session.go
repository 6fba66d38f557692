package run

import (
	"context"
	"slices"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/executor/host"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/work"
)

// attended is the host, with a person's session in place of the agent.
type attended struct {
	host.Executor
	session work.Session
}

func (e attended) Work(ctx context.Context, spec work.Spec, observer work.Observer) (work.Result, error) {
	return work.Attend(ctx, spec, observer, e.session)
}

// canFix reports whether there is an agent to send the task back to.
func (a *attempt) canFix() bool { return !a.row.Reopened && a.Session == nil }

// SettleSession closes the task of an earlier session of which nothing waits
// any more: nothing outstanding, and nothing for its gate or check. It reports whether it did.
func SettleSession(ctx context.Context, h *home.Home, checkout *git.Repo, t *record.Task) (bool, error) {
	judged := t.Gate != nil || t.Settings[string(config.CheckCommand)] != ""
	if t.Wraps == nil || t.Status == task.InProgress || judged && t.Work.Commits > 0 || t.Gate != nil && len(t.Gate.Held) > 0 || t.Reason == task.CheckFailed {
		return false, nil
	}
	baseline, err := donecheck.TakeWhole(ctx, string(checkout.Top), t.Work.Carry)
	if err != nil {
		return false, err
	}
	if judged {
		if adopted, err := adoptCommits(ctx, h, checkout, t, baseline.Scan().Head); adopted || err != nil {
			return false, err
		}
	}
	if report, err := donecheck.Check(ctx, baseline.Logging(ownOutput()...), donecheck.Options{}); err != nil || report.Outstanding() {
		return false, err
	}
	const why = "you have dealt with what the session left"
	return true, h.Update(ctx, func(tx *store.Tx) error {
		t, err := tx.ChangeTask(t.ID, func(t *record.Task) error { return t.Move(task.Skipped, "") })
		if err != nil {
			return err
		}
		if err := tx.Supersede(t.ID, why); err != nil {
			return err
		}
		if err := tx.Record(journal.TaskSkipped, t.ID, journal.Detail{Message: "closed: " + why}); err != nil {
			return err
		}
		return h.WriteCarry(t)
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
		_, err := tx.ChangeTask(t.ID, func(stored *record.Task) error {
			stored.Work.Head, stored.Work.Commits = head, len(commits)
			return nil
		})
		return err
	})
}

// settleSessions closes every session that can be.
func (r *runner) settleSessions(ctx context.Context) error {
	open, err := store.Read(ctx, r.Store, (*store.Tx).OpenTasks)
	for i := 0; i < len(open) && err == nil && r.checkout != nil && r.Only == 0; i++ {
		_, err = SettleSession(ctx, r.Home, r.checkout, open[i])
	}
	return err
}
