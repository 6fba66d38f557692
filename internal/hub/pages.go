package hub

import (
	"cmp"
	"errors"
	"fmt"
	"html/template"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/api"
	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/app/features"
	"github.com/belay-run/belay/internal/app/saved"
	"github.com/belay-run/belay/internal/app/tasks"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// pageSize is the rows of a list, and chartSize the bars of a chart.
const pageSize, chartSize = 50, 16

func (h *Hub) addPages() error {
	h.views = map[string]*template.Template{}
	h.mux.add("GET /static/{file}", access.Public, http.FileServerFS(files).ServeHTTP)
	return errors.Join(
		h.parse("problem"),
		page(h, "/{$}", "overview", "Overview", access.ProjectRead, loadOverview),
		page(h, "/tasks", "tasks", "Tasks", access.ProjectRead, loadTasks),
		page(h, "/tasks/{id}", "task", "Tasks", access.ProjectRead, h.loadTask),
		page(h, "/tasks/{id}/transcript", "transcript", "Tasks", access.ProjectRead, loadTranscript),
		page(h, "/saved", "saved", "Saved work", access.ProjectRead, loadSaved),
		page(h, "/saved/snapshot", "snapshot", "Saved work", access.ProjectRead, loadSnapshot),
		page(h, "/decisions/{id}", "decision", "Saved work", access.ProjectRead, loadDecision),
		page(h, "/events", "events", "Events", access.ProjectRead, loadEvents),
		page(h, "/tokens", "tokens", "Tokens", access.TokensChange, func(_ *http.Request, v *visit) ([]*access.Token, error) { return v.Tokens.List(v.ctx) }),
	)
}

// number reads an optional parameter of a page.
func number(r *http.Request, name string) (int, error) {
	given := r.URL.Query().Get(name)
	n, err := strconv.Atoi(cmp.Or(given, "0"))
	if err != nil || n < 0 {
		return 0, fault.Usage.Errorf("%s must be a whole number, not %q", name, text.Line(given, 40))
	}
	return n, nil
}

type overview struct {
	*api.Status
	// Stuck are tasks that need a person and have no decision, of which More are not listed.
	Stuck, Working []*record.Task
	More           int
	// Mode is the flags of the latest run, which the next one from here has too.
	Mode string
	Root string
	// Troubled are those of Features in which something needs a person.
	Features, Troubled []features.Feature
	Timeline           timeline
	Spend              spendChart
}

func loadOverview(_ *http.Request, v *visit) (o overview, err error) {
	ctx, p := v.ctx, v.project
	if o.Status, err = api.StatusOf(p.Status.Status(ctx)); err != nil {
		return o, err
	}
	p.Status.AddWorkers(ctx, o.Status.Status)
	for _, t := range o.Attention {
		decided := slices.ContainsFunc(o.Decisions, func(d *record.Decision) bool { return d.TaskID == t.ID })
		switch {
		case t.Status == task.InProgress:
			o.Working = append(o.Working, t)
		case decided || !t.Status.NeedsPerson() && t.Reason != task.NeedsInput && (t.Reason != task.Interrupted || o.State == app.Running):
		case len(o.Stuck) < chartSize:
			o.Stuck = append(o.Stuck, t)
		default:
			o.More++
		}
	}
	if !o.Repository {
		o.Warnings = append(o.Warnings, "this is no git repository, so nothing is checked, reviewed or saved; make it one with: git init")
	}
	spans, spansErr := p.Status.LatestAttempts(ctx, 0, chartSize)
	spends, spendsErr := p.Status.LatestSpend(ctx, chartSize)
	o.Root, o.Timeline, o.Spend = v.key, timelineOf(spans), spendOf(spends)
	mode, err := p.Runs.LastMode(ctx)
	o.Mode = strings.Join(mode.Flags(), " ")
	if err == nil && v.name == v.key && o.Repository {
		o.Features, err = p.Features.List(ctx)
	}
	o.Troubled = slices.DeleteFunc(slices.Clone(o.Features), func(f features.Feature) bool {
		return f.State != app.Paused && f.OpenDecisions == 0 && f.Tasks[task.Failed]+f.Tasks[task.Waiting] == 0
	})
	return o, errors.Join(err, spansErr, spendsErr)
}

type taskList struct {
	store.TaskQuery
	Tasks []tasks.Listed
	// Older starts the next page, if there is one.
	Older task.ID
}

func loadTasks(r *http.Request, v *visit) (l taskList, err error) {
	before, err := number(r, "before")
	if err != nil {
		return l, err
	}
	query := r.URL.Query()
	l.TaskQuery = store.TaskQuery{Status: task.Status(query.Get("status")), Search: query.Get("q"), From: task.ID(before), Newest: true, Limit: pageSize + 1}
	if l.Tasks, err = v.project.Tasks.Page(v.ctx, l.TaskQuery); len(l.Tasks) > pageSize {
		l.Tasks, l.Older = l.Tasks[:pageSize], l.Tasks[pageSize-1].ID
	}
	return l, err
}

type savedView struct {
	Decisions []*record.Decision
	Saved     []salvage.Saved
}

func loadSaved(_ *http.Request, v *visit) (s savedView, err error) {
	if s.Decisions, err = v.project.Saved.Decisions(v.ctx); err == nil {
		s.Saved, err = v.project.Saved.List(v.ctx, false)
	}
	slices.Reverse(s.Saved)
	return s, err
}

type snapshotView struct {
	*saved.Contents
	Diff diffView
}

func loadSnapshot(r *http.Request, v *visit) (s snapshotView, err error) {
	if s.Contents, err = v.project.Saved.Contents(v.ctx, r.URL.Query().Get("ref")); err == nil {
		s.Diff = viewOf("belay salvage show "+text.ShellWord(string(s.Ref)), func(w io.Writer) error { return s.WriteDiff(v.ctx, w) }, nil)
	}
	return s, err
}

type decisionView struct {
	*record.Decision
	Diff diffView
}

func loadDecision(r *http.Request, v *visit) (d decisionView, err error) {
	id, err := task.ParseDecisionID(r.PathValue("id"))
	if err == nil {
		d.Decision, err = v.project.Saved.Decision(v.ctx, id)
	}
	if err == nil {
		d.Diff = viewOf(fmt.Sprint("belay decision show ", id), func(w io.Writer) error { return v.project.Saved.WriteDecisionDiff(v.ctx, w, d.Decision) }, nil)
	}
	return d, err
}

type eventList struct {
	Events        []journal.Event
	Task          string
	Before, Older int64
}

func loadEvents(r *http.Request, v *visit) (l eventList, err error) {
	before, err := number(r, "before")
	id, idErr := number(r, "task")
	if err = errors.Join(err, idErr); err != nil {
		return l, err
	}
	l.Task, l.Before = r.URL.Query().Get("task"), int64(before)
	if l.Events, err = v.project.Status.LatestEvents(v.ctx, task.ID(id), l.Before, pageSize+1); len(l.Events) > pageSize {
		l.Events, l.Older = l.Events[:pageSize], l.Events[pageSize-1].Seq
	}
	return l, err
}
