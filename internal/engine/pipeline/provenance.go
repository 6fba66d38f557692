package pipeline

import (
	"context"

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
	last, err := readOrigin(ctx, a)
	if err != nil || a.Row.Reopened() {
		return err
	}
	now, w := newProvenance(ctx, a, ws), a.Task.Work
	goesOn := a.Origin != nil && a.Origin.Attempt > 0 && last != nil
	sameAgent := goesOn && last.Agent == a.Row.Agent.Portable()
	switch {
	case !goesOn || w.Open:
	case a.Task.FollowsUp():
		// Where nothing has come between a result and its follow-up, the two can be replayed as one conversation.
		goesOn = sameAgent && a.Origin.Commit == now.Base && samePlace(ctx, a.Repo, a.Origin, a.Origin.Result, now)
	default:
		sameStart := a.Origin.Base == now.Base && a.Origin.Wording == now.Wording
		goesOn = last.Reason.Status() != task.Done && sameAgent && sameStart && samePlace(ctx, a.Repo, a.Origin, a.Origin.Start, now)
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
	// A reproduction replays the answer to a question.
	answered := goesOn && last.Reason == task.NeedsInput && a.Task.Progress.Resumes
	sent := a.Task.Messages.Sent()
	inFirstPrompt := sent[:max(len(sent)-a.Origin.ToldSince(), 0)]
	helped(record.Reworded, a.Origin.Wording != now.Wording && a.Origin.Wording != a.Wording(inFirstPrompt))
	helped(record.EarlierResult, !goesOn && a.Task.FollowsUp())
	helped(record.OtherAgent, goesOn && !sameAgent)
	helped(record.LaterAttempt, w.Open && !answered && (w.Head != "" || len(w.Paths()) > 0))
	helped(record.RecoveryRef, w.Saved != "" && !answered || w.Aside != "")
	helped(record.Findings, a.Gate.Asked != "")
	return nil
}

// readOrigin gives the attempt the provenance that it may go on with, and returns the task's last attempt, if any.
func readOrigin(ctx context.Context, a *attempt.Attempt) (last *store.Attempt, err error) {
	t := a.Task
	err = a.Home.Store.View(ctx, func(tx *store.Tx) (err error) {
		if t.FollowsUp() && !t.Work.Open {
			a.Origin, err = tx.ProvenanceAfter(t.ID, t.Earlier[len(t.Earlier)-1].Work.DoneIn)
		} else {
			a.Origin, err = tx.Provenance(t.ID)
		}
		if err == nil {
			last, err = tx.LastAttempt(t.ID)
		}
		return err
	})
	return last, err
}

func newProvenance(ctx context.Context, a *attempt.Attempt, ws workspace.Workspace) *record.Provenance {
	p := &record.Provenance{
		Attempt: a.Row.Number, Config: a.Row.Agent.Portable(), Target: a.Place.Target, Committed: a.Rules.Committed, Pushed: a.Rules.Pushed,
		Wording: a.Wording(a.Task.Guidance),
	}
	ws.Describe(ctx, p)
	if baseline := a.Row.Baseline; baseline != nil {
		start, _ := work.SnapshotOf(a.Row.Starts, a.Repo)
		p.Base, p.BaseSource, p.Start, p.Branch = a.Base(), record.Recorded, start.Commit, string(baseline.Scan().Branch)
	}
	return p
}

// samePlace reports whether now begins in the setting of was, with the files of one of its snapshots.
func samePlace(ctx context.Context, repo *git.Repo, was *record.Provenance, snapshot git.OID, now *record.Provenance) bool {
	if repo == nil || was.Setting != now.Setting || was.Target != now.Target {
		return false
	}
	view, err := salvage.View(ctx, repo)
	if err != nil {
		return false
	}
	deltas, err := view.Deltas(ctx, snapshot, now.Start)
	return err == nil && len(deltas) == 0
}
