package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/app/rerun"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// otherAgent adds the flags that choose another agent than the original's, and returns what reads them.
func otherAgent(cmd *cobra.Command, choices []string) func() agent.Config {
	provider := cmd.Flags().String("provider", "", "use this provider, and not the original's: "+strings.Join(choices, ", "))
	model := cmd.Flags().String("model", "", "use this model, and not the original's")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("provider", fixedChoices(choices...)))
	return func() agent.Config {
		return agent.Config{Provider: agent.Provider(strings.ToLower(strings.TrimSpace(*provider))), Model: strings.TrimSpace(*model)}
	}
}

func (a *invocation) reproduceCommand() *cobra.Command {
	again := rerun.Again{Progress: func(id task.ID, step string) { a.err.line("%s %s", faint("task "+id.String()+":"), text.Safe(step)) }}
	var all, showDiff bool
	cmd := &cobra.Command{
		Use: "reproduce ID", Short: "Run a done task again in a sandbox, and compare by tree and by tests", ValidArgsFunction: a.completing(taskChoices),
		Long: "Run a done task again in a sandbox, from its base and with its prompt. The project is not changed.\n\n" +
			"It exits with 0 for IDENTICAL (the same tree) and EQUIVALENT (the tests pass on both), 1 for\n" +
			"DIVERGENT and 3 for INCONCLUSIVE. Of several verdicts the worst counts, which is DIVERGENT.\n\n" +
			"The tests are the check command. Without one, the first of these that the original has decides: go.mod with a test\n" +
			"file, Cargo.toml, a test script in package.json, Python tests, a Makefile's test target, gradlew, mvnw, pom.xml,\n" +
			".rspec, mix.exs. A lockfile picks the tool, such as pnpm or uv.",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 || all == (len(args) == 1) {
				return errors.New("name one task, or give --all")
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&all, "all", false, "reproduce every done task")
	flags.BoolVar(&showDiff, "show-diff", false, "print the whole diff of the two changes, and not its summary")
	flags.BoolVar(&again.SkipTests, "skip-tests", false, "compare only the trees")
	flags.BoolVar(&again.NoSave, "no-save", false, "do not store the verdict")
	flags.DurationVar(&again.Timeout, "timeout", 45*time.Minute, "the limit for each reproduction")
	flags.IntVar(&again.Runs, "runs", 1, "reproduce `N` times, and count the verdicts")
	agentCommand := flags.String("command", "", "use this `CMD` as the agent, and not the original's")
	executorFlag(cmd, &again.Executor, "sandbox, container or fleet; else the fleet if the task ran there, or container if sandbox.yaml names an image")
	asked := otherAgent(cmd, agent.Names())
	cmd.RunE = a.inProject(func(ctx context.Context, p *project.Project, args []string) error {
		if flags.Changed("executor") && again.Executor == task.Host {
			return fault.Usage.Errorf("a reproduction never runs on the host; use --executor sandbox, container or fleet")
		}
		again.Agent = asked()
		again.Agent.Command = *agentCommand
		return a.reproduce(ctx, p, args, again, showDiff)
	})
	return cmd
}

// reproduce takes every done task if args names none.
func (a *invocation) reproduce(ctx context.Context, p *project.Project, args []string, again rerun.Again, showDiff bool) error {
	ids, err := toReproduce(ctx, p, args)
	if err != nil {
		return err
	}
	results, worst := []*rerun.Reproduced{}, record.Identical
	for i, id := range ids {
		result, err := p.Reruns.Reproduce(ctx, id, again)
		if err != nil {
			return err
		}
		results = append(results, result)
		if rerun.Worse(result.Verdict, worst) {
			worst = result.Verdict
		}
		if a.json {
			continue
		}
		if i > 0 {
			a.out.line("")
		}
		if err := a.out.reproduced(result, showDiff); err != nil {
			return err
		}
	}
	if len(args) > 0 {
		err = show(a, results[0], func() {})
	} else {
		err = show(a, results, func() { a.out.tally(results) })
	}
	if err == nil && worst == record.Inconclusive {
		return exitPaused
	}
	return failIf(worst == record.Divergent, err)
}

func toReproduce(ctx context.Context, p *project.Project, args []string) (ids []task.ID, err error) {
	if len(args) > 0 {
		id, err := task.ParseID(args[0])
		return []task.ID{id}, err
	}
	done, err := p.Reruns.DoneTasks(ctx)
	for _, t := range done {
		ids = append(ids, t.ID)
	}
	return ids, err
}

func likeness(verdict record.Likeness) string {
	switch verdict {
	case record.Divergent:
		return bad(string(verdict))
	case record.Inconclusive:
		return warn(string(verdict))
	default:
		return good(string(verdict))
	}
}

func counted(counts map[record.Likeness]int) string {
	var parts []string
	for _, verdict := range record.Likenesses() {
		if counts[verdict] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[verdict], likeness(verdict)))
		}
	}
	return strings.Join(parts, ", ")
}

func (p *printer) reproduced(r *rerun.Reproduced, showDiff bool) error {
	if len(r.Runs) > 0 {
		p.line("%s of task %d: %s. The worst:", text.Count(len(r.Runs), "run"), r.TaskID, counted(r.Counts))
	}
	p.line("%s  %s", likeness(r.Verdict), strong(fmt.Sprintf("task %d: %s", r.TaskID, text.Line(r.Title, 100))))
	p.line("  %s", text.Safe(r.Reason))
	p.warnings(r.Warnings...)
	var rows [][]string
	add := func(name string, so bool, format string, args ...any) {
		if so {
			rows = append(rows, []string{name + ":", text.Safe(strings.TrimSpace(fmt.Sprintf(format, args...)))})
		}
	}
	add("base", r.BaseSource != "", "%s", describeBase(r.Base, r.BaseSource))
	add("original", r.OriginalTree != "", "%s → tree %s", r.OriginalCommit, r.OriginalTree.Short())
	add("replay", r.ReplayTree != "", "%s → tree %s", r.ReplayCommit, r.ReplayTree.Short())
	add("agent", r.Executor != task.Host, "%s %s", r.Provider, r.Model)
	add("executor", r.Executor != task.Host, "%s %s", r.Executor, r.Image)
	add("took", true, "%s", time.Duration(r.Seconds*float64(time.Second)).Round(100*time.Millisecond))
	add("cost", r.Usage.USD != nil, "%s", dollars(r.Usage.USD))
	add("transcript", r.Verdict != record.Identical && r.Executor != task.Host, "%s", r.Transcript)
	p.fields("  ", rows)
	if r.Diff == "" {
		return nil
	}
	if !showDiff {
		p.block("From the original's change to the replay's (all of it: --show-diff)", strings.ReplaceAll(r.DiffStat, "\n ", "\n"))
		return nil
	}
	p.line("")
	return p.patch(func(w io.Writer) error {
		_, err := io.WriteString(w, r.Diff)
		return err
	})
}

func (p *printer) tally(results []*rerun.Reproduced) {
	counts := map[record.Likeness]int{}
	for _, r := range results {
		counts[r.Verdict]++
	}
	if len(results) == 0 {
		p.line("No task is done yet, so there is nothing to reproduce.")
	} else {
		p.line("\n%s: %s", text.Count(len(results), "task"), counted(counts))
	}
}

func (a *invocation) reproductionsCommand() *cobra.Command {
	return a.onTask("reproductions", "List the verdicts on a task's reproductions", func(ctx context.Context, p *project.Project, id task.ID) error {
		all, err := p.Reruns.Reproductions(ctx, id)
		return showResult(a, all, err, func() {
			rows := [][]string{header("ID", "WHEN", "VERDICT", "AGENT", "WARNINGS", "REASON")}
			for _, r := range all {
				rows = append(rows, []string{
					strconv.Itoa(r.ID), r.StartedAt.Local().Format("2006-01-02 15:04"), likeness(r.Verdict),
					text.Line(string(r.Provider)+" "+r.Model, 40), strconv.Itoa(len(r.Warnings)), text.Line(r.Reason, 90),
				})
			}
			a.list(rows, "Task %d has not been reproduced. Do that with: belay task reproduce %[1]d", id)
		})
	})
}

func (a *invocation) replayCommand() *cobra.Command {
	var asked func() agent.Config
	cmd := a.onTask("replay", "Send a task's prompt to a model without tools, and compare only the words",
		func(ctx context.Context, p *project.Project, id task.ID) error {
			r, err := p.Reruns.Replay(ctx, id, asked())
			return showResult(a, r, err, func() {
				a.out.line("%s %.0f%%", strong("Word overlap:"), 100*r.Overlap)
				a.out.line("%s", warn(r.Caveat))
				a.out.block("The original's answer", r.Original)
				a.out.block("The answer of "+text.Line(string(r.Provider)+" "+r.Model, 100), r.Answer)
			})
		})
	asked = otherAgent(cmd, slices.DeleteFunc(agent.Reviewers(), func(name string) bool { return name == string(agent.Command) }))
	cobra.CheckErr(cmd.MarkFlagRequired("model"))
	return cmd
}
