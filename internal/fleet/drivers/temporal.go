package drivers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"google.golang.org/grpc/codes"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/fleet"
)

// pollerMaxAge is a little over the minute after which a worker polls its queue again.
const pollerMaxAge = 75 * time.Second

type server struct {
	client  client.Client
	options client.Options
}

func dial() (fleet.Temporal, error) {
	options, err := envconfig.LoadDefaultClientOptions()
	options.HostPort, options.Namespace = cmp.Or(options.HostPort, client.DefaultHostPort), cmp.Or(options.Namespace, client.DefaultNamespace)
	// Every error that matters comes back from its call.
	options.Logger = log.NewStructuredLogger(slog.New(slog.DiscardHandler))
	s := &server{options: options}
	if err == nil {
		s.client, err = client.NewLazyClient(options)
	}
	if err != nil {
		return nil, fault.Usage.Errorf("Temporal's settings: %w; correct the TEMPORAL_ variables", err)
	}
	return s, nil
}

func (s *server) Address() string {
	return fmt.Sprintf("Temporal at %s (namespace %s)", s.options.HostPort, s.options.Namespace)
}

// classify marks the errors that a retry will not cure.
func (s *server) classify(err error) error {
	if _, ok := errors.AsType[*serviceerror.NamespaceNotFound](err); ok {
		return fault.Usage.Errorf("%s has no such namespace; correct TEMPORAL_NAMESPACE", s.Address())
	} else if _, ok := errors.AsType[*serviceerror.NotFound](err); ok {
		return fleet.ErrUnknown
	}
	code := serviceerror.ToStatus(err).Code()
	if wrapped, ok := errors.AsType[serviceerror.ServiceError](err); ok {
		code = wrapped.Status().Code()
	}
	switch code {
	case codes.PermissionDenied, codes.Unauthenticated:
		return fault.Usage.Errorf("%s refuses (%w); correct TEMPORAL_API_KEY, or the TEMPORAL_TLS_ variables", s.Address(), err)
	case codes.InvalidArgument:
		return fault.Usage.Errorf("%s refuses: %w", s.Address(), err)
	default:
		return err
	}
}

func (s *server) Start(ctx context.Context, queue string, order fleet.Order) error {
	_, err := s.client.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: string(order.ID), TaskQueue: queue, WorkflowExecutionTimeout: lifetime, WorkflowTaskTimeout: 2 * time.Second,
		WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING, WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
	}, workflowName, order)
	return s.classify(err)
}

func (s *server) Await(ctx context.Context, id fleet.JobID) (result fleet.Result, err error) {
	err = s.client.GetWorkflow(ctx, string(id), "").Get(ctx, &result.Position)
	failed, ended := errors.AsType[*temporal.WorkflowExecutionError](err)
	if !ended {
		return result, s.classify(err)
	}
	refusal, refused := errors.AsType[*temporal.ApplicationError](err)
	switch {
	case temporal.IsCanceledError(err) || temporal.IsTerminatedError(err):
		result.Cancelled = true
	case refused:
		result.Failure = refusal.Message()
	default:
		result.Failure = fmt.Sprintf("its workflow %s ended: %v", id, failed.Unwrap())
	}
	return result, nil
}

func (s *server) Describe(ctx context.Context, id fleet.JobID) (seen fleet.Status, err error) {
	description, err := s.client.DescribeWorkflow(ctx, string(id), "")
	if err != nil {
		return seen, s.classify(err)
	}
	described := description.RawResponse
	info := described.GetWorkflowExecutionInfo()
	seen.Over = info.GetStatus() != enums.WORKFLOW_EXECUTION_STATUS_RUNNING
	seen.Untouched = !seen.Over && len(described.GetPendingActivities()) == 0 &&
		described.GetPendingWorkflowTask().GetState() == enums.PENDING_WORKFLOW_TASK_STATE_SCHEDULED
	seen.Queued = !seen.Over
	for _, activity := range described.GetPendingActivities() {
		seen.Queued = activity.GetState() == enums.PENDING_ACTIVITY_STATE_SCHEDULED
		if failure := activity.GetLastFailure(); failure.GetTimeoutFailureInfo() != nil {
			seen.LastFailure = "the worker " + activity.GetLastWorkerIdentity() + " has gone silent"
		} else {
			seen.LastFailure = failure.GetMessage()
		}
		if details := activity.GetHeartbeatDetails(); len(details.GetPayloads()) > 0 {
			err = converter.GetDefaultDataConverter().FromPayloads(details, &seen.Position)
		}
	}
	return seen, err
}

// Cancel terminates a workflow that no worker has, since only a worker can act on a request to cancel.
func (s *server) Cancel(ctx context.Context, id fleet.JobID) error {
	if seen, err := s.Describe(ctx, id); err != nil || seen.Over {
		return err
	} else if seen.Queued {
		return s.classify(s.client.TerminateWorkflow(ctx, string(id), "", "belay no longer waits for it"))
	}
	return s.classify(s.client.CancelWorkflow(ctx, string(id), ""))
}

// Workers lists the pollers for workflows, since a busy worker polls for no activity. DescribeTaskQueue would show only one partition.
func (s *server) Workers(ctx context.Context, queue string) (workers []fleet.Worker, err error) {
	described, err := s.client.DescribeTaskQueueEnhanced(ctx, client.DescribeTaskQueueEnhancedOptions{
		TaskQueue: queue, TaskQueueTypes: []client.TaskQueueType{client.TaskQueueTypeWorkflow}, ReportPollers: true,
	})
	last := map[string]time.Time{}
	for _, version := range described.VersionsInfo { //nolint:staticcheck // What replaces it has no pollers.
		for _, poller := range version.TypesInfo[client.TaskQueueTypeWorkflow].Pollers {
			if seen := poller.LastAccessTime; time.Since(seen) < pollerMaxAge && seen.After(last[poller.Identity]) {
				last[poller.Identity] = seen
			}
		}
	}
	for name, seen := range last {
		workers = append(workers, fleet.Worker{Name: name, Queue: queue, Seen: seen})
	}
	return workers, s.classify(err)
}
