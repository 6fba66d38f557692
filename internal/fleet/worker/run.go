package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/fleet"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// jobRun is one run of a job on this worker.
type jobRun struct {
	*worker
	*recorder
	id  fleet.JobID
	job fleet.JobSpec
	// again is true if an earlier run started a sandbox, and from is the checkpoint that this run resumes from, if any.
	again bool
	from  *fleet.Checkpoint

	cache    *cache
	box      *box.Box
	remote   *sandbox.RemoteClone
	archives fleet.Archives
	notes    []string
}

func (j *jobRun) run(ctx context.Context) (err error) {
	if err := j.findStart(ctx); err != nil {
		return err
	}
	if j.cache, err = j.fillCache(ctx); err != nil {
		return err
	}
	boxed, err := j.sandbox(ctx, j.cache, j.job.Terms)
	if err != nil {
		return err
	}
	slot, _, err := j.openSlot(strings.ToLower(rand.Text()))
	if err != nil {
		return err
	}
	j.box = slot.box
	j.remote = &sandbox.RemoteClone{Input: j.job.Input, Fill: func() error { return j.fill(ctx, slot) }}
	defer func() { j.cleanups.Go(func() { j.cleanUp(slot) }) }()
	if from := j.from; from != nil {
		j.remote.Input.Resume = &wire.Resume{Snapshot: from.Output.Snapshot, Detached: from.Output.Detached, GitState: from.Output.GitState}
	}
	clone := boxed.CloneOnWorker(j.box, j.job.Clone, j.remote)
	if j.job.Reproduces {
		clone.CacheCopy = slot.path(cacheDir)
	}
	err = j.join(sandbox.Joined{
		Worker: j.Name, Setting: boxed.Setting(), Agent: boxed.Model().Portable(), AgentVersion: boxed.AgentVersion,
		Again: j.again, Resumed: j.from != j.job.Rejected,
	})
	if err != nil {
		return err
	}
	outcome, err := j.start(ctx, clone)
	if err != nil {
		return err
	}
	return j.finish(context.Cause(ctx), clone, slot, outcome)
}

// findStart makes WORK resume from its last checkpoint. A command starts over.
func (j *jobRun) findStart(ctx context.Context) error {
	j.from, j.archives = j.job.Rejected, j.job.Archives
	if j.job.Work == nil {
		return j.locked(func() error {
			j.progress.Checkpoint = fleet.Ref{}
			return nil
		})
	}
	spec, progress := j.job.Work, j.progress
	if progress.Checkpoint != (fleet.Ref{}) {
		checkpoint, err := fleet.GetJSON[fleet.Checkpoint](ctx, j.store, progress.Checkpoint)
		if err != nil {
			return err
		}
		j.from, j.archives, spec.So = &checkpoint, checkpoint.Archives, checkpoint.So
		if spec.FollowUp, err = work.Resumed(spec.FollowUp); err != nil {
			return err
		}
	}
	spec.So.Turns = max(spec.So.Turns, progress.Turns)
	if spec.Timeout > 0 {
		spec.Timeout = max(spec.Timeout-progress.Spent, time.Nanosecond)
	}
	spec.Spent = progress.Usage
	return nil
}

// start runs the set-up, since the clone is new, and then the job itself.
func (j *jobRun) start(ctx context.Context, clone *sandbox.Clone) (box.Outcome, error) {
	if setup := j.job.Setup; setup != nil {
		output := &text.TailBuffer{Limit: work.CheckOutput}
		outcome, err := clone.Start(ctx, nil, setup, output, j.report)
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return outcome, err
		}
		if outcome.EarlyExit != nil || outcome.Error != "" || outcome.Overtime || !outcome.Exit.Passed() {
			why := fmt.Sprintf("the set-up (%s) failed in a new clone on the worker %s", text.Line(setup.Line, 200), j.Name)
			if _, err := fmt.Fprintf(j, "%s\nbelay: %s\n", output, why); err != nil {
				return outcome, err
			}
			j.notes = append(j.notes, why)
			// An agent runs all the same, since it may be the one to fix the set-up.
			if j.job.Work == nil {
				return box.Outcome{Began: true, Done: wire.Done{Error: why}}, nil
			}
		}
	}
	if j.job.WantOutput {
		j.remote.Relay = j.relay
	}
	if j.job.Work != nil {
		j.work(j.job.Work.So)
	}
	return clone.Start(ctx, j.job.Work, j.job.Exec, j, j.report)
}

func (j *jobRun) relay(m wire.Message, data io.Reader) error {
	if m.Output != nil {
		if err := j.packState(); err != nil {
			return err
		}
		return j.saveCheckpoint(*m.Output, j.archives)
	}
	var part fleet.Part
	if m.LFS != nil {
		part.Store, part.LFS = m.LFS.Store, m.LFS.ID
	}
	var err error
	part.Data, err = j.store.Put(j.noCancel, fleet.Label{Kind: fleet.DataBlob}, wire.CopyFrom(data))
	if err == nil && part.Data != (fleet.Ref{}) {
		j.add(part)
	}
	return err
}

// finish uploads what the clone still holds, and ends the log unless another run is to continue it.
// stop is why the sandbox was stopped, if it was. A box that is left dirty is kept.
func (j *jobRun) finish(stop error, clone *sandbox.Clone, slot *slot, outcome box.Outcome) (err error) {
	works := j.job.Work != nil && j.job.WantOutput
	finished := j.job.Work != nil && outcome.EarlyExit == nil && outcome.Error == "" && outcome.Work.Reason == ""
	keep := j.job.WantOutput && outcome.OutputErr != nil
	defer func() { j.box.Dirty = keep || works && err != nil && !errors.Is(err, stop) }()
	if works && outcome.OutputErr == nil && j.lost(stop) {
		// The coordinator may have deleted this run's earlier parts, so the whole tree is uploaded again.
		j.checkpoint.Parts = slices.DeleteFunc(j.checkpoint.Parts, func(part fleet.Part) bool { return part.LFS == "" })
		keep = true
		if err := clone.Collect(j.noCancel); err != nil {
			return err
		}
	}
	behind, err := j.packIgnored(outcome.IgnoredPaths)
	if err = errors.Join(err, j.packState()); err != nil {
		return err
	}
	stays := fmt.Sprintf("the worker %s keeps the clone for 30 days in %s", j.Name, slot.trash)
	if saved := outcome.Work.Saved; works && (behind || len(saved) > 0 && len(saved[0].Missing) > 0) {
		j.notes = append(j.notes, "not all files could travel, so "+stays)
		keep = true
	}
	if stop != nil && !errors.Is(stop, fleet.ErrCancelled) && !finished {
		return j.handOver(works && outcome.OutputErr == nil, stop)
	}
	end := fleet.End{
		Done: outcome.Done, Began: outcome.Began, EarlyExit: outcome.EarlyExit, Overtime: outcome.Overtime, Refused: clone.Refused,
		Cancelled: stop != nil && !finished, Archives: j.archives, Notes: j.notes,
	}
	if outcome.OutputErr != nil {
		end.OutputError = outcome.OutputErr.Error() + "; " + stays
	}
	return j.end(end)
}

// lost reports whether another run may have taken the job over.
func (j *jobRun) lost(stop error) bool {
	if stop != nil && !errors.Is(stop, fleet.ErrCancelled) && !errors.Is(stop, errHandOver) {
		return true
	}
	wanted, err := j.store.Has(j.noCancel, fleet.JobBlob)
	return err == nil && !wanted
}

// handOver writes a last checkpoint for the next run, which also has the ignored files, and returns stop.
func (j *jobRun) handOver(sent bool, stop error) error {
	for _, note := range j.notes {
		if _, err := fmt.Fprintf(j, "\nbelay: %s\n", note); err != nil {
			return err
		}
	}
	if sent {
		if err := j.saveCheckpoint(j.checkpoint.Output, j.archives); err != nil {
			return err
		}
	}
	return stop
}
