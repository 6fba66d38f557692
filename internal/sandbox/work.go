package sandbox

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

const (
	// maxNotes bounds how many of its own remarks a sandbox adds to a task.
	maxNotes = 20
	// maxReports bounds the rows that one WORK adds to the store. A turn brings four at most.
	maxReports = 20 * (work.MaxHandBacks + 1)
	// maxAdded bounds what WORK adds to the texts that it makes a prompt of.
	maxAdded = 4 << 20
)

var errTooManyReports = errors.New("the sandbox reported more turns, or a longer prompt, than its agent can have had")

// Work runs an agent's turns in the clone. The result has no snapshot or
// held push, and its report and carry are only the sandbox's word.
func (c *Clone) Work(ctx context.Context, spec work.Spec, observer work.Observer) (work.Result, error) {
	op := c.op(false, observer)
	asked := spec.Timeout
	spec.Project, spec.Dir, spec.Baseline, spec.Hold, spec.Saved = "", "", nil, nil, nil
	spec.Timeout = c.Policy.Limits.Within(spec.Timeout)
	filter := newReportFilter(spec, observer)
	op.Request.Work, op.Report = &spec, filter.report
	outcome, err := c.Backend.Run(ctx, c, op, spec.Timeout)
	if errors.Is(err, errTooManyReports) {
		// That is the task's failure, and no reason to end the run. What the clone holds is still to be fetched.
		outcome.EarlyExit, outcome.Error = nil, err.Error()
		outcome.OutputErr = c.Collect(context.WithoutCancel(ctx))
	} else if err != nil {
		return work.Result{So: filter.so}, err
	}
	result := c.unproxied(vet(outcome.Work))
	result.So.Conversation = vetConversation(result.So.Conversation)
	result.Usage = filter.usage
	if failure := c.describeFailure(outcome); failure != "" {
		result.So, result.Reason, result.Why = filter.so, task.AgentExited, failure
	}
	if c.Backend.Remote() && result.Carry != nil {
		// The next clone is a new one, and has to be told what is the agent's.
		c.Terms.Carried = text.Convert[text.Raw](result.Carry.Paths)
	}
	switch {
	case outcome.Overtime:
		result.Reason = task.TimedOut
	case ctx.Err() != nil && result.Reason != "":
		result.Reason, result.Why = task.Interrupted, context.Cause(ctx).Error()
	case result.Reason == task.Interrupted:
		result.Reason = task.AgentExited
	}
	if result.Reason == task.TimedOut && spec.Timeout != asked {
		result.Why = fmt.Sprintf("the agent did not finish within %s (limits.time in %s)", spec.Timeout, policy.File)
	} else if result.Reason == task.TimedOut {
		result.Why = ""
	}
	if outcome.OutputErr != nil {
		result.Reason, result.Why = task.WriteBackRefused, c.describeOutputErr(outcome.OutputErr)
	}
	return result, nil
}

// unproxied replaces the proxy's address in an agent's failure with that of the user's server.
func (c *Clone) unproxied(r work.Result) work.Result {
	if c.gateway.Upstream == nil || r.Failure == nil {
		return r
	}
	server := *c.gateway.Upstream
	server.RawQuery, server.Fragment = "", "" // A query may hold a key.
	rename := strings.NewReplacer("http://"+wire.Proxy, strings.TrimSuffix(server.String(), "/")).Replace
	r.Why, r.Failure.Message = rename(r.Why), rename(r.Failure.Message)
	return r
}

// reportFilter checks and passes on what a sandbox reports, and keeps the progress in case the sandbox dies.
type reportFilter struct {
	work.Observer
	so    work.Progress
	usage agent.Usage
	// reports counts the reports that become rows of the store, and maxPrompt is the longest that a prompt can be.
	reports, maxPrompt int
}

func newReportFilter(spec work.Spec, observer work.Observer) *reportFilter {
	// JSON turns each byte of invalid UTF-8 into three.
	return &reportFilter{Observer: observer, so: spec.So, maxPrompt: 3*(len(spec.Brief)+len(spec.FollowUp)) + maxAdded}
}

func (f *reportFilter) report(m wire.Message) error {
	if m.Prompting != nil || m.TurnEnded != nil || m.HandingBack != nil {
		f.reports++
	}
	switch {
	case f.reports > maxReports || m.Prompting != nil && len(m.Prompting.Text) > f.maxPrompt:
		return errTooManyReports
	case m.Prompting != nil:
		f.so.Turns = m.Prompting.Turn
		return f.Prompting(m.Prompting.Turn, m.Prompting.Text)
	case m.Began != "":
		f.so.Conversation = vetConversation(agent.Conversation{ID: m.Began, Total: f.so.Conversation.Total})
		return f.Began(f.so.Conversation.ID)
	case m.TurnEnded != nil:
		ended := m.TurnEnded
		reply := agent.Reply{Conversation: vetConversation(ended.Conversation), Usage: vetUsage(ended.Usage), Model: text.Line(ended.Model, 200)}
		f.so.Conversation, f.usage = reply.Conversation, f.usage.Plus(reply.Usage)
		return f.TurnEnded(reply)
	case m.HandingBack != nil:
		f.so.HandBacks++
		reason := task.UnfinishedTurn
		if m.HandingBack.Reason == task.UncommittedWork {
			reason = task.UncommittedWork
		}
		return f.HandingBack(reason, text.Head(m.HandingBack.Why, 16<<10), vet(m.HandingBack.SoFar))
	}
	f.Activity(text.Line(m.Activity, 200))
	return nil
}

// workReasons are those that WORK can end with.
var workReasons = []task.Reason{
	"", task.UncommittedWork, task.UnfinishedTurn, task.Interrupted, task.ProviderUnavailable, task.CostLimit,
	task.NeedsInput, task.AgentExited, task.TimedOut, task.AgentFailed,
}

// vet reduces a sandbox's untrusted result to what the coordinator can safely act on.
func vet(r work.Result) work.Result {
	if !slices.Contains(workReasons, r.Reason) || r.Reason == task.ProviderUnavailable && r.Failure == nil {
		r.Reason = task.AgentExited
	}
	r.Why, r.Message = text.Head(r.Why, 16<<10), text.Tail(r.Message, agent.MaxMessage)
	r.Notes = r.Notes[:min(len(r.Notes), maxNotes)]
	for i, note := range r.Notes {
		r.Notes[i] = text.Line(note, 1000)
	}
	r.Held, r.Saved, r.Unsaved = nil, nil, false
	return r
}

var conversationID = text.Pattern(`^\w[\w-]{0,127}$`)

// vetConversation drops an id that could not be an argument of an agent's CLI.
func vetConversation(c agent.Conversation) agent.Conversation {
	if !conversationID().MatchString(c.ID) {
		return agent.Conversation{}
	}
	return c
}

// vetUsage clamps the usage, so that a sandbox cannot report a negative cost to get around the limit.
func vetUsage(u agent.Usage) agent.Usage {
	tokens := func(n int64) int64 { return min(max(n, 0), math.MaxInt32) }
	u.InputTokens, u.CachedTokens, u.OutputTokens = tokens(u.InputTokens), tokens(u.CachedTokens), tokens(u.OutputTokens)
	if u.USD != nil {
		u.USD = new(min(max(*u.USD, 0), math.MaxInt32))
	}
	return u
}
