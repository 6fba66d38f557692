// Package command makes any program an agent: it gets the prompt on stdin, and
// what it prints is its final message.
package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/text"
)

// exitUnavailable is EX_TEMPFAIL of sysexits.h, by which a command asks to be tried again later.
const exitUnavailable = 75

// Agent runs a shell command for each turn.
type Agent struct{ Config agent.Config }

// Check has the shell read the command and look for its program, without running it.
func (a Agent) Check(ctx context.Context) (string, error) {
	if strings.TrimSpace(a.Config.Command) == "" {
		return "", errors.New("the command provider has no command; give it one with: belay config set command CMD")
	}
	shown := text.Line(a.Config.Command, 60)
	_, exit, err := agent.Ask(ctx, proc.Environ(), "sh", "-n", "-c", a.Config.Command)
	if err == nil && exit.Code != 0 {
		err = fmt.Errorf("the shell cannot read the command (%s); correct it with: belay config set command CMD", text.LastLine(exit.Stderr))
	}
	name := program(a.Config.Command)
	if err != nil || name == "" {
		return shown, err
	}
	_, exit, err = agent.Ask(ctx, proc.Environ(), "sh", "-c", `command -v "$1"`, "sh", name)
	if err == nil && exit.Code != 0 {
		err = fmt.Errorf("the command's program %s was not found; install it, or name another with: belay config set command CMD", name)
	}
	return shown, err
}

// firstWord matches a bare name or an absolute path, where it does not define a
// function. A relative path is not judged: it depends on the workspace.
var firstWord = text.Pattern(`^\s*(\w[\w.+-]*|/[\w./+-]+)(?:\s*$|\s+[^\s(]|[;|&])`)

// program returns the program that a shell command is sure to need, or "" if only running it would tell.
func program(line string) string {
	if m := firstWord().FindStringSubmatch(line); m != nil && !strings.Contains(line, "||") {
		return m[1]
	}
	return ""
}

// Turn implements agent.Agent.
func (a Agent) Turn(ctx context.Context, turn agent.Turn) (agent.Reply, error) {
	turn.Env = turn.Env.With("BELAY_MODEL="+a.Config.Model, "BELAY_EFFORT="+a.Config.Effort)
	message := &text.TailBuffer{Limit: agent.MaxMessage}
	exit, err := turn.Run(ctx, proc.Shell(a.Config.Command), io.MultiWriter(message, turn.Log, &text.Ticker{Show: turn.Activity}))
	reply := agent.Reply{Message: strings.TrimSpace(message.String()), Ended: exit.Ended}
	if err != nil || exit.Code == 0 {
		return reply, err
	}
	// A wrapper prints its agent's error where it would print the answer.
	exit.Stderr = cmp.Or(exit.Stderr, text.LastLine(reply.Message))
	reply.Failure = exit.Crash("the command")
	if exit.Code == exitUnavailable {
		reply.Failure.Kind = agent.UsageLimit
	}
	return reply, nil
}
