package run

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/gate/hold"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
	"github.com/belay-run/belay/internal/worktree"
)

var correctSetup = task.Way{To: "correct the command", Command: "belay config set workspace.setup CMD"}

// keptWorktree opens the worktree that the task left its work in. It returns nil if there is none any more.
func (a *attempt) keptWorktree(ctx context.Context) (*git.Repo, error) {
	kept := string(a.place.Worktree)
	if kept == "" {
		return nil, nil
	}
	repo, err := a.poolOf(kept).Open(ctx, kept)
	if !errors.Is(err, git.ErrNotRepository) {
		return repo, err
	}
	a.note("the task's worktree was gone, so it gets a new one")
	if saved := a.task.Work.Saved; saved != "" {
		a.note("what the old one held is saved at " + string(saved))
	}
	a.recycle(ctx, kept, false)
	a.place.Worktree = ""
	return nil, nil
}

func (a *attempt) openWorktree(ctx context.Context, tip git.OID) error {
	need := worktree.Need{Task: a.task.ID, Branch: a.place.Branch, Commit: tip, Caches: a.settings.Workspace.Caches}
	others, err := store.Read(ctx, a.Store, (*store.Tx).OpenTasks)
	if err != nil {
		return err
	}
	for _, other := range others {
		if other.ID != a.task.ID {
			need.Claimed = append(need.Claimed, other.Place.Worktree)
		}
	}
	a.observer.Progress(Progress{a.task.ID, a.task.Title, task.SettingUp, a.row.Started, "", a.spending()})
	pool, err := a.Pool(a.checkout, a.settings)
	if err != nil {
		return a.unready("no worktree could be made", err)
	}
	repo, err := pool.Acquire(ctx, need)
	if err != nil {
		return a.unready("no worktree could be made", err)
	}
	crash.At(crash.WorktreeLocked)
	a.fresh, a.place.Worktree = true, repo.Top
	if err = a.moveInto(repo); err == nil {
		err = a.openSandbox(ctx, tip, "the files of a sandbox whose worktree was gone")
	}
	if err == nil {
		err = a.furnish(ctx)
	}
	if err != nil {
		a.vacate(context.WithoutCancel(ctx), string(repo.Top), false)
		return a.setUpFailed("the worktree's set-up failed", err)
	}
	if !a.isolated() {
		return nil
	}
	if err := a.sandbox.CheckClone(string(repo.Top)); err != nil {
		a.vacate(context.WithoutCancel(ctx), string(repo.Top), false)
		return a.unready("the sandbox lacks a program", err)
	}
	return nil
}

func (a *attempt) setUpFailed(reason string, cause error) error {
	if unserved(cause) {
		return a.unready(fleetReason, cause, checkFleet)
	}
	return a.unready(reason, cause, correctSetup)
}

func (r *runner) poolOf(path string) worktree.Pool {
	return worktree.Pool{Repo: r.checkout, Root: filepath.Dir(path)}
}

// moveInto makes repo the attempt's working tree.
func (a *attempt) moveInto(repo *git.Repo) error {
	prefix, err := a.checkout.Prefix(a.Dir.Root)
	a.repo, a.dir = repo, repo.Path(text.Raw(prefix))
	return err
}

func (a *attempt) furnish(ctx context.Context) error {
	warnings, err := worktree.Prepare(ctx, a.checkout, a.repo, a.dir, a.isolated())
	if a.note(warnings...); err == nil {
		err = a.setUp(ctx, io.Discard)
	}
	if err != nil {
		return err
	}
	if !a.isolated() {
		a.note(worktree.MissingHooks(a.gitConfig, a.checkout, a.repo))
	}
	return worktree.MarkReady(string(a.repo.Top))
}

// setUp runs workspace.setup. Under the review gate it may push nothing.
func (a *attempt) setUp(ctx context.Context, log io.Writer) error {
	line := a.settings.Workspace.Setup
	if a.isolated() {
		line = sandbox.Setup(line, sandbox.In(a.dir))
	}
	if line == "" {
		return nil
	}
	// The command mostly waits for the network.
	if a.started != nil {
		a.started()
	}
	command := executor.Command{Line: line, Project: a.Dir.Root, Dir: a.dir, TaskID: a.task.ID, Attempt: a.row.Number, Timeout: a.settings.Workspace.SetupTimeout, Setup: true}
	if a.settings.Review.Enabled {
		command.Hold = &hold.Spec{Dir: a.holdDir() + "-setup", Workspace: text.Raw(a.dir), Own: a.repo, Refuse: true}
	}
	a.observer.Progress(Progress{a.task.ID, a.task.Title, task.SettingUp, a.row.Started, "$ " + text.Line(line, 200), a.spending()})
	output := &text.TailBuffer{Limit: work.CheckOutput}
	exit, err := a.executor.Exec(ctx, command, io.MultiWriter(log, output))
	if command.Hold != nil {
		err = errors.Join(err, command.Hold.Remove())
	}
	if err == nil && !exit.Passed() {
		err = errors.New(strings.TrimSuffix(fmt.Sprintf("workspace.setup (%s) %s: %s", text.Line(line, 200), exit, text.Tail(a.masker.Mask(output.String()), 1500)), ": "))
		if a.mirror != nil {
			err = errors.Join(err, a.mirror.Refusal())
		}
	}
	return err
}

// notFound is how shells and interpreters say that a script is not there.
var notFound = text.Pattern(`(?i)no such file|not found|can(not|'t) (open|find)`)

// noteMissingScript explains why a command that works in the project may not in a worktree.
func (a *attempt) noteMissingScript() {
	if r := a.result; a.place.Worktree != "" && (r.Reason == task.AgentExited || r.Reason == task.ReviewUnavailable) && notFound().MatchString(r.Why) {
		if a.isolated() && r.Reason == task.AgentExited {
			a.note("the task ran in a sandbox, which has only committed files and toolchains; commit what the agent needs of the project, and for any other file give its absolute path and add to " + policy.File + ": mounts: [PATH]")
			return
		}
		a.note("the task ran in a worktree, which has only committed files; if a command names any other, give its absolute path (see: belay config show)")
	}
}
