package run

import (
	"context"
	"errors"
	"slices"

	"github.com/belay-run/belay/internal/executor/host"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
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
// any more: no uncommitted change, and nothing at the gate. It reports whether it did.
func SettleSession(ctx context.Context, h *home.Home, checkout *git.Repo, t *task.Task) (bool, error) {
	if t.Wraps == nil || t.Status == task.InProgress || t.Gate != nil && (t.Work.Commits > 0 || len(t.Gate.Held) > 0) || t.Reason == task.CheckFailed {
		return false, nil
	}
	now, err := scan.Read(ctx, checkout, t.Work.Carry.Rules())
	if err != nil || slices.ContainsFunc(t.Work.Paths(), func(path text.Raw) bool { _, dirty := now.Find(path); return dirty }) {
		return false, err
	}
	const why = "you have dealt with what the session left"
	return true, h.Update(ctx, func(tx *store.Tx) error {
		t, err := tx.ChangeTask(t.ID, func(t *task.Task) error { return t.Move(task.Skipped, "") })
		if err != nil {
			return err
		}
		return errors.Join(tx.Supersede(t.ID, why), tx.Record(task.TaskSkipped, t.ID, task.Detail{Message: "closed: " + why}), h.WriteCarry(t))
	})
}
