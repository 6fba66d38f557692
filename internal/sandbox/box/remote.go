package box

import (
	"context"
	"errors"
	"io"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/sandbox/wire"
)

// Source is what a clone on another machine needs of one repository.
type Source struct {
	Store wire.Store
	From  *git.Repo
	Tips  []git.OID
	LFS   []git.LFSID
	lfs   map[git.LFSID]string
}

func (s *Source) add(id git.LFSID, from git.LFSStore) {
	if s.lfs[id] == "" {
		s.LFS, s.lfs[id] = append(s.LFS, id), from.Path(id)
	}
}

// LFSPath is where one of the large files is.
func (s Source) LFSPath(id git.LFSID) string { return s.lfs[id] }

// relay passes one part of a shipment on to the coordinator's machine.
func (t *talk) relay(m wire.Message) error {
	if t.landed = m.Shipment != nil; t.landed {
		return t.Relay(m, nil)
	}
	if err := t.conn.Data(func(data io.Reader) error { return t.Relay(m, data) }); !errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	return nil // The sandbox has died, which the next message shows.
}

// Receiving stands in for a box that is gone, to take in what its clone has sent.
func Receiving(ctx context.Context, repo *git.Repo) (*Box, error) {
	config, err := repo.Config(ctx)
	return &Box{Remote: true, sinks: map[wire.Store]git.LFSStore{0: repo.LFS(config)}}, err
}

// Intake takes one shipment that comes from another machine, by the checks of any other.
type Intake struct{ t *talk }

// Intake is one for a shipment into op.Into.
func (b *Box) Intake(op Op) Intake { return Intake{&talk{Box: b, Op: op, room: op.MaxWriteBack}} }

// Fits refuses a part by its size alone.
func (i Intake) Fits(size int64) error {
	if size > i.t.room {
		return tooLarge(i.t.MaxWriteBack)
	}
	return nil
}

// Admit stores a large file or, without an id, a pack. A pack that is refused takes no room from the next.
func (i Intake) Admit(ctx context.Context, store wire.Store, id git.LFSID, data io.Reader) error {
	var file *wire.LFSFile
	if id != "" {
		file = &wire.LFSFile{Store: store, ID: id}
	}
	room := i.t.room
	err := i.t.admit(ctx, file, data)
	if err != nil {
		i.t.room = room
	}
	return err
}

// Vet checks a shipment whose parts have been admitted.
func (i Intake) Vet(ctx context.Context, s wire.Shipment) (Arrival, error) { return i.t.vet(ctx, s) }

// Land tells op.Arrived, and records the shipment as the box's last.
func (i Intake) Land(a Arrival) error { return i.t.land(a) }
