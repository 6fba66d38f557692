package box

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/executor/egress"
	"github.com/belay-run/belay/internal/executor/policy"
	"github.com/belay-run/belay/internal/executor/wire"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/text"
)

const (
	// stopPatience is how long a sandbox gets to ship its work after the order to stop.
	stopPatience = 30 * time.Second
	// exitPatience is how long it gets to go once it has been hung up on.
	exitPatience = 10 * time.Second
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
			killAfter(r, stopPatience)
		}
	}()
	t := &talk{Box: b, Op: op, room: op.MaxWriteBack}
	finished, err := t.hold(ctx, r)
	_ = r.session.Close() // It never fails.
	killAfter(r, exitPatience)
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
			t.receive(context.WithoutCancel(ctx), m)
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

// receive takes one part of a shipment. A checkpoint that is refused ends nothing.
func (t *talk) receive(ctx context.Context, m wire.Message) {
	switch {
	case t.Into == nil:
	case m.Shipment != nil:
		if t.Stranded = t.spoilt; t.Stranded == nil {
			t.Stranded = t.explain(t.land(ctx, *m.Shipment))
		}
		t.landed, t.spoilt, t.room = t.Stranded == nil, nil, t.MaxWriteBack
	case t.spoilt == nil:
		t.spoilt = t.conn.Data(func(data io.Reader) (err error) {
			bounded := &io.LimitedReader{R: data, N: t.room + 1}
			var inflated int64
			if m.Bundle {
				inflated, err = t.Into.Admit(ctx, bounded, t.room)
			} else {
				err = t.admitLFS(*m.LFS, bounded)
			}
			if t.room = min(bounded.N-1, t.room-inflated); t.room < 0 {
				err = git.ErrTooLarge
			}
			return t.explain(err)
		})
	}
}

// explain names the limit that a shipment is over, if that is what err says.
func (t *talk) explain(err error) error {
	if errors.Is(err, git.ErrTooLarge) {
		return fmt.Errorf("it is over %s (limits.write_back in %s)", policy.Size(t.MaxWriteBack), policy.File)
	}
	return err
}

func (t *talk) land(ctx context.Context, s wire.Shipment) error {
	if s.Snapshot == "" || !s.Snapshot.Sound() {
		return errors.New("HEAD names no commit")
	}
	manifest, err := salvage.Read(ctx, t.Into, s.Snapshot)
	if err == nil {
		err = manifest.Vet()
	}
	if err == nil {
		_, err = manifest.VetPacks(ctx, t.Into, t.room)
	}
	if err != nil {
		return err
	}
	if head, err := t.Into.Resolve(ctx, string(manifest.Head)); err != nil || head == "" || head != manifest.Head {
		return cmp.Or(err, errors.New("HEAD names no commit"))
	}
	crash.At(crash.BundleAdmitted)
	if err := t.Arrived(Arrival{s, manifest}); err != nil {
		return err
	}
	t.Pushes, t.Loose, t.Missing = s.Pushes, manifest.Loose, manifest.Missing
	return t.Save()
}
