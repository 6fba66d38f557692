package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/app/rerun"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

func (a *invocation) taskDoneCommand() *cobra.Command {
	var commit string
	var cmd *cobra.Command
	cmd = a.onTask("done", "Record that a task was done elsewhere; this approves and publishes nothing",
		func(ctx context.Context, p *project.Project, id task.ID) error {
			if commit = strings.TrimSpace(commit); commit == "" && cmd.Flags().Changed("commit") {
				return fault.Usage.Errorf("--commit is empty; name a commit, or leave it out")
			}
			return a.changed("Recorded as done:")(p.Tasks.MarkDone(ctx, id, commit))
		})
	cmd.Flags().StringVar(&commit, "commit", "", "the `SHA` that the work ends at, so that it can be reproduced")
	return cmd
}

func (a *invocation) provenanceCommand() *cobra.Command {
	var full bool
	cmd := a.onTask("provenance", "Show what a task's result came from", func(ctx context.Context, p *project.Project, id task.ID) error {
		traced, err := p.Reruns.Provenance(ctx, id)
		return showResult(a, traced, err, func() { a.out.provenance(traced, full) })
	})
	cmd.Flags().BoolVar(&full, "prompts", false, "print each prompt in full")
	return cmd
}

func (p *printer) provenance(t *rerun.Traced, full bool) {
	p.line("%s", strong(fmt.Sprintf("Provenance of task %d", t.TaskID)))
	var rows [][]string
	add := func(name, value string) { rows = append(rows, []string{name + ":", text.Safe(value)}) }
	if t.Attempt > 0 {
		add("Provider", string(t.Provider))
		add("Command", text.Line(t.Command, 200))
		add("Model", t.Model)
		add("Effort", t.Effort)
		add("Agent version", t.AgentVersion)
		for _, later := range t.Later {
			add("Then", fmt.Sprintf("%s, from attempt %d and the commit %s on", later.Name(), later.Attempt, later.From.Short()))
		}
		add("Executor", t.Executor.String())
		add("Worker", t.Worker)
		add("Image", t.Image)
		add("Image digest", t.ImageDigest)
		add("Spec hash", t.SpecHash)
	}
	if t.BaseSource != "" {
		add("Base", describeBase(t.Base, t.BaseSource))
	}
	if t.Start != t.Base {
		add("Start", string(t.Start)+" (a snapshot, with what was uncommitted)")
	} else if t.Start != "" {
		add("Start", "the base, with nothing uncommitted")
	}
	add("Result", string(t.Commit))
	if len(t.Uncommitted) > 0 {
		add("Uncommitted", fmt.Sprintf("%s, in the snapshot %s", text.Paths(text.Convert[string](t.Uncommitted), len(t.Uncommitted)), t.Result))
	}
	for _, told := range t.Told {
		add("Told", fmt.Sprintf("in attempt %d: %s", told.Attempt, text.Line(strings.Join(told.Texts, " "), 200)))
	}
	if len(t.Prompts) > 0 && !full {
		add("Prompts", fmt.Sprintf("%d; read them with: belay task provenance %d --prompts", len(t.Prompts), t.TaskID))
	}
	if t.Reproducible {
		add("Next", "belay task reproduce "+t.TaskID.String())
	}
	p.fields("  ", rows)
	p.warnings(t.Warnings...)
	if !full {
		return
	}
	for _, prompt := range t.Prompts {
		p.line("\n%s", strong(fmt.Sprintf("Attempt %d, turn %d (%s)", prompt.Attempt, prompt.Turn, prompt.Role)))
		p.verbatim(strings.TrimSuffix(text.Safe(prompt.Text), "\n"))
	}
}

func describeBase(base git.OID, source record.BaseSource) string {
	return fmt.Sprintf("%s (%s)", cmp.Or(base, "before the first commit"), source)
}
