package isolated

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/executor/policy"
	"github.com/belay-run/belay/internal/executor/wire"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// maxNotes bounds how many of its own remarks a sandbox adds to a task.
const maxNotes = 20

// Work runs an agent's turns in the clone. The result has no snapshot or
// held push, and its report and carry are only the sandbox's word.
func (c *Clone) Work(ctx context.Context, spec work.Spec, observer work.Observer) (work.Result, error) {
	op, err := c.op(false, observer)
	if err != nil {
		return work.Result{So: spec.So}, err
	}
	asked := spec.Timeout
	spec.Project, spec.Dir, spec.Baseline, spec.Hold, spec.Saved = "", "", nil, nil, nil
	spec.Timeout = c.Policy.Limits.Within(spec.Timeout)
	heard := &hearing{Observer: observer, so: spec.So}
	op.Request.Work, op.Proxy.Gateway, op.Tell = &spec, c.gateway, heard.tell
	outcome, err := c.run(ctx, op, spec.Timeout)
	if err != nil {
		return work.Result{So: heard.so}, err
	}
	result, broke := vet(outcome.Work), c.broke(outcome)
	if result.So.Conversation, result.Usage = vetConversation(result.So.Conversation), heard.usage; broke != "" {
		result.So, result.Reason, result.Why = heard.so, task.AgentExited, broke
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

// hearing passes on what a sandbox reports, and keeps what is needed if that dies.
type hearing struct {
	work.Observer
	so    work.Progress
	usage agent.Usage
}

func (h *hearing) tell(m wire.Message) error {
	switch {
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
		return h.HandingBack(reason, m.HandingBack.Why, vet(m.HandingBack.SoFar))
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

var conversationID = regexp.MustCompile(`^\w[\w-]{0,127}$`)

// vetConversation drops an id that could not be an argument of an agent's CLI.
func vetConversation(c agent.Conversation) agent.Conversation {
	if !conversationID.MatchString(c.ID) {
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
