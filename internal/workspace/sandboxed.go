package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/hold"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/backends"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
	"github.com/belay-run/belay/internal/worktree"
)

// sandboxed is a clone in a sandbox. A worktree mirrors it, so the steps read the task's work as they read any other.
type sandboxed struct {
	*inWorktree
	sandbox *sandbox.Sandbox
	mirror  *sandbox.Mirror
}

func newSandboxed(w *inWorktree, boxed *sandbox.Sandbox) *sandboxed {
	s := &sandboxed{inWorktree: w, sandbox: boxed}
	if boxed != nil {
		boxed.Caller = s.caller()
	}
	return s
}

// SandboxNeeds describes the sandbox in which a project's tasks run.
func SandboxNeeds(dir statedir.Dir, repo *git.Repo, kind task.Executor, settings *config.Config) sandbox.Needs {
	check := settings.Check
	if settings.OwnCheck {
		// The run must start without it. Its task finds out on its base.
		check = sandbox.Optional(check)
	}
	return sandbox.Needs{
		Dir: dir, Checkout: repo, Kind: kind, Agent: settings.Coder(), TeamPolicy: settings.Team.Sandbox,
		Commands: []string{sandbox.Setup(settings.Workspace.Setup, sandbox.In(dir.Root)), check},
	}
}

// readySandbox returns nil for a task that runs on the host. Unfinished work stays where it began, so that of the host may have to wait.
func (m *Manager) readySandbox(ctx context.Context, a *attempt.Attempt) (*sandbox.Sandbox, error) {
	id, kind := a.Task.ID, m.mode.Executor
	if a.Task.Work.Open || a.Row.Reopened() {
		kind = a.Place.Executor
	}
	moves := (kind == task.Host) != (m.mode.Executor == task.Host) && !a.Row.Reopened()
	switch {
	case kind == task.Host && (moves || !a.Settings.Executor.AllowHost):
		remedy := task.RunTaskOn.For(id, task.Host.String()).To("finish it there")
		if !a.Settings.Executor.AllowHost {
			remedy = task.ChangeSetting.With("executor.allow_host", "true").To("allow that")
		}
		cause := errors.New("it began on the host, and can only go on there")
		return nil, unready(a, task.BeganOnHost, cause, remedy, task.SkipTask.For(id).To("or give it up"))
	case kind == task.Host:
		return nil, nil
	case moves && m.mode.ExecutorGiven && holdsMore(a.Place.Worktree):
		// Whoever asks for the host after a refused write-back does not want the same turn again.
		return nil, unready(a, task.BeganInSandbox, errors.New("it began in a sandbox, and can only go on there"),
			task.RunTaskOn.For(id, kind.String()).To("finish it there"), task.RestartOnHost.For(id).To("or start it afresh on the host"))
	case moves:
		a.Note("it began in a sandbox, so it goes on there")
	}
	needs := SandboxNeeds(a.Home.Dir, a.Run.Checkout, kind, a.Settings)
	if a.Row.Reopened() {
		needs.Agent = agent.Config{}
	}
	boxed, err := backends.Ready(ctx, a.Settings, needs)
	if err != nil {
		return nil, unready(a, task.SandboxUnusable, err, task.Doctor.With().To("check it"))
	}
	return boxed, nil
}

func (s *sandboxed) open(ctx context.Context) error {
	tip, err := s.find(ctx)
	if err != nil {
		return err
	}
	if !s.a.Fresh {
		return s.resume(ctx, tip)
	}
	err = s.newClone(ctx, tip, "the files of a sandbox whose worktree was gone")
	if err == nil {
		err = s.prepare(ctx, true, s.setUp)
	}
	if err != nil {
		return s.abandon(ctx, setupFailed(s.a, task.WorktreeSetupFailed, err))
	}
	if err := s.sandbox.CheckClone(string(s.a.Repo.Top)); err != nil {
		return s.abandon(ctx, unready(s.a, task.SandboxLacksProgram, err))
	}
	return nil
}

// resume takes up the clone that goes with a kept worktree.
func (s *sandboxed) resume(ctx context.Context, tip git.OID) error {
	a := s.a
	if err := s.openMirror(tip); err != nil {
		return err
	}
	if a.Task.Reason == task.Interrupted && !a.State().Approved() && s.mirror.Working() {
		a.Note("its agent was still on the fleet, and belay attached to it")
		return nil
	}
	switch err := s.mirror.Collect(ctx); {
	case sandbox.IsUnavailable(err):
		return setupFailed(a, task.SandboxSetupFailed, err)
	case errors.Is(err, sandbox.ErrBrokenClone):
		a.Withdraw()
		oldFiles := fmt.Sprintf("the task goes on from its last write-back in a new sandbox, since %v; the old one's files", err)
		if err := s.newClone(ctx, tip, oldFiles); err != nil {
			return err
		}
	case err != nil:
		// The work still cannot come out, so the agent gets to mend it.
		a.Note(err.Error())
		a.Withdraw()
	}
	if s.mirror.Loaded() {
		return nil
	}
	if err := s.setUp(ctx); err != nil {
		return setupFailed(a, task.SandboxSetupFailed, err)
	}
	return nil
}

// recover also ends what a killed run left of the sandbox, and imports the work in it.
func (s *sandboxed) recover(ctx context.Context) error {
	a := s.a
	found := s.inWorktree.recover(ctx)
	if a.Place.Worktree == "" || a.Run.Checkout == nil || found != nil && !errors.Is(found, ErrGone) {
		return found
	}
	b, err := box.Open(sandbox.BoxOf(string(a.Place.Worktree)))
	if err != nil {
		return err
	}
	if err := b.Stop(ctx); err != nil {
		return err
	}
	// A remote job goes on, and the next attempt attaches to it.
	if found != nil || backends.IsRemote(a.Place.Executor) {
		return found
	}
	if err := s.collect(ctx); err != nil {
		a.Notef("the next attempt goes on with what is in the sandbox, which belay could not read now: %v", err)
	}
	return nil
}

func (s *sandboxed) collect(ctx context.Context) (err error) {
	a := s.a
	needs := sandbox.Needs{Dir: a.Home.Dir, Checkout: a.Run.Checkout, Kind: a.Place.Executor, TeamPolicy: a.Settings.Team.Sandbox}
	if s.sandbox, err = sandbox.Open(ctx, needs); err != nil {
		return err
	}
	if err := s.openMirror(a.Task.Work.Base); err != nil {
		return err
	}
	return s.mirror.Collect(ctx)
}

// newClone gives the worktree a new sandbox directory. An old one goes to the trash, and a note calls that oldFiles.
func (s *sandboxed) newClone(ctx context.Context, tip git.OID, oldFiles string) error {
	if err := s.clearSandbox(ctx, oldFiles); err != nil {
		return err
	}
	if err := s.openMirror(tip); err != nil {
		return err
	}
	if t := s.a.Task; t.Progress.Resumes || t.Reason.CutsOff() {
		s.mirror.ReuseHome(s.keptHome())
	}
	return nil
}

// openMirror makes the attempt's worktree the mirror of the sandbox. base is where a new task starts.
func (s *sandboxed) openMirror(base git.OID) (err error) {
	a, settings := s.a, s.a.Settings
	if a.Task.Work.Open {
		base = a.Task.Work.Base
	}
	prefix, err := a.Run.Checkout.Prefix(a.Home.Dir.Root)
	if err != nil {
		return err
	}
	var reviewers []string
	for _, by := range settings.Review.Everyone() {
		if settings.Review.Enabled {
			reviewers = append(reviewers, settings.AgentOf(by).Command)
		}
	}
	s.mirror, err = s.sandbox.Mirror(sandbox.MirrorSpec{
		Worktree: a.Repo, Branch: a.Place.Branch, Targets: []string{a.Place.Target, a.Place.Home()},
		Commands: []string{settings.Coder().Command, settings.Workspace.Setup, settings.Check}, Reviewers: reviewers,
		Saving: a.Saving(), Extras: s.extras, Note: a.Note,
		Remote: func() git.OID { return a.Place.Remote },
		Door:   func() salvage.Door { return a.Home.Door(settings, a.Scope(), "taking the sandbox's work") },
		Terms: wire.Terms{
			Prefix: text.Raw(prefix), Base: base, Carried: slices.Sorted(maps.Keys(a.Carried())),
			Hold: hold.Spec{Unreviewed: !settings.Review.Enabled}, MaxFile: settings.Salvage.MaxFile, Caches: settings.Workspace.Caches,
		},
	})
	return err
}

// extras are the ref and the commits that the prompts and the hooks may name.
func (s *sandboxed) extras() (git.Ref, []git.OID) {
	commits := []git.OID{s.a.Place.Remote}
	for _, d := range s.a.Gate.Plan {
		commits = append(commits, d.Commit)
	}
	return s.a.Task.Work.Saved, commits
}

func (s *sandboxed) setUp(ctx context.Context) error {
	err := s.runSetup(ctx, s.mirror, sandbox.Setup(s.a.Settings.Workspace.Setup, sandbox.In(s.a.Dir)))
	if _, exited := errors.AsType[setupExit](err); !exited {
		return err
	}
	// The set-up's notes may have named the refusal already.
	if refusal := s.mirror.Refusal(); refusal != nil && !strings.Contains(err.Error(), refusal.Error()) {
		return errors.Join(err, refusal)
	}
	return err
}

func (s *sandboxed) Describe(_ context.Context, p *record.Provenance) {
	p.Config, p.Setting, p.AgentVersion = s.sandbox.Model().Portable(), s.sandbox.Setting(), s.sandbox.AgentVersion
}

func (s *sandboxed) Work(ctx context.Context, spec work.Spec, observer work.Observer) (work.Result, error) {
	a, waited := s.a, s.mirror.Waited()
	result, err := s.mirror.Work(ctx, spec, observer)
	a.AgentTime -= s.mirror.Waited() - waited // A wait for a worker is not the agent's time.
	if err != nil || result.Reason == task.WriteBackRefused {
		return result, err
	}
	snapshot, _ := work.SnapshotOf(result.Saved, a.Repo)
	detail := a.Detail(fmt.Sprintf("written back from the %s: %s", a.Place.Executor, text.Count(result.Report.CommitCount, "commit")))
	detail.Base, detail.Head, detail.Ref = a.Base(), git.OID(result.Report.Head), snapshot.Ref
	return result, a.Home.Update(ctx, a.Event(journal.WriteBack, detail))
}

func (s *sandboxed) Exec(ctx context.Context, command executor.Command, output io.Writer) (executor.Exit, error) {
	return s.mirror.Exec(ctx, command, output)
}

func (*sandboxed) Confined() bool { return true }

func (s *sandboxed) Pushes(ctx context.Context) ([]gate.HeldPush, error) {
	if s.mirror == nil {
		return s.a.Gate.Held, nil // The clone could not be read after a kill, so those on record stand.
	}
	return s.mirror.Pushes(ctx)
}

func (s *sandboxed) Refresh(ctx context.Context, deltas []git.Delta) error {
	if !worktree.ChangesDependencies(deltas) {
		return nil
	}
	return s.setUp(ctx)
}

func (s *sandboxed) Salvage(ctx context.Context) (work.Reading, error) {
	reading, err := s.inWorktree.Salvage(ctx)
	if err == nil && s.mirror != nil {
		reading.Trees[0].Loose = append(reading.Trees[0].Loose, s.mirror.Loose()...)
	}
	return reading, err
}

func (s *sandboxed) Leave(ctx context.Context, end attempt.End) Left {
	a := s.a
	if end.Reason == task.ReviewUnavailable {
		s.explainMissingFile(end)
	} else if end.Reason == task.AgentExited && notFound().MatchString(end.Why) {
		a.Notef("the task ran in a sandbox, which has only committed files and toolchains; commit what the agent needs of the project, "+
			"and for any other file give its absolute path and add to %s: mounts: [PATH]", policy.File)
	}
	// The last report may be of the sandbox's copy, so the worktree is read again.
	s.narrowShield(ctx, func(ctx context.Context, repo *git.Repo) (*scan.State, error) { return scan.Read(ctx, repo, nil) })
	if end.Status.Finished() || a.Result.Report == nil {
		return s.keep(false)
	}
	// The clone has the conversation and the held pushes.
	unimported := holdsMore(a.Place.Worktree)
	left := s.keep(a.Result.Report.Changed() || unimported)
	left.Unimported = unimported
	return left
}

// Close hands no cache on, since a sandbox has had a part in them.
func (s *sandboxed) Close(ctx context.Context) {
	if err := s.keepHome(); err != nil {
		s.a.Notef("its conversation was not kept, so a follow-up will begin a new one: %v", err)
	}
	s.close(ctx, false)
}
