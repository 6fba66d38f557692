package hub

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/api"
	"github.com/belay-run/belay/internal/app/features"
	"github.com/belay-run/belay/internal/app/status"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// need is something that waits for a person, in one of the caller's projects or features.
type need struct {
	Project string `json:"project"`
	status.Need
	Pause *api.Pause `json:"pause,omitempty"`
	// Escaped says that a remote has a rejected task's commits all the same.
	Escaped bool `json:"published_unapproved,omitempty"`

	at     place
	dir    string
	status *status.Status
}

// standings are how all the caller's projects and their features stand.
type standings struct {
	needs []need
	// statuses and features are by the value of ?project=.
	statuses map[string]*status.Status
	features map[string][]features.Feature
}

// readAll reads every project. One that cannot be read is a need itself, so that it never passes for one that needs nothing.
func (v *visit) readAll() *standings {
	all := &standings{statuses: map[string]*status.Status{}, features: map[string][]features.Feature{}}
	for _, g := range v.grants {
		at := place{Project: g.key, Role: g.role, Several: len(v.grants) > 1}
		err := all.add(v, at, g.Project)
		if err == nil && all.statuses[g.key].Repository {
			all.features[g.key], err = g.Features.List(v.ctx)
		}
		all.addFailure(at, err)
		for _, f := range all.features[g.key] {
			at.Project = g.key + "/" + f.Slug
			all.addFailure(at, g.InFeature(v.ctx, f.Slug, func(own *project.Project) error { return all.add(v, at, own) }))
		}
	}
	slices.SortStableFunc(all.needs, func(a, b need) int { return a.Kind.Compare(b.Kind) })
	return all
}

func (all *standings) add(v *visit, at place, p *project.Project) error {
	if err := cmp.Or(p.Status.Missing(), v.hideCommandsOf(p, at.Role)); err != nil {
		return err
	}
	s, err := p.Status.Status(v.ctx)
	if err != nil {
		return err
	}
	all.statuses[at.Project] = s
	for _, found := range s.Needs() {
		n := need{Project: at.Project, Need: found, at: at, dir: p.Root(), status: s}
		if n.Kind == status.Paused {
			n.Pause = api.PauseOf(s.Pause)
		}
		if n.Kind == status.Rejection && len(all.needs) < maxNeeds {
			listed, err := p.Tasks.Complete(v.ctx, n.Task)
			if err != nil {
				return err
			}
			n.Escaped = listed[0].Escaped
		}
		all.needs = append(all.needs, n)
	}
	return nil
}

func (all *standings) addFailure(at place, err error) {
	if err != nil {
		all.needs = append(all.needs, need{Project: at.Project, Need: status.Need{Kind: status.Unreadable, Message: api.Message(err)}, at: at})
	}
}

// needRow is a need as the first page shows it.
type needRow struct {
	need
	// Chip says what it is. Link leads to where it can be read in full, and Home to its project.
	Chip, Title, Link, Home string
	Actions                 []action
	// Ways are the remedies that only a terminal has.
	Ways []api.Way
}

func rowOf(n need) needRow {
	at, t := n.at, n.Task
	row := needRow{need: n, Chip: string(n.Kind), Home: at.URL("/")}
	if t != nil {
		row.Title, row.Link = fmt.Sprintf("#%d %s", t.ID, t.Title), at.TaskURL(t.ID)
	}
	switch n.Kind {
	case status.Question:
		row.Actions = at.onTaskOnly(t, task.TellTask, task.SkipTask)
	case status.Guard, status.Rejection:
		row.Actions = at.onTaskOnly(t, task.TellTask, task.Overrule, task.RetryReview, task.ResetTask, task.SkipTask)
	case status.Failure:
		row.Chip, row.Actions = string(t.Reason), at.onTaskOnly(t, task.TellTask, task.Overrule, task.RetryReview, task.ResetTask, task.SkipTask)
		row.addRemedies(slices.DeleteFunc([]task.Remedy{t.Next().To("next")}, func(r task.Remedy) bool { return r.Action == "" }))
	case status.Unfinished:
		row.Chip, row.Actions = string(cmp.Or(t.Reason, task.Interrupted)), at.onTaskOnly(t, task.SetAside, task.SkipTask)
		row.addRemedies([]task.Remedy{task.Run.With()})
	case status.Lost:
		row.Chip = "commits gone"
		row.addRemedies([]task.Remedy{t.Again().To("do it again"), task.AcceptTask.For(t.ID).To("if its work is there in another form")})
	case status.Decision:
		d := n.Decision
		row.Title, row.Link, row.Actions = fmt.Sprintf("Decision %d, on task %d", d.ID, d.TaskID), at.URL(fmt.Sprint("/decisions/", d.ID)), at.OnDecision(d)
	case status.Paused:
		row.Chip, row.Title = "paused", string(n.Pause.Reason)
		if id := n.Pause.TaskID; id != 0 {
			row.Link = at.TaskURL(id)
		}
		row.addRemedies(n.status.Pause.Remedies)
	case status.RunFailed:
		row.addRemedies([]task.Remedy{task.Run.With()})
	case status.OpenPull:
		pull := n.PullRequest
		row.Title, row.Link = fmt.Sprintf("#%d %s", pull.Number, pull.Title), pull.URL
		row.Message = cmp.Or(pull.Waits, "It is open, and waits for a review or a merge.")
		row.Actions = []action{{Label: "Open it", Of: fmt.Sprint("pull request ", pull.Number), Link: pull.URL}}
	case status.Unreadable, status.Warning:
	}
	return row
}

// addRemedies adds the button for each remedy that has one, and the command line of the others.
func (row *needRow) addRemedies(remedies []task.Remedy) {
	// These only lead to what the row links to, or to a decision, which has its own row.
	shows := []task.Action{
		task.ShowTask, task.ShowLog, task.ShowCost, task.ListDecisions, task.ShowDecision, task.RecoverDecision, task.RetryDecision, task.DiscardDecision,
	}
	for _, r := range remedies {
		offered := row.at.OnRun(row.status)
		if i := slices.IndexFunc(row.status.Attention, func(t *record.Task) bool { return t.ID == r.Task }); i >= 0 {
			offered = row.at.OnTask(row.status.Attention[i])
		}
		if r.Action == task.ChangeSetting && r.Args[0] == string(config.CheckCommand) {
			offered = row.at.offer(row.Project, "",
				action{Label: "Change the check…", Dialog: row.at.URL("/dialogs/agent"), remedy: r.Action, needs: access.SettingsChange, offered: true})
		}
		if r.Action == task.AnswerTask {
			r.Action = task.TellTask
		}
		i := slices.IndexFunc(offered, func(a action) bool { return a.remedy == r.Action })
		switch {
		case i >= 0 && !slices.Contains(row.Actions, offered[i]):
			row.Actions = append(row.Actions, offered[i])
		case i < 0 && r.Action != task.Run && !slices.Contains(shows, r.Action) && row.at.May(access.TaskChange):
			row.Ways = append(row.Ways, api.Way{To: r.Purpose, Command: text.ShellLine([]string{"cd", row.dir}) + " && " + api.Command(r)})
		}
	}
}
