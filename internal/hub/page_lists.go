package hub

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-run/belay/internal/app/tasks"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// paged is one page of a list that starts with the newest. Newer and Older are the addresses of its neighbours, or "".
type paged[Item any] struct {
	Items        []Item
	Newer, Older string
}

// pageOf reads the page before or after the key that r names. read gets the key to start from, and whether to go towards the older.
func pageOf[Item any](r *http.Request, key func(Item) int64, read func(from int64, older bool) ([]Item, error)) (p paged[Item], err error) {
	var before, after int
	if err := numbers(r, map[string]*int{"before": &before, "after": &after}); err != nil {
		return p, err
	}
	link := func(name string, item Item) string {
		query := r.URL.Query()
		query.Del("before")
		query.Del("after")
		query.Set(name, strconv.FormatInt(key(item), 10))
		return r.URL.Path + "?" + query.Encode()
	}
	if p.Items, err = read(int64(cmp.Or(after, before)), after == 0); err != nil || len(p.Items) == 0 {
		return p, err
	}
	more := len(p.Items) > pageSize
	p.Items = p.Items[:min(len(p.Items), pageSize)]
	hasNewer, hasOlder := before != 0, more
	if after != 0 {
		slices.Reverse(p.Items)
		hasNewer, hasOlder = more, true
	}
	if hasNewer {
		p.Newer = link("after", p.Items[0])
	}
	if hasOlder {
		p.Older = link("before", p.Items[len(p.Items)-1])
	}
	return p, nil
}

type taskList struct {
	paged[tasks.Listed]
	Status task.Status
	Search string
	// Counts and All are of the tasks that the search finds.
	Counts map[task.Status]int
	All    int
}

func loadTasks(r *http.Request, v *visit) (l taskList, err error) {
	l.Status, l.Search = task.Status(r.URL.Query().Get("status")), strings.TrimSpace(r.URL.Query().Get("q"))
	if l.Counts, err = v.project.Tasks.Count(v.ctx, l.Search); err != nil {
		return l, err
	}
	for _, n := range l.Counts {
		l.All += n
	}
	l.paged, err = pageOf(r, func(t tasks.Listed) int64 { return int64(t.ID) }, func(from int64, older bool) ([]tasks.Listed, error) {
		return v.project.Tasks.Page(v.ctx, store.TaskQuery{Status: l.Status, Search: l.Search, From: task.ID(from), Newest: older, Limit: pageSize + 1})
	})
	return l, err
}

// maxCounted is where the count of the events that a filter finds stops.
const maxCounted = 1000

type eventList struct {
	paged[journal.Event]
	Filter store.EventSearch
	// Count is of all pages, and AtLeast says that there may be more.
	Count   int
	AtLeast bool
}

// Events is what the shared template lists.
func (l eventList) Events() []journal.Event { return l.Items }

func loadEvents(r *http.Request, v *visit) (l eventList, err error) {
	query := r.URL.Query()
	id, err := number("the task", strings.Trim(query.Get("task"), " #"))
	if err != nil {
		return l, err
	}
	l.Filter = store.EventSearch{Task: task.ID(id), Topic: journal.Topic(query.Get("topic")), Search: strings.TrimSpace(query.Get("q"))}
	l.paged, err = pageOf(r, func(e journal.Event) int64 { return e.Seq }, func(from int64, older bool) ([]journal.Event, error) {
		q := l.Filter
		q.From, q.Newest, q.Limit = from, older, pageSize+1
		return v.events(q)
	})
	if err != nil {
		return l, err
	}
	l.Count, err = v.project.Status.CountEvents(v.ctx, l.Filter, maxCounted)
	l.AtLeast = l.Count == maxCounted && l.Filter != store.EventSearch{}
	return l, err
}
