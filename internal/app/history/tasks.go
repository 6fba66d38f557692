package history

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/engine"
	"github.com/belay-run/belay/internal/engine/janitor"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/repostate"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/undo"
	"github.com/belay-run/belay/internal/vault"
)

// tasks is the project whose spans are taken back. Its home is nil for a turn, and where the project is gone.
type tasks struct {
	home     *home.Home
	vault    *vault.Vault
	settings *config.Config
}

func (h Handler) openTasks(ctx context.Context, v *vault.Vault, place text.Raw) (t *tasks, err error) {
	t = &tasks{vault: v}
	dir := statedir.Dir{Root: v.Root(place)}
	if _, none := os.Stat(dir.Store()); none != nil {
		t.settings, err = config.Load("", nil)
		return t, err
	}
	opened, err := home.Open(ctx, dir)
	if err != nil {
		return nil, err
	}
	t.home = opened.As(h.Actor)
	if t.settings, err = t.home.Config(ctx); err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	return t, nil
}

func (t *tasks) close(ctx context.Context) error {
	if t.home == nil {
		return nil
	}
	return errors.Join(t.home.BackUpChanges(context.WithoutCancel(ctx)), t.home.Close())
}

// recover cleans up after a killed run. Without a repository that has to wait.
func (t *tasks) recover(ctx context.Context) error {
	if t.home == nil {
		return nil
	}
	if repo, err := t.home.Dir.Repo(ctx); err != nil || repo == nil || !repo.Works(ctx) || repostate.HalfRebuilt(repo) {
		return engine.EndOrphans(ctx, t.home)
	}
	return engine.Recover(ctx, t.home, t.settings)
}

// whileIdle runs fn while no run is going, and no attempt can start in the project's directory.
func (t *tasks) whileIdle(ctx context.Context, fn func() error) error {
	if t.home == nil {
		return fn()
	}
	if pid, running, err := t.home.Dir.Runner(); err != nil {
		return err
	} else if running {
		return fault.Refused.Errorf("a run is going (pid %d); wait for it, or end it with: belay stop", pid)
	}
	if err := t.recover(ctx); err != nil {
		return err
	}
	return t.home.WithTree(ctx, fn)
}

// affected lists the tasks whose status changes if spans are taken back. A task that has run again since keeps its status.
func (t *tasks) affected(ctx context.Context, spans undo.History, at *here) (retired []undo.Retired, err error) {
	if spans[0].Kind == undo.Undo || t.home == nil {
		return spans[0].Tasks, nil
	}
	err = t.home.Store.View(ctx, func(tx *store.Tx) error {
		for _, id := range spans.Tasks() {
			own := at.own.Where(func(span *undo.Span) bool { return span.Task == id && span.Attempt != "" && at.stands(span) })
			last := own[len(own)-1]
			// A project that was started anew numbers its tasks again.
			row, err := tx.AttemptOf(git.Ref("/" + last.Attempt))
			if err != nil {
				return err
			} else if row == nil || !slices.Contains(spans, last) {
				continue
			}
			found, err := tx.Task(id)
			if fault.KindOf(err) == fault.NotFound {
				continue
			} else if err != nil {
				return err
			}
			stands, err := lastStanding(tx, own, spans)
			if err != nil {
				return err
			}
			if one, changes := retire(found, stands); changes {
				retired = append(retired, one)
			}
		}
		return nil
	})
	return retired, err
}

// lastStanding is the number of the last attempt before the first that is taken back, or 0. own are all of one task's that stand now.
func lastStanding(tx *store.Tx, own, taken undo.History) (int, error) {
	first := slices.IndexFunc(own, func(span *undo.Span) bool { return slices.Contains(taken, span) })
	if first == 0 {
		return 0, nil
	}
	row, err := tx.AttemptOf(git.Ref("/" + own[first-1].Attempt))
	if row == nil {
		return 0, err
	}
	return row.Number, err
}

// retire says what becomes of a task of which the attempts after stands are taken back. It reports false if it stays as it is.
func retire(t *record.Task, stands int) (undo.Retired, bool) {
	retired := undo.Retired{ID: t.ID, Work: t.Work, Carry: t.Work.Carry, Gate: t.Gate, Earlier: t.Earlier}
	isKept := func(w record.Work) bool { return w.DoneIn > 0 && w.DoneIn <= stands }
	for i, earlier := range t.Earlier {
		if isKept(earlier.Work) {
			retired.FollowUp, retired.Keeps = new(t.Standing()), i+1
		}
	}
	return retired, t.Status != task.Undone && (t.Status != task.Done || !isKept(t.Work))
}

// record gives the tasks of an undo or a redo their new status. It can be repeated.
func (t *tasks) record(ctx context.Context, span *undo.Span, history undo.History) error {
	if t.home == nil || span.Kind == undo.Recover {
		return nil
	}
	taken := history.Where(func(other *undo.Span) bool { return slices.Contains(span.Takes, other.ID) })
	err := t.home.Update(ctx, func(tx *store.Tx) error {
		for _, retired := range span.Tasks {
			if err := t.change(tx, span.Kind, retired); err != nil && fault.KindOf(err) != fault.NotFound {
				return err
			}
		}
		if err := closeDecisions(tx, taken); err != nil {
			return err
		}
		return tx.EndPauseFor(task.HalfUndone, task.UnseenSettings, task.RepositoryReplaced)
	})
	holdsWorktree := func(retired undo.Retired) bool { return retired.Work.Open }
	if err != nil || span.Kind != undo.Undo || !slices.ContainsFunc(span.Tasks, holdsWorktree) {
		return err
	}
	_, err = janitor.Sweep{Home: t.home, Checkout: t.vault.Source, Settings: t.settings}.Do(ctx)
	return err
}

func (t *tasks) change(tx *store.Tx, kind undo.Kind, retired undo.Retired) error {
	found, err := tx.Task(retired.ID)
	if err != nil || isRetired(found, retired) == (kind == undo.Undo) {
		return err
	}
	event, change := journal.TaskUndone, takeBack
	if kind != undo.Undo {
		event, change = journal.TaskRedone, bringBack
	}
	edit, then := change(retired)
	if found, err = tx.ChangeTask(retired.ID, edit, then); err != nil {
		return err
	}
	if err := errors.Join(tx.EndPause(found.ID), t.home.WriteCarry(found)); err != nil {
		return err
	}
	return tx.Record(event, found.ID, journal.Detail{Message: "is " + found.Outcome() + " after belay " + string(kind)})
}

// isRetired reports whether t is as the undo leaves it.
func isRetired(t *record.Task, retired undo.Retired) bool {
	if retired.FollowUp == nil {
		return t.Status == task.Undone
	}
	return t.Status == task.Done && t.Work.DoneIn == retired.Earlier[retired.Keeps-1].Work.DoneIn
}

func takeBack(retired undo.Retired) (func(*record.Task), task.Event) {
	if retired.FollowUp == nil {
		return func(t *record.Task) { t.Work.ClearLeft() }, task.Undo{}
	}
	return restore(retired.Earlier[retired.Keeps-1], retired.Earlier[:retired.Keeps-1])
}

func bringBack(retired undo.Retired) (func(*record.Task), task.Event) {
	if retired.FollowUp == nil {
		return func(t *record.Task) { t.Work, t.Work.Carry, t.Gate = retired.Work, retired.Carry, retired.Gate }, task.Redo{}
	}
	return restore(*retired.FollowUp, retired.Earlier)
}

func restore(to record.Standing, earlier []record.Standing) (func(*record.Task), task.Event) {
	return func(t *record.Task) {
		t.GoBack(to)
		t.Earlier = earlier
	}, task.Restore{State: to.State()}
}

// closeDecisions closes those that the spans have opened.
func closeDecisions(tx *store.Tx, spans undo.History) error {
	open, err := tx.OpenDecisions(0)
	for _, d := range open {
		opened := func(span *undo.Span) bool {
			return span.Attempt != "" && span.Task == d.TaskID && (d.Span == string(span.ID) || d.Span == "" && d.CreatedAt.After(span.Began))
		}
		if slices.ContainsFunc(spans, opened) {
			err = errors.Join(err, tx.Answer(d, task.Superseded, "the task was undone"))
		}
	}
	return err
}
