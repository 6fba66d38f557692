package backend

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/belay-run/belay/internal/fleet"
)

const (
	// pieceName is that of the workflow and of its one activity.
	pieceName = "belay.piece"
	// lifetime bounds a piece that nobody ever takes or cancels.
	lifetime = 14 * 24 * time.Hour
	// soon is the shortest wait between two runs, and between two heartbeats.
	soon = 200 * time.Millisecond
)

// piece is the workflow. Every version of a worker may have to replay it, so it never changes.
func piece(ctx workflow.Context, order fleet.Order) (mark fleet.Mark, err error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: lifetime, HeartbeatTimeout: order.Heartbeat, WaitForCancellation: true, DisableEagerExecution: true,
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: soon, BackoffCoefficient: 1},
	})
	err = workflow.ExecuteActivity(ctx, pieceName, order).Get(ctx, &mark)
	return mark, err
}

func runPiece(handle fleet.Handler) func(context.Context, fleet.Order) (fleet.Mark, error) {
	return func(ctx context.Context, order fleet.Order) (fleet.Mark, error) {
		turn := fleet.Turn{Order: order, Number: int(activity.GetInfo(ctx).Attempt), Beat: func(mark fleet.Mark) { activity.RecordHeartbeat(ctx, mark) }}
		if activity.HasHeartbeatDetails(ctx) {
			if err := activity.GetHeartbeatDetails(ctx, &turn.Last); err != nil {
				return fleet.Mark{}, err
			}
		}
		own, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
		defer cancel(nil)
		defer context.AfterFunc(ctx, func() {
			if cause := context.Cause(ctx); temporal.IsCanceledError(cause) {
				cancel(fleet.ErrCancelled)
			} else {
				cancel(fmt.Errorf("Temporal no longer counts this run: %w", cause)) //nolint:staticcheck // It is a name.
			}
		})()
		mark, err := handle(own, turn)
		setback, again := errors.AsType[fleet.Setback](err)
		switch {
		case err == nil:
			return mark, nil
		case errors.Is(err, fleet.ErrCancelled):
			return mark, temporal.NewCanceledError()
		}
		return mark, temporal.NewApplicationErrorWithOptions(err.Error(), "", temporal.ApplicationErrorOptions{NonRetryable: !again, NextRetryDelay: setback.Wait})
	}
}

// lines gives each line of the SDK's log to a function.
type lines func(string)

func (say lines) Write(p []byte) (int, error) {
	say(strings.TrimSpace(string(p)))
	return len(p), nil
}

func (s *server) Serve(ctx context.Context, station fleet.Station, handle fleet.Handler) error {
	options := s.options
	options.Identity = station.Name
	options.Logger = log.NewStructuredLogger(slog.New(slog.NewTextHandler(lines(station.Warn), &slog.HandlerOptions{
		Level: slog.LevelWarn,
		ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
			if attr.Key != slog.MessageKey && attr.Key != "Error" {
				return slog.Attr{}
			}
			return attr
		},
	})))
	connection, err := client.DialContext(ctx, options)
	if err != nil {
		return s.sort(err)
	}
	defer connection.Close()
	// A workflow's last step must not wait for the worker that made its first.
	worker.SetStickyWorkflowCacheSize(0)
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	fatal := make(chan error, len(station.Slots))
	var stopping sync.WaitGroup
	for queue, slots := range station.Slots {
		if slots == 0 {
			continue
		}
		w := worker.New(connection, queue, worker.Options{
			MaxConcurrentActivityExecutionSize: slots, MaxHeartbeatThrottleInterval: soon, WorkerStopTimeout: lifetime,
			OnFatalError: func(err error) {
				fatal <- s.sort(err)
				fail(err)
			},
		})
		w.RegisterWorkflowWithOptions(piece, workflow.RegisterOptions{Name: pieceName})
		w.RegisterActivityWithOptions(runPiece(handle), activity.RegisterOptions{Name: pieceName})
		if err := w.Start(); err != nil {
			fatal <- s.sort(err)
			fail(err)
			break
		}
		stopping.Go(func() {
			<-ctx.Done()
			w.Stop()
		})
	}
	stopping.Wait()
	if len(fatal) > 0 {
		return <-fatal
	}
	return nil
}
