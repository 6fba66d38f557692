package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/repostate"
	"github.com/belay-run/belay/internal/seen"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/undo"
)

// Request says what to undo. With neither a run nor a task, it is the last run or turn that is not undone.
type Request struct {
	Run           task.RunID
	Task          task.ID
	DryRun, Force bool
}

// Outcome is what an undo or a redo did or, in a dry run, would do.
type Outcome struct {
	// Kind is that of the command which was carried out. That is an earlier one's, if that had been cut off.
	Kind   undo.Kind `json:"kind"`
	DryRun bool      `json:"dry_run"`
	// What names the run, the task or the turn.
	What  string     `json:"what"`
	Run   task.RunID `json:"run"`
	Tasks []task.ID  `json:"tasks"`
	// FollowUps are those of Tasks that have only lost or regained follow-ups.
	FollowUps []task.ID `json:"follow_ups,omitempty"`
	// Version is set in a dry run, and changes with what that says.
	Version seen.Version `json:"version,omitempty"`
	undo.Result
}

// Undo takes back a run, a task or a turn. After a conflict, the outcome comes with the error.
func (h Handler) Undo(ctx context.Context, r Request) (*Outcome, error) {
	return h.operate(ctx, undo.Undo, r, func(at *here) (undo.History, error) { return at.choose(r) })
}

// Redo takes back the last undo.
func (h Handler) Redo(ctx context.Context, r Request) (*Outcome, error) {
	return h.operate(ctx, undo.Redo, r, func(at *here) (undo.History, error) {
		undos := at.own.Where(func(span *undo.Span) bool { return span.Kind == undo.Undo && at.stands(span) })
		if len(undos) == 0 {
			return nil, fault.Refused.Errorf("there is no undo to take back; see what has happened with: belay history")
		}
		return undos[len(undos)-1:], nil
	})
}

func (at *here) choose(r Request) (undo.History, error) {
	const see = "; see what can be undone with: belay history"
	var spans undo.History
	var known bool
	for _, run := range at.own.Runs() {
		standing := run.Where(at.stands)
		switch {
		case r.Task != 0:
			isOwn := func(span *undo.Span) bool { return span.Task == r.Task }
			spans, known = append(spans, standing.Where(isOwn)...), known || slices.ContainsFunc(run, isOwn)
		case r.Run != 0 && run[0].Run == r.Run, r.Run == 0 && len(standing) > 0:
			spans, known = standing, true
		}
	}
	what := fmt.Sprintf("run %d", r.Run)
	if r.Task != 0 {
		what = fmt.Sprintf("task %d", r.Task)
	}
	switch {
	case len(spans) > 0:
		return at.complete(spans, r.Task != 0)
	case r.Run == 0 && r.Task == 0:
		return nil, fault.Refused.Errorf("there is nothing to undo here" + see)
	case known:
		return nil, fault.Refused.Errorf("%s is undone already%s", what, see)
	}
	return nil, fault.NotFound.Errorf("the history has nothing of %s%s", what, see)
}

// complete adds the attempts whose work a review was repeated for. It refuses a lone task that shared its tree.
func (at *here) complete(spans undo.History, alone bool) (undo.History, error) {
	for _, span := range spans {
		if i := slices.IndexFunc(at.own, span.Overlaps); alone && i >= 0 {
			return nil, fault.Refused.Errorf("task %d shared its directory with task %d, so its changes cannot be told apart; "+
				"undo them together with: belay undo --run %d", span.Task, at.own[i].Task, span.Run)
		}
	}
	return at.own.Where(func(span *undo.Span) bool {
		reopens := func(chosen *undo.Span) bool { return chosen.Reopening > 0 && chosen.Attempt == span.Attempt }
		return slices.Contains(spans, span) || at.stands(span) && slices.ContainsFunc(spans, reopens)
	}), nil
}

// operate recovers a killed run, and then carries out the operation on the spans that choose returns.
// It finishes an earlier operation instead, if one was cut off.
func (h Handler) operate(ctx context.Context, kind undo.Kind, r Request, choose func(*here) (undo.History, error)) (_ *Outcome, err error) {
	at, err := h.locate(ctx)
	if err != nil {
		return nil, err
	}
	if err := app.MayChange(cmp.Or(at.project, statedir.Dir{Root: string(at.vault.Source.Top)})); err != nil {
		return nil, err
	}
	unlock, err := undo.Lock(ctx, at.vault)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, unlock()) }()
	cutOff, err := undo.Unfinished(at.vault)
	spans := undo.History{cutOff}
	if err = errors.Join(err, at.read()); err == nil && cutOff == nil {
		spans, err = choose(at)
	}
	if err != nil {
		return nil, err
	}
	tasks, err := h.openTasks(ctx, at.vault, spans[len(spans)-1].Project)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, tasks.close(ctx)) }()
	operation := undo.Operation{Vault: at.vault, Limits: repostate.LimitsOf(tasks.settings), Kind: kind, DryRun: r.DryRun, Force: r.Force}
	operation.Rebuilt = func() error { return tasks.recover(ctx) }
	operation.Record = func(span *undo.Span) error { return tasks.record(ctx, span, at.all) }
	var result *undo.Result
	err = tasks.whileIdle(ctx, func() (err error) {
		if cutOff != nil {
			result, err = h.asSeen(ctx, operation, undo.Operation.Finish)
			return err
		}
		// Recovery has closed the spans of a killed run.
		if err := at.read(); err != nil {
			return err
		}
		if operation.Spans, err = choose(at); err != nil {
			return err
		}
		if operation.Tasks, err = tasks.affected(ctx, operation.Spans, at); err != nil {
			return err
		}
		result, err = h.asSeen(ctx, operation, undo.Operation.Do)
		return err
	})
	return outcomeOf(result, r), err
}

// asSeen carries an operation out with do, unless a dry run now says something else than the caller was shown.
func (h Handler) asSeen(ctx context.Context, o undo.Operation, do func(undo.Operation, context.Context) (*undo.Result, error)) (*undo.Result, error) {
	if h.Seen != "" {
		trial := o
		trial.DryRun = true
		result, err := do(trial, ctx)
		if result == nil {
			return nil, err
		}
		if err := h.Seen.Check("what the "+string(o.Kind)+" would do", versionOf(result)); err != nil {
			return nil, err
		}
	}
	return do(o, ctx)
}

func versionOf(r *undo.Result) seen.Version {
	var tasks []seen.Version
	for _, t := range r.Span.Tasks {
		tasks = append(tasks, seen.Of(t.ID, t.Work.Head, t.Keeps))
	}
	return seen.Of(r.Span.Kind, r.Span.Run, r.Span.Task, tasks, r.Report)
}

func outcomeOf(result *undo.Result, r Request) *Outcome {
	if result == nil {
		return nil
	}
	span := result.Span
	o := &Outcome{Kind: span.Kind, DryRun: r.DryRun, What: fmt.Sprintf("run %d", span.Run), Run: span.Run, Tasks: []task.ID{}, Result: *result}
	for _, t := range span.Tasks {
		o.Tasks = append(o.Tasks, t.ID)
		if t.FollowUp != nil {
			o.FollowUps = append(o.FollowUps, t.ID)
		}
	}
	if r.DryRun {
		o.Version = versionOf(result)
	}
	if span.Run == 0 {
		o.What = fmt.Sprintf("the turn %q", span.Title)
	} else if r.Task != 0 || span.Kind != undo.Undo && len(o.Tasks) == 1 {
		o.What = fmt.Sprintf("task %d", span.Task)
	}
	return o
}
