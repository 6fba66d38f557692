package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/text"
)

const (
	// maxEvent bounds one line of a CLI's output. A longer one is passed over.
	maxEvent = 16 << 20
	// MaxMessage is how much of the end of a final message is kept.
	MaxMessage = 256 << 10
)

// Progress is what an event tells about its turn.
type Progress int

// The kinds of progress.
const (
	// Unchanged means that the event says nothing about the turn's progress.
	Unchanged Progress = iota
	// Busy means that the agent is at work.
	Busy
	// Answered means that the turn is over, unless the agent gets busy again.
	Answered
	// Hopeless means that waiting any longer is no use.
	Hopeless
)

var errTurnOver = errors.New("the turn is over")

// Exit is how an agent's process ended.
type Exit struct {
	proc.Exit
	// Stderr is the end of the process's standard error.
	Stderr string
}

// Crash describes a process that ended without an answer.
func (e Exit) Crash(program string) *Failure {
	message := fmt.Sprintf("%s exited with status %d", program, e.Code)
	if e.Code == 0 {
		message = program + " exited without an answer"
	}
	if e.Stderr != "" {
		message += ": " + text.Tail(e.Stderr, 1000)
	}
	return &Failure{Kind: Crash, Message: message}
}

// Run runs argv with the prompt on stdin and its output going to stdout.
func (t Turn) Run(ctx context.Context, argv []string, stdout io.Writer) (Exit, error) {
	return t.Pipe(ctx, argv, strings.NewReader(t.Prompt), stdout)
}

// Pipe is like Run, but the process reads stdin instead of the prompt.
func (t Turn) Pipe(ctx context.Context, argv []string, stdin io.Reader, stdout io.Writer) (Exit, error) {
	stderr := &text.TailBuffer{Limit: 8 << 10}
	exit, err := proc.Supervise(ctx, proc.Command{
		Argv: argv, Dir: t.Dir, Env: t.Env,
		Stdin: stdin, Stdout: stdout, Stderr: io.MultiWriter(stderr, t.Log),
	}, t.Grace)
	return Exit{exit, strings.TrimSpace(stderr.String())}, err
}

// Stream runs a CLI that prints one event a line, and passes each to handle.
// A CLI that stays after its answer is ended when the grace is over.
func (t Turn) Stream(ctx context.Context, argv []string, handle func(line []byte) Progress) (Exit, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	// The timer must not run until an answer resets it: with a grace of zero it would fire before it could be stopped.
	overdue := time.AfterFunc(math.MaxInt64, func() { stop(errTurnOver) })
	defer overdue.Stop()
	lines := &lineWriter{emit: func(line []byte) {
		switch handle(line) {
		case Busy:
			overdue.Stop()
		case Answered:
			overdue.Reset(t.Grace)
		case Hopeless:
			stop(errTurnOver)
		case Unchanged:
		}
	}}
	exit, err := t.Run(ctx, argv, lines)
	lines.flush()
	if errors.Is(err, errTurnOver) {
		err = nil
	}
	return exit, err
}

// Say writes a line of the transcript. A transcript reports its own failures
// when it is closed.
func (t Turn) Say(line string) {
	if line = strings.TrimRight(line, "\n"); line != "" {
		_, _ = io.WriteString(t.Log, line+"\n")
	}
}

// Do records something that the agent does or says, and shows it as its activity.
func (t Turn) Do(action string) {
	t.Say(action)
	if line := text.Line(action, 200); line != "" {
		t.Activity(line)
	}
}

// EachLine passes each line of r to handle. It skips lines longer than maxEvent.
func EachLine(r io.Reader, handle func(line []byte)) (int64, error) {
	lines := &lineWriter{emit: handle}
	defer lines.flush()
	return io.Copy(lines, r)
}

type lineWriter struct {
	emit    func([]byte)
	line    []byte
	tooLong bool
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		w.tooLong = w.tooLong || len(w.line)+len(part) > maxEvent
		if !w.tooLong {
			w.line = append(w.line, part...)
		}
		if part[len(part)-1] == '\n' {
			w.flush()
		}
	}
	return len(p), nil
}

func (w *lineWriter) flush() {
	if !w.tooLong && len(w.line) > 0 {
		w.emit(w.line)
	}
	w.line, w.tooLong = w.line[:0], false
}

// Ask runs a quick command of an agent's CLI, such as its login status.
func Ask(ctx context.Context, env proc.Env, argv ...string) (stdout string, exit Exit, err error) {
	const timeout = 30 * time.Second
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("%s gave no answer within %s", argv[0], timeout))
	defer cancel()
	out := &text.TailBuffer{Limit: 64 << 10}
	exit, err = Turn{Env: env, Log: io.Discard}.Run(ctx, argv, out)
	return out.String(), exit, err
}

// WithJSONFile calls use with the path of a private temporary file that holds value, and then removes the file.
// If the file cannot be written, the error starts with action.
func WithJSONFile(action, prefix string, value any, use func(path string) error) (err error) {
	file, err := os.CreateTemp("", prefix+"-*.json")
	if err != nil {
		return fmt.Errorf("%s: %w", action, err)
	}
	defer func() { err = errors.Join(err, os.Remove(file.Name())) }()
	if err := errors.Join(json.NewEncoder(file).Encode(value), file.Close()); err != nil {
		return fmt.Errorf("%s: %w", action, err)
	}
	return use(file.Name())
}

// Literal writes a value for a CLI's settings. Strings and lists read the same as JSON and as TOML.
func Literal[T string | []string | map[string]string](value T) string {
	data, _ := json.Marshal(value) // These types always encode.
	return string(data)
}
