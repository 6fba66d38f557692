// Package acp drives any agent that speaks the Agent Client Protocol on its
// standard streams, and knows how to start Gemini CLI and opencode.
package acp

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/command"
	"github.com/belay-run/belay/internal/proc"
)

// openTimeout is how long an agent may take to open a session.
const openTimeout = 3 * time.Minute

var (
	errSilent   = fmt.Errorf("it opened no session within %s", openTimeout)
	errTurnOver = errors.New("the turn is over")
)

// Agent starts its program once for each turn.
type Agent struct{ Config agent.Config }

// preset is an agent whose program belay knows.
type preset struct {
	npm   string
	start func(agent.Config, agent.Turn) (argv []string, env proc.Env, err error)
}

var presets = map[agent.Provider]preset{
	agent.Gemini:   {"@google/gemini-cli", startGemini},
	agent.Opencode: {"opencode-ai", startOpencode},
}

// CannotReview returns the error that explains why an ACP agent cannot be a reviewer.
func CannotReview(name agent.Provider) error {
	return fmt.Errorf("%s cannot review: the protocol cannot take away its tools, or the repository's say in its settings; "+
		"name claudecode, codex, anthropic, openai or ollama, as in: belay review gate --provider anthropic", name)
}

// Check looks for the program. Only a session would tell whether it is logged in.
func (a Agent) Check(ctx context.Context) (string, error) {
	name := a.Config.Provider
	if a.Config.Reviews {
		return "", CannotReview(name)
	}
	known, ok := presets[name]
	if !ok {
		return command.Agent{Config: a.Config}.Check(ctx)
	}
	if _, err := proc.Find(string(name)); err != nil {
		return "", fmt.Errorf("%s is not on PATH; install it with: npm install -g %s", name, known.npm)
	}
	_, _, err := known.start(a.Config, agent.Turn{Env: proc.Environ()})
	return "installed; its first turn tries the login", err
}

// Turn implements agent.Agent. In a read-only turn it refuses every request to
// write or run, which does not bind an agent that acts without asking.
func (a Agent) Turn(ctx context.Context, turn agent.Turn) (reply agent.Reply, err error) {
	argv := proc.Shell(a.Config.Command)
	if a.Config.Reviews || turn.NoTools {
		err = CannotReview(a.Config.Provider)
	} else if known, ok := presets[a.Config.Provider]; ok {
		argv, turn.Env, err = known.start(a.Config, turn)
	}
	if err != nil {
		return agent.Reply{Conversation: turn.Resume, Failure: &agent.Failure{Kind: agent.BadSetup, Message: err.Error()}}, nil
	}
	if len(turn.Pinned) > 0 {
		var dir string
		if dir, err = os.MkdirTemp("", "belay-shell-"); err == nil {
			defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
			turn.Env, err = pin(dir, turn)
		}
		if err != nil {
			return agent.Reply{Conversation: turn.Resume}, fmt.Errorf("hold the agent's pushes: %w", err)
		}
	}
	return a.run(ctx, argv, turn)
}

func (a Agent) run(ctx context.Context, argv []string, turn agent.Turn) (agent.Reply, error) {
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	s := &session{config: a.Config, client: &client{turn: turn}, reply: agent.Reply{Conversation: turn.Resume}}
	s.link = start(running, argv, s.client)

	silence := time.AfterFunc(openTimeout, func() { stop(errSilent) })
	failed := s.open(running)
	silence.Stop()
	opened := failed == nil
	if opened {
		failed = s.prompt(running)
	}
	// An agent exits when its input ends.
	s.link.hangUp()
	defer time.AfterFunc(turn.Grace, func() { stop(errTurnOver) }).Stop()
	exit, err := s.link.wait()
	s.reply.Ended = exit.Ended
	switch {
	case errors.Is(err, errSilent):
		failed = &failure{Kind: agent.BadSetup, Message: errSilent.Error() + notACP}
	case err != nil && !errors.Is(err, errTurnOver):
		return s.reply, err
	}
	if failed != nil {
		s.reply.Failure = classify(failed, string(a.Config.Provider), exit, opened)
	}
	return s.reply, nil
}
