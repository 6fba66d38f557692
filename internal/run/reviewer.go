package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/gate/review"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
	"github.com/belay-run/belay/internal/work"
)

// ask has the reviewer read a change, and bills the task. pinned carries its hold. The error is belay's own.
func (a *attempt) ask(ctx context.Context, change *review.Change, rejected approval.Rejections, pinned proc.Env) (task.Opinion, error) {
	by, settings := a.settings.Reviewer(), a.settings.Review
	reviewer, err := providers.New(by)
	if err != nil {
		return task.Opinion{}, err
	}
	turn := agent.Turn{
		Dir: a.dir, ReadOnly: true, Tools: change.Tools(), Grace: a.settings.ExitGrace, Log: a.log, Began: func(string) {},
		Env: work.Environment(a.Dir.Root, a.dir, a.task.ID, a.row.Number, max(a.result.So.Turns, 1), task.Gatekeeper).With(pinned...), Pinned: pinned,
	}
	// Parts are read at the same time, and mu guards the attempt.
	var mu sync.Mutex
	var billErr error
	turn.Activity = func(line string) {
		mu.Lock()
		defer mu.Unlock()
		a.progress(line)
	}
	opinion := review.Ask(ctx, func(ctx context.Context, prompt string) (string, error) {
		ctx, cancel := context.WithTimeoutCause(ctx, settings.Timeout, fmt.Errorf("no answer within %s (review.timeout)", settings.Timeout))
		defer cancel()
		turn := turn
		turn.Prompt = prompt
		a.log.Prompt(transcript.Review, a.gate.rounds+1, prompt, string(by.Provider))
		reply, err := reviewer.Turn(ctx, turn)
		mu.Lock()
		defer mu.Unlock()
		if reply.Model != "" {
			a.reviewModel = reply.Model
		}
		billErr = errors.Join(billErr, a.Update(ctx, func(tx *store.Tx) error { return a.bill(tx, task.Gatekeeper, by, reply.Model, reply.Usage) }))
		if err == nil && reply.Failure != nil {
			err = errors.New(reply.Failure.Message)
		}
		if err != nil {
			return "", fmt.Errorf("the reviewer (%s) failed: %w", by.Provider, err)
		}
		return reply.Message, nil
	}, review.Brief{
		Goal: a.settings.Goal, Instructions: a.settings.Instructions, Criteria: settings.Instructions, Task: a.task,
		Message: a.result.Summary(8000), Notes: slices.Compact(slices.Concat(a.task.Notes, a.notes, a.usersEdits())),
		Asked: a.gate.Asked, Rejected: rejected, PartSize: int(settings.PartSize),
	}, change)
	return opinion, billErr
}

// usersEdits tells the reviewer which of the user's own uncommitted paths the commits change.
func (a *attempt) usersEdits() []string {
	if a.row.Baseline == nil {
		return nil
	}
	now, _ := a.result.Report.Scan()
	carried := a.carried()
	var paths []text.Raw
	for _, before := range a.row.Baseline.Scan().Entries {
		if entry, dirty := now.Find(before.Path); !carried[before.Path] && (!dirty || entry.Head != before.Head) {
			paths = append(paths, before.Path)
		}
	}
	if len(paths) == 0 {
		return nil
	}
	return []string{"these paths held the user's own uncommitted edits, which the agent has committed or removed: " + text.Names(paths)}
}
