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
	// flushInterval is how often printed output is uploaded and a heartbeat is sent.
	flushInterval = time.Second
	// maxPending is how much printed output may wait for the next flush.
	maxPending = 4 << 20
	// maxLine is the longest unfinished line that is held back, so that a secret is not split between two segments.
	maxLine = 64 << 10
)

// recorder writes one run's part of a job's log, and names the log's end in heartbeats.
type recorder struct {
	store fleet.JobStore
	// noCancel lets uploads go on after the job has been stopped.
	noCancel context.Context
	beat     func(fleet.Position)
	masker   transcript.Masker
	// run tells this run's checkpoints from those of other runs.
	run     string
	last    atomic.Pointer[fleet.Position]
	done    chan struct{}
	tickers sync.WaitGroup

	mu sync.Mutex
	// opened is true once the log's end is known, and ended if the log is complete.
	opened, ended bool
	progress      fleet.Progress
	// counted is when the time spent was last added up, once the agent is at work.
	counted time.Time
	pending []fleet.Entry
	size    int
	// checkpoint is the next checkpoint, and checkpoints counts the finished ones.
	checkpoint  fleet.Checkpoint
	checkpoints int
}

func newRecorder(ctx context.Context, store fleet.JobStore, run fleet.JobRun, masker transcript.Masker) *recorder {
	r := &recorder{store: store, noCancel: context.WithoutCancel(ctx), beat: run.Beat, masker: masker, run: rand.Text()[:10], done: make(chan struct{})}
	r.last.Store(&fleet.Position{Log: run.Last.Log, Checkpoint: run.Last.Checkpoint})
	// Heartbeats have their own goroutine, so that a slow upload does not look like a dead worker.
	r.every(min(flushInterval, run.Order.Heartbeat/4), func() { r.beat(r.position()) })
	r.every(flushInterval, func() { _ = r.locked(r.flushLines) }) // What fails stays pending, and the next flush that matters fails too.
	return r
}

// every calls do once per period until the recorder is stopped.
func (r *recorder) every(period time.Duration, do func()) {
	r.tickers.Go(func() {
		ticks := time.Tick(period)
		for {
			select {
			case <-r.done:
				return
			case <-ticks:
				do()
			}
		}
	})
}

func (r *recorder) stop() {
	close(r.done)
	r.tickers.Wait()
}

func (r *recorder) position() fleet.Position { return *r.last.Load() }

func (r *recorder) locked(do func() error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return do()
}

// open finds the end of the log.
func (r *recorder) open(ctx context.Context) error {
	last, segment, err := r.store.LogEnd(ctx, r.position().Log)
	if err != nil {
		return err
	}
	return r.locked(func() error {
		r.opened, r.ended, r.progress = true, segment.Ended(), segment.Progress
		r.last.Store(&fleet.Position{Log: last, Checkpoint: r.progress.Checkpoint})
		return nil
	})
}

// ask names a request for objects in the heartbeats, until the next segment.
func (r *recorder) ask(want fleet.Ref) {
	position := r.position()
	position.Want = want
	r.last.Store(&position)
	r.beat(position)
}

// flushLines flushes all but an unfinished last line.
func (r *recorder) flushLines() error {
	var rest []byte
	if n := len(r.pending) - 1; n >= 0 && r.pending[n].Stdout != nil {
		output := r.pending[n].Stdout
		if end := bytes.LastIndexByte(output, '\n') + 1; end < len(output) && len(output)-end <= maxLine {
			rest = bytes.Clone(output[end:])
			r.pending[n].Stdout = output[:end]
			if end == 0 {
				r.pending = r.pending[:n]
			}
		}
	}
	err := r.flush()
	if rest != nil {
		r.pending = append(r.pending, fleet.Entry{Stdout: rest})
	}
	return err
}

func (r *recorder) flush() error {
	if len(r.pending) == 0 {
		return nil
	}
	for i, entry := range r.pending {
		if entry.Stdout != nil {
			r.pending[i].Stdout = []byte(r.masker.Mask(string(entry.Stdout)))
		}
	}
	if now := time.Now(); !r.counted.IsZero() {
		r.progress.Spent += now.Sub(r.counted)
		r.counted = now
	}
	previous := r.position().Log
	segment := fleet.Segment{Previous: previous, Progress: r.progress, Entries: r.pending}
	ref, err := fleet.PutJSON(r.noCancel, r.store, fleet.Label{Kind: fleet.LogBlob, Number: previous.Number() + 1}, segment)
	if err == nil {
		r.pending, r.size = nil, 0
		r.last.Store(&fleet.Position{Log: ref, Checkpoint: r.progress.Checkpoint})
		r.beat(r.position())
	}
	return err
}

// join records, before any sandbox starts, that this run has the job.
func (r *recorder) join(joined sandbox.Joined) error {
	return r.locked(func() error {
		r.progress.Runs++
		r.pending = append(r.pending, fleet.Entry{Joined: &joined})
		return r.flush()
	})
}

// work starts counting the agent's time, and records its progress so far.
func (r *recorder) work(so work.Progress) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.checkpoint.Work, r.checkpoint.So, r.counted = true, so, time.Now()
}

// Write adds printed output to the log.
func (r *recorder) Write(p []byte) (int, error) {
	return len(p), r.locked(func() error {
		if n := len(r.pending); n == 0 || r.pending[n-1].Stdout == nil {
			r.pending = append(r.pending, fleet.Entry{Stdout: []byte{}})
		}
		last := &r.pending[len(r.pending)-1]
		last.Stdout = append(last.Stdout, p...)
		r.size += len(p)
		if r.size < maxPending {
			return nil
		}
		return r.flushLines()
	})
}

// report logs what WORK reports, and keeps the progress that another run would need.
func (r *recorder) report(m wire.Message) error {
	return r.locked(func() error {
		so := &r.checkpoint.So
		m.Activity = r.masker.Mask(m.Activity)
		switch {
		case m.Prompting != nil:
			so.Turns, r.progress.Turns = m.Prompting.Turn, m.Prompting.Turn
		case m.Began != "":
			so.Conversation.ID = m.Began
		case m.TurnEnded != nil:
			so.Conversation = m.TurnEnded.Conversation
			r.progress.Usage = r.progress.Usage.Plus(m.TurnEnded.Usage)
			m.TurnEnded.Message, m.TurnEnded.Failure = "", nil
		case m.HandingBack != nil:
			so.HandBacks++
			m.HandingBack.SoFar.Mask(r.masker.Mask)
		}
		r.pending = append(r.pending, fleet.Entry{Message: &m})
		return nil
	})
}

// add includes a part in every later checkpoint.
func (r *recorder) add(part fleet.Part) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.checkpoint.Parts = append(r.checkpoint.Parts, part)
}

// saveCheckpoint uploads a checkpoint, and logs it at once.
func (r *recorder) saveCheckpoint(output wire.Output, archives fleet.Archives) error {
	return r.locked(func() error {
		r.checkpoint.Output, r.checkpoint.Archives = output, archives
		r.checkpoints++
		ref, err := fleet.PutJSON(r.noCancel, r.store, fleet.Label{Kind: fleet.CheckpointBlob, Run: r.run, Number: r.checkpoints}, r.checkpoint)
		if err != nil {
			return err
		}
		r.pending = append(r.pending, fleet.Entry{Checkpoint: ref})
		r.progress.Checkpoint = ref
		return r.flush()
	})
}

// end writes the log's last entry. It masks the worker's own secrets, which the coordinator cannot know.
func (r *recorder) end(end fleet.End) error {
	return r.locked(func() error {
		end.Done.Work.Mask(r.masker.Mask)
		texts := []*string{&end.Refusal, &end.OutputError, &end.Done.Error}
		for i := range end.Notes {
			texts = append(texts, &end.Notes[i])
		}
		if end.EarlyExit != nil {
			texts = append(texts, &end.EarlyExit.Stderr)
		}
		for _, text := range texts {
			*text = r.masker.Mask(*text)
		}
		r.pending = append(r.pending, fleet.Entry{End: &end})
		return r.flush()
	})
}
