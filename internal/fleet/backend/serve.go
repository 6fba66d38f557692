package backend

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"golang.org/x/sync/errgroup"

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
		// A piece that has been cancelled is alive until its work is uploaded.
		steady := context.WithoutCancel(ctx)
		turn := fleet.Turn{Order: order, Number: int(activity.GetInfo(ctx).Attempt), Beat: func(mark fleet.Mark) { activity.RecordHeartbeat(steady, mark) }}
		if activity.HasHeartbeatDetails(ctx) {
			if err := activity.GetHeartbeatDetails(ctx, &turn.Last); err != nil {
				return fleet.Mark{}, err
			}
		}
		own, cancel := context.WithCancelCause(steady)
		defer cancel(nil)
		defer context.AfterFunc(ctx, func() {
			if cause := context.Cause(ctx); temporal.IsCanceledError(cause) {
				cancel(fleet.ErrCancelled)
			} else {
				cancel(fmt.Errorf("Temporal no longer counts this run: %w", cause))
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

// warnings is a log of the SDK's that keeps what a person should know.
type warnings struct {
	say func(string)
	// said has when each message was last passed on. An outage brings one with every heartbeat.
	said sync.Map
}

func (*warnings) Debug(string, ...any) {}
func (*warnings) Info(string, ...any)  {}

// Error is told of a piece's error, which the worker has logged already, and of little else.
func (w *warnings) Error(message string, pairs ...any) {
	if message != "Activity error." {
		w.Warn(message, pairs...)
	}
}

func (w *warnings) Warn(message string, pairs ...any) {
	if last, _ := w.said.Swap(message, time.Now().Truncate(time.Minute)); last == time.Now().Truncate(time.Minute) {
		return
	}
	for _, value := range pairs {
		if err, ok := value.(error); ok && temporal.IsCanceledError(err) {
			return
		} else if ok {
			message = strings.TrimSuffix(message, ".") + ": " + err.Error()
		}
	}
	w.say("Temporal: " + message)
}

func (s *server) Serve(ctx context.Context, station fleet.Station, handle fleet.Handler) error {
	options := s.options
	options.Identity, options.Logger = station.Name, &warnings{say: station.Warn}
	connection, err := client.DialContext(ctx, options)
	if err != nil {
		return s.sort(err)
	}
	defer connection.Close()
	// A workflow's last step must not wait for the worker that made its first.
	worker.SetStickyWorkflowCacheSize(0)
	serving, ctx := errgroup.WithContext(ctx)
	for queue, slots := range station.Slots {
		if slots == 0 {
			continue
		}
		started := make(chan struct{})
		serving.Go(func() error { return s.sort(serveQueue(ctx, connection, queue, slots, handle, started)) })
		select {
		case <-started:
		case <-ctx.Done():
		}
	}
	if ctx.Err() == nil {
		station.Ready()
	}
	return serving.Wait()
}

// serveQueue goes on with workflows while its activities drain, since that is how a cancellation reaches them.
func serveQueue(ctx context.Context, connection client.Client, queue string, slots int, handle fleet.Handler, started chan<- struct{}) error {
	fatal := make(chan error, 2)
	fail := func(err error) { fatal <- err }
	workflows := worker.New(connection, queue, worker.Options{LocalActivityWorkerOnly: true, OnFatalError: fail})
	workflows.RegisterWorkflowWithOptions(piece, workflow.RegisterOptions{Name: pieceName})
	activities := worker.New(connection, queue, worker.Options{
		// Each request for work that a frozen worker has open costs a piece one more timeout.
		MaxConcurrentActivityTaskPollers: 1,
		DisableWorkflowWorker:            true, MaxConcurrentActivityExecutionSize: slots, MaxHeartbeatThrottleInterval: soon, WorkerStopTimeout: lifetime, OnFatalError: fail,
	})
	activities.RegisterActivityWithOptions(runPiece(handle), activity.RegisterOptions{Name: pieceName})
	for _, w := range []worker.Worker{workflows, activities} {
		if err := w.Start(); err != nil {
			return err
		}
		defer w.Stop()
	}
	close(started)
	select {
	case <-ctx.Done():
		return nil
	case err := <-fatal:
		return err
	}
}
