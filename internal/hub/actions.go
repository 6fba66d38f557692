package hub

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/app/status"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/seen"
	"github.com/belay-run/belay/internal/task"
)

// place is a project or a feature as one caller has it.
type place struct {
	Project string
	Role    access.Role
	// Several says that the caller has other projects too.
	Several bool
}

// May reports whether the caller has a permission.
func (p place) May(needs access.Permission) bool { return p.Role.May(needs) }

// URL is an address in this project. query is names and values by turns.
func (p place) URL(address string, query ...string) string {
	values := url.Values{}
	if p.Several || strings.Contains(p.Project, "/") {
		values.Set("project", p.Project)
	}
	for pair := range slices.Chunk(query, 2) {
		if pair[1] != "" {
			values.Set(pair[0], pair[1])
		}
	}
	return strings.TrimSuffix(address+"?"+values.Encode(), "?")
}

// TaskURL is the address of a task's page.
func (p place) TaskURL(id task.ID) string { return p.URL("/tasks/" + id.String()) }

// action is a button. It posts Body to API, opens Dialog or leads to Link. The first two are refused unless their subject is still at Version.
type action struct {
	Label string
	// Of names its subject, for those who hear a button without its row.
	Of                      string
	API, Body, Dialog, Link string
	Version                 seen.Version
	// Confirm, if set, is a question that the user must answer with yes before the action is sent.
	Confirm string
	Primary bool

	// remedy is the one that it carries out. It is offered only if offered, and to those with needs.
	remedy  task.Action
	needs   access.Permission
	offered bool
}

// offer keeps those of actions that apply and that the caller may take.
func (p place) offer(of string, version seen.Version, actions ...action) []action {
	actions = slices.DeleteFunc(actions, func(a action) bool { return !a.offered || !p.May(a.needs) })
	for i := range actions {
		actions[i].Of, actions[i].Version = of, version
	}
	return actions
}

// OnTask lists all that can be done to a task, the likeliest first.
func (p place) OnTask(t *record.Task) []action {
	post := func(verb string) string { return p.URL(fmt.Sprintf("/api/tasks/%d/%s", t.ID, verb)) }
	dialog := func(name string) string { return p.URL(fmt.Sprintf("/tasks/%d/dialogs/%s", t.ID, name)) }
	running := t.Status == task.InProgress
	skip := action{Label: "Skip", API: post("skip"), remedy: task.SkipTask, needs: access.TaskChange, offered: !running && !t.Status.Finished()}
	reset := action{Label: "Reset", API: post("reset"), remedy: task.ResetTask, needs: access.TaskChange}
	reset.offered = !running && t.Reason != task.NeedsInput && (t.Attempts > 0 || t.Status != task.Pending)
	if t.FollowsUp() {
		skip.Confirm = "Give the follow-up up, and keep the earlier result?"
	} else if t.Work.Open {
		skip.Confirm = fmt.Sprintf("Give task %d in %s up? Its work stays where it is, and counts as yours.", t.ID, p.Project)
	}
	if t.Status == task.Done {
		reset.Confirm = "Have the task done again? Its commits stay."
	}
	return p.offer("task "+t.ID.String(), t.Version,
		action{
			Label: tellLabel(t) + "…", Dialog: dialog("tell"), Primary: t.Reason == task.NeedsInput, remedy: task.TellTask,
			needs: access.TaskChange, offered: t.Wraps == nil && t.Status != task.Skipped && t.Status != task.Undone,
		},
		action{Label: "Stop", API: post("stop"), needs: access.RunStop, offered: running && t.Wraps == nil},
		action{Label: "Approve anyway…", Dialog: dialog("approve"), remedy: task.Overrule, needs: access.ReviewOverrule, offered: t.Overrulable()},
		action{Label: "Review again", API: post("review/retry"), remedy: task.RetryReview, needs: access.RunStart, offered: t.Reopens()},
		reset,
		action{Label: "Set aside", API: post("set-aside"), remedy: task.SetAside, needs: access.TaskChange, offered: !running && t.Work.Open},
		action{Label: "Disown…", Dialog: dialog("disown"), remedy: task.Disown, needs: access.TaskChange, offered: t.CanBeDisowned()},
		skip,
		action{Label: "Edit…", Dialog: dialog("edit"), remedy: task.EditDependencies, needs: access.TaskChange, offered: !running},
		action{Label: "Undo…", Dialog: dialog("undo"), remedy: task.UndoRun, needs: access.HistoryUndo, offered: !running && t.Attempts > 0 && t.Status != task.Undone},
	)
}

func tellLabel(t *record.Task) string {
	if t.Reason == task.NeedsInput {
		return "Answer"
	}
	return cmp.Or(map[task.Status]string{task.InProgress: "Steer", task.Done: "Follow up"}[t.Status], "Tell the agent")
}

// onTaskOnly is [place.OnTask] for some remedies.
func (p place) onTaskOnly(t *record.Task, remedies ...task.Action) []action {
	return slices.DeleteFunc(p.OnTask(t), func(a action) bool { return !slices.Contains(remedies, a.remedy) })
}

// InList lists what a task offers in the list of tasks.
func (p place) InList(t *record.Task) []action {
	switch {
	case t.Status == task.Done:
		return nil
	case t.Reason == task.NeedsInput:
		return p.onTaskOnly(t, task.TellTask, task.SkipTask)
	case t.Status == task.Pending:
		return p.onTaskOnly(t, task.SkipTask)
	}
	return p.onTaskOnly(t, task.ResetTask, task.SkipTask)
}

// OnDecision lists the answers to a decision. They need no version, since one that has changed is closed, and another is opened.
func (p place) OnDecision(d *record.Decision) []action {
	answer := func(label string, answer task.Answer, confirm string, offered bool) action {
		return action{
			Label: label, API: p.URL(fmt.Sprintf("/api/decisions/%d/resolve", d.ID)), Body: fmt.Sprintf(`{"answer": %q}`, answer),
			Confirm: confirm, Primary: answer == task.Recover, needs: access.DecisionChange, offered: offered && d.Answer == "",
		}
	}
	keep := cmp.Or(map[task.DecisionKind]string{task.LostEdits: "Put them back", task.Destroyed: "Put it back"}[d.Kind], "Recover")
	return p.offer(fmt.Sprint("decision ", d.ID), "",
		answer(keep, task.Recover, "", true),
		answer("Retry", task.StartOver, "Clear this work from the tree and try the task again? It stays saved.", d.Kind == task.LeftWork),
		answer("Discard", task.Discard, fmt.Sprintf("Discard the work of decision %d in %s? It stays saved.", d.ID, p.Project), true),
	)
}

// OnRun lists the ways to stop the project's run, or to start one.
func (p place) OnRun(s *status.Status) []action {
	running := s.State == app.Running
	starts := !running && s.NothingToRun() == ""
	return p.offer(p.Project, s.Version,
		action{Label: "Stop after this task", API: p.URL("/api/run/stop"), Body: `{"after_task": true}`, needs: access.RunStop, offered: running && !s.Stopping},
		action{Label: "Stop now", API: p.URL("/api/run/stop"), needs: access.RunStop, offered: running},
		action{Label: "Options…", Dialog: p.URL("/dialogs/run"), remedy: task.RunWithBudget, needs: access.RunStart, offered: starts},
		action{Label: "Start a run", API: p.URL("/api/run"), Primary: true, remedy: task.Run, needs: access.RunStart, offered: starts},
	)
}
