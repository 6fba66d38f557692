package cli

import (
	"context"
	"io"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/app/deinit"
	"github.com/belay-run/belay/internal/app/saved"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/text"
)

func (a *invocation) salvageCommand() *cobra.Command {
	refs := a.completing(func(ctx context.Context, p *project.Project) (choices []string, err error) {
		saved, err := p.Saved.List(ctx, false)
		for _, s := range saved {
			choices = append(choices, string(s.Ref)+"\t"+text.Line(s.Subject, 60))
		}
		return choices, err
	})
	var all, force bool
	var branch string
	list := command("list", "List the recovery refs", cobra.NoArgs)
	list.Aliases = []string{"ls"}
	list.RunE = func(cmd *cobra.Command, args []string) error {
		if !deinit.HasProject(a.dir) {
			saved, err := a.history().Saved(cmd.Context(), all)
			return a.listSaved("", saved, err)
		}
		return a.inProject(func(ctx context.Context, p *project.Project, _ []string) error {
			saved, err := p.Saved.List(ctx, all)
			return a.listSaved(p.Root(), saved, err)
		})(cmd, args)
	}
	list.Flags().BoolVar(&all, "all", false, "also list starting snapshots, checkpoints and results")
	restore := command("restore REF", "Put saved work back into the tree, or onto a new branch", cobra.ExactArgs(1))
	restore.ValidArgsFunction = refs
	restore.RunE = a.inProject(func(ctx context.Context, p *project.Project, args []string) error {
		return a.done(p.Saved.Restore(ctx, args[0], branch, force))
	})
	// A script's unset variable must not turn "leave the tree alone" into its opposite.
	restore.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("branch") && branch == "" {
			return fault.Usage.Errorf("--branch needs a name")
		}
		return nil
	}
	restore.Flags().StringVar(&branch, "branch", "", "make the branch `NAME`, and leave the tree alone")
	restore.Flags().BoolVar(&force, "force", false, "overwrite edits that are in the way, after saving what can be saved")
	cmd := group("salvage", "Find and restore saved work", list, restore,
		&cobra.Command{
			Use: "show REF", Short: "Show what a snapshot holds", Args: cobra.ExactArgs(1), ValidArgsFunction: refs, RunE: a.inProject(a.showSaved),
		},
		&cobra.Command{Use: "now", Short: "Save all uncommitted and unpushed work on a recovery ref", Args: cobra.NoArgs, RunE: a.inProject(a.salvageNow)},
		&cobra.Command{
			Use: "push [REF]", Short: "Push one recovery ref, or all, unreviewed; they may hold secrets", Args: cobra.MaximumNArgs(1),
			ValidArgsFunction: refs, RunE: a.inProject(a.pushSaved),
		},
		&cobra.Command{
			Use: "drop REF", Short: "Delete a recovery ref", Args: cobra.ExactArgs(1), ValidArgsFunction: refs,
			RunE: a.inProject(func(ctx context.Context, p *project.Project, args []string) error {
				saved, err := p.Saved.Drop(ctx, args[0])
				return showResult(a, saved, err, func() { a.out.line("Dropped %s (was %s)", saved.Ref, saved.Commit) })
			}),
		},
	)
	cmd.Long = "Find and restore saved work. A REF is a whole ref, its last part, or six or more digits of its commit."
	return cmd
}

// listSaved prints the snapshots of the project at root, or of a repository without one.
func (a *invocation) listSaved(root string, saved []salvage.Saved, err error) error {
	return showResult(a, saved, err, func() {
		rows := [][]string{header("REF", "WHEN", "WHAT")}
		for _, s := range saved {
			what := text.Line(s.Subject, 80)
			if root != "" && len(s.Dir) > len(root) {
				what += faint(" in " + text.Path(s.Dir[len(root)+1:]))
			}
			if !s.Complete {
				what += bad(" INCOMPLETE")
			}
			rows = append(rows, []string{string(s.Ref), humanize.Time(s.Time), what})
		}
		a.list(rows, "No work is waiting on a recovery ref.")
	})
}

func (a *invocation) showSaved(ctx context.Context, p *project.Project, args []string) error {
	c, err := p.Saved.Contents(ctx, args[0])
	if err != nil {
		return err
	}
	value := &struct {
		*saved.Contents
		Diff string `json:"diff"`
	}{Contents: c}
	return showWithDiff(a, value, &value.Diff, func() {
		a.out.line("%s\n%s, %s", strong(string(c.Ref)), text.Safe(c.Subject), humanize.Time(c.Time))
		for _, file := range c.Files {
			a.out.line("  %s %s", file.Code, text.Path(string(file.Path)))
		}
		a.out.commits("Commits and stashes that this branch lacks (git cherry-pick, git stash apply):", c.Commits)
		if len(c.Commits) > 0 {
			a.out.verbatim("  If git no longer has them: " + text.Safe(text.ShellLine([]string{"git", "fetch", c.Vault, string(c.Ref)})))
		}
		a.out.commits("The task's commits that this branch has:", c.OnBranch)
		a.out.incomplete(c.Missing)
		a.out.line("")
	}, func(w io.Writer) error { return c.WriteDiff(ctx, w) })
}

func (p *printer) commits(heading string, commits []git.Commit) {
	if len(commits) > 0 {
		p.line("%s", heading)
	}
	for _, commit := range commits {
		p.line("  %s %s", commit.OID.Short(), text.Line(commit.Subject, 100))
	}
}

func (p *printer) incomplete(missing []salvage.Gap) {
	if len(missing) > 0 {
		p.line("%s could not save %s", bad("INCOMPLETE:"), text.Safe(salvage.DescribeGaps(missing)))
	}
}

func (a *invocation) salvageNow(ctx context.Context, p *project.Project, _ []string) error {
	all, err := p.Saved.SalvageNow(ctx, saved.Scope{})
	err = showResult(a, all, err, func() {
		if len(all) == 0 {
			a.err.line("Nothing to save: no change is uncommitted, and no commit unpushed.")
		}
		for _, s := range all {
			a.out.line("%s", s.Ref)
			a.err.incomplete(s.Missing)
		}
	})
	return failIf(slices.ContainsFunc(all, func(s saved.Salvaged) bool { return !s.Complete }), err)
}

func (a *invocation) pushSaved(ctx context.Context, p *project.Project, args []string) error {
	pushed, err := p.Saved.Push(ctx, append(args, "")[0])
	err = showResult(a, pushed, err, func() {
		if len(pushed) == 0 {
			a.err.line("There is no recovery ref to push.")
		}
		for _, one := range pushed {
			if one.Error != "" {
				a.err.line("%s %s was not pushed, and is kept here: %s", bad("belay:"), one.Ref, text.Safe(one.Error))
			} else {
				a.out.line("Pushed %s", text.Safe(one.Branch))
			}
		}
	})
	return failIf(slices.ContainsFunc(pushed, func(one saved.Pushed) bool { return one.Error != "" }), err)
}
