// Package host runs tasks on this machine, with the user's own rights.
package host

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/trial"
	"github.com/belay-run/belay/internal/work"
)

var errTimedOut = errors.New("the command timed out")

// Executor runs WORK and EXEC on this machine.
type Executor struct{}

// Work implements executor.Executor.
func (Executor) Work(ctx context.Context, spec work.Spec, observer work.Observer) (work.Result, error) {
	return work.Do(ctx, spec, observer)
}

// Exec implements executor.Executor.
func (Executor) Exec(ctx context.Context, spec executor.Command, output io.Writer) (exit executor.Exit, err error) {
	if spec.Trial == nil {
		return run(ctx, spec, output)
	}
	err = trial.Run(ctx, spec.Dir, *spec.Trial, func(copied trial.Copy) (err error) {
		spec.Dir, spec.Line = copied.Dir, copied.Redirect(spec.Line)
		exit, err = run(ctx, spec, output)
		return err
	})
	return exit, err
}

func run(ctx context.Context, spec executor.Command, output io.Writer) (executor.Exit, error) {
	if spec.Timeout != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, spec.Timeout, errTimedOut)
		defer cancel()
	}
	env := proc.Environ()
	if spec.TaskID != 0 {
		env = work.Environment(spec.Project, spec.Dir, spec.TaskID, spec.Attempt, spec.Turn, task.Coder)
	}
	env = env.With(spec.Ports.Env()...)
	if spec.Hold != nil {
		pinned, err := spec.Hold.Arm(ctx)
		env = env.With(pinned...)
		if err != nil {
			if _, err := fmt.Fprintln(output, "belay:", err); err != nil {
				return executor.Exit{}, err
			}
		}
	}
	exit, err := proc.Supervise(ctx, proc.Command{Argv: proc.Shell(spec.Line), Dir: spec.Dir, Env: env, Stdout: output, Stderr: output}, 0)
	if errors.Is(err, errTimedOut) {
		return executor.Exit{Code: exit.Code, TimedOut: spec.Timeout}, nil
	}
	return executor.Exit{Code: exit.Code}, err
}
