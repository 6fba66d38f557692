// Package api asks a model over its provider's HTTP API, and runs the tools
// that it calls. One loop serves coders and reviewers.
package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/text"
)

// These bound the requests of one turn.
const (
	maxReading = 40
	maxCoding  = 500
	// maxCutOff is how many answers in a row may run out of tokens.
	maxCutOff = 3
)

// model is what the loop needs to know about one provider's model.
type model struct {
	name string
	// keyVariable holds the API key, and is removed from the environment of the model's shell.
	keyVariable string
	// key is the API key from belay's settings. It is masked in the stored conversation.
	key string
	// room is how many bytes of conversation one request may carry.
	room int
	ask  func(ctx context.Context, said history, tools []agent.Tool) (answer, error)
}

// usualRoom is about 130,000 tokens.
const usualRoom = 400_000

// answer is one message of the model.
type answer struct {
	entry
	usage agent.Usage
	// stop is why it ended, in the provider's word.
	stop string
}

// ranOut reports an answer that ended at a limit of tokens.
func (a answer) ranOut() bool {
	return a.stop == "length" || a.stop == "max_tokens" || a.stop == "max_output_tokens" || a.stop == fullContext
}

func (a answer) filtered() bool { return a.stop == "content_filter" || a.stop == "refusal" }

// fullContext is the stop of an answer for which the conversation has left too little room.
const fullContext = "model_context_window_exceeded"

const beBriefer = "Your last answer ran past its token limit, and was dropped: none of its calls has run. " +
	"Go on with less thinking at once, and write a large file in several steps."

// loop is one turn under way.
type loop struct {
	model
	turn  agent.Turn
	tools []agent.Tool
	conv  *conversation
	reply agent.Reply
}

func isCoding(turn agent.Turn) bool { return !turn.ReadOnly && !turn.NoTools }

// takeTurn runs one turn. Only a coder's conversation is saved for resuming.
func (m model) takeTurn(ctx context.Context, turn agent.Turn) (agent.Reply, error) {
	l := &loop{model: m, turn: turn, conv: &conversation{}, reply: agent.Reply{Model: m.name}}
	requests := maxReading
	files := files{dir: turn.Dir, confined: !isCoding(turn)}
	switch {
	case turn.NoTools:
	case turn.ReadOnly && len(turn.Tools) > 0:
		l.tools = turn.Tools
	case turn.ReadOnly:
		l.tools = []agent.Tool{files.listTool(), files.readTool(), files.searchTool()}
	default:
		shell := shell{dir: turn.Dir, env: turn.Env.Without(m.keyVariable), grace: turn.Grace, ended: &l.reply.Ended}
		requests = maxCoding
		l.tools = append([]agent.Tool{shell.tool(), files.readTool(), files.editTool()}, turn.Tools...)
		if l.conv, l.reply.Failure = open(turn, m.key); l.reply.Failure != nil {
			l.reply.Conversation = turn.Resume
			return l.reply, nil
		}
		turn.Began(l.conv.id)
	}
	l.conv.Said = append(l.conv.Said, entry{Prompt: turn.Prompt})
	err := l.converse(ctx, requests)
	l.reply.Usage = l.conv.Total.Since(turn.Resume.Total)
	if l.conv.id != "" {
		l.reply.Conversation = agent.Conversation{ID: l.conv.id, Total: l.conv.Total}
	}
	if err != nil && ctx.Err() != nil {
		return l.reply, context.Cause(ctx)
	} else if err != nil {
		l.reply.Failure = failure(err)
	}
	return l.reply, nil
}

// converse lets the model use its tools until it answers without one.
// A call is saved before it runs, so a resumed model knows what may have happened.
func (l *loop) converse(ctx context.Context, requests int) error {
	cutOff := 0
	for range requests {
		if err := l.conv.save(); err != nil {
			return err
		}
		if _, left := l.turn.Budget.Less(l.conv.Total.Since(l.turn.Resume.Total)); !left {
			return &refusal{Kind: agent.OverBudget, Message: "the budget is spent"}
		}
		said, err := l.next(ctx)
		l.conv.Total = l.conv.Total.Plus(said.usage)
		if err != nil {
			return err
		}
		l.turn.Do(said.Text)
		// A truncated answer must not pass for the model's final message, whatever it happens to end with.
		if said.filtered() {
			return &refusal{Kind: agent.Crash, Message: "the model's answer was cut off by its provider's content filter"}
		}
		if said.ranOut() {
			cutOff++
			if err := l.askForLess(said, cutOff); err != nil {
				return err
			}
			continue
		}
		cutOff = 0
		// The providers refuse an empty message in a later request.
		if said.Text != "" || len(said.Calls) > 0 {
			l.conv.Said = append(l.conv.Said, said.entry)
		}
		if len(said.Calls) == 0 {
			l.reply.Message = text.Tail(said.Text, agent.MaxMessage)
			return l.conv.save()
		}
		for i := range said.Calls {
			if err := cmp.Or(l.conv.save(), ctx.Err()); err != nil {
				return err
			}
			l.use(ctx, &said.Calls[i])
		}
	}
	return cmp.Or(l.conv.save(), error(&refusal{Kind: agent.Crash, Message: fmt.Sprintf("the model gave no answer in %d requests", requests)}))
}

// askForLess follows the nth answer in a row that has run out of tokens.
func (l *loop) askForLess(said answer, n int) error {
	if n >= maxCutOff {
		return &refusal{Kind: agent.Crash, Message: fmt.Sprintf("the model's answer was cut off at its token limit, %d times in a row", n)}
	}
	l.turn.Do("the model's answer ran out of tokens; asking for a shorter one")
	if said.stop == fullContext && l.mayShorten() {
		l.conv.Said = l.conv.Said.within(l.conv.Said.size() / 2)
	}
	l.conv.Said = append(l.conv.Said, entry{Prompt: beBriefer, Aside: true})
	return nil
}

// mayShorten is false for a reviewer, which must judge all that it has read.
func (l *loop) mayShorten() bool { return isCoding(l.turn) || len(l.turn.Tools) == 0 }

// unbound matches Anthropic's refusal of thinking that was signed for another model, other tools or another history.
var unbound = text.Pattern("Invalid `signature` in `thinking` block")

var tooLong = text.Pattern(`(?i)prompt is too long|context (length|window|size)|does not fit`)

// next asks the model.
func (l *loop) next(ctx context.Context) (answer, error) {
	if !l.mayShorten() {
		return l.ask(ctx, l.conv.Said, l.tools)
	}
	if l.conv.Said.size() > l.room {
		// Cut rarely and by half, since each cut invalidates the provider's prompt cache.
		l.conv.Said = l.conv.Said.within(l.room / 2)
	}
	for {
		said, err := l.ask(ctx, l.conv.Said, l.tools)
		if err != nil && unbound().MatchString(err.Error()) {
			l.conv.Said.detach()
			said, err = l.ask(ctx, l.conv.Said, l.tools)
		}
		if err == nil || !tooLong().MatchString(err.Error()) {
			return said, err
		}
		size := l.conv.Said.size()
		l.conv.Said = l.conv.Said.within(size / 2)
		if l.conv.Said.size() == size {
			return said, err
		}
	}
}

func (l *loop) use(ctx context.Context, c *call) {
	l.turn.Do(c.Tool + " " + text.Head(c.Input, agent.MaxResult))
	result, err := "", errors.New("there is no such tool")
	if i := slices.IndexFunc(l.tools, func(tool agent.Tool) bool { return tool.Name == c.Tool }); i >= 0 {
		result, err = l.tools[i].Use(ctx, json.RawMessage(c.Input))
	}
	if err != nil {
		result = "error: " + err.Error()
	}
	c.Result = cmp.Or(result, "(nothing)")
	if isCoding(l.turn) && (err != nil || c.Tool == shellName) {
		l.turn.Say(result)
	}
}

// tool makes a tool of a function that takes its input decoded.
func tool[Input any](name, description, schema string, use func(context.Context, Input) (string, error)) agent.Tool {
	return agent.Tool{
		Name: name, Description: description, Schema: json.RawMessage(schema),
		Use: func(ctx context.Context, raw json.RawMessage) (string, error) {
			var input Input
			if err := json.Unmarshal(raw, &input); err != nil {
				return "", fmt.Errorf("the input does not match the tool's schema: %w", err)
			}
			return use(ctx, input)
		},
	}
}
