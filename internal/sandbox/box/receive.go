package box

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/sandbox/wire"
)

// receive takes one part of a shipment. A checkpoint that is refused ends nothing.
func (t *talk) receive(ctx context.Context, m wire.Message) {
	switch {
	case t.Into == nil:
	case m.Shipment != nil:
		var arrival Arrival
		if t.Stranded = t.spoilt; t.Stranded == nil {
			arrival, t.Stranded = t.vet(ctx, *m.Shipment)
		}
		if t.Stranded == nil {
			t.Stranded = t.land(arrival)
		}
		t.landed, t.spoilt, t.room = t.Stranded == nil, nil, t.MaxWriteBack
	case t.spoilt == nil:
		t.spoilt = t.conn.Data(func(data io.Reader) error { return t.admit(ctx, m.LFS, data) })
	}
}

// admit stores a large file or, without one, a pack.
func (t *talk) admit(ctx context.Context, file *wire.LFSFile, data io.Reader) (err error) {
	bounded := &io.LimitedReader{R: data, N: t.room + 1}
	var inflated int64
	if file == nil {
		inflated, err = t.Into.Admit(ctx, bounded, t.room)
	} else {
		err = t.admitLFS(*file, bounded)
	}
	if t.room = min(bounded.N-1, t.room-inflated); t.room < 0 {
		err = git.ErrTooLarge
	}
	return t.explain(err)
}

type tooLarge policy.Size

func (t tooLarge) Error() string {
	return fmt.Sprintf("it is over %s (limits.write_back in %s)", policy.Size(t), policy.File)
}

func (tooLarge) Unwrap() error { return git.ErrTooLarge }

// explain names the limit that a shipment is over, if that is what err says.
func (t *talk) explain(err error) error {
	if errors.Is(err, git.ErrTooLarge) {
		return tooLarge(t.MaxWriteBack)
	}
	return err
}

func (t *talk) vet(ctx context.Context, s wire.Shipment) (Arrival, error) {
	if s.Snapshot == "" || !s.Snapshot.Sound() {
		return Arrival{}, errors.New("HEAD names no commit")
	}
	manifest, err := salvage.Read(ctx, t.Into, s.Snapshot)
	if err == nil {
		err = manifest.Vet()
	}
	if err == nil {
		_, err = manifest.VetPacks(ctx, t.Into, t.room)
	}
	if err != nil {
		return Arrival{}, t.explain(err)
	}
	if head, err := t.Into.Resolve(ctx, string(manifest.Head)); err != nil || head == "" || head != manifest.Head {
		return Arrival{}, cmp.Or(err, errors.New("HEAD names no commit"))
	}
	return Arrival{s, manifest}, nil
}

func (t *talk) land(a Arrival) error {
	crash.At(crash.BundleAdmitted)
	if err := t.Arrived(a); err != nil {
		return t.explain(err)
	}
	t.Pushes, t.Loose, t.Missing = a.Pushes, a.Manifest.Loose, a.Manifest.Missing
	return t.Save()
}
