package fleet

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/task"
)

// What a box of the coordinator holds in place of a clone. What a person may want back is in work/.
const (
	recordFile  = "fleet.json"
	includedDir = "included"
	homeFile    = "home.tar.gz"
	holdFile    = "hold.tar.gz"
	ignoredFile = "work/ignored.tar.gz"
	unlandedDir = "work/unlanded"
)

// Desk sends out the pieces of one box, one at a time, and takes in what comes back.
type Desk struct {
	client *Client
	box    *box.Box
	sandbox.Caller
	record
}

// record is stored before it is relied on, so that a restarted coordinator finds its piece.
type record struct {
	Count int    `json:"count"`
	Piece *piece `json:"piece,omitempty"`
	// Setup is run in each new clone, whose tree is Last unless the load names another.
	Setup *executor.Command `json:"setup,omitempty"`
	Last  wire.Shipment     `json:"last,omitzero"`
	// Sides are those of the agent's last clone.
	Sides *wire.Sides `json:"sides,omitempty"`
	// Luggage says which of the archives the box has.
	Luggage Luggage `json:"luggage,omitzero"`
	// Unlanded is work that was refused. Its parts are in the box, and need the objects of Under.
	Unlanded *Checkpoint `json:"unlanded,omitempty"`
	Under    []git.OID   `json:"under,omitempty"`
}

// piece is one that has been sent out.
type piece struct {
	// Order has no job until all is uploaded.
	Order Order  `json:"order"`
	Queue string `json:"queue"`
	// Role is "" for a command.
	Role task.Role `json:"role,omitempty"`
	// Played is the last segment that has been acted on, and Landed the last checkpoint that was taken.
	Played Ref `json:"played,omitzero"`
	Landed Ref `json:"landed,omitzero"`
	// Entries counts those of the segment after Played that have been acted on.
	Entries int `json:"entries,omitempty"`
	// Heard has the last checkpoint of each run that is on the tape.
	Heard map[string]Ref `json:"heard"`
	// Over says that only its blobs are left to delete.
	Over bool `json:"over,omitempty"`
}

func readRecord(dir string) (r record, err error) {
	data, err := os.ReadFile(filepath.Join(dir, recordFile))
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return r, fmt.Errorf("read what is on the fleet for %s: %w", dir, err)
	}
	return r, nil
}

// Desk opens that of a box.
func (c *Client) Desk(b *box.Box, caller sandbox.Caller) (d *Desk, err error) {
	d = &Desk{client: c, box: b, Caller: caller}
	d.record, err = readRecord(b.Dir)
	return d, err
}

// Working reports whether an agent may be at work on the fleet for the box at dir.
func Working(dir string) bool {
	r, err := readRecord(dir)
	return err == nil && r.Piece != nil && r.Piece.Role != "" && r.Piece.out()
}

// Out reports whether the box at dir has work in the blob store, or may come to have.
func Out(dir string) bool {
	r, err := readRecord(dir)
	return err != nil || r.Piece != nil && r.Piece.out()
}

func (p *piece) out() bool { return p.Order.Job != Ref{} && !p.Over }

// Pending gives the role of the piece that is out, if there is one.
func (d *Desk) Pending() (role task.Role, pending bool) {
	if d.Piece == nil {
		return "", false
	}
	return d.Piece.Role, true
}

// Tree is what the last clone was left as.
func (d *Desk) Tree() wire.Shipment { return d.Last }

// Included is the directory for the files that each clone gets besides git's.
func (d *Desk) Included() (string, error) {
	return d.path(includedDir), os.MkdirAll(d.path(includedDir), 0o700)
}

func (d *Desk) path(name string) string { return filepath.Join(d.box.Dir, name) }

func (d *Desk) shelf() Shelf { return Shelf{Bucket: d.client.bucket, Piece: d.Piece.Order.Piece} }

func (d *Desk) save() error {
	data, err := json.Marshal(d.record)
	if err != nil {
		return err
	}
	return renameio.WriteFile(d.path(recordFile), data, 0o600, renameio.WithTempDir(d.box.Dir))
}

// archives pairs each archive of some luggage with its file in the box.
func (l *Luggage) archives() map[string]*Ref {
	return map[string]*Ref{homeFile: &l.Home, holdFile: &l.Hold, ignoredFile: &l.Ignored}
}
