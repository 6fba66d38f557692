package worker

import (
	"bytes"
	"context"
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay-run/belay/internal/fleet"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/transcript"
	"github.com/belay-run/belay/internal/work"
)

const (
	// pulse is how often output is uploaded and a heartbeat is sent.
	pulse = time.Second
	// maxPending is how much output waits for the next pulse.
	maxPending = 4 << 20
	// maxLine is the longest unfinished line that waits for its end, in which a secret may go on.
	maxLine = 64 << 10
)

// recorder writes one run's part of a piece's tape, and names its end in heartbeats.
type recorder struct {
	shelf fleet.Shelf
	// steady lets uploads go on when the piece has been stopped.
	steady context.Context
	beat   func(fleet.Mark)
	masker transcript.Masker
	// run tells its checkpoints from those of other runs.
	run    string
	last   atomic.Pointer[fleet.Mark]
	done   chan struct{}
	pulses sync.WaitGroup

	mu sync.Mutex
	// opened says that the tape's end is known, and ended that nothing follows it.
	opened, ended bool
	standing      fleet.Standing
	// counted is when the time spent was last added up, once the agent is at work.
	counted time.Time
	pending []fleet.Entry
	size    int
	// checkpoint is the one to come, and checkpoints counts those that are made.
	checkpoint  fleet.Checkpoint
	checkpoints int
}

func newRecorder(ctx context.Context, shelf fleet.Shelf, turn fleet.Turn, masker transcript.Masker) *recorder {
	r := &recorder{shelf: shelf, steady: context.WithoutCancel(ctx), beat: turn.Beat, masker: masker, run: rand.Text()[:10], done: make(chan struct{})}
	r.last.Store(&fleet.Mark{Tape: turn.Last.Tape, Checkpoint: turn.Last.Checkpoint})
	// A slow upload must not look like a death.
	r.every(min(pulse, turn.Order.Heartbeat/4), func() { r.beat(r.mark()) })
	r.every(pulse, func() { _ = r.locked(r.flushLines) }) // What fails stays pending, and the next flush that matters fails too.
	return r
}

// every repeats do until stop.
func (r *recorder) every(period time.Duration, do func()) {
	r.pulses.Go(func() {
		for ticks := time.Tick(period); ; do() {
			select {
			case <-r.done:
				return
			case <-ticks:
			}
		}
	})
}

func (r *recorder) stop() {
	close(r.done)
	r.pulses.Wait()
}

func (r *recorder) mark() fleet.Mark { return *r.last.Load() }

func (r *recorder) locked(do func() error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return do()
}

// open finds the end of the tape.
func (r *recorder) open(ctx context.Context) error {
	last, segment, err := r.shelf.Onward(ctx, r.mark().Tape)
	if err != nil {
		return err
	}
	return r.locked(func() error {
		r.opened, r.ended, r.standing = true, segment.Ended(), segment.Standing
		r.last.Store(&fleet.Mark{Tape: last, Checkpoint: r.standing.Checkpoint})
		return nil
	})
}

// ask names a want in the heartbeats, until the next segment.
func (r *recorder) ask(want fleet.Ref) {
	mark := r.mark()
	mark.Want = want
	r.last.Store(&mark)
	r.beat(mark)
}

// flushLines holds an unfinished last line back.
func (r *recorder) flushLines() error {
	var rest []byte
	if n := len(r.pending) - 1; n >= 0 && r.pending[n].Output != nil {
		output := r.pending[n].Output
		if end := bytes.LastIndexByte(output, '\n') + 1; end < len(output) && len(output)-end <= maxLine {
			if rest, r.pending[n].Output = bytes.Clone(output[end:]), output[:end]; end == 0 {
				r.pending = r.pending[:n]
			}
		}
	}
	err := r.flush()
	if rest != nil {
		r.pending = append(r.pending, fleet.Entry{Output: rest})
	}
	return err
}

func (r *recorder) flush() error {
	if len(r.pending) == 0 {
		return nil
	}
	for i, entry := range r.pending {
		if entry.Output != nil {
			r.pending[i].Output = []byte(r.masker.Mask(string(entry.Output)))
		}
	}
	if now := time.Now(); !r.counted.IsZero() {
		r.standing.Spent, r.counted = r.standing.Spent+now.Sub(r.counted), now
	}
	previous := r.mark().Tape
	ref, err := fleet.PutJSON(r.steady, r.shelf, fleet.Label{Kind: fleet.TapeBlob, Number: previous.Number() + 1}, fleet.Segment{Previous: previous, Standing: r.standing, Entries: r.pending})
	if err == nil {
		r.pending, r.size = nil, 0
		r.last.Store(&fleet.Mark{Tape: ref, Checkpoint: r.standing.Checkpoint})
		r.beat(r.mark())
	}
	return err
}

// join records, before any sandbox starts, that this run has the piece.
func (r *recorder) join(joined sandbox.Joined) error {
	return r.locked(func() error {
		r.standing.Runs++
		r.pending = append(r.pending, fleet.Entry{Joined: &joined})
		return r.flush()
	})
}

// work starts the clock on an agent that has come so far.
func (r *recorder) work(so work.Progress) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.checkpoint.Work, r.checkpoint.So, r.counted = true, so, time.Now()
}

// Write takes output.
func (r *recorder) Write(p []byte) (int, error) {
	return len(p), r.locked(func() error {
		if n := len(r.pending); n == 0 || r.pending[n-1].Output == nil {
			r.pending = append(r.pending, fleet.Entry{Output: []byte{}})
		}
		last := &r.pending[len(r.pending)-1]
		last.Output = append(last.Output, p...)
		if r.size += len(p); r.size < maxPending {
			return nil
		}
		return r.flushLines()
	})
}

// tell takes what WORK reports, and keeps what another run would need of it.
func (r *recorder) tell(m wire.Message) error {
	return r.locked(func() error {
		so := &r.checkpoint.So
		switch m.Activity = r.masker.Mask(m.Activity); {
		case m.Prompting != nil:
			so.Turns, r.standing.Turns = m.Prompting.Turn, m.Prompting.Turn
		case m.Began != "":
			so.Conversation.ID = m.Began
		case m.TurnEnded != nil:
			so.Conversation, r.standing.Usage = m.TurnEnded.Conversation, r.standing.Usage.Plus(m.TurnEnded.Usage)
			m.TurnEnded.Message, m.TurnEnded.Failure = "", nil
		case m.HandingBack != nil:
			so.HandBacks++
			r.mask(&m.HandingBack.SoFar)
		}
		r.pending = append(r.pending, fleet.Entry{Message: &m})
		return nil
	})
}

// mask hides the worker's own secrets, which the coordinator cannot know.
func (r *recorder) mask(result *work.Result) {
	result.Mask(r.masker.Mask)
}

// add makes a part one of the checkpoints from now on.
func (r *recorder) add(part fleet.Part) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.checkpoint.Parts = append(r.checkpoint.Parts, part)
}

// ship records a checkpoint at once.
func (r *recorder) ship(shipment wire.Shipment, luggage fleet.Luggage) error {
	return r.locked(func() error {
		r.checkpoint.Shipment, r.checkpoint.Luggage = shipment, luggage
		r.checkpoints++
		ref, err := fleet.PutJSON(r.steady, r.shelf, fleet.Label{Kind: fleet.CheckpointBlob, Run: r.run, Number: r.checkpoints}, r.checkpoint)
		if err != nil {
			return err
		}
		r.pending, r.standing.Checkpoint = append(r.pending, fleet.Entry{Checkpoint: ref}), ref
		return r.flush()
	})
}

func (r *recorder) end(end fleet.End) error {
	return r.locked(func() error {
		r.mask(&end.Done.Work)
		texts := []*string{&end.Refusal, &end.Stranded, &end.Done.Error}
		for i := range end.Notes {
			texts = append(texts, &end.Notes[i])
		}
		if end.Death != nil {
			texts = append(texts, &end.Death.Said)
		}
		for _, text := range texts {
			*text = r.masker.Mask(*text)
		}
		r.pending = append(r.pending, fleet.Entry{End: &end})
		return r.flush()
	})
}
