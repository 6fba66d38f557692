package acp

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"regexp"
	"sync/atomic"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/text"
)

// link joins a connection to the standard streams of an agent's process.
type link struct {
	conn   *sdk.Connection
	client *client
	// stdin is the process's input, and heard is the connection's.
	stdin, heard *io.PipeWriter
	wait         func() (agent.Exit, error)
	// asked is closed when the latest request has returned.
	asked atomic.Pointer[chan struct{}]
}

func start(ctx context.Context, argv []string, c *client) *link {
	input, stdin := io.Pipe()
	output, heard := io.Pipe()
	l := &link{conn: sdk.NewConnection(c.handle, stdin, output), client: c, stdin: stdin, heard: heard}
	l.conn.SetLogger(slog.New(slog.NewTextHandler(c.turn.Log, &slog.HandlerOptions{Level: slog.LevelError})))
	// A connection that has given up reads no more, and must not block the process's output.
	go func() {
		<-l.conn.Done()
		output.CloseWithError(io.ErrClosedPipe)
	}()
	var exit agent.Exit
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer l.close()
		exit, err = c.turn.Pipe(ctx, argv, input, l)
	}()
	l.wait = func() (agent.Exit, error) {
		<-done
		return exit, err
	}
	return l
}

// strayAnswer is the wait after an answer that belongs to no request.
const strayAnswer = 5 * time.Second

var errUnanswered = errors.New("the agent did not answer")

// ask sends a request. The SDK words a lost connection as if the agent had refused, so that is told apart here.
func ask[Response, Request any](ctx context.Context, l *link, method string, request Request) (Response, error) {
	returned := make(chan struct{})
	defer close(returned)
	l.asked.Store(&returned)
	response, err := sdk.SendRequest[Response](l.conn, ctx, method, request)
	if refused, ok := errors.AsType[*sdk.RequestError](err); ok && (ctx.Err() != nil || lost.Match(refused.Data)) {
		err = errUnanswered
	}
	return response, err
}

var lost = regexp.MustCompile(`^\{"error":"(peer disconnected|io: read/write on closed pipe)`)

func (l *link) hangUp() { l.stdin.CloseWithError(nil) }

func (l *link) close() {
	l.hangUp()
	l.heard.CloseWithError(nil)
}

// ReadFrom takes the process's output. Unlike Write it sees the end, which is the only sign of the agent's death.
func (l *link) ReadFrom(stdout io.Reader) (int64, error) {
	defer l.close()
	return agent.EachLine(stdout, l.route)
}

// Write gets only what a stray process prints after the agent's end.
func (l *link) Write(p []byte) (int, error) { return l.client.turn.Log.Write(p) }

// route handles updates as they are read: the SDK would queue them, and hang up on a burst of 1,024.
func (l *link) route(line []byte) {
	var message struct {
		Version string `json:"jsonrpc"`
		Method  string
		Params  json.RawMessage
	}
	switch {
	case json.Unmarshal(line, &message) != nil || message.Version == "":
		l.client.turn.Say(text.Head(string(line), agent.MaxResult))
	case message.Method == sdk.ClientMethodSessionUpdate:
		l.client.update(message.Params)
	default:
		asked := l.asked.Load()
		_, _ = l.heard.Write(line) // It fails only when the connection is over, which its caller learns.
		if message.Method != "" || asked == nil {
			return
		}
		// Given an answer and the connection's end at once, the SDK picks either. So the end waits for the answer to be taken.
		select {
		case <-*asked:
		case <-time.After(strayAnswer):
		}
	}
}
