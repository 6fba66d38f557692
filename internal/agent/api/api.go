// Package api asks a model over its provider's HTTP API. Such an agent has
// only the tools that its turn brings, so it can review but not code.
package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/text"
)

// maxRequests bounds the requests of one turn.
const maxRequests = 40

// call is a model's use of a tool, and its result.
type call struct {
	id, tool string
	input    json.RawMessage
	result   string
}

// answer is one message of the model.
type answer struct {
	text  string
	calls []call
	usage agent.Usage
	// stop is why it ended, in the provider's word.
	stop string
}

// cutOff says how an answer ended before the model had finished, or returns "".
func (a answer) cutOff() string {
	switch a.stop {
	case "length", "max_tokens", "model_context_window_exceeded":
		return "at its token limit"
	case "content_filter", "refusal":
		return "by its provider's content filter"
	}
	return ""
}

// conversation sends the results of the last answer's calls, and returns the next.
type conversation func(ctx context.Context, results []call) (answer, error)

// converse lets the model use its tools until it answers without one.
func converse(ctx context.Context, turn agent.Turn, model string, next conversation) (agent.Reply, error) {
	reply := agent.Reply{Model: model}
	var calls []call
	for range maxRequests {
		said, err := next(ctx, calls)
		if ctx.Err() != nil {
			return reply, context.Cause(ctx)
		}
		if reply.Usage = reply.Usage.Plus(said.usage); err != nil {
			reply.Failure = failure(err)
			return reply, nil
		}
		// What such an answer happens to end with is not the model's last word.
		if turn.Do(said.text); said.cutOff() != "" {
			reply.Failure = &agent.Failure{Kind: agent.Crash, Message: "the model's answer was cut off " + said.cutOff()}
			return reply, nil
		}
		if calls = said.calls; len(calls) == 0 {
			reply.Message = text.Tail(said.text, agent.MaxMessage)
			return reply, nil
		}
		for i := range calls {
			turn.Do(fmt.Sprintf("%s %s", calls[i].tool, calls[i].input))
			if calls[i].result, err = use(ctx, turn.Tools, calls[i]); err != nil {
				calls[i].result = "error: " + err.Error()
			}
		}
	}
	reply.Failure = &agent.Failure{Kind: agent.Crash, Message: fmt.Sprintf("the model gave no answer in %d requests", maxRequests)}
	return reply, nil
}

func use(ctx context.Context, tools []agent.Tool, c call) (string, error) {
	i := slices.IndexFunc(tools, func(tool agent.Tool) bool { return tool.Name == c.tool })
	if i < 0 {
		return "", errors.New("there is no such tool")
	}
	result, err := tools[i].Use(ctx, c.input)
	return cmp.Or(result, "(nothing)"), err
}

// checkKey passes without a key only for another server, which may need none.
func checkKey(c agent.Config, keyVariable, urlVariable string) (string, error) {
	switch {
	case cmp.Or(os.Getenv(keyVariable), c.APIKey) != "":
		return "has a key", nil
	case cmp.Or(c.BaseURL, os.Getenv(urlVariable)) != "":
		return "has no key for its server", nil
	}
	return "", fmt.Errorf("%s has no key; set %s or run: belay config set %[1]s.api_key KEY", c.Provider, keyVariable)
}
