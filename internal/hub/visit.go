package hub

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/hidden"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/seen"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// grant is what a caller may do in one project.
type grant struct {
	*site
	role access.Role
	who  string
}

// visit is one authorized request.
type visit struct {
	grant
	ctx context.Context
	// project is the site's own, or one of its features, and name the value of ?project= for it.
	project *project.Project
	name    string
	grants  []grant
	secret  access.Secret
	// seen is the version that the request was offered for.
	seen seen.Version
	// hidden are the commands of other projects that the answer tells of, and that the caller may not read.
	hidden hidden.Commands
}

func (v *visit) actor() access.Actor { return access.Actor(v.who + ", in the hub") }

func (v *visit) place() place {
	return place{Project: v.name, Role: v.role, Several: len(v.grants) > 1}
}

type visitKey struct{}

func visitOf(ctx context.Context) *visit {
	v, _ := ctx.Value(visitKey{}).(*visit) // The guard gives one to every route that is not public.
	return v
}

// hideCommandsOf keeps a project's commands out of the answer, unless role may read them.
func (v *visit) hideCommandsOf(p *project.Project, role access.Role) error {
	if role.May(access.CommandsRead) {
		return nil
	}
	commands, err := p.Settings.Commands(v.ctx)
	v.hidden.Add(commands...)
	return err
}

// worded is the text of an error for this caller. It is for a nil visit too, which has no project to quote.
func (v *visit) worded(detail string, forPage bool) string {
	if forPage {
		detail = errorInPageWords(detail)
	}
	if v == nil {
		return detail
	} else if err := v.hideCommandsOf(v.project, v.role); err != nil {
		return "the project's settings cannot be read; an operator can see why"
	}
	return v.hidden.InText(detail)
}

// events are those that q selects, without the commands that settings have had, unless the caller may read them.
func (v *visit) events(q store.EventSearch) ([]journal.Event, error) {
	if !v.role.May(access.CommandsRead) && q.Search != "" {
		return nil, huma.NewError(http.StatusForbidden, "a search of the events could spell out a command, which the role viewer may not read")
	}
	events, err := v.project.Status.EventPage(v.ctx, q)
	for i, e := range events {
		if name, _, ok := e.Setting(); ok && config.Name(name).HoldsCommand() && !v.role.May(access.CommandsRead) {
			events[i].Detail.Message = name + " = " + hidden.Mark
		}
	}
	return events, err
}

// taskAsSeen returns a task, unless the request was offered for another version of it.
func (v *visit) taskAsSeen(id task.ID) (*record.Task, error) {
	t, err := v.project.Tasks.Get(v.ctx, id)
	if err != nil {
		return nil, err
	}
	return t, t.StillAt(v.seen)
}
