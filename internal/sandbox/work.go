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

var errFlood = errors.New("the sandbox reported more turns, or a longer prompt, than its agent can have had")

// Work runs an agent's turns in the clone. The result has no snapshot or
// held push, and its report and carry are only the sandbox's word.
func (c *Clone) Work(ctx context.Context, spec work.Spec, observer work.Observer) (work.Result, error) {
	op := c.op(false, observer)
	asked := spec.Timeout
	spec.Project, spec.Dir, spec.Baseline, spec.Hold, spec.Saved = "", "", nil, nil, nil
	spec.Timeout = c.Policy.Limits.Within(spec.Timeout)
	heard := hear(spec, observer)
	op.Request.Work, op.Tell = &spec, heard.tell
	outcome, err := c.Backend.Run(ctx, c, op, spec.Timeout)
	if errors.Is(err, errFlood) {
		// That is the task's failure, and no reason to end the run. What the clone holds is still to be fetched.
		outcome.Death, outcome.Error, outcome.Stranded = nil, err.Error(), c.Collect(context.WithoutCancel(ctx))
	} else if err != nil {
		return work.Result{So: heard.so}, err
	}
	result, broke := c.unproxied(vet(outcome.Work)), c.broke(outcome)
	if result.So.Conversation, result.Usage = vetConversation(result.So.Conversation), heard.usage; broke != "" {
		result.So, result.Reason, result.Why = heard.so, task.AgentExited, broke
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
	if outcome.Stranded != nil {
		result.Reason, result.Why = task.WriteBackRefused, c.stranded(outcome.Stranded)
	}
	return result, nil
}

// unproxied has an agent's failure name the user's server in place of the proxy.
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

// hearing passes on what a sandbox reports, and keeps what is needed if that dies.
type hearing struct {
	work.Observer
	so    work.Progress
	usage agent.Usage
	// reports counts those that become rows, and maxPrompt is the longest that a prompt can be.
	reports, maxPrompt int
}

func hear(spec work.Spec, observer work.Observer) *hearing {
	// JSON makes three bytes of one that is no UTF-8.
	return &hearing{Observer: observer, so: spec.So, maxPrompt: 3*(len(spec.Brief)+len(spec.FollowUp)) + maxAdded}
}

func (h *hearing) tell(m wire.Message) error {
	if m.Prompting != nil || m.TurnEnded != nil || m.HandingBack != nil {
		h.reports++
	}
	switch {
	case h.reports > maxReports || m.Prompting != nil && len(m.Prompting.Text) > h.maxPrompt:
		return errFlood
	case m.Prompting != nil:
		h.so.Turns = m.Prompting.Turn
		return h.Prompting(m.Prompting.Turn, m.Prompting.Text)
	case m.Began != "":
		h.so.Conversation = vetConversation(agent.Conversation{ID: m.Began, Total: h.so.Conversation.Total})
		return h.Began(h.so.Conversation.ID)
	case m.TurnEnded != nil:
		reply := agent.Reply{Conversation: vetConversation(m.TurnEnded.Conversation), Usage: vetUsage(m.TurnEnded.Usage), Model: text.Line(m.TurnEnded.Model, 200)}
		h.so.Conversation, h.usage = reply.Conversation, h.usage.Plus(reply.Usage)
		return h.TurnEnded(reply)
	case m.HandingBack != nil:
		h.so.HandBacks++
		reason := task.UnfinishedTurn
		if m.HandingBack.Reason == task.UncommittedWork {
			reason = task.UncommittedWork
		}
		return h.HandingBack(reason, text.Head(m.HandingBack.Why, 16<<10), vet(m.HandingBack.SoFar))
	}
	h.Activity(text.Line(m.Activity, 200))
	return nil
}

// workReasons are those that WORK can end with.
var workReasons = []task.Reason{
	"", task.UncommittedWork, task.UnfinishedTurn, task.Interrupted, task.ProviderUnavailable, task.CostLimit,
	task.NeedsInput, task.AgentExited, task.TimedOut, task.AgentFailed,
}

// vet keeps of a sandbox's result what the coordinator can act on unharmed.
func vet(r work.Result) work.Result {
	if !slices.Contains(workReasons, r.Reason) || r.Reason == task.ProviderUnavailable && r.Failure == nil {
		r.Reason = task.AgentExited
	}
	r.Why, r.Message, r.Notes = text.Head(r.Why, 16<<10), text.Tail(r.Message, agent.MaxMessage), r.Notes[:min(len(r.Notes), maxNotes)]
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

// vetUsage keeps a sandbox from paying the cost limit back.
func vetUsage(u agent.Usage) agent.Usage {
	tokens := func(n int64) int64 { return min(max(n, 0), math.MaxInt32) }
	u.InputTokens, u.CachedTokens, u.OutputTokens = tokens(u.InputTokens), tokens(u.CachedTokens), tokens(u.OutputTokens)
	if u.USD != nil {
		u.USD = new(min(max(*u.USD, 0), math.MaxInt32))
	}
	return u
}
