package fleet

import (
	"fmt"
	"path/filepath"

	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/task"
)

// On the coordinator a box holds these files in place of a clone. Those that a person may want back are in work/.
const (
	recordFile  = "fleet.json"
	includedDir = "included"
	homeFile    = "home.tar.gz"
	holdFile    = "hold.tar.gz"
	ignoredFile = "work/ignored.tar.gz"
	rejectedDir = "work/unlanded"
)

// Dispatcher runs one sandbox's jobs on remote workers, one at a time, and imports their results.
type Dispatcher struct {
	client *Client
	box    *box.Box
	sandbox.Caller
	record
}

// record is a dispatcher's state. It is stored before it is relied on, so that a restarted coordinator finds its job.
type record struct {
	Count   int        `json:"count"`
	Current *jobRecord `json:"piece,omitempty"`
	// Setup is run in each new clone. Last is the tree that a new clone starts from, unless the input names another.
	Setup *executor.Command `json:"setup,omitempty"`
	Last  wire.Output       `json:"last,omitzero"`
	// GitState is that of the agent's last clone.
	GitState *wire.GitState `json:"sides,omitempty"`
	// Archives says which archives the box has.
	Archives Archives `json:"luggage,omitzero"`
	// Rejected is work that failed the import checks. Its parts are in the box, and need the objects of RejectedBase.
	Rejected     *Checkpoint `json:"unlanded,omitempty"`
	RejectedBase []git.OID   `json:"under,omitempty"`
}

// jobRecord is the coordinator's record of a job that it has sent.
type jobRecord struct {
	// Order.Spec stays zero until everything is uploaded.
	Order Order  `json:"order"`
	Queue string `json:"queue"`
	// Role is "" for a command.
	Role task.Role `json:"role,omitempty"`
	// Played is the last log segment that has been acted on, and Imported the last checkpoint that was imported.
	Played   Ref `json:"played,omitzero"`
	Imported Ref `json:"landed,omitzero"`
	// Entries counts the entries of the segment after Played that have been acted on.
	Entries int `json:"entries,omitempty"`
	// Logged maps each run to its last checkpoint in the log.
	Logged map[string]Ref `json:"heard"`
	// Over is true once only the job's blobs are left to delete.
	Over bool `json:"over,omitempty"`
}

func readRecord(dir string) (r record, err error) {
	if err := box.ReadJSON(filepath.Join(dir, recordFile), &r); err != nil {
		return r, fmt.Errorf("read what is on the fleet for %s: %w", dir, err)
	}
	return r, nil
}

// Working reports whether an agent may be at work on the fleet for the box at dir.
func Working(dir string) bool {
	r, err := readRecord(dir)
	return err == nil && r.Current != nil && r.Current.Role != "" && r.Current.active()
}

// HoldsWork reports whether the blob store has, or may yet get, work for the box at dir.
func HoldsWork(dir string) bool {
	r, err := readRecord(dir)
	return err != nil || r.Current != nil && r.Current.active()
}

func (j *jobRecord) active() bool { return j.Order.Spec != Ref{} && !j.Over }

func (d *Dispatcher) path(name string) string { return filepath.Join(d.box.Dir, name) }

func (d *Dispatcher) store() JobStore {
	return JobStore{Bucket: d.client.bucket, Job: d.Current.Order.ID}
}

func (d *Dispatcher) save() error { return box.WriteJSON(d.path(recordFile), d.record) }

// byFile maps the file name of each archive in a box to its blob.
func (a *Archives) byFile() map[string]*Ref {
	return map[string]*Ref{homeFile: &a.Home, holdFile: &a.Hold, ignoredFile: &a.Ignored}
}
