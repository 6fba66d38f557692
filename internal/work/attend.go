package work

import (
	"context"
	"fmt"

	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/task"
)

// Session runs a person's interactive command with env added to their own, and returns its exit status.
type Session func(ctx context.Context, env proc.Env) (int, error)

// Attend is like Do, but runs a person's interactive session instead of the agent's turns. Nothing is handed back.
func Attend(ctx context.Context, spec Spec, observer Observer, session Session) (Result, error) {
	w := &worker{Spec: spec, observer: observer, result: Result{Saved: spec.Saved, So: Progress{Turns: 1}}}
	w.So = w.result.So
	pinned, _, err := w.arm(ctx)
	if err == nil {
		// An agent is told in its prompt that pushes cannot be held. A person would only see them fail.
		err = w.holdErr
	}
	if err != nil {
		return w.result, err
	}
	var code int
	var sessionErr error
	stop := w.checkpoints(ctx)
	// A session's git is not told of the trace, since the person works there too. The trace only shows when a killed one stopped.
	err = w.withTrace(ctx, func(ctx context.Context) error {
		code, sessionErr = session(ctx, variables(w.Project, w.TaskID, w.Attempt, 1, w.Role).With(w.Ports.Env()...).With(pinned...))
		return nil
	})
	stop()
	if err != nil {
		return w.result, err
	}
	if err := w.inspect(context.WithoutCancel(ctx), code == 0 && sessionErr == nil); err != nil {
		return w.result, err
	}
	why := fmt.Sprintf("the command exited with status %d", code)
	if sessionErr != nil {
		why = sessionErr.Error()
	}
	report := w.result.Report
	failed := code != 0 || sessionErr != nil
	switch {
	case failed && !report.Changed() && len(w.result.Held) == 0:
		w.result.Signal = task.SignalSkipped
		w.note(why + ", and changed nothing")
	case failed:
		w.result.Reason, w.result.Why = task.AgentExited, why
	case report.Outstanding():
		w.result.Reason, w.result.Why = task.UncommittedWork, lacking(report)+report.Summary()
	}
	return w.result, nil
}
