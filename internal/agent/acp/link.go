package acp

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"sync"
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
	// stdin writes to the process, and toConn passes the process's output on to conn.
	stdin, toConn *io.PipeWriter
	wait          func() (agent.Exit, error)
	// asked is closed when the latest request has returned.
	asked atomic.Pointer[chan struct{}]
}

func start(ctx context.Context, argv []string, c *client) *link {
	input, stdin := io.Pipe()
	output, toConn := io.Pipe()
	l := &link{conn: sdk.NewConnection(c.handle, stdin, output), client: c, stdin: stdin, toConn: toConn}
	l.conn.SetLogger(slog.New(slog.NewTextHandler(c.turn.Log, &slog.HandlerOptions{Level: slog.LevelError})))
	// A connection that has given up reads no more, and must not block the process's output.
	go func() {
		<-l.conn.Done()
		output.CloseWithError(io.ErrClosedPipe)
	}()
	l.wait = sync.OnceValues(func() (agent.Exit, error) {
		defer l.close()
		return c.turn.Pipe(ctx, argv, input, l)
	})
	go func() { _, _ = l.wait() }() // This call runs the process, and a later one gets its result.
	return l
}

// strayAnswer is the wait after an answer that belongs to no request.
const strayAnswer = 5 * time.Second

var errUnanswered = errors.New("the agent did not answer")

// ask sends a request. The SDK reports a lost connection like an error response; ask returns errUnanswered for it.
func ask[Response, Request any](ctx context.Context, l *link, method string, request Request) (Response, error) {
	returned := make(chan struct{})
	defer close(returned)
	l.asked.Store(&returned)
	response, err := sdk.SendRequest[Response](l.conn, ctx, method, request)
	if refused, ok := errors.AsType[*sdk.RequestError](err); ok && (ctx.Err() != nil || lost().Match(refused.Data)) {
		err = errUnanswered
	}
	return response, err
}

var lost = text.Pattern(`^\{"error":"(peer disconnected|io: read/write on closed pipe)`)

func (l *link) hangUp() { l.stdin.CloseWithError(nil) }

func (l *link) close() {
	l.hangUp()
	l.toConn.CloseWithError(nil)
}

// ReadFrom reads the process's output. Unlike Write it sees the end of the stream, the only sign that the agent has died.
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
		_, _ = l.toConn.Write(line) // It fails only when the connection is over, which its caller learns.
		if message.Method != "" || asked == nil {
			return
		}
		// If an answer and the end of the stream arrive together, the SDK may report either. So wait until the answer is taken.
		select {
		case <-*asked:
		case <-time.After(strayAnswer):
		}
	}
}
