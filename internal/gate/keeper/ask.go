package keeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/fence"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/review"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
	"github.com/belay-run/belay/internal/work"
)

// ask has the reviewer read a change, puts its opinion into r, and bills the task. pinned carries the reviewer's hold.
// A reviewer that fails is an opinion too, so the error is belay's own.
func (k *on) ask(ctx context.Context, r *gate.Review, change *review.Change, rejected approval.Rejections, pinned proc.Env) error {
	a, by, settings := k.a, k.a.Settings.Reviewer(), k.a.Settings.Review
	reviewer, err := providers.New(by)
	if err != nil {
		return err
	}
	// The parts of a change are read at the same time, and mu guards the attempt.
	var mu sync.Mutex
	var billErr error
	turn := agent.Turn{
		Dir: a.Dir, ReadOnly: true, Tools: change.Tools(), Grace: a.Settings.ExitGrace, Log: a.Log, Pinned: pinned,
		Env:   work.Environment(a.Home.Dir.Root, a.Dir, a.Task.ID, a.Row.Number, max(a.Result.So.Turns, 1), task.Gatekeeper).With(pinned...),
		Began: func(string) {},
		Activity: func(line string) {
			mu.Lock()
			defer mu.Unlock()
			a.Show(line)
		},
	}
	answer := func(ctx context.Context, prompt string) (string, error) {
		ctx, cancel := context.WithTimeoutCause(ctx, settings.Timeout, fmt.Errorf("no answer within %s (review.timeout)", settings.Timeout))
		defer cancel()
		turn := turn
		turn.Prompt = prompt
		a.Log.Prompt(transcript.Review, k.rounds+1, prompt, string(by.Provider))
		reply, err := reviewer.Turn(ctx, turn)
		mu.Lock()
		defer mu.Unlock()
		r.Model = cmp.Or(reply.Model, r.Model)
		billErr = errors.Join(billErr, a.Home.Update(ctx, a.Bill(task.Gatekeeper, by, reply)))
		if err == nil && reply.Failure != nil {
			err = errors.New(reply.Failure.Message)
		}
		if err != nil {
			return "", fmt.Errorf("the reviewer (%s) failed: %w", by.Provider, err)
		}
		return reply.Message, nil
	}
	brief := review.Brief{
		Goal: a.Settings.Goal, Instructions: a.Settings.Instructions, Criteria: settings.Instructions, Task: a.Task,
		Message: a.Result.Summary(8000), Notes: slices.Compact(slices.Concat(a.Task.Notes, a.Notes(), usersEdits(a))),
		Asked: a.Gate.Asked, Rejected: rejected, PartSize: int(settings.PartSize),
	}
	a.Fenced(ctx, fence.Use{Agent: by.Provider, ReadOnly: true}, func(ctx context.Context) { r.Opinion = review.Ask(ctx, answer, brief, change) })
	return billErr
}

// usersEdits tells the reviewer which of the user's own uncommitted paths the commits change.
func usersEdits(a *attempt.Attempt) []string {
	if a.Row.Baseline == nil {
		return nil
	}
	now, _ := a.Result.Report.Scan()
	carried := a.Carried()
	var paths []text.Raw
	for _, before := range a.Row.Baseline.Scan().Entries {
		if entry, dirty := now.Find(before.Path); !carried[before.Path] && (!dirty || entry.Head != before.Head) {
			paths = append(paths, before.Path)
		}
	}
	if len(paths) == 0 {
		return nil
	}
	return []string{"these paths held the user's own uncommitted edits, which the agent has committed or removed: " + text.Names(paths)}
}
