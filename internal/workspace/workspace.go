// Package workspace answers where a task's files are: in the project's directory, there on a
// branch of its own, in a worktree, or in a sandbox that a worktree mirrors.
package workspace

import (
	"context"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// Workspace is the place of one attempt. A [Manager] opens it, which sets the attempt's Dir, Repo and Place.
// The methods are in the order that an attempt calls them. Every workspace passes the suite in contract_test.go.
type Workspace interface {
	// Baseline reads the tree before the first turn, with all that is not the task's set apart.
	// It stores that in the attempt's row, or nothing where the work cannot be checked.
	Baseline(ctx context.Context) error
	// Started follows the starting snapshots.
	Started(ctx context.Context) error
	// Describe adds the executor and the agent's version to a provenance.
	Describe(ctx context.Context, p *record.Provenance)

	// Executor runs the agent and the project's commands.
	executor.Executor
	// Excuse is told of the paths that the check command has changed, and returns what is to be stored of that.
	Excuse(changed []string) func(*store.Tx) error
	// Pushes lists the pushes that wait.
	Pushes(ctx context.Context) ([]gate.HeldPush, error)
	// Confined reports whether what runs here has no way to a remote, so that no push can get past the hold.
	Confined() bool
	// Refresh brings what is installed up to a merge that has just been checked out.
	Refresh(ctx context.Context, deltas []git.Delta) error
	// PrePush runs the pre-push hook where git will not, and blocks the push if the hook refuses it.
	PrePush(ctx context.Context, push *gate.Delivery) error

	// Salvage reads what a killed attempt has left, in place of all the calls above.
	Salvage(ctx context.Context) (work.Reading, error)

	// Leave comes before the attempt's end is recorded, and Close after that.
	// What fails in either is noted on the task, and loses no work.
	Leave(ctx context.Context, end attempt.End) Left
	Close(ctx context.Context)
}

// Left is what an attempt leaves behind in its workspace, besides what the done check reports.
type Left struct {
	// Worktree is the one that the task keeps for its next attempt, if any.
	Worktree text.Raw
	// Unimported says that a sandbox has work which the worktree lacks.
	Unimported bool
	// LandedOn is the branch that the agent switched to and committed on.
	LandedOn string
	// Pause is set if later tasks would land on that branch too.
	Pause *task.Pause
	// Branch is the one that a killed attempt began on, if another is checked out now. Commits are what it has gained.
	Branch  string
	Commits []git.Commit
}

// WithoutUntrustedHooks keeps git from running hooks on the host, if a sandboxed agent may have written them.
func WithoutUntrustedHooks(ctx context.Context, place record.Place, settings *config.Config) context.Context {
	if place.Executor != task.Host || !settings.Executor.AllowHost {
		return git.WithoutHooks(ctx)
	}
	return ctx
}

// unready is the pause for a workspace that could not be opened. No model has been called then.
func unready(a *attempt.Attempt, reason task.PauseReason, cause error, remedies ...task.Remedy) error {
	return reason.Pausef(a.Task.ID, "task %d: %s", a.Task.ID, a.Masker.Mask(cause.Error())).ThenRun(remedies...)
}
