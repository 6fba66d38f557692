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
)

// model is one provider's way to ask.
type model struct {
	name string
	// keyVariable is kept from the shell.
	keyVariable string
	// key is the one from the settings, which is kept out of the stored conversation.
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

// loop is one turn under way.
type loop struct {
	model
	turn  agent.Turn
	tools []agent.Tool
	talk  *conversation
	reply agent.Reply
}

func codes(turn agent.Turn) bool { return !turn.ReadOnly && !turn.NoTools }

// take takes a turn. Only a coder's conversation is kept.
func (m model) take(ctx context.Context, turn agent.Turn) (agent.Reply, error) {
	l := &loop{model: m, turn: turn, talk: &conversation{}, reply: agent.Reply{Model: m.name}}
	requests, files := maxReading, files{dir: turn.Dir, confined: !codes(turn)}
	switch {
	case turn.NoTools:
	case turn.ReadOnly && len(turn.Tools) > 0:
		l.tools = turn.Tools
	case turn.ReadOnly:
		l.tools = []agent.Tool{files.listTool(), files.readTool(), files.searchTool()}
	default:
		shell := shell{dir: turn.Dir, env: turn.Env.Without(m.keyVariable), grace: turn.Grace, ended: &l.reply.Ended}
		requests, l.tools = maxCoding, append([]agent.Tool{shell.tool(), files.readTool(), files.editTool()}, turn.Tools...)
		if l.talk, l.reply.Failure = open(turn, m.key); l.reply.Failure != nil {
			l.reply.Conversation = turn.Resume
			return l.reply, nil
		}
		turn.Began(l.talk.id)
	}
	l.talk.Said = append(l.talk.Said, entry{Prompt: turn.Prompt})
	err := l.converse(ctx, requests)
	l.reply.Usage = l.talk.Total.Since(turn.Resume.Total)
	if l.talk.id != "" {
		l.reply.Conversation = agent.Conversation{ID: l.talk.id, Total: l.talk.Total}
	}
	if err != nil && ctx.Err() == nil {
		l.reply.Failure, err = failure(err), nil
	} else if err != nil {
		err = context.Cause(ctx)
	}
	return l.reply, err
}

// converse lets the model use its tools until it answers without one.
// A call is saved before it runs, so a resumed model knows what may have happened.
func (l *loop) converse(ctx context.Context, requests int) error {
	for range requests {
		if err := l.talk.save(); err != nil {
			return err
		}
		said, err := l.next(ctx)
		if l.talk.Total = l.talk.Total.Plus(said.usage); err != nil {
			return err
		}
		// What such an answer happens to end with is not the model's last word.
		if l.turn.Do(said.Text); said.cutOff() != "" {
			return &refusal{Kind: agent.Crash, Message: "the model's answer was cut off " + said.cutOff()}
		}
		// The providers refuse an empty message in a later request.
		if said.Text != "" || len(said.Calls) > 0 {
			l.talk.Said = append(l.talk.Said, said.entry)
		}
		if len(said.Calls) == 0 {
			l.reply.Message = text.Tail(said.Text, agent.MaxMessage)
			return l.talk.save()
		}
		for i := range said.Calls {
			if err := cmp.Or(l.talk.save(), ctx.Err()); err != nil {
				return err
			}
			l.use(ctx, &said.Calls[i])
		}
	}
	return cmp.Or(l.talk.save(), error(&refusal{Kind: agent.Crash, Message: fmt.Sprintf("the model gave no answer in %d requests", requests)}))
}

var tooLong = text.Pattern(`(?i)prompt is too long|context (length|window|size)|does not fit`)

// next asks the model. A reviewer's conversation is never shortened: it must judge all that it has read.
func (l *loop) next(ctx context.Context) (answer, error) {
	if !codes(l.turn) && len(l.turn.Tools) > 0 {
		return l.ask(ctx, l.talk.Said, l.tools)
	}
	if l.talk.Said.size() > l.room {
		// Seldom and by much, since each cut empties the provider's cache.
		l.talk.Said = l.talk.Said.within(l.room / 2)
	}
	for {
		said, err := l.ask(ctx, l.talk.Said, l.tools)
		if err == nil || !tooLong().MatchString(err.Error()) {
			return said, err
		}
		size := l.talk.Said.size()
		if l.talk.Said = l.talk.Said.within(size / 2); l.talk.Said.size() == size {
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
	if c.Result = cmp.Or(result, "(nothing)"); codes(l.turn) && (err != nil || c.Tool == shellName) {
		l.turn.Say(result)
	}
}
