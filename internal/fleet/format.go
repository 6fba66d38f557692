package fleet

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// Format rises whenever a worker that knows only the earlier ones would do a job wrongly.
const Format = 1

const (
	// MaxRuns ends a job that takes down every worker that runs it.
	MaxRuns = 20
	// MaxHome bounds the files of a sandbox's HOME, which travel with every checkpoint.
	MaxHome = 256 << 20
)

// JobID is the id of a job's workflow, and the prefix of its blobs' keys: PROJECT/NAME.
type JobID string

// Order is the workflow's input, and so the only part of a job that enters Temporal's history.
type Order struct {
	Format int   `json:"format"`
	ID     JobID `json:"piece"`
	// Version is the coordinator's version, which a worker that is too old names in its error.
	Version   string        `json:"version"`
	Spec      Ref           `json:"job"`
	Heartbeat time.Duration `json:"heartbeat"`
}

// Position is how far a worker has written the log. It is the content of a heartbeat, and the workflow's result.
type Position struct {
	Log        Ref `json:"tape,omitzero"`
	Checkpoint Ref `json:"checkpoint,omitzero"`
	// Want is set while the worker waits for objects that its cache lacks.
	Want Ref `json:"want,omitzero"`
}

// JobSpec describes one start of a sandbox, with all that a new clone needs for it.
type JobSpec struct {
	Terms sandbox.Recipe `json:"terms"`
	// Reproduces marks a reproduction, which must find nothing that another job has left.
	Reproduces bool          `json:"reproduces,omitempty"`
	Clone      wire.Terms    `json:"clone"`
	Input      wire.Input    `json:"cargo"`
	Objects    []RepoObjects `json:"stock"`
	// Inbound is an archive of the box's inbound directory, without git objects. Included has the files of .worktreeinclude.
	Inbound  Ref      `json:"inbound,omitzero"`
	Included Ref      `json:"included,omitzero"`
	Archives Archives `json:"luggage,omitzero"`
	// Setup runs first. Then comes Work or Exec.
	Setup      *executor.Command `json:"setup,omitempty"`
	Work       *work.Spec        `json:"work,omitempty"`
	Exec       *executor.Command `json:"exec,omitempty"`
	WantOutput bool              `json:"ship,omitempty"`
	// Rejected is the last clone's work, if the coordinator did not import it.
	Rejected *Checkpoint `json:"unlanded,omitempty"`
}

// RepoObjects names the objects that a clone needs of one repository. A worker also uses it to ask for those that it lacks.
type RepoObjects struct {
	Store wire.Store  `json:"store"`
	Tips  []git.OID   `json:"tips,omitempty"`
	LFS   []git.LFSID `json:"lfs,omitempty"`
	Have  []git.OID   `json:"have,omitempty"`
}

// Part is a pack of a repository or, if LFS is set, one of its LFS objects.
type Part struct {
	Store wire.Store `json:"store"`
	LFS   git.LFSID  `json:"lfs,omitempty"`
	Data  Ref        `json:"data"`
}

// Archives hold the files outside git that go from one clone to the next.
type Archives struct {
	// Home has the agent's conversations, and Hold the held pushes.
	Home Ref `json:"home,omitzero"`
	Hold Ref `json:"hold,omitzero"`
	// Ignored has the files in IgnoredPaths: those that git ignores and that are not caches.
	Ignored      Ref        `json:"ignored,omitzero"`
	IgnoredPaths []text.Raw `json:"keepsakes,omitempty"`
}

// Checkpoint is a clone at one moment, with all that is needed to go on from there.
type Checkpoint struct {
	Output wire.Output `json:"shipment"`
	// Parts hold the objects that the checkpoint needs beyond those in the job's spec.
	Parts    []Part        `json:"parts,omitempty"`
	Archives Archives      `json:"luggage,omitzero"`
	So       work.Progress `json:"progress"`
	// Work is true for an agent's checkpoint, and false for a command's.
	Work bool `json:"work,omitempty"`
}

// Segment is one blob of a job's log. Each names the one before it.
type Segment struct {
	Previous Ref      `json:"previous,omitzero"`
	Progress Progress `json:"standing"`
	Entries  []Entry  `json:"entries"`
}

// Progress is how far a job has come, over all of its runs.
type Progress struct {
	// Runs counts the runs that started a sandbox.
	Runs       int           `json:"runs"`
	Checkpoint Ref           `json:"checkpoint,omitzero"`
	Turns      int           `json:"turns,omitempty"`
	Spent      time.Duration `json:"spent,omitempty"`
	Usage      agent.Usage   `json:"usage,omitzero"`
}

// Entry is one thing that happened. One field is set.
type Entry struct {
	Joined     *sandbox.Joined `json:"joined,omitempty"`
	Stdout     []byte          `json:"output,omitempty"`
	Message    *wire.Message   `json:"message,omitempty"`
	Checkpoint Ref             `json:"checkpoint,omitzero"`
	End        *End            `json:"end,omitempty"`
}

// End is the last entry.
type End struct {
	// Refusal is why the worker could not run the job. Nothing else is set then.
	Refusal string `json:"refusal,omitempty"`

	Done      wire.Done      `json:"done,omitzero"`
	Began     bool           `json:"began,omitempty"`
	EarlyExit *box.EarlyExit `json:"death,omitempty"`
	Overtime  bool           `json:"overtime,omitempty"`
	Cancelled bool           `json:"cancelled,omitempty"`
	Refused   []policy.Host  `json:"refused,omitempty"`
	// OutputError is why the tree could not leave the worker.
	OutputError string   `json:"stranded,omitempty"`
	Archives    Archives `json:"luggage,omitzero"`
	Notes       []string `json:"notes,omitempty"`
}

// Ended reports whether nothing follows the segment.
func (s Segment) Ended() bool { return len(s.Entries) > 0 && s.Entries[len(s.Entries)-1].End != nil }

// LogEnd follows the log from a segment, or from its start, to the last segment that has been written.
// So nothing is lost that came after the last heartbeat which Temporal got.
func (s JobStore) LogEnd(ctx context.Context, from Ref) (last Ref, segment Segment, err error) {
	refs, err := s.List(ctx, LogBlob)
	if err == nil && from != (Ref{}) {
		segment, err = GetJSON[Segment](ctx, s, from)
	}
	last = from
	slices.SortFunc(refs, func(a, b Ref) int { return cmp.Compare(a.Number(), b.Number()) })
	reached := map[Ref]bool{from: true}
	for _, ref := range refs {
		if err != nil || segment.Ended() {
			break
		} else if ref.Number() <= from.Number() {
			continue
		}
		var next Segment
		if next, err = GetJSON[Segment](ctx, s, ref); err == nil && reached[next.Previous] {
			reached[ref] = true
			last, segment = ref, next
		}
	}
	return last, segment, err
}
