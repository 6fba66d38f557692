package sandbox

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
	"github.com/belay-run/belay/internal/work"
)

// BoxOf returns the sandbox directory that goes with a worktree.
func BoxOf(worktree string) string { return worktree + ".box" }

// Mirror is an executor for a worktree that no sandbox ever sees. The work happens in a clone. Before each start
// the clone is updated from the worktree, and with each output the worktree is updated from the clone.
// So the review, the merge queue and decisions treat it as any other worktree.
type Mirror struct {
	MirrorSpec
	clone *Clone
	// applied is the last output that was applied to the worktree.
	applied wire.Output
	// taken are the commits that the repository was last given.
	taken []git.OID
}

// MirrorSpec describes a mirror.
type MirrorSpec struct {
	Worktree *git.Repo
	// Branch is the task's own branch, and Targets are the branches that it will be merged into.
	Branch  string
	Targets []string
	Terms   wire.Terms
	// Commands run inside, and Reviewers on the host. The sandbox may not change the project's copy of their programs.
	Commands  []string
	Reviewers []string
	// Extras gives a ref in the vault, or "", and more commits that the clone needs now.
	Extras func() (git.Ref, []git.OID)
	// Remote gives the target's commit on its remote, if the task has had to merge with that.
	Remote func() git.OID
	Saving work.Saving
	Door   func() salvage.Door
	Note   func(notes ...string)
}

// Mirror opens the box beside a worktree.
func (s *Sandbox) Mirror(r MirrorSpec) (*Mirror, error) {
	b, err := box.Open(BoxOf(string(r.Worktree.Top)))
	m := &Mirror{MirrorSpec: r}
	r.Terms.Hold.Branches = s.Policy.PushableBranches(r.Targets...)
	m.clone = &Clone{Sandbox: s, Box: b, Cache: TaskCache, Terms: r.Terms, Load: m.load, Into: r.Worktree, OnOutput: m.follow, Note: r.Note}
	return m, err
}

// Loaded reports whether the clone has been made.
func (m *Mirror) Loaded() bool { return m.clone.Box.Loaded }

// ReuseHome has a new clone take dir, if that exists, as its HOME.
func (m *Mirror) ReuseHome(dir string) { m.clone.Box.EarlierHome = dir }

// Working reports whether an agent that an earlier belay started may still be at work. The next WORK then attaches to it.
func (m *Mirror) Working() bool { return m.clone.Backend.Working(m.clone) }

// Waited returns how long the mirror has waited for workers.
func (m *Mirror) Waited() time.Duration {
	if m == nil {
		return 0
	}
	return m.clone.Waited
}

// Refusal names the hosts that the last start could not reach, or is nil.
func (m *Mirror) Refusal() error { return m.clone.Refusal() }

// Collect imports the work that was still in the clone when belay was killed.
func (m *Mirror) Collect(ctx context.Context) error {
	if !m.clone.Box.Dirty {
		return nil
	}
	err := m.clone.Collect(ctx)
	if err == nil || IsUnavailable(err) || errors.Is(err, ErrBrokenClone) {
		return err
	}
	return errors.New(m.clone.describeOutputErr(err))
}

// digest identifies a tree's state. It leaves out the stash, which all worktrees share.
func digest(state scan.State) string {
	state.Stashes = nil
	return state.Digest()
}

// load returns the clone's input. It has no snapshot if the clone matches the worktree, or is ahead of it.
func (m *Mirror) load(ctx context.Context) (box.Load, string, error) {
	now, err := scan.Read(ctx, m.Worktree, nil)
	if err != nil {
		return box.Load{}, "", err
	}
	v, err := vault.Of(ctx, m.Worktree)
	if err != nil {
		return box.Load{}, "", err
	}
	saved, also := m.Extras()
	var refs []git.Ref
	for _, target := range m.Targets {
		refs = append(refs, git.BranchRef(target))
	}
	load := box.Load{From: v.View(m.Worktree), Checkout: m.Worktree, Base: now.Head, Branch: string(now.Branch), Remotes: true}
	if load.Refs, err = m.Worktree.Refs(ctx, refs...); err == nil {
		load.Also, err = m.Worktree.Existing(ctx, slices.DeleteFunc(also, func(oid git.OID) bool { return oid == "" }))
	}
	if err == nil && saved != "" {
		var tips []git.Tip
		tips, err = v.Refs(ctx, saved)
		load.Refs = append(load.Refs, tips...)
	}
	if b := m.clone.Box; err != nil || !b.Remote && (b.Dirty || b.SyncedDigest == digest(*now)) {
		return load, "", err
	}
	snapshot, err := salvage.Take(ctx, salvage.Request{State: now, Subject: "for a sandbox", MaxFile: m.Terms.MaxFile})
	load.Snapshot = snapshot.Commit
	m.applied = wire.Output{}
	return load, digest(*now), err
}

// Exec implements executor.Executor.
func (m *Mirror) Exec(ctx context.Context, command executor.Command, output io.Writer) (executor.Exit, error) {
	if m.clone.Box.Dirty {
		// The command would judge another tree than the worktree's.
		return executor.Exit{}, errors.New(m.clone.describeOutputErr(errors.New("it has not come out")))
	}
	return m.clone.Exec(ctx, command, output)
}

// Work implements executor.Executor.
func (m *Mirror) Work(ctx context.Context, spec work.Spec, observer work.Observer) (work.Result, error) {
	noCancel := context.WithoutCancel(ctx)
	reread := func(r work.Result) (work.Result, error) { return m.reread(noCancel, spec, r) }
	result, err := m.clone.Work(ctx, spec, rereadObserver{observer, reread})
	if err != nil && m.clone.Box.Remote {
		// Checkpoints may have been imported before the fleet failed.
		result, readErr := reread(result)
		return result, errors.Join(err, readErr)
	} else if err != nil {
		return result, err
	}
	if result, err = reread(result); err != nil {
		return result, err
	}
	// Done means committed here, whatever the sandbox says.
	skipped := result.Signal == task.SignalSkipped
	if report := result.Report; result.Reason == "" && (spec.Rules.Committed && report.Outstanding() || skipped && report.Changed()) {
		result.Reason, result.Why = task.UncommittedWork, "not committed: "+report.Summary()
	}
	result.Held, err = m.Pushes(noCancel)
	return result, err
}

// rereadObserver replaces the sandbox's report with the coordinator's own at each hand-back.
type rereadObserver struct {
	work.Observer
	reread func(work.Result) (work.Result, error)
}

func (r rereadObserver) HandingBack(reason task.Reason, why string, soFar work.Result) error {
	soFar, err := r.reread(soFar)
	if err != nil {
		return err
	}
	return r.Observer.HandingBack(reason, why, soFar)
}

// reread replaces the sandbox's report with one of the worktree, except for what only the clone can show.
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

// follow makes the worktree match an output. Order: put the snapshot on a
// ref, save the worktree, change it, record that the two agree.
func (m *Mirror) follow(ctx context.Context, a box.CheckedOutput) error {
	if err := m.takeCommits(ctx, a); err != nil || a.Snapshot == m.applied.Snapshot && a.Detached == m.applied.Detached {
		return err
	}
	now, err := scan.Read(ctx, m.Worktree, nil)
	if err != nil {
		return err
	}
	target, err := m.Worktree.Resolve(ctx, string(git.BranchRef(m.Targets[0])))
	if err != nil {
		return err
	}
	if err := m.guard(ctx, a.Manifest, now.Head, target); err != nil {
		return err
	}
	// The set-up sends its output before its attempt is on record, so no janitor would know that ref.
	if m.clone.Box.Dirty {
		if _, err := salvage.Keep(ctx, salvage.Snapshot{Repo: m.Worktree, Commit: a.Snapshot}, m.Saving.Next()); err != nil {
			return err
		}
	}
	opened, err := m.open(ctx, now, a.Manifest.Head)
	if err != nil {
		return err
	}
	// The reflog says whose commits they are, as it does on the host.
	why, branch := "commit: written back from the sandbox", m.Branch
	if caughtUp, err := m.Worktree.Contains(ctx, target, a.Manifest.Head); err != nil {
		return err
	} else if caughtUp {
		why = "reset: following the sandbox"
	}
	if a.Detached {
		branch = ""
	}
	m.applied.Snapshot = ""
	if err := opened.Become(ctx, a.Manifest, branch, why); err != nil {
		return err
	}
	crash.At(crash.WrittenBack)
	if now, err = scan.Read(ctx, m.Worktree, nil); err != nil {
		return err
	}
	m.applied = a.Output
	m.clone.Box.SyncedDigest = digest(*now)
	return nil
}

// takeCommits gives the repository the commits of an output that may be merged or pushed. The snapshot stays in the vault.
func (m *Mirror) takeCommits(ctx context.Context, a box.CheckedOutput) error {
	v, err := vault.Of(ctx, m.Worktree)
	if err != nil {
		return err
	}
	commits := []git.OID{a.Manifest.Head}
	for _, push := range a.Pushes {
		if push.Repo == "" && push.OID != "" && push.OID.Sound() {
			commits = append(commits, push.OID)
		}
	}
	if slices.Equal(commits, m.taken) {
		return nil
	}
	sent, err := v.Existing(ctx, commits)
	if err == nil {
		err = v.Give(ctx, m.Worktree, sent...)
	}
	if err == nil {
		m.taken = commits
	}
	return err
}

// open saves the worktree before it is overwritten. It uses a recovery ref if the worktree has changed since it last matched the clone.
func (m *Mirror) open(ctx context.Context, now *scan.State, head git.OID) (*salvage.Opened, error) {
	door := m.Door()
	door.State = now
	if digest(*now) == m.clone.Box.SyncedDigest {
		door.On = git.Ref(strings.Replace(string(m.Saving.Next()), string(m.Saving.Under), strings.TrimSuffix(string(m.Saving.Under), "/")+"-mirror/", 1))
	} else if kept, err := m.Worktree.Contains(ctx, head, now.Head); err != nil {
		return nil, err
	} else if !kept {
		// The branch is about to move, so it will not keep its commits.
		detached := *now
		detached.Branch, door.State = "", &detached
	}
	return door.OpenAll(ctx)
}
