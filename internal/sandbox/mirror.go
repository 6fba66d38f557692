package sandbox

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// BoxOf is the directory of the box that goes with a worktree.
func BoxOf(worktree string) string { return worktree + ".box" }

// Mirror is an executor for a worktree that no sandbox ever sees. The work
// happens in a clone; before each start the clone follows the worktree, and
// with each shipment the worktree follows the clone. So the review, the merge
// queue and decisions treat it as any other.
type Mirror struct {
	Reflection
	clone *Clone
	// landed is the last shipment that the worktree has followed.
	landed wire.Shipment
}

// Reflection describes a mirror.
type Reflection struct {
	Worktree *git.Repo
	// Branch is the task's own, and Targets are those that it is for.
	Branch  string
	Targets []string
	Terms   wire.Terms
	// Commands run inside, and Reviewer on the host. The sandbox may not change the project's copy of their programs.
	Commands []string
	Reviewer string
	// Extras gives more refs, and commits, that the clone needs now.
	Extras func() ([]git.Ref, []git.OID)
	// Remote gives the target's commit on its remote, if the task has had to merge with that.
	Remote func() git.OID
	Saving work.Saving
	Door   func() salvage.Door
	Note   func(notes ...string)
}

// Mirror opens the box beside a worktree.
func (s *Sandbox) Mirror(r Reflection) (*Mirror, error) {
	b, err := box.Open(BoxOf(string(r.Worktree.Top)))
	m := &Mirror{Reflection: r}
	r.Terms.Hold.Branches = s.Policy.PushableBranches(r.Targets...)
	m.clone = &Clone{Sandbox: s, Box: b, Cache: TaskCache, Terms: r.Terms, Load: m.load, Into: r.Worktree, Arrived: m.follow, Note: r.Note}
	return m, err
}

// Loaded reports whether the clone has been made.
func (m *Mirror) Loaded() bool { return m.clone.Box.Loaded }

// Working reports whether an agent that an earlier belay started may still be at work. The next WORK then attaches to it.
func (m *Mirror) Working() bool { return m.clone.Backend.Working(m.clone) }

// Waited is how long it has waited for workers.
func (m *Mirror) Waited() time.Duration {
	if m == nil {
		return 0
	}
	return m.clone.Waited
}

// Refusal names the hosts that the last start could not reach, or is nil.
func (m *Mirror) Refusal() error { return m.clone.Refusal() }

// Collect fetches what had not come out when belay was killed.
func (m *Mirror) Collect(ctx context.Context) error {
	if !m.clone.Box.Dirty {
		return nil
	}
	err := m.clone.Collect(ctx)
	if err == nil || IsUnavailable(err) || errors.Is(err, ErrRuined) {
		return err
	}
	return errors.New(m.clone.stranded(err))
}

// digest leaves out the stash, which all worktrees share.
func digest(state scan.State) string {
	state.Stashes = nil
	return state.Digest()
}

// load leaves a clone alone that agrees with the worktree, or that is ahead of it.
func (m *Mirror) load(ctx context.Context) (box.Load, string, error) {
	now, err := scan.Read(ctx, m.Worktree, nil)
	if err != nil {
		return box.Load{}, "", err
	}
	refs, also := m.Extras()
	for _, target := range m.Targets {
		refs = append(refs, git.BranchRef(target))
	}
	load := box.Load{From: m.Worktree, Checkout: m.Worktree, Base: now.Head, Branch: string(now.Branch), Remotes: true}
	if load.Refs, err = m.Worktree.Refs(ctx, slices.DeleteFunc(refs, func(ref git.Ref) bool { return ref == "" })...); err == nil {
		load.Also, err = m.Worktree.Existing(ctx, slices.DeleteFunc(also, func(oid git.OID) bool { return oid == "" }))
	}
	if b := m.clone.Box; err != nil || !b.Remote && (b.Dirty || b.Seen == digest(*now)) {
		return load, "", err
	}
	snapshot, err := salvage.Take(ctx, salvage.Request{State: now, Subject: "for a sandbox", MaxFile: m.Terms.MaxFile})
	load.Snapshot, m.landed = snapshot.Commit, wire.Shipment{}
	return load, digest(*now), err
}

// Exec implements executor.Executor.
func (m *Mirror) Exec(ctx context.Context, command executor.Command, output io.Writer) (executor.Exit, error) {
	if m.clone.Box.Dirty {
		// The command would judge another tree than the worktree's.
		return executor.Exit{}, errors.New(m.clone.stranded(errors.New("it has not come out")))
	}
	return m.clone.Exec(ctx, command, output)
}

// Work implements executor.Executor.
func (m *Mirror) Work(ctx context.Context, spec work.Spec, observer work.Observer) (work.Result, error) {
	steady := context.WithoutCancel(ctx)
	result, err := m.clone.Work(ctx, spec, rereading{observer, func(soFar work.Result) (work.Result, error) { return m.reread(steady, spec, soFar) }})
	if err != nil && m.clone.Box.Remote {
		// Checkpoints may have landed before the fleet let go.
		result, readErr := m.reread(steady, spec, result)
		return result, errors.Join(err, readErr)
	} else if err != nil {
		return result, err
	}
	if result, err = m.reread(steady, spec, result); err != nil {
		return result, err
	}
	// Done means committed here, whatever the sandbox says.
	skipped := result.Signal == work.SignalSkipped
	if report := result.Report; result.Reason == "" && (spec.Rules.Committed && report.Outstanding() || skipped && report.Changed()) {
		result.Reason, result.Why = task.UncommittedWork, "not committed: "+report.Summary()
	}
	result.Held, err = m.Pushes(steady)
	return result, err
}

// rereading gives an observer the coordinator's own reading at a hand-back.
type rereading struct {
	work.Observer
	reread func(work.Result) (work.Result, error)
}

func (r rereading) HandingBack(reason task.Reason, why string, soFar work.Result) error {
	soFar, err := r.reread(soFar)
	if err != nil {
		return err
	}
	return r.Observer.HandingBack(reason, why, soFar)
}

// reread replaces the sandbox's report by one of the worktree, but for what only the clone shows.
func (m *Mirror) reread(ctx context.Context, spec work.Spec, r work.Result) (work.Result, error) {
	reading, err := work.Read(ctx, spec.Dir, spec.Baseline, donecheck.Options{})
	if err != nil {
		return r, err
	}
	if inside, own := r.Report, reading.Report; inside != nil {
		own.Operation, own.OffBranch, own.Elsewhere = inside.Operation, inside.OffBranch, inside.Elsewhere[:min(len(inside.Elsewhere), donecheck.MaxListed)]
		for _, note := range inside.Notes[:min(len(inside.Notes), donecheck.MaxListed)] {
			own.Notes = append(own.Notes, text.Line(note, 1000))
		}
		if n := min(len(inside.Stashes), donecheck.MaxListed); n > 0 {
			own.Stashes, own.StashCount = inside.Stashes[:n], max(inside.StashCount, n)
		}
		if n := min(len(inside.Stray), donecheck.MaxListed); n > 0 {
			own.Stray, own.StrayCount = inside.Stray[:n], max(inside.StrayCount, n)
		}
	}
	r.Report, r.Carry = reading.Report, spec.Baseline.Next(int(spec.TaskID), reading.Report)
	reading.Trees[0].Loose = append(reading.Trees[0].Loose, m.Loose()...)
	if r.Saved, err = reading.Save(ctx, m.Saving.Next(), "written back from a sandbox", m.Saving.MaxFile, spec.Saved); err != nil {
		r.Saved, r.Unsaved, r.Notes = spec.Saved, true, append(r.Notes, "the work could not be saved: "+err.Error())
	} else {
		r.Saved[0].Missing = slices.Concat(r.Saved[0].Missing, m.clone.Box.Missing)
	}
	return r, nil
}

// Loose lists the clone's stashes, and its commits that HEAD may not reach.
func (m *Mirror) Loose() []git.OID {
	loose := slices.Clone(m.clone.Box.Loose)
	for _, push := range m.clone.Box.Pushes {
		if push.OID.Sound() {
			loose = append(loose, push.OID)
		}
	}
	return loose
}
