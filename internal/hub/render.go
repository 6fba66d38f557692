package hub

import (
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

//go:embed views static
var files embed.FS

// liveHeader marks the request of a page that refreshes itself.
const liveHeader = "Belay-Live"

// frame is what every page has around its own Data.
type frame[Data any] struct {
	Data Data
	// Section is the entry of the menu that the page is under.
	Section, Project string
	Projects         []string
	Role             access.Role
}

// May reports whether the viewer has a permission.
func (f frame[Data]) May(p access.Permission) bool { return f.Role.May(p) }

// URL is an address in this project. query is names and values by turns.
func (f frame[Data]) URL(address string, query ...string) string {
	values := url.Values{}
	if len(f.Projects) > 1 || strings.Contains(f.Project, "/") {
		values.Set("project", f.Project)
	}
	for pair := range slices.Chunk(query, 2) {
		if pair[1] != "" {
			values.Set(pair[0], pair[1])
		}
	}
	return strings.TrimSuffix(address+"?"+values.Encode(), "?")
}

var helpers = template.FuncMap{
	"safe": text.Safe, "line": text.Line, "count": text.Count, "ids": task.Join, "statuses": task.Statuses, "roles": access.Roles,
	"providers": agent.Names, "reviewers": agent.Reviewers, "executors": task.Executors,
	"words":     func(s string) string { return strings.ReplaceAll(s, "_", " ") },
	"split":     strings.Fields,
	"tasksWith": func(counts map[task.Status]int, status task.Status) int { return counts[status] },
	"iso":       func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
	"round": func(d time.Duration) time.Duration {
		if d < time.Minute {
			return d.Round(100 * time.Millisecond)
		}
		return d.Round(time.Second)
	},
}

func (h *Hub) parse(name string) (err error) {
	h.views[name], err = template.New("layout.html").Funcs(helpers).ParseFS(files, "views/layout.html", "views/parts.html", "views/"+name+".html")
	return err
}

// page adds a page, which renders the template called name with what load returns.
func page[Data any](h *Hub, address, name, section string, needs access.Permission, load func(*http.Request, *visit) (Data, error)) error {
	h.mux.add("GET "+address, needs, func(w http.ResponseWriter, r *http.Request) {
		v := visitOf(r.Context())
		f := frame[Data]{Section: section, Project: v.name, Role: v.role}
		for _, g := range v.grants {
			f.Projects = append(f.Projects, g.key)
		}
		draw := func() (_ []byte, err error) {
			var out bytes.Buffer
			if f.Data, err = load(r, v); err == nil {
				err = h.views[name].Execute(&out, f)
			}
			if err != nil {
				return nil, err
			}
			return out.Bytes(), nil
		}
		var html []byte
		var err error
		if r.Header.Get(liveHeader) == "" {
			html, err = draw()
		} else {
			html, err = h.feedOf(v).shared(r.Context(), v.project, fmt.Sprint(f.Role, f.Projects, r.URL), draw)
		}
		if err != nil {
			h.fail(w, r, err)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = w.Write(html) // It fails only when the caller has left.
	})
	return h.parse(name)
}

// gone is the error for a project whose directory is missing. Its page links to the caller's other projects.
type gone struct {
	huma.StatusError
	others []grant
}

func (g gone) MarshalJSON() ([]byte, error) { return json.Marshal(g.StatusError) }

type problemView struct {
	Title, Detail string
	SignIn, Tried bool
	Others        []string
}

func (h *Hub) showProblem(w http.ResponseWriter, r *http.Request, problem huma.StatusError) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(problem.GetStatus())
	view := problemView{http.StatusText(problem.GetStatus()), problem.Error(), problem.GetStatus() == http.StatusUnauthorized, r.Form.Has("token"), nil}
	if g, ok := errors.AsType[gone](problem); ok {
		view.Title = "The project is not there"
		for _, other := range g.others {
			view.Others = append(view.Others, other.key)
		}
	}
	if err := h.views["problem"].Execute(w, frame[problemView]{Data: view}); err != nil && r.Context().Err() == nil {
		h.Warn(err)
	}
}
