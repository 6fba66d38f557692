package decision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/repostate"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/undo"
	"github.com/belay-run/belay/internal/vault"
)

// resolveDestroyed answers a decision on what an attempt has destroyed. Either answer says that the user has seen git's new settings.
func (d Handler) resolveDestroyed(ctx context.Context, q *record.Decision, answer task.Answer) (Done, error) {
	if answer == task.StartOver {
		return Done{}, fault.Usage.Errorf("decision %d is about something of yours; answer recover to put it back, or discard", q.ID)
	}
	v, err := vault.Near(ctx, d.Home.Dir.Root)
	if err != nil {
		return Done{}, err
	}
	done := Done{Message: "nothing was put back; belay undo still can"}
	if answer == task.Recover {
		if done, err = d.putAllBack(ctx, v, q); err != nil {
			return Done{}, err
		}
	}
	if err := v.Source.Unpin(func(owner string) bool { return strings.HasSuffix(owner, q.Span) }); err != nil {
		return Done{}, err
	}
	return done, d.Home.Update(ctx, func(tx *store.Tx) error {
		if err := tx.Answer(q, answer, done.Message); err != nil {
			return err
		}
		return tx.EndPauseFor(task.UnseenSettings, task.RepositoryReplaced)
	})
}

func (d Handler) putAllBack(ctx context.Context, v *vault.Vault, q *record.Decision) (_ Done, err error) {
	if err := d.refuseBusy(ctx, nil); err != nil {
		return Done{}, err
	}
	unlock, err := undo.Lock(ctx, v)
	if err != nil {
		return Done{}, err
	}
	defer func() { err = errors.Join(err, unlock()) }()
	span, err := undo.Load(v, undo.SpanID(q.Span))
	if err != nil || span == nil {
		return Done{}, cmp.Or(err, fault.Refused.Errorf("the vault no longer has what decision %d is about; close it with discard", q.ID))
	}
	operation := undo.Operation{Vault: v, Limits: repostate.LimitsOf(d.Settings), Kind: undo.Recover, Spans: undo.History{span}, Force: d.Force}
	var result *undo.Result
	switch cutOff, unfinishedErr := undo.Unfinished(v); {
	case unfinishedErr != nil:
		return Done{}, unfinishedErr
	case cutOff == nil:
		result, err = operation.Do(ctx)
	case cutOff.Kind == undo.Recover && cutOff.Task == q.TaskID:
		result, err = operation.Finish(ctx)
	default:
		return Done{}, fault.Refused.Errorf("%s was cut off; first finish it with: belay undo", cutOff.Name())
	}
	if err != nil {
		return Done{}, err
	}
	var names []string
	for _, change := range result.Changes {
		names = append(names, text.Path(string(change.Name)))
	}
	done := Done{Message: "put back " + text.Head(strings.Join(names, ", "), 1000), Trash: result.Trash}
	if len(names) == 0 {
		done.Message = "there was nothing that belay could put back"
	}
	if len(result.Unsaved) > 0 {
		done.Message += "; belay has no copy of " + text.Names(result.Unsaved)
	}
	if len(result.Unseen) > 0 {
		done.Message += fmt.Sprintf("; %s stays as the task left it, since that is not in .git (to take back its commits: belay undo --task %d)",
			text.Names(result.Unseen), q.TaskID)
	}
	return done, nil
}
