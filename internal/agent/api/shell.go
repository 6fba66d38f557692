package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/text"
)

const (
	shellName = "shell"
	// A command's time limit.
	usualSeconds, maxSeconds = 600, 3600
)

var errTooSlow = errors.New("the command's time is up")

// shell runs a model's commands, each in a shell of its own.
type shell struct {
	dir   string
	env   proc.Env
	grace time.Duration
	// ended counts the processes that commands left behind.
	ended *int
}

type shellInput struct {
	Command string
	Timeout uint
}

func (s shell) tool() agent.Tool {
	return tool(shellName, "Run a command in a new shell in the project's directory, with no input and no terminal. "+
		"Background processes are ended when it returns, and the middle of long output is left out.",
		fmt.Sprintf(`{"type":"object","required":["command"],"properties":{"command":{"type":"string"},`+
			`"timeout":{"type":"integer","description":"Seconds; %d by default, and at most %d"}}}`, usualSeconds, maxSeconds), s.run)
}

func (s shell) run(ctx context.Context, input shellInput) (string, error) {
	if strings.TrimSpace(input.Command) == "" {
		return "", errors.New("there is no command")
	}
	limit := time.Duration(min(cmp.Or(input.Timeout, usualSeconds), maxSeconds)) * time.Second
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errTooSlow)
	defer cancel()
	argv := proc.Shell(input.Command)
	// Models write for bash.
	if bash, err := proc.Find("bash"); err == nil {
		argv[0] = bash
	}
	out := &headAndTail{tail: text.TailBuffer{Limit: agent.MaxResult - headSize}}
	exit, err := proc.Supervise(ctx, proc.Command{Argv: argv, Dir: s.dir, Env: s.env, Stdout: out, Stderr: out}, s.grace)
	result := out.String()
	*s.ended += exit.Ended
	switch {
	case errors.Is(err, errTooSlow):
		result += fmt.Sprintf("\n(ended after %s)", limit)
		err = nil
	case exit.Code != 0:
		result += fmt.Sprintf("\n(exit status %d)", exit.Code)
	}
	if exit.Ended > 0 {
		result += fmt.Sprintf("\n(%s ended)", text.Count(exit.Ended, "background process"))
	}
	return result, err
}

const headSize = agent.MaxResult / 3

// headAndTail keeps the start and the end of what is written to it.
type headAndTail struct {
	head []byte
	tail text.TailBuffer
}

func (e *headAndTail) Write(p []byte) (int, error) {
	n := min(len(p), headSize-len(e.head))
	e.head = append(e.head, p[:n]...)
	_, err := e.tail.Write(p[n:])
	return len(p), err
}

func (e *headAndTail) String() string {
	var gap string
	if dropped := e.tail.Dropped(); dropped > 0 {
		gap = fmt.Sprintf("\n(%d bytes left out)\n", dropped)
	}
	return strings.ToValidUTF8(string(e.head)+gap+e.tail.String(), "\uFFFD")
}
