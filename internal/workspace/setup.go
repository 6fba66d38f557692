package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/gate/hold"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
	"github.com/belay-run/belay/internal/work"
	"github.com/belay-run/belay/internal/worktree"
)

// prepare gives a fresh worktree what git leaves out of one, and runs setUp. With offline, no submodule is cloned from a URL.
func (w *inWorktree) prepare(ctx context.Context, offline bool, setUp func(context.Context) error) error {
	a := w.a
	warnings, err := worktree.Prepare(ctx, a.Run.Checkout, a.Repo, a.Dir, offline)
	a.Note(warnings...)
	if err != nil {
		return err
	}
	if err := setUp(ctx); err != nil {
		return err
	}
	if !offline {
		a.Note(worktree.MissingHooks(a.Run.GitConfig, a.Run.Checkout, a.Repo))
	}
	return worktree.MarkReady(string(a.Repo.Top))
}

func (w *inWorktree) setUp(ctx context.Context) error {
	return w.runSetup(ctx, w.hostDir, w.a.Settings.Workspace.Setup)
}

// runSetup runs the command that installs the project's dependencies. Under the review gate it may push nothing.
func (w *inWorktree) runSetup(ctx context.Context, on executor.Executor, line string) error {
	if line == "" {
		return nil
	}
	a := w.a
	w.yield() // The command mostly waits for the network.
	command := a.Command(line, a.Settings.Workspace.SetupTimeout)
	command.Setup = true
	if a.Settings.Review.Enabled {
		command.Hold = &hold.Spec{Dir: a.HoldDir() + "-setup", Workspace: text.Raw(a.Dir), Own: a.Repo, Refuse: true}
	}
	a.ShowPhase(task.SettingUp, "$ "+text.Line(line, 200))
	if err := a.Home.Update(ctx, a.Event(journal.TaskSettingUp, a.Detail("sets up: $ "+text.Line(line, 200)))); err != nil {
		return err
	}
	a.Log.Begin(transcript.Heading{Step: transcript.Setup, Title: line})
	progress := &text.Ticker{Show: func(line string) { a.ShowPhase(task.SettingUp, line) }}
	output := &text.TailBuffer{Limit: work.CheckOutput}
	noted := len(a.Notes())
	exit, err := on.Exec(ctx, command, io.MultiWriter(a.Log, output, progress))
	if command.Hold != nil {
		err = errors.Join(err, command.Hold.Remove())
	}
	if err != nil || exit.Passed() {
		return err
	}
	// No attempt goes on record, so the pause must carry what the fence has noted.
	said := strings.Join(append([]string{text.Tail(a.Masker.Mask(output.String()), 1500)}, a.Notes()[noted:]...), "\n")
	return setupExit{strings.TrimSuffix(fmt.Sprintf("workspace.setup (%s) %s: %s", text.Line(line, 200), exit, said), ": ")}
}

// setupExit is a set-up that ran and did not pass.
type setupExit struct{ message string }

func (e setupExit) Error() string { return e.message }

// setupFailed is the pause for a set-up that could not be completed.
func setupFailed(a *attempt.Attempt, reason task.PauseReason, cause error) error {
	if sandbox.IsUnavailable(cause) {
		return Unavailable(a.Task.ID, a.Masker.Mask(cause.Error()))
	}
	return unready(a, reason, cause, task.ShowLog.For(a.Task.ID).To("see its output"), task.ChangeSetting.With("workspace.setup", "CMD").To("correct the command"))
}

// Unavailable is the pause for a task that its sandbox's backend could not run.
func Unavailable(id task.ID, why string) *task.Pause {
	return task.BackendUnavailable.Pausef(id, "task %d: %s", id, why).ThenRun(task.Doctor.With().To("check the fleet"))
}
