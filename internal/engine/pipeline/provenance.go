package pipeline

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/work"
	"github.com/belay-run/belay/internal/workspace"
)

// trace starts the task's provenance, or goes on with that of an attempt which started from the same place.
func trace(ctx context.Context, a *attempt.Attempt, ws workspace.Workspace) error {
	var last *store.Attempt
	err := a.Home.Store.View(ctx, func(tx *store.Tx) (err error) {
		if a.Origin, err = tx.Provenance(a.Task.ID); err != nil {
			return err
		}
		last, err = tx.LastAttempt(a.Task.ID)
		return err
	})
	if err != nil || a.Row.Reopened() {
		return err
	}
	now, w := newProvenance(ctx, a, ws), a.Task.Work
	goesOn := a.Origin != nil && a.Origin.Attempt > 0 && last != nil
	sameAgent := goesOn && last.Agent == a.Row.Agent.Portable()
	if goesOn && !w.Open {
		goesOn = last.Reason.Status() != task.Done && sameAgent && sameStart(ctx, a.Repo, a.Origin, now)
	}
	if !goesOn {
		a.Origin = now
	} else if !sameAgent {
		a.Origin.Later = append(a.Origin.Later, record.LaterAgent{Attempt: now.Attempt, Config: now.Config, From: w.Head})
	}
	helped := func(help record.Help, so bool) {
		if so {
			a.Helped(help)
		}
	}
	helped(record.Reworded, a.Origin.Wording != now.Wording)
	helped(record.OtherAgent, goesOn && !sameAgent)
	helped(record.LaterAttempt, w.Open && (w.Head != "" || len(w.Paths()) > 0))
	helped(record.RecoveryRef, w.Saved != "" || w.Aside != "")
	helped(record.Findings, a.Gate.Asked != "")
	return nil
}

func newProvenance(ctx context.Context, a *attempt.Attempt, ws workspace.Workspace) *record.Provenance {
	wording := []string{a.Settings.Goal, a.Settings.Instructions, a.Task.Title, a.Task.Description, fmt.Sprint(a.Task.Guidance)}
	p := &record.Provenance{
		Attempt: a.Row.Number, Config: a.Row.Agent.Portable(), Target: a.Place.Target, Committed: a.Rules.Committed, Pushed: a.Rules.Pushed,
		Wording: fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", wording))),
	}
	ws.Describe(ctx, p)
	if baseline := a.Row.Baseline; baseline != nil {
		start, _ := work.SnapshotOf(a.Row.Starts, a.Repo)
		p.Base, p.BaseSource, p.Start, p.Branch = a.Base(), record.Recorded, start.Commit, string(baseline.Scan().Branch)
	}
	return p
}

func sameStart(ctx context.Context, repo *git.Repo, was, now *record.Provenance) bool {
	if repo == nil || was.Base != now.Base || was.Wording != now.Wording || was.Setting != now.Setting || was.Target != now.Target {
		return false
	}
	view, err := salvage.View(ctx, repo)
	if err != nil {
		return false
	}
	deltas, err := view.Deltas(ctx, was.Start, now.Start)
	return err == nil && len(deltas) == 0
}
