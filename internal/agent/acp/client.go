package acp

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/text"
)

// client is belay's side of the protocol. It offers no files and no terminal, so an agent uses its own.
type client struct {
	turn agent.Turn

	mu sync.Mutex
	// session is empty until the prompt is sent. Updates before that only replay the history, and are ignored.
	session sdk.SessionId
	// message is the agent's words since its last tool call.
	message   text.TailBuffer
	messageID sdk.MessageId
	// calls are the tool calls under way.
	calls map[sdk.ToolCallId]toolCall
	// cost is the session's total in dollars.
	cost *float64
}

type toolCall struct {
	title string
	kind  sdk.ToolKind
}

func (c *client) listen(session sdk.SessionId) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.session, c.calls = session, map[sdk.ToolCallId]toolCall{}
	c.flush()
}

// answer returns the final message, and the cost.
func (c *client) answer() (string, *float64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.flush(), c.cost
}

// flush logs the message so far, returns it, and starts a new one.
func (c *client) flush() string {
	said := c.message.String()
	c.turn.Do(said)
	c.message = text.TailBuffer{Limit: agent.MaxMessage}
	return said
}

func (c *client) update(params json.RawMessage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var note sdk.SessionNotification
	// belay needs none of the updates that the SDK cannot decode.
	if c.session == "" || json.Unmarshal(params, &note) != nil || note.SessionId != c.session {
		return
	}
	switch u := note.Update; {
	case u.AgentMessageChunk != nil && u.AgentMessageChunk.Content.Text != nil:
		if id := u.AgentMessageChunk.MessageId; id != nil && *id != c.messageID {
			c.flush()
			c.messageID = *id
		}
		_, _ = c.message.Write([]byte(u.AgentMessageChunk.Content.Text.Text)) // It never fails.
	case u.ToolCall != nil:
		c.flush()
		c.progress(u.ToolCall.ToolCallId, toolCall{u.ToolCall.Title, u.ToolCall.Kind}, u.ToolCall.Status, u.ToolCall.Content)
	case u.ToolCallUpdate != nil:
		call := c.calls[u.ToolCallUpdate.ToolCallId]
		call = toolCall{or(u.ToolCallUpdate.Title, call.title), or(u.ToolCallUpdate.Kind, call.kind)}
		c.progress(u.ToolCallUpdate.ToolCallId, call, or(u.ToolCallUpdate.Status, ""), or(u.ToolCallUpdate.Content, nil))
	case u.UsageUpdate != nil && u.UsageUpdate.Cost != nil && u.UsageUpdate.Cost.Currency == "USD":
		c.cost = &u.UsageUpdate.Cost.Amount
	}
}

func or[T any](patch sdk.Patch[T], old T) T {
	if value, set := patch.Value(); set {
		return value
	}
	return old
}

func (c *client) progress(id sdk.ToolCallId, call toolCall, status sdk.ToolCallStatus, content []sdk.ToolCallContent) {
	if call.title != c.calls[id].title {
		c.turn.Do(text.Head(call.title, agent.MaxResult))
	}
	c.calls[id] = call
	if status != sdk.ToolCallStatusCompleted && status != sdk.ToolCallStatusFailed {
		return
	}
	delete(c.calls, id)
	for _, part := range content {
		if part.Content != nil && part.Content.Content.Text != nil {
			c.turn.Say(text.Tail(part.Content.Content.Text.Text, agent.MaxResult))
		}
	}
}

// handle answers the agent's requests.
func (c *client) handle(_ context.Context, method string, params json.RawMessage) (any, *sdk.RequestError) {
	if method != sdk.ClientMethodSessionRequestPermission {
		return nil, sdk.NewMethodNotFound(method)
	}
	var request sdk.RequestPermissionRequest
	if err := json.Unmarshal(params, &request); err != nil {
		return nil, sdk.NewInvalidParams(err.Error())
	}
	return sdk.RequestPermissionResponse{Outcome: c.permit(request)}, nil
}

// permit answers a permission request. It prefers "once" to "always", which an agent may save in the user's settings.
func (c *client) permit(request sdk.RequestPermissionRequest) sdk.RequestPermissionOutcome {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Some agents announce a call only by asking for it.
	c.flush()
	answers := []sdk.PermissionOptionKind{sdk.PermissionOptionKindAllowOnce, sdk.PermissionOptionKindAllowAlways}
	kind := or(request.ToolCall.Kind, c.calls[request.ToolCall.ToolCallId].kind)
	if c.turn.ReadOnly && kind != sdk.ToolKindRead && kind != sdk.ToolKindSearch && kind != sdk.ToolKindThink {
		answers = []sdk.PermissionOptionKind{sdk.PermissionOptionKindRejectOnce}
	}
	for _, answer := range answers {
		if i := slices.IndexFunc(request.Options, func(o sdk.PermissionOption) bool { return o.Kind == answer }); i >= 0 {
			return sdk.NewRequestPermissionOutcomeSelected(request.Options[i].OptionId)
		}
	}
	return sdk.NewRequestPermissionOutcomeCancelled()
}
