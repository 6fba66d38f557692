package attempt

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// State is where the task stands, with every event that has been applied.
func (a *Attempt) State() task.State { return a.state }

// Apply takes the task through an event. The next [Attempt.Save] stores that.
func (a *Attempt) Apply(e task.Event) (err error) {
	if a.state, err = task.Apply(a.state, e); err != nil {
		return fmt.Errorf("task %d %w", a.Task.ID, err)
	}
	a.pending = append(a.pending, e)
	return nil
}

// Withdraw takes the task's approval back, which is possible in any state.
func (a *Attempt) Withdraw() {
	a.state, _ = task.Apply(a.state, task.Withdraw{})
	a.pending = append(a.pending, task.Withdraw{})
}

// Save stores the attempt and its task's state, in one transaction with the given writes.
// The agent's message is stored too, since a review after a crash is shown that.
func (a *Attempt) Save(ctx context.Context, writes ...func(*store.Tx) error) error {
	setResult := func(t *record.Task) { t.Result = a.Summary() }
	return a.SaveWith(ctx, setResult, func(tx *store.Tx, _ *record.Task) error { return store.Steps(writes...)(tx) })
}

// SaveWith is [Attempt.Save] for a caller that changes more of the task. also gets the task as it is stored.
func (a *Attempt) SaveWith(ctx context.Context, change func(*record.Task), also func(*store.Tx, *record.Task) error) error {
	var stored *record.Task
	err := a.Home.Update(ctx, func(tx *store.Tx) (err error) {
		stored, err = tx.ChangeTask(a.Task.ID, func(t *record.Task) {
			t.Place, t.Review, t.Gate = a.Place, a.Review, nil
			if a.Gated || len(a.Gate.Held) > 0 {
				t.Gate = a.Gate
			}
			change(t)
			t.Flags, t.Work.Guarded, t.Work.GuardedPushes = a.Flags, a.Guarded, a.GuardedPushes
			t.Work.Ignored, t.Work.Private = a.Ignored, a.Private
		}, a.pending...)
		if err != nil {
			return err
		}
		if err := tx.SaveAttempt(a.Row); err != nil {
			return err
		}
		return also(tx, stored)
	})
	if err == nil {
		a.state, a.pending = stored.State, nil
	}
	return err
}

// Change returns the write that edits the stored task, and nothing else. It may come before the attempt is on record.
func (a *Attempt) Change(change func(*record.Task)) func(*store.Tx) error {
	return func(tx *store.Tx) error {
		_, err := tx.ChangeTask(a.Task.ID, change)
		return err
	}
}

// Enter records a phase before its work begins, and shows it with action.
func (a *Attempt) Enter(ctx context.Context, phase task.Phase, action string) error {
	stored := a.Row.Phase == phase && len(a.pending) == 0
	a.Row.Phase, a.Row.Carry = phase, a.Result.Carry
	a.Show(action)
	if stored {
		return nil
	}
	return a.Save(ctx)
}

// Show tells the run's observer what the attempt is doing in its present phase.
func (a *Attempt) Show(action string) { a.ShowPhase(a.ShownPhase(), action) }

// ShownPhase is the present phase, with the role that is at work.
func (a *Attempt) ShownPhase() task.Phase {
	if a.Row.Phase == task.Working && a.Row.Role != "" {
		return a.Row.Phase + task.Phase(" ("+a.Row.Role+")")
	}
	return a.Row.Phase
}

// ShowPhase is [Attempt.Show] for a phase that is not recorded.
func (a *Attempt) ShowPhase(phase task.Phase, action string) {
	a.Run.Show(Progress{TaskID: a.Task.ID, Title: a.Task.Title, Phase: phase, Since: a.Row.Started, Action: a.Masker.Mask(action)})
}

// Note keeps remarks for the task until [Attempt.WriteNotes].
func (a *Attempt) Note(notes ...string) {
	for _, note := range notes {
		if note = a.Masker.Mask(note); !slices.Contains(a.notes, note) {
			a.notes = append(a.notes, note)
		}
	}
}

// Notef is [Attempt.Note] for one formatted remark.
func (a *Attempt) Notef(format string, args ...any) { a.Note(fmt.Sprintf(format, args...)) }

// Notes are the remarks that are not stored yet.
func (a *Attempt) Notes() []string { return a.notes }

// WriteNotes stores those remarks.
func (a *Attempt) WriteNotes(tx *store.Tx) error {
	notes := a.notes
	a.notes = nil
	return tx.Note(a.Task.ID, notes...)
}

// WriteRow stores the attempt's own row.
func (a *Attempt) WriteRow(tx *store.Tx) error { return tx.SaveAttempt(a.Row) }

// WriteOrigin stores the task's provenance.
func (a *Attempt) WriteOrigin(tx *store.Tx) error { return tx.AddProvenance(a.Task.ID, a.Origin) }

// Detail is what an event of this attempt says.
func (a *Attempt) Detail(message string) journal.Detail {
	return journal.Detail{Message: a.Masker.Mask(message), Run: a.Row.Run, Attempt: a.Row.Number}
}

// Outstanding is the detail of an event about the unfinished work in report, which may be nil.
func (a *Attempt) Outstanding(message string, reason task.Reason, report *donecheck.Report) journal.Detail {
	detail := a.Detail(message)
	detail.Reason = reason
	if report == nil {
		return detail
	}
	detail.Upstream = report.Upstream
	for _, change := range report.Uncommitted {
		detail.Paths = append(detail.Paths, change.Path)
	}
	for _, commit := range report.Unpushed {
		detail.Unpushed = append(detail.Unpushed, commit.SHA)
	}
	return detail
}

// Event returns the write that adds an event of the task to the journal.
func (a *Attempt) Event(kind journal.Type, detail journal.Detail) func(*store.Tx) error {
	return func(tx *store.Tx) error { return tx.Record(kind, a.Task.ID, detail) }
}

// Bill returns the write that charges a model's turn to the task.
func (a *Attempt) Bill(role task.Role, by agent.Config, reply agent.Reply) func(*store.Tx) error {
	return a.Run.Bill(a.Task.ID, role, by, reply)
}
