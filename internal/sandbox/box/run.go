package box

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox/egress"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/text"
)

const (
	// stopTimeout is how long a sandbox gets to send its work after the order to stop.
	stopTimeout = 30 * time.Second
	// exitTimeout is how long a sandbox gets to exit after its connection is closed.
	exitTimeout = 10 * time.Second
)

// Op is one start of a sandbox.
type Op struct {
	Engine  Engine
	Mounts  []policy.Mount
	Proxy   *egress.Proxy
	Request wire.Request
	// Digest identifies the tree that the input was made from. MustKeep is true if what the sandbox changes is somebody's work.
	Digest   string
	MustKeep bool
	Stdout   io.Writer
	// Report gets what WORK reports. An error from it ends the sandbox.
	Report func(wire.Message) error
	// Into receives each output's objects, of MaxWriteBack bytes at most, packed or inflated. Then OnOutput is called.
	Into         *git.Repo
	MaxWriteBack int64
	OnOutput     func(CheckedOutput) error
	// Relay, if set, gets each part of an output instead, unchecked. An error from it ends the sandbox.
	Relay func(m wire.Message, data io.Reader) error
}

// CheckedOutput is an output that has passed its checks.
type CheckedOutput struct {
	wire.Output
	Manifest salvage.Manifest
}

// Outcome is how an Op went.
type Outcome struct {
	wire.Done
	// Began is true if the clone was ready, so that the agent or the command may have run.
	Began bool
	// EarlyExit is set if the sandbox sent no Done.
	EarlyExit *EarlyExit
	// Overtime is true if the sandbox ran past its time limit. The caller of Run sets it, since it knows why ctx ended.
	Overtime bool
	// OutputErr is why the clone's current tree has not been imported.
	OutputErr error
}

// Run starts a sandbox and follows it to its end. When ctx ends, the sandbox is
// told to stop and to send what it has. The error is the coordinator's own.
func (b *Box) Run(ctx context.Context, op Op) (Outcome, error) {
	if ctx.Err() != nil {
		return Outcome{}, context.Cause(ctx)
	}
	r, err := b.start(ctx, op.Engine, op.Mounts)
	if err != nil {
		return Outcome{}, err
	}
	defer r.kill()
	go op.Proxy.Serve(r.session)
	go func() {
		select {
		case <-r.exited:
		case <-ctx.Done():
			killAfter(r, stopTimeout)
		}
	}()
	x := &exchange{Box: b, Op: op, remaining: op.MaxWriteBack}
	finished, err := x.serve(ctx, r)
	_ = r.session.Close() // It never fails.
	killAfter(r, exitTimeout)
	if r.exit.Code == 0 && r.err == nil {
		b.StopCommand = nil
	} else if !errors.Is(r.err, context.Canceled) {
		err = errors.Join(err, r.err)
	}
	if !finished {
		x.EarlyExit = &EarlyExit{r.exit.Code, cmp.Or(x.cutOff, text.Line(text.Tail(r.stderr.String(), 600), 600))}
	}
	if x.Began && op.Request.WantOutput {
		x.recordEnd()
	}
	return x.Outcome, errors.Join(err, b.Stop(ctx), b.Save())
}

func killAfter(r *running, timeout time.Duration) {
	timer := time.AfterFunc(timeout, r.kill)
	<-r.exited
	timer.Stop()
}

// exchange is the coordinator's side of the messages with one sandbox.
type exchange struct {
	*Box
	Op
	Outcome
	conn *wire.Conn
	// remaining is how many more bytes the next output may bring, and partErr is why one of its parts was rejected.
	remaining int64
	partErr   error
	// applied is true if the last output was imported.
	applied bool
	// cutOff is why the coordinator closed the connection, which the sandbox's exit status does not tell.
	cutOff string
}

// serve handles the sandbox's messages, and reports whether it sent Done. If the connection fails, the sandbox's exit tells why.
func (x *exchange) serve(ctx context.Context, r *running) (finished bool, err error) {
	stream, linkErr := r.session.Open()
	if linkErr != nil {
		return false, nil
	}
	x.conn = wire.NewConn(stream)
	if wire.Send(x.conn, x.Request, nil) != nil {
		return false, nil
	}
	for {
		m, linkErr := wire.Receive[wire.Message](x.conn, x.Stdout)
		switch {
		case errors.Is(linkErr, wire.ErrTooManyValues):
			x.cutOff = linkErr.Error()
			return false, nil
		case linkErr != nil:
			return false, nil
		case m.Done != nil:
			x.Done = *m.Done
			return true, nil
		case m.Loaded && !x.Began:
			if err := x.begin(); err != nil || wire.Send(x.conn, wire.Request{}, nil) != nil {
				return false, err
			}
			// If the order to stop does not arrive, the sandbox is killed.
			defer context.AfterFunc(ctx, func() { _ = wire.Send(x.conn, wire.Request{}, nil) })()
		case !m.Bundle && m.LFS == nil && m.Output == nil:
			err = x.Report(m)
		case x.Relay != nil:
			err = x.relay(m)
		default:
			x.receive(context.WithoutCancel(ctx), m)
		}
		if err != nil {
			return false, err
		}
	}
}

// begin records that work may follow, before it does.
func (x *exchange) begin() error {
	x.Began, x.Loaded = true, true
	if x.Request.Input != nil && x.Request.Input.Snapshot != "" {
		x.SyncedDigest = x.Digest
	}
	x.Dirty = x.Dirty || x.MustKeep
	return x.Save()
}

// recordEnd marks the box clean if its last tree was imported, and otherwise records why it was not.
func (x *exchange) recordEnd() {
	if !x.OutputSent || !x.applied || x.partErr != nil {
		x.OutputErr = cmp.Or(x.OutputErr, x.partErr, errors.New(cmp.Or(x.Error, "the sandbox ended early")))
		return
	}
	x.Dirty = false
	x.Box.IgnoredPaths = slices.DeleteFunc(x.Done.IgnoredPaths, func(at text.Raw) bool { return !filepath.IsLocal(string(at)) })
}
