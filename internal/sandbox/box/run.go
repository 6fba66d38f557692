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
	// stopTimeout is how long a sandbox gets to ship its work after the order to stop.
	stopTimeout = 30 * time.Second
	// exitTimeout is how long it gets to go once it has been hung up on.
	exitTimeout = 10 * time.Second
)

// Op is one start of a sandbox.
type Op struct {
	Engine  Engine
	Mounts  []policy.Mount
	Proxy   *egress.Proxy
	Request wire.Request
	// Digest is that of the tree that the cargo is of. Precious says that what happens is somebody's work.
	Digest   string
	Precious bool
	Output   io.Writer
	// Tell gets what WORK reports. An error from it ends the sandbox.
	Tell func(wire.Message) error
	// Into receives each shipment's objects, of MaxWriteBack bytes at most, packed or inflated, and then Arrived is called.
	Into         *git.Repo
	MaxWriteBack int64
	Arrived      func(Arrival) error
	// Relay, if set, gets each part of a shipment instead, unchecked. An error from it ends the sandbox.
	Relay func(m wire.Message, data io.Reader) error
}

// Arrival is a shipment that has passed its checks.
type Arrival struct {
	wire.Shipment
	Manifest salvage.Manifest
}

// Outcome is how an Op went.
type Outcome struct {
	wire.Done
	// Began says that the clone was ready, so that the agent or the command may have run.
	Began bool
	// Death is set where there is no Done.
	Death *Death
	// Overtime is for the caller, who knows why ctx ended.
	Overtime bool
	// Stranded is why the tree, as it is now, has not come out.
	Stranded error
}

// Run starts a sandbox and follows it to its end. When ctx ends, the sandbox is
// told to stop and to ship what it has. The error is the coordinator's own.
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
	t := &talk{Box: b, Op: op, room: op.MaxWriteBack}
	finished, err := t.hold(ctx, r)
	_ = r.session.Close() // It never fails.
	killAfter(r, exitTimeout)
	if r.exit.Code == 0 && r.err == nil {
		b.End = nil
	} else if !errors.Is(r.err, context.Canceled) {
		err = errors.Join(err, r.err)
	}
	if !finished {
		t.Death = &Death{r.exit.Code, cmp.Or(t.cutOff, text.Line(text.Tail(r.said.String(), 600), 600))}
	}
	if t.Began && op.Request.Ship {
		t.settle()
	}
	return t.Outcome, errors.Join(err, b.Stop(ctx), b.Save())
}

func killAfter(r *running, patience time.Duration) {
	timer := time.AfterFunc(patience, r.kill)
	<-r.exited
	timer.Stop()
}

// talk is the conversation with one sandbox.
type talk struct {
	*Box
	Op
	Outcome
	conn *wire.Conn
	// room is how many bytes the next shipment may still bring, and spoilt why it cannot be taken.
	room   int64
	spoilt error
	// landed says that the last shipment was taken.
	landed bool
	// cutOff is why the coordinator hung up, which the sandbox's exit does not tell.
	cutOff string
}

// hold reports whether the sandbox had its say. If the link fails, the sandbox's exit tells why.
func (t *talk) hold(ctx context.Context, r *running) (finished bool, err error) {
	stream, linkErr := r.session.Open()
	if linkErr == nil {
		t.conn = wire.NewConn(stream)
		linkErr = wire.Send(t.conn, t.Request, nil)
	}
	for linkErr == nil && err == nil {
		var m wire.Message
		switch m, linkErr = wire.Receive[wire.Message](t.conn, t.Output); {
		case linkErr != nil:
		case m.Done != nil:
			t.Done = *m.Done
			return true, nil
		case m.Loaded && !t.Began:
			if err = t.begin(); err == nil {
				linkErr = wire.Send(t.conn, wire.Request{}, nil)
				defer context.AfterFunc(ctx, func() { _ = wire.Send(t.conn, wire.Request{}, nil) })() // A sandbox that does not hear is killed.
			}
		case m.Bundle || m.LFS != nil || m.Shipment != nil:
			if t.Relay != nil {
				err = t.relay(m)
			} else {
				t.receive(context.WithoutCancel(ctx), m)
			}
		default:
			err = t.Tell(m)
		}
	}
	if errors.Is(linkErr, wire.ErrCrowded) {
		t.cutOff = linkErr.Error()
	}
	return false, err
}

// begin records that work may follow, before it does.
func (t *talk) begin() error {
	if t.Began, t.Loaded = true, true; t.Request.Cargo != nil && t.Request.Cargo.Snapshot != "" {
		t.Seen = t.Digest
	}
	t.Dirty = t.Dirty || t.Precious
	return t.Save()
}

// settle records whether all has come out.
func (t *talk) settle() {
	if !t.Shipped || !t.landed || t.spoilt != nil {
		t.Stranded = cmp.Or(t.Stranded, t.spoilt, errors.New(cmp.Or(t.Error, "the sandbox ended early")))
		return
	}
	t.Dirty = false
	t.Box.Keepsakes = slices.DeleteFunc(t.Done.Keepsakes, func(at text.Raw) bool { return !filepath.IsLocal(string(at)) })
}
