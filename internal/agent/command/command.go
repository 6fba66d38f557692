// Package command makes any program an agent: it gets the prompt on stdin, and
// what it prints is its final message.
package command

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/text"
)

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
	message := &text.TailBuffer{Limit: agent.MaxMessage}
	exit, err := turn.Run(ctx, proc.Shell(a.Config.Command), io.MultiWriter(message, turn.Log, &activity{tell: turn.Activity}))
	reply := agent.Reply{Message: strings.TrimSpace(message.String()), Ended: exit.Ended}
	if err == nil && exit.Code != 0 {
		reply.Failure = exit.Crash("the command")
	}
	return reply, err
}

// activity shows the last line printed, a few times a second at most.
type activity struct {
	tell func(string)
	last time.Time
}

func (a *activity) Write(p []byte) (int, error) {
	if time.Since(a.last) > 100*time.Millisecond {
		chunk := bytes.TrimSpace(p)
		if line := text.Line(string(chunk[bytes.LastIndexByte(chunk, '\n')+1:]), 200); line != "" {
			a.last = time.Now()
			a.tell(line)
		}
	}
	return len(p), nil
}
