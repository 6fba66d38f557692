package cli

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/api"
	"github.com/belay-run/belay/internal/app/history"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/undo"
)

// maxListed is how many changes are printed after they were made. A dry run prints them all.
const maxListed = 30

func (a *invocation) history() history.Handler { return history.Handler{Dir: a.dir, Actor: a.by()} }

func (a *invocation) undoCommand() *cobra.Command {
	var request history.Request
	cmd := command("undo", "Take back the last run, do, wrap or turn", cobra.NoArgs)
	cmd.Long = "Take back the last run, do, wrap or turn of a conversation: files, index, refs, stashes and git's settings.\n" +
		"What you have done since is kept. Pushed commits are never rewritten: they get a revert commit, which you push."
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("run") && request.Run < 1 {
			return fault.Usage.Errorf("--run needs the number of a run; see them with: belay history")
		}
		return a.undone(a.history().Undo(cmd.Context(), request))
	}
	cmd.Flags().IntVar((*int)(&request.Run), "run", 0, "take back the run with this `ID`")
	cmd.Flags().Var(taskID{&request.Task}, "task", "take back only the task with this id")
	cmd.MarkFlagsMutuallyExclusive("run", "task")
	addUndoFlags(cmd, &request)
	return cmd
}

func (a *invocation) redoCommand() *cobra.Command {
	var request history.Request
	cmd := command("redo", "Take back the last undo", cobra.NoArgs)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return a.undone(a.history().Redo(cmd.Context(), request)) }
	addUndoFlags(cmd, &request)
	return cmd
}

func addUndoFlags(cmd *cobra.Command, request *history.Request) {
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "show what would change, and change nothing")
	cmd.Flags().BoolVar(&request.Force, "force", false, "overwrite your later changes where they conflict, after saving them")
}

// undone prints the outcome of an undo or a redo. A program gets that after a conflict too.
func (a *invocation) undone(o *history.Outcome, err error) error {
	if err != nil && (o == nil || !errors.Is(err, undo.ErrConflict) || !a.json && !o.DryRun) {
		return err
	}
	return cmp.Or(show(a, o, func() { a.out.undone(o) }), err)
}

func (p *printer) undone(o *history.Outcome) {
	did := map[undo.Kind]string{undo.Undo: "Undid", undo.Redo: "Redid", undo.Recover: "Put back what was lost in"}[o.Kind]
	changes := o.Changes[:min(len(o.Changes), maxListed)]
	if o.DryRun {
		did, changes = "Would "+string(o.Kind), o.Changes
	}
	p.line("%s %s", strong(did), text.Safe(o.What))
	var rows [][]string
	for _, change := range changes {
		rows = append(rows, []string{string(change.Action), faint(string(change.Thing)), text.Path(string(change.Name))})
	}
	p.table("  ", rows)
	if more := len(o.Changes) - len(changes); more > 0 {
		p.line("  and %d more", more)
	} else if len(changes) == 0 {
		p.line("  nothing in the repository needs to change")
	}
	if len(o.Unsaved) > 0 {
		p.warnings("belay has no copy of " + text.Names(o.Unsaved) + ", which the vault leaves out")
	}
	if len(o.Unseen) > 0 {
		p.warnings(text.Names(o.Unseen) + " is still as the agent left it, since that is not in .git")
	}
	if len(o.Remade) > 0 {
		p.warnings(text.Names(o.Remade) + " is gone; belay does not save caches and build output")
	}
	if len(o.Kept) > 0 {
		how := "belay redo; belay undo --force"
		if o.DryRun {
			how = "belay undo --force"
		}
		p.warnings(text.Names(o.Kept) + " changed after the agent had stopped, and so stays as it is; to take that back too: " + how)
	}
	if !o.DryRun {
		p.afterUndo(o)
	} else if len(o.Conflicts) > 0 {
		p.line("%s %s", warn("Conflicts with later changes to:"), text.Names(o.Conflicts))
	}
}

func (p *printer) afterUndo(o *history.Outcome) {
	var ways []api.Way
	if len(o.Conflicts) > 0 {
		p.line("%s %s", warn("Saved, and then overwritten:"), text.Names(o.Conflicts))
	}
	for _, ref := range o.Saved {
		ways = append(ways, api.Way{To: "your uncommitted work as it was", Command: api.Command(task.ShowSaved.With(string(ref)))})
	}
	if len(o.Reverted) > 0 {
		p.line("%s got a revert commit, since its commits are pushed or others build on them. Pushing that is up to you.", text.Names(o.Reverted))
	}
	if o.Trash != "" {
		ways = append(ways, api.Way{To: "what was in the way, kept for 30 days", Command: o.Trash})
	}
	undone := slices.DeleteFunc(slices.Clone(o.Tasks), func(id task.ID) bool { return slices.Contains(o.FollowUps, id) })
	if o.Kind == undo.Undo && len(undone) > 0 {
		p.line("Now undone: task %s", task.Join(undone, ", "))
		ways = append(ways, api.Way{To: "run one again", Command: api.Command(task.ResetTask.For(undone[0]))})
	}
	if o.Kind == undo.Undo && len(o.FollowUps) > 0 {
		p.line("Done as before its follow-up: task %s", task.Join(o.FollowUps, ", "))
	}
	if o.Kind == undo.Undo {
		ways = append(ways, api.Way{To: "change your mind", Command: "belay redo"})
	}
	p.remedies(ways)
}

func (a *invocation) historyCommand() *cobra.Command {
	cmd := command("history", "List the runs and turns that can be undone", cobra.NoArgs)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		entries, err := a.history().List(cmd.Context())
		return showResult(a, entries, err, func() {
			rows := [][]string{header("RUN", "WHEN", "KIND", "TASK", "WHAT")}
			for _, entry := range entries {
				rows = append(rows, historyRows(entry)...)
			}
			a.list(rows, "Nothing has happened here that could be undone.")
		})
	}
	return cmd
}

func historyRows(entry history.Entry) (rows [][]string) {
	what := func(title string, undone bool) string {
		if undone {
			return text.Line(title, 80) + warn(" (undone)")
		}
		return text.Line(title, 80)
	}
	if entry.Run == 0 {
		return [][]string{{"-", humanize.Time(entry.Time), string(entry.Kind), "-", what(entry.Title, entry.Undone)}}
	}
	lead := []string{strconv.Itoa(int(entry.Run)), humanize.Time(entry.Time), string(entry.Kind)}
	for _, t := range entry.Tasks {
		rows = append(rows, append(lead, t.ID.String(), what(t.Title, t.Undone)))
		lead = []string{"", "", ""}
	}
	return rows
}
