package run

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// trace starts the task's provenance, or goes on with that of an attempt which started from the same place.
func (a *attempt) trace(ctx context.Context) (err error) {
	var last *store.Attempt
	err = a.Store.View(ctx, func(tx *store.Tx) (err error) {
		if a.origin, err = tx.Provenance(a.task.ID); err == nil {
			last, err = tx.LastAttempt(a.task.ID)
		}
		return err
	})
	if err != nil || a.row.Reopened {
		return err
	}
	now := a.newProvenance(ctx)
	goesOn := a.origin != nil && a.origin.Attempt > 0 && last != nil
	if goesOn && !a.task.Work.Open {
		goesOn = last.Reason.Status() != task.Done && last.Agent == a.row.Agent.Portable() && a.sameStart(ctx, now)
	}
	if !goesOn {
		a.origin = now
	} else {
		a.helped(record.Reworded, a.origin.Wording != now.Wording)
		a.helped(record.OtherAgent, last.Agent != a.row.Agent.Portable())
	}
	a.helped(record.LaterAttempt, a.task.Work.Open && (a.task.Work.Head != "" || len(a.task.Work.Paths()) > 0))
	a.helped(record.RecoveryRef, a.task.Work.Saved != "" || a.task.Work.Aside != "")
	a.helped(record.Findings, a.gate.State != nil && a.gate.Asked != "")
	a.helped(record.TeamReviewer, a.MultiAgent)
	a.helped(record.Person, a.Session != nil)
	return nil
}

func (a *attempt) newProvenance(ctx context.Context) *record.Provenance {
	t := a.task
	p := &record.Provenance{
		Attempt: a.row.Number, Config: a.row.Agent.Portable(), Target: a.place.Target, Committed: a.spec.Rules.Committed, Pushed: a.spec.Rules.Pushed,
		Wording: fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", []string{a.settings.Goal, a.settings.Instructions, t.Title, t.Description, fmt.Sprint(t.Guidance)}))),
	}
	if a.sandbox != nil {
		p.Config, p.Setting, p.AgentVersion = a.sandbox.Model().Portable(), a.sandbox.Setting(), a.sandbox.AgentVersion
	} else {
		p.AgentVersion, _ = providers.Version(ctx, a.row.Agent, proc.Environ()) // Its absence is a warning on the provenance.
	}
	if b := a.row.Baseline; b != nil {
		start, _ := work.SnapshotOf(a.row.Starts, a.repo)
		p.Base, p.BaseSource, p.Start, p.Branch = git.OID(b.Head), record.Recorded, start.Commit, string(b.Scan().Branch)
	}
	return p
}

func (a *attempt) sameStart(ctx context.Context, now *record.Provenance) bool {
	if was := a.origin; a.repo == nil || was.Base != now.Base || was.Wording != now.Wording || was.Setting != now.Setting || was.Target != now.Target {
		return false
	}
	deltas, err := a.repo.Deltas(ctx, a.origin.Start, now.Start)
	return err == nil && len(deltas) == 0
}

// helped notes, if so, that the task had something which a reproduction lacks.
func (a *attempt) helped(help record.Help, so bool) {
	if so && a.origin != nil && !slices.Contains(a.origin.Helps, help) {
		a.origin.Helps = append(a.origin.Helps, help)
	}
}

// recordResult stores what WORK has made, unless the target's commits have been mixed into it.
func (a *attempt) recordResult(ctx context.Context) error {
	p, report := a.origin, a.result.Report
	if p == nil || report == nil || a.Session != nil {
		return nil
	}
	a.helped(record.MergeFix, len(a.place.Made) > 0)
	end, _ := work.SnapshotOf(a.result.Saved, a.repo)
	if !slices.Contains(p.Helps, record.MergeFix) {
		if p.Result, p.Commit, p.Uncommitted = end.Commit, git.OID(report.Head), text.Convert[text.Raw](a.result.Carry.Paths); a.result.Unsaved {
			p.Result = ""
		}
	}
	return a.Update(ctx, func(tx *store.Tx) error {
		err := tx.SetProvenance(a.task.ID, p)
		if !a.isolated() || a.result.Reason == task.WriteBackRefused {
			return err
		}
		detail := a.detail(fmt.Sprintf("written back from the %s: %s", a.place.Executor, text.Count(report.CommitCount, "commit")))
		detail.Base, detail.Head, detail.Ref = git.OID(a.row.Baseline.Head), git.OID(report.Head), end.Ref
		return errors.Join(err, tx.Record(journal.WriteBack, a.task.ID, detail))
	})
}

// keepOrigin gives the recorded result a lasting ref, where that is not the attempt's last snapshot.
func (a *attempt) keepOrigin(ctx context.Context, status task.Status) {
	if a.origin == nil || a.repo == nil || !status.Finished() {
		return
	}
	if end, _ := work.SnapshotOf(a.result.Saved, a.repo); end.Commit == a.origin.Result {
		return
	}
	if _, err := salvage.Keep(ctx, salvage.Snapshot{Repo: a.repo, Commit: a.origin.Result}, salvage.Results+git.Ref(a.row.Key()+"-worked")); err != nil {
		a.note("the task cannot be reproduced: " + err.Error())
	}
}
