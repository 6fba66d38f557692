package fleet

import (
	"time"

	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// Format rises whenever a worker that knows only the earlier ones would do a job wrongly.
const Format = 1

const (
	// MaxRuns ends a piece that takes down every worker that runs it.
	MaxRuns = 20
	// MaxHome bounds the files of a sandbox's HOME, which travel with every checkpoint.
	MaxHome = 256 << 20
)

// PieceID is the id of a workflow, and leads the keys of its blobs: PROJECT/NAME.
type PieceID string

// Order is all of a piece that enters the workflow's history.
type Order struct {
	Format int     `json:"format"`
	Piece  PieceID `json:"piece"`
	// Version is the coordinator's, for a worker that is too old to name.
	Version   string        `json:"version"`
	Job       Ref           `json:"job"`
	Heartbeat time.Duration `json:"heartbeat"`
}

// Mark is a worker's heartbeat, and its result.
type Mark struct {
	Tape       Ref `json:"tape,omitzero"`
	Checkpoint Ref `json:"checkpoint,omitzero"`
	// Want is set while the worker waits for what its cache lacks.
	Want Ref `json:"want,omitzero"`
}

// Job is one start of a sandbox, with all that a new clone needs for it.
type Job struct {
	Terms sandbox.Recipe `json:"terms"`
	// Reproduces says that it must find nothing that another piece has left.
	Reproduces bool       `json:"reproduces,omitempty"`
	Clone      wire.Terms `json:"clone"`
	Cargo      wire.Cargo `json:"cargo"`
	Stock      []Stock    `json:"stock"`
	// Inbound is that directory without the stock, and Included has the files of .worktreeinclude.
	Inbound  Ref     `json:"inbound,omitzero"`
	Included Ref     `json:"included,omitzero"`
	Luggage  Luggage `json:"luggage,omitzero"`
	// Setup runs first. Then comes Work or Exec.
	Setup *executor.Command `json:"setup,omitempty"`
	Work  *work.Spec        `json:"work,omitempty"`
	Exec  *executor.Command `json:"exec,omitempty"`
	Ship  bool              `json:"ship,omitempty"`
	// Unlanded is the last clone's work, if the coordinator refused that.
	Unlanded *Checkpoint `json:"unlanded,omitempty"`
}

// Stock is what a clone needs of one repository. A worker asks for the part that it lacks, and says what it has.
type Stock struct {
	Store wire.Store  `json:"store"`
	Tips  []git.OID   `json:"tips,omitempty"`
	LFS   []git.LFSID `json:"lfs,omitempty"`
	Have  []git.OID   `json:"have,omitempty"`
}

// Part is a pack of a repository or, with LFS, one of its large files.
type Part struct {
	Store wire.Store `json:"store"`
	LFS   git.LFSID  `json:"lfs,omitempty"`
	Data  Ref        `json:"data"`
}

// Luggage is what goes from one clone to the next, as archives.
type Luggage struct {
	// Home has the agent's conversations, and Hold the pushes that wait.
	Home Ref `json:"home,omitzero"`
	Hold Ref `json:"hold,omitzero"`
	// Ignored has Keepsakes, the ignored files that are no cache.
	Ignored   Ref        `json:"ignored,omitzero"`
	Keepsakes []text.Raw `json:"keepsakes,omitempty"`
}

// Checkpoint is a clone at one moment, with all that is needed to go on from there.
type Checkpoint struct {
	Shipment wire.Shipment `json:"shipment"`
	// Parts are all that the job's stock lacks for it.
	Parts   []Part        `json:"parts,omitempty"`
	Luggage Luggage       `json:"luggage,omitzero"`
	So      work.Progress `json:"progress"`
	// Work is false for what a command left.
	Work bool `json:"work,omitempty"`
}
