package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/engine"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/preflight"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/sandbox/backends"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// usualJobs is how many tasks run at a time where no number is given.
const usualJobs = 4

// modeFlags adds the flags that say where tasks run, and returns what puts them into opts.
func modeFlags(cmd *cobra.Command, opts *engine.Options) func(context.Context, *project.Project) error {
	flags := cmd.Flags()
	flags.IntVarP(&opts.Jobs, "jobs", "j", 1, "run `N` tasks at a time, each in a worktree of its own")
	flags.Lookup("jobs").DefValue = "0"
	worktrees := flags.Bool("worktree-parallel", false,
		"run tasks side by side, each in a worktree: as many as -j or the setting max_concurrent_tasks says, or 4")
	branches := flags.Bool("git", false, "switch this directory to a new branch for each task, and merge that into your branch once the task is done")
	shared := flags.Bool("shared-tree", false, "run tasks side by side in this directory, without checking that their work is committed")
	flags.BoolVar(&opts.MultiAgent, "multi-agent", false, "have an architect, a coder and a reviewer work on each task in turn")
	executorFlag(cmd, &opts.Executor,
		"where the agent and the commands run: "+strings.Join(task.Executors(), ", ")+"; else as the setting executor.kind says")
	return func(ctx context.Context, p *project.Project) error {
		settings, err := p.Config(ctx)
		if err != nil {
			return err
		}
		opts.ExecutorGiven = flags.Changed("executor")
		numbered := flags.Changed("jobs")
		if !numbered && (*worktrees || *shared) {
			opts.Jobs = cmp.Or(settings.MaxJobs, usualJobs)
		}
		switch {
		case *shared && (*worktrees || *branches) || *branches && (*worktrees || opts.Jobs > 1):
			return fault.Usage.Errorf("--git, --shared-tree and worktrees are three ways to run; choose one")
		case *shared:
			opts.Isolation = task.SharedTree
		case *branches:
			opts.Isolation = task.OwnBranch
		case *worktrees || numbered:
			opts.Isolation = task.OwnWorktree
		}
		return nil
	}
}

// inheritMode puts a run into the mode of the last one, while that has a task unfinished and no flag chooses another.
func (a *invocation) inheritMode(ctx context.Context, p *project.Project, cmd *cobra.Command, opts *engine.Options) error {
	last, err := p.Runs.Unfinished(ctx, opts.Only)
	if err != nil || last.ID == 0 {
		return err
	}
	settings, err := p.Config(ctx)
	if err != nil {
		return err
	}
	given := cmd.Flags().Changed
	chosen := slices.ContainsFunc([]string{"executor", "jobs", "worktree-parallel", "git", "shared-tree", "pr"}, given)
	opts.RunMode = opts.GoOn(*last.Mode, chosen, settings.Executor.Isolates())
	switch {
	case !chosen:
		opts.GoesOn = last.ID
		if !given("multi-agent") {
			opts.MultiAgent = last.Mode.MultiAgent
		}
		if flags := opts.Flags(); len(flags) > 0 {
			a.err.line("Run %d is unfinished, so this one goes on in its mode: %s", last.ID, strong(strings.Join(flags, " ")))
		}
	case opts.Executor != task.Host && !given("executor"):
		a.err.line("Run %d is unfinished, so its tasks stay in the %s. To leave that, add: %s", last.ID, opts.Executor, strong("--executor host"))
	}
	if last.Mode.PullRequest && !opts.PullRequest {
		a.err.warnings(fmt.Sprintf("run %d was for a pull request, and this one is not; to go on with that one, add --pr", last.ID))
	}
	return nil
}

// executorName is a flag that names an executor.
type executorName struct{ kind *task.Executor }

func (f executorName) Type() string           { return "NAME" }
func (f executorName) String() string         { return string(*f.kind) }
func (f executorName) Set(value string) error { return f.kind.UnmarshalText([]byte(value)) }

func executorFlag(cmd *cobra.Command, kind *task.Executor, help string) {
	cmd.Flags().Var(executorName{kind}, "executor", help)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("executor", fixedChoices(task.Executors()...)))
}

// inMode returns the settings as a run's mode enforces them, and says where its tasks run.
func inMode(opts engine.Options, settings *config.Config) (*config.Config, string) {
	enforced, atOnce := preflight.Enforced(opts.RunMode, settings), text.Count(opts.Jobs, "task")+" at a time"
	into := ", merged into the current branch"
	if opts.Propose != "" {
		into = ", merged into " + opts.Propose + " for a pull request"
	}
	if backends.IsRemote(opts.Executor) {
		return enforced, atOnce + ", on the workers of the queue " + settings.Fleet.Queue + into
	} else if opts.Executor != task.Host {
		return enforced, atOnce + ", each in a " + opts.Executor.String() + into
	}
	return enforced, map[task.Isolation]string{
		task.OwnWorktree: atOnce + ", each in a worktree" + into,
		task.OwnBranch:   "each task on a branch" + into,
		task.SharedTree:  atOnce + " in this directory; " + warn("tasks that overlap are not checked"),
	}[opts.Isolation]
}
