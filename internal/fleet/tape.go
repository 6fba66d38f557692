package fleet

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/sandbox/wire"
)

// Segment is one link of a tape.
type Segment struct {
	Previous Ref      `json:"previous,omitzero"`
	Standing Standing `json:"standing"`
	Entries  []Entry  `json:"entries"`
}

// Standing is how far a piece has come, over all of its runs.
type Standing struct {
	// Runs counts those in which a sandbox was started.
	Runs       int           `json:"runs"`
	Checkpoint Ref           `json:"checkpoint,omitzero"`
	Turns      int           `json:"turns,omitempty"`
	Spent      time.Duration `json:"spent,omitempty"`
	Usage      agent.Usage   `json:"usage,omitzero"`
}

// Entry is one thing that happened. One field is set.
type Entry struct {
	Joined     *sandbox.Joined `json:"joined,omitempty"`
	Output     []byte          `json:"output,omitempty"`
	Message    *wire.Message   `json:"message,omitempty"`
	Checkpoint Ref             `json:"checkpoint,omitzero"`
	End        *End            `json:"end,omitempty"`
}

// End is the last entry.
type End struct {
	// Refusal is why the worker could not run the piece. Nothing else is set then.
	Refusal string `json:"refusal,omitempty"`

	Done      wire.Done     `json:"done,omitzero"`
	Began     bool          `json:"began,omitempty"`
	Death     *box.Death    `json:"death,omitempty"`
	Overtime  bool          `json:"overtime,omitempty"`
	Cancelled bool          `json:"cancelled,omitempty"`
	Refused   []policy.Host `json:"refused,omitempty"`
	// Stranded is why the tree did not leave the worker.
	Stranded string   `json:"stranded,omitempty"`
	Luggage  Luggage  `json:"luggage,omitzero"`
	Notes    []string `json:"notes,omitempty"`
}

// Ended reports whether nothing follows the segment.
func (s Segment) Ended() bool { return len(s.Entries) > 0 && s.Entries[len(s.Entries)-1].End != nil }

// Onward follows the tape from a segment, or from its start, as far as it has been
// written. So nothing is lost that came after the last heartbeat which Temporal got.
func (s Shelf) Onward(ctx context.Context, from Ref) (last Ref, segment Segment, err error) {
	refs, err := s.List(ctx, TapeBlob)
	if last = from; err == nil && from != (Ref{}) {
		segment, err = GetJSON[Segment](ctx, s, from)
	}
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
			reached[ref], last, segment = true, ref, next
		}
	}
	return last, segment, err
}
