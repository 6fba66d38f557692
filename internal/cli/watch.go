package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/api"
	"github.com/belay-run/belay/internal/app/watch"
	"github.com/belay-run/belay/internal/engine"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/report"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

func (a *invocation) watchCommand() *cobra.Command {
	cmd := command("watch", "Turn labelled issues into pull requests, and follow those until they are merged", cobra.NoArgs)
	cmd.Long = "Make a task and a pull request of each open issue with the label, and follow every pull request that belay has made.\n" +
		"Failed checks, comments and conflicts go to the agent. Only the words of people who may write to the repository count.\n\n" +
		"With --once it exits with 3 if a task waits for a person, and with 1 if one has failed."
	opts, flags := watch.Options{Run: engine.Defaults()}, cmd.Flags()
	flags.StringVar(&opts.Label, "label", "belay", "take the issues that have the label `NAME`")
	flags.BoolVar(&opts.Merge, "merge", false, "merge a pull request once its checks are green and nobody requests a change")
	flags.BoolVar(&opts.Once, "once", false, "do all that is due, and exit")
	flags.DurationVar(&opts.Run.RetryWait, "retry-wait", opts.Run.RetryWait, "wait this long before trying a task, a provider or a remote again")
	flags.DurationVar(&opts.Run.TaskTimeout, "task-timeout", opts.Run.TaskTimeout, "stop an agent after this long in one attempt at a task; 0 sets no limit")
	flags.Float64Var(&opts.Run.Limit.USD, "cost-limit", 0, "let each task and each follow-up spend this many `USD`")
	flags.Var(tokenCount{&opts.Run.Limit.Tokens}, "token-limit", "let each task and each follow-up use this many tokens")
	executorFlag(cmd, &opts.Run.Executor, "where the agent and the commands run; else as the setting executor.kind says")
	opts.Run.LogLine = startedLine()
	cmd.RunE = a.inProjectAsItIs(func(ctx context.Context, p *project.Project, _ []string) error {
		opts.Run.ExecutorGiven = flags.Changed("executor")
		if !opts.Once {
			a.err.line("Watching for issues with the label %s. Stop with Ctrl-C.", strong(text.Line(opts.Label, 100)))
		}
		outcome, err := p.Watch.Watch(ctx, opts, forgeWatcher{&watcher{out: a.err}})
		if signalled, ok := errors.AsType[stopped](context.Cause(ctx)); ok {
			return exitCode(128 + int(signalled.signal))
		} else if outcome == nil || err != nil && len(outcome.PullRequests) == 0 {
			return err
		}
		return cmp.Or(err, show(a, outcome, func() { a.out.watched(outcome) }), exitForStuck(outcome.NeedPerson))
	})
	return cmd
}

func exitForStuck(tasks []watch.Stuck) error {
	if slices.ContainsFunc(tasks, func(t watch.Stuck) bool { return t.Status != task.Failed }) {
		return exitPaused
	} else if len(tasks) > 0 {
		return exitFailed
	}
	return nil
}

// forgeWatcher shows belay watch: a line for each event, and each run as it goes.
type forgeWatcher struct{ *watcher }

func (w forgeWatcher) Run(start func(engine.Observer) (*report.Summary, error)) error {
	run := &watcher{out: w.out, mode: "in a worktree, for a pull request"}
	summary, err := start(run)
	err = errors.Join(err, run.close())
	if summary != nil && summary.Pause != nil {
		w.out.needsYou(api.PauseOf(summary.Pause), nil)
	}
	return err
}

func (w forgeWatcher) Failed(err error, again time.Time) {
	w.out.warnings(fmt.Sprintf("%s\nthe next round is at %s", api.Message(err), again.Format(time.TimeOnly)))
}

func (p *printer) watched(outcome *watch.Outcome) {
	rows := [][]string{header("PULL REQUEST", "STATE", "WHY IT IS NOT MERGED")}
	for _, pull := range outcome.PullRequests {
		rows = append(rows, []string{text.Line(pull.URL, 200), string(pull.State), text.Line(pull.Waits, 200)})
	}
	if len(rows) == 1 {
		p.line("No pull request of belay's is open.")
	} else {
		p.table("", withoutEmpty(2, rows))
	}
	for _, t := range outcome.NeedPerson {
		command := "belay status"
		if t.Feature != "" {
			command = "belay -C .belay/features/" + t.Feature + " status"
		}
		p.line("Task %d is %s, and needs you: %s", t.ID, t.Outcome, strong(command))
	}
}
