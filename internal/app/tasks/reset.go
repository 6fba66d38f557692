package tasks

import (
	"context"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// Reset puts a task back in the queue. Its work stays, and its next attempt is told note.
func (h Handler) Reset(ctx context.Context, id task.ID, note string) (*record.Task, error) {
	reset, err := h.ResetAll(ctx, []task.ID{id}, false, note)
	if err != nil {
		return nil, err
	}
	return reset[0], nil
}

// ResetAll is [Handler.Reset] for several tasks and, with failed, for every one that has failed. If one cannot be reset, none is.
func (h Handler) ResetAll(ctx context.Context, ids []task.ID, failed bool, note string) ([]*record.Task, error) {
	settings, err := h.Home.Config(ctx)
	if err != nil {
		return nil, err
	}
	note = settings.Masker().Mask(note)
	if failed {
		tasks, err := store.Read(ctx, h.Home.Store, (*store.Tx).Attention)
		if err != nil {
			return nil, err
		}
		for _, t := range tasks {
			// No run takes up a session of belay wrap.
			if t.Status == task.Failed && t.Wraps == nil {
				ids = append(ids, t.ID)
			}
		}
	}
	return h.ChangeTasks(ctx, slices.Compact(slices.Sorted(slices.Values(ids))), journal.TaskReset, "reset", h.reset(note))
}

func (h Handler) reset(note string) app.TaskChange {
	return func(tx *store.Tx, noted *record.Task) (*record.Task, error) {
		if strings.TrimSpace(note) != "" {
			if err := noted.AddMessage(note, h.Actor); err != nil {
				return nil, err
			}
		}
		return tx.ChangeTask(noted.ID, func(t *record.Task) {
			t.Messages = noted.Messages
			// A failed task is reset to try again, and a pending one to go on wherever the user is.
			if t.Status == task.Pending {
				t.Work.On = ""
			}
		}, task.Reset{})
	}
}
