// Package notify tells the user when a run ends, pauses, waits, or needs a decision or an answer.
// It runs the user's command and posts to the user's webhook.
package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
)

const (
	// Limit is how long the command and the webhook may each take.
	Limit = 10 * time.Second
	// linger is how long the command's background processes may go on, for example to play a sound.
	linger = 2 * time.Second
	// maxMessage fits into one environment variable and one chat message.
	maxMessage = 3000
)

// Settings says where notices go. An empty field is off.
type Settings struct {
	Command string
	// Webhook is a secret: whoever has the URL can post to it.
	Webhook string
}

// Kind is what a notice is about.
type Kind string

// The kinds of notice.
const (
	// Done says that the run ended, however its tasks did.
	Done   Kind = "done"
	Paused Kind = "paused"
	// Waiting says that the run waits for a usage limit to pass.
	Waiting  Kind = "waiting"
	Decision Kind = "decision"
	// Question says that a task waits for an answer.
	Question Kind = "question"
)

// Notice is one message to the user.
type Notice struct {
	Kind Kind `json:"event"`
	// Project is the project's directory.
	Project string     `json:"project"`
	Run     task.RunID `json:"run"`
	// TaskID is 0 for a notice about the whole run.
	TaskID  task.ID `json:"task_id,omitempty"`
	Message string  `json:"message"`
	// Time defaults to now.
	Time time.Time `json:"time"`
}

// Send gives n to the command and the webhook concurrently, and returns when
// both have finished or Limit has passed. Credentials in the message are
// masked, and an error names no more of the webhook than its host.
func Send(ctx context.Context, to Settings, n Notice) error {
	if to == (Settings{}) {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, Limit, fmt.Errorf("it took over %s", Limit))
	defer cancel()
	masker := transcript.NewMasker(os.Environ(), to.Webhook)
	n.Message = text.Head(text.Safe(masker.Mask(n.Message)), maxMessage)
	if n.Time.IsZero() {
		n.Time = time.Now()
	}
	n.Time = n.Time.UTC().Truncate(time.Second)

	posted := make(chan error, 1)
	go func() { posted <- post(ctx, to.Webhook, n) }()
	var failures []error
	if err := runCommand(ctx, to.Command, n); err != nil {
		failures = append(failures, fmt.Errorf("notify.command: %s", maskWebhook(masker.Mask(err.Error()), to.Webhook)))
	}
	if err := <-posted; err != nil {
		failures = append(failures, fmt.Errorf("notify.webhook: %s", maskWebhook(err.Error(), to.Webhook)))
	}
	return errors.Join(failures...)
}

// runCommand passes n to a shell command, as JSON on standard input and in the environment.
func runCommand(ctx context.Context, command string, n Notice) error {
	if command == "" {
		return nil
	}
	input, err := json.Marshal(n)
	if err != nil {
		return err
	}
	id := ""
	if n.TaskID != 0 {
		id = n.TaskID.String()
	}
	output := &text.TailBuffer{Limit: 8 << 10}
	exit, err := proc.Supervise(ctx, proc.Command{
		Argv:   proc.Shell(command),
		Dir:    n.Project,
		Env:    proc.Environ().With("BELAY_EVENT="+string(n.Kind), "BELAY_MESSAGE="+n.Message, "BELAY_TASK_ID="+id),
		Stdin:  bytes.NewReader(append(input, '\n')),
		Stdout: output,
		Stderr: output,
	}, linger)
	if err != nil || exit.Code == 0 {
		return err
	}
	// The line is not shortened, since half a secret would not be masked.
	lastLine := text.Safe(text.LastLine(output.String()))
	message := fmt.Sprintf("exit status %d: %s", exit.Code, lastLine)
	return errors.New(strings.TrimSuffix(message, ": "))
}
