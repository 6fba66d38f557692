package work

import (
	"context"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/hold"
	"github.com/belay-run/belay/internal/proc"
)

// arm sets the hold up for a turn. It returns the variables that carry it, and what to tell the agent.
func (w *worker) arm(ctx context.Context) (pinned proc.Env, prompt string, err error) {
	if w.Hold == nil {
		return nil, "", nil
	}
	pinned, w.holdErr = w.Hold.Arm(ctx)
	if ctx.Err() != nil {
		return nil, "", context.Cause(ctx)
	} else if w.holdErr != nil {
		w.note(w.holdErr.Error() + "; the agent was told not to push")
	}
	if w.Verbatim || w.Hold.Passing && w.holdErr == nil && len(w.Hold.Earlier) == 0 {
		return pinned, "", nil
	}
	var earlier []gate.Push
	for _, push := range w.Hold.Earlier {
		earlier = append(earlier, (&gate.Delivery{HeldPush: push}).Shown("."))
	}
	prompt, err = render("gate", struct {
		Holds, Unreviewed, Passing bool
		Branches                   []string
		Earlier                    []gate.Push
	}{w.holdErr == nil, w.Hold.Unreviewed, w.Hold.Passing, w.Hold.Branches, earlier})
	return pinned, prompt, err
}

// readPushes collects the held pushes, and returns how the done check is to count them.
func (w *worker) readPushes(ctx context.Context) (opts donecheck.Options, err error) {
	opts = w.Rules.Options()
	if w.Hold == nil {
		return opts, nil
	}
	if w.holdErr != nil {
		opts.NoPush = "pushes cannot be held here"
	}
	held, err := w.Hold.Pushes()
	if err != nil {
		return opts, err
	}
	if w.result.Held, err = hold.Standing(ctx, held); err != nil || w.Baseline == nil {
		return opts, err
	}
	return w.Hold.Counting(ctx, opts, w.Baseline.Scan().Repo, w.result.Held), nil
}
