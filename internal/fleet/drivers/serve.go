package drivers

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
	// workflowName names the workflow and its one activity. It is stored in Temporal's history, so it cannot change.
	workflowName = "belay.piece"
	// lifetime bounds a job that nobody ever takes or cancels.
	lifetime = 14 * 24 * time.Hour
	// minInterval is the shortest wait between two runs, and between two heartbeats.
	minInterval = 200 * time.Millisecond
)

// jobWorkflow runs one activity. Every version of a worker may have to replay it, so it never changes.
func jobWorkflow(ctx workflow.Context, order fleet.Order) (position fleet.Position, err error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: lifetime, HeartbeatTimeout: order.Heartbeat, WaitForCancellation: true, DisableEagerExecution: true,
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: minInterval, BackoffCoefficient: 1},
	})
	err = workflow.ExecuteActivity(ctx, workflowName, order).Get(ctx, &position)
	return position, err
}

func jobActivity(handle fleet.Handler) func(context.Context, fleet.Order) (fleet.Position, error) {
	return func(ctx context.Context, order fleet.Order) (fleet.Position, error) {
		// A cancelled job keeps sending heartbeats until its work is uploaded.
		noCancel := context.WithoutCancel(ctx)
		run := fleet.JobRun{Order: order, Number: int(activity.GetInfo(ctx).Attempt)}
		run.Beat = func(position fleet.Position) { activity.RecordHeartbeat(noCancel, position) }
		if activity.HasHeartbeatDetails(ctx) {
			if err := activity.GetHeartbeatDetails(ctx, &run.Last); err != nil {
				return fleet.Position{}, err
			}
		}
		own, cancel := context.WithCancelCause(noCancel)
		defer cancel(nil)
		defer context.AfterFunc(ctx, func() {
			if cause := context.Cause(ctx); temporal.IsCanceledError(cause) {
				cancel(fleet.ErrCancelled)
			} else {
				cancel(fmt.Errorf("Temporal no longer counts this run: %w", cause))
			}
		})()
		position, err := handle(own, run)
		retry, again := errors.AsType[fleet.RetryError](err)
		switch {
		case err == nil:
			return position, nil
		case errors.Is(err, fleet.ErrCancelled):
			return position, temporal.NewCanceledError()
		}
		options := temporal.ApplicationErrorOptions{NonRetryable: !again, NextRetryDelay: retry.Wait}
		return position, temporal.NewApplicationErrorWithOptions(err.Error(), "", options)
	}
}

// warnings is a logger for the Temporal SDK that passes on only what a person should know.
type warnings struct {
	say func(string)
	// said holds the minute in which each message was last passed on. An outage repeats a message with every heartbeat.
	said sync.Map
}

func (*warnings) Debug(string, ...any) {}
func (*warnings) Info(string, ...any)  {}

// Error drops a job's own error, which the worker has logged already.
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

func (s *server) Serve(ctx context.Context, opts fleet.ServeOptions, handle fleet.Handler) error {
	options := s.options
	options.Identity, options.Logger = opts.Name, &warnings{say: opts.Warn}
	connection, err := client.DialContext(ctx, options)
	if err != nil {
		return s.classify(err)
	}
	defer connection.Close()
	// A workflow's last step must not wait for the worker that made its first.
	worker.SetStickyWorkflowCacheSize(0)
	serving, ctx := errgroup.WithContext(ctx)
	for queue, slots := range opts.Slots {
		if slots == 0 {
			continue
		}
		started := make(chan struct{})
		serving.Go(func() error { return s.classify(serveQueue(ctx, connection, queue, slots, handle, started)) })
		select {
		case <-started:
		case <-ctx.Done():
		}
	}
	if ctx.Err() == nil {
		opts.Ready()
	}
	return serving.Wait()
}

// serveQueue keeps running workflows while its activities drain, since that is how a cancellation reaches them.
func serveQueue(ctx context.Context, connection client.Client, queue string, slots int, handle fleet.Handler, started chan<- struct{}) error {
	fatal := make(chan error, 2)
	fail := func(err error) { fatal <- err }
	workflows := worker.New(connection, queue, worker.Options{LocalActivityWorkerOnly: true, OnFatalError: fail})
	workflows.RegisterWorkflowWithOptions(jobWorkflow, workflow.RegisterOptions{Name: workflowName})
	activities := worker.New(connection, queue, worker.Options{
		// Each poll that a frozen worker has open costs a job one more timeout.
		MaxConcurrentActivityTaskPollers: 1,
		DisableWorkflowWorker:            true, MaxConcurrentActivityExecutionSize: slots,
		MaxHeartbeatThrottleInterval: minInterval, WorkerStopTimeout: lifetime, OnFatalError: fail,
	})
	activities.RegisterActivityWithOptions(jobActivity(handle), activity.RegisterOptions{Name: workflowName})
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
