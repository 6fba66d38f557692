package pipeline

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/decision"
	"github.com/belay-run/belay/internal/deliver"
	"github.com/belay-run/belay/internal/engine/guarding"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/keeper"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/ports"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
	"github.com/belay-run/belay/internal/work"
	"github.com/belay-run/belay/internal/workspace"
	"github.com/belay-run/belay/internal/workspace/obstacle"
)

// begin puts an attempt on record, with its baseline stored and the user's edits saved, before any turn.
func (p *Pipeline) begin(ctx context.Context, job Job, reserved ports.Range) (t *try, err error) {
	h := p.Run.Home
	found, err := h.Task(ctx, job.Task)
	if err != nil {
		return nil, err
	}
	var log *transcript.File
	err = p.Workspaces.Begin(ctx, h, found, job.Isolation, func(open workspace.Opener) error {
		a, err := p.newAttempt(ctx, job)
		if err != nil {
			return err
		}
		if log, err = transcript.Create(h.Dir.Transcript(a.Task.ID, a.Row.Number), a.Masker); err != nil {
			return err
		}
		a.Log, a.Ports, a.From = log, reserved, job.From
		ws, err := open(ctx, a)
		if err != nil {
			return err
		}
		if t, err = p.assemble(ctx, a, ws); err != nil {
			return err
		}
		if err := p.recordStart(ctx, a); err != nil {
			return err
		}
		return t.watch.Start(ctx)
	})
	if err != nil && log != nil {
		err = errors.Join(err, log.Close())
	}
	return t, err
}

// newAttempt reads the task again, now that nothing else can change its files.
func (p *Pipeline) newAttempt(ctx context.Context, job Job) (*attempt.Attempt, error) {
	h, settings := p.Run.Home, job.Settings
	t, err := h.Task(ctx, job.Task)
	if err != nil {
		return nil, err
	}
	if err := (decision.Handler{Home: h}).RefuseHalfAside(ctx, t); err != nil {
		return nil, err
	}
	row := &store.Attempt{TaskID: t.ID, Number: t.Attempts + 1, Tag: proc.NewTag(), Phase: task.Working, Agent: p.Coder.Agent(t, settings)}
	start := task.Start{Reopened: p.Reopen, Run: p.Run.ID}
	if p.Reopen {
		if row, err = store.Read(ctx, h.Store, func(tx *store.Tx) (*store.Attempt, error) { return tx.LastAttempt(t.ID) }); err != nil {
			return nil, err
		}
		row.Reopening++
		row.Phase, row.Ended = task.Reviewing, time.Time{}
	} else if p.Coder.Fixes() {
		start.Limits = map[task.Step]int{task.Check: work.MaxCheckFixes, task.Guards: work.MaxGuardFixes, task.Deliver: deliver.MaxMergeFixes}
		if settings.Review.Mode == task.Fix {
			start.Limits[task.Review] = settings.Review.FixRounds()
		}
	}
	row.Run, row.Started = p.Run.ID, time.Now()
	a := attempt.New(p.Run, settings, t, row)
	if settings.OnFallback() && job.StandsInFor.Name != "" {
		a.Notef("attempt %d is by the fallback, %s, since %s", row.Number, row.Agent.Name(), job.StandsInFor.What())
	}
	return a, a.Apply(start)
}

// assemble reads and saves the workspace as the attempt finds it, and gives the attempt its steps.
func (p *Pipeline) assemble(ctx context.Context, a *attempt.Attempt, ws workspace.Workspace) (*try, error) {
	a.Show("")
	if err := ws.Baseline(ctx); err != nil {
		return nil, err
	}
	t := &try{a: a, ws: ws}
	// A person overrules what has stopped the task, and not the steps after that.
	ofReview, ofGuards := p.Overrule, (*gate.Overrule)(nil)
	if a.Task.Reason == task.Guarded {
		ofReview, ofGuards = nil, p.Overrule
	}
	err := git.Together(func() error { return saveStart(ctx, a) }, func() (err error) {
		t.gate, err = keeper.Open(ctx, a, ws, ofReview)
		return err
	})
	if err != nil {
		return nil, err
	}
	if t.watch, err = p.Notice.Begin(ctx, a); err != nil {
		return nil, err
	}
	if err := noteStart(ctx, a); err != nil {
		return nil, err
	}
	if err := ws.Started(ctx); err != nil {
		return nil, err
	}
	crash.At(crash.StartSaved)
	a.Rules, a.Result.Saved = deliver.Rules(a), a.Row.Starts
	rememberResult(a)
	if err := trace(ctx, a, ws); err != nil {
		return nil, err
	}
	if t.guards, err = guarding.Open(ctx, a, ws, t.gate, ofGuards); err != nil {
		return nil, err
	}
	kind := p.Coder
	kind.Session = t.reviewingPushes(kind.Session)
	worker, err := kind.New(ctx, a, ws, t.gate)
	if err != nil {
		return nil, err
	}
	check := checkStep{a: a, ws: ws, gate: t.gate}
	t.delivery = deliver.For(a, ws, t.gate, check.check, p.Queue)
	t.steps = map[task.Step]attempt.Step{
		task.Work:    &workStep{a: a, coder: worker, base: baseCheck{a: a, ws: ws}},
		task.Check:   check,
		task.Guards:  t.guards,
		task.Review:  t.gate,
		task.Deliver: t.delivery,
	}
	return t, nil
}

// saveStart takes the starting snapshots. It sets nothing else, since the gate is opened meanwhile.
func saveStart(ctx context.Context, a *attempt.Attempt) (err error) {
	if a.Row.Reopened() {
		return nil
	}
	var reading work.Reading
	if baseline := a.Row.Baseline; baseline != nil {
		reading.Trees = []salvage.Request{{State: baseline.Scan(), Loose: usersStashes(baseline.Scan())}}
	} else if reading, err = work.Read(ctx, a.Dir, nil, donecheck.Options{}); err != nil {
		return err
	}
	subject := fmt.Sprintf("task %d, before attempt %d", a.Task.ID, a.Row.Number)
	if a.Row.Starts, err = reading.Save(ctx, salvage.Starts+git.Ref(a.Row.Key()), subject, a.Settings.Salvage.MaxFile, nil); err != nil {
		return fmt.Errorf("the tree could not be saved first: %w", err)
	}
	return nil
}

// usersStashes leaves out those of the tasks in other worktrees, which come and go.
func usersStashes(state *scan.State) (stashes []git.OID) {
	for _, stash := range state.Stashes {
		if !strings.Contains(stash.Subject, "n "+task.BranchPrefix) || strings.Contains(stash.Subject, "n "+string(state.Branch)+":") {
			stashes = append(stashes, stash.OID)
		}
	}
	return stashes
}

// noteStart warns of what the attempt has to start without.
func noteStart(ctx context.Context, a *attempt.Attempt) error {
	for _, start := range a.Row.Starts {
		if len(start.Missing) > 0 && !a.Row.Reopened() {
			a.Note("INCOMPLETE: the starting snapshot could not save " + salvage.DescribeGaps(start.Missing))
		}
	}
	return obstacle.NoteProposedDependencies(ctx, a)
}

// rememberResult keeps what the agent reported of the work that this attempt goes on with.
func rememberResult(a *attempt.Attempt) {
	if a.Task.Work.Open {
		a.Result.So.Remember(a.Task.Result)
	}
}

func (p *Pipeline) recordStart(ctx context.Context, a *attempt.Attempt) error {
	id, baseline := a.Task.ID, a.Row.Baseline
	message := "started: " + text.Line(a.Masker.Mask(a.Task.Title), 200)
	if a.Row.Reopened() && a.Task.Reason == task.Guarded {
		message = "is at the guards again"
	} else if a.Row.Reopened() {
		message = "is at the review gate again"
	} else if a.Task.FollowsUp() && !a.Task.Work.Open {
		message = "follow-up " + message
	} else if a.Row.Number > 1 {
		message = fmt.Sprintf("attempt %d %s", a.Row.Number, message)
	}
	err := a.SaveWith(ctx, func(t *record.Task) {
		if baseline != nil && !a.Task.Work.Open {
			t.Work = record.Work{
				Base: a.Base(), Branch: string(baseline.Scan().Branch), Carry: a.Task.Work.Carry,
				Saved: t.Work.Saved, Aside: t.Work.Aside, Parked: t.Work.Parked,
			}
		}
		t.Work.DoneIn = 0
		t.Attempts, t.Work.Open = a.Row.Number, baseline != nil
	}, func(tx *store.Tx, _ *record.Task) error {
		if p.Started != nil {
			if err := p.Started(tx, id); err != nil {
				return err
			}
		}
		supersede := func(tx *store.Tx) error { return tx.Supersede(id, "the next attempt takes the work over") }
		return store.Steps(a.WriteOrigin, a.Event(journal.TaskStarted, a.Detail(message)), supersede, a.WriteNotes)(tx)
	})
	if err == nil {
		p.Run.Touch(id)
	}
	return err
}
