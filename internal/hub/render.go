package hub

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/dustin/go-humanize"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/api"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

//go:embed views static
var files embed.FS

// pageHeader marks every request of a page's script. liveHeader marks the one that follows a change, and has the state that the stream has told of.
const pageHeader, liveHeader = "Belay-Page", "Belay-Live"

// frame is what every page and dialog has around its own Data.
type frame[Data any] struct {
	place
	Data Data
	// Section is the entry of the menu that the page is under.
	Section  string
	Projects []served
}

var helpers = template.FuncMap{
	"safe": text.Safe, "line": text.Line, "count": text.Count, "ids": task.Join, "statuses": task.Statuses, "roles": access.Roles,
	"providers": agent.Names, "reviewers": agent.Reviewers, "executors": task.Executors, "topics": journal.Topics,
	"names": text.Names, "steps": api.Steps, "whose": api.Whose, "cost": costOf, "split": strings.Fields,
	"advice":    func(s string) string { return inPageWords(text.Safe(s)) },
	"excerpt":   excerpt,
	"words":     func(s string) string { return strings.ReplaceAll(s, "_", " ") },
	"comma":     func(n int) string { return humanize.Comma(int64(n)) },
	"tasksWith": func(counts map[task.Status]int, status task.Status) int { return counts[status] },
	"iso":       func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
	"round": func(d time.Duration) time.Duration {
		if d < time.Minute {
			return d.Round(100 * time.Millisecond)
		}
		return d.Round(time.Second)
	},
}

// excerpt is a long text up to the size of a transcript. It says so if there is more.
func excerpt(s string) string {
	if len(s) > maxTranscript {
		s = text.Head(s, maxTranscript) + "\n[the rest is left out]"
	}
	return text.Safe(s)
}

// parsePage returns the layout around the page called name.
func (h *Hub) parsePage(name string) (*template.Template, error) {
	view, err := h.parts.Clone()
	if err != nil {
		return nil, err
	}
	return view.ParseFS(files, "views/"+name+".html")
}

// loader reads what a page or a part of one shows.
type loader[Data any] func(*http.Request, *visit) (Data, error)

// page adds a whole page, which renders the file called name with what load returns.
func page[Data any](h *Hub, address, name, section string, needs access.Permission, load loader[Data]) error {
	view, err := h.parsePage(name)
	addView(h, address, needs, view, "layout.html", section, load)
	return err
}

// part adds what a page fetches later, such as a dialog. It renders the shared template called name.
func part[Data any](h *Hub, address, name string, needs access.Permission, load loader[Data]) {
	addView(h, address, needs, h.parts, name, "", load)
}

func addView[Data any](h *Hub, address string, needs access.Permission, view *template.Template, name, section string, load loader[Data]) {
	h.mux.add("GET "+address, needs, func(w http.ResponseWriter, r *http.Request) {
		v := visitOf(r.Context())
		f := frame[Data]{place: v.place(), Section: section}
		for _, g := range v.grants {
			f.Projects = append(f.Projects, served{g.key, g.Root(), g.role})
		}
		drawn := func() (_ []byte, err error) {
			if f.Data, err = load(r, v); err != nil {
				return nil, err
			}
			return draw(v, view, name, f)
		}
		var html []byte
		var err error
		if state := r.Header.Get(liveHeader); state == "" {
			html, err = drawn()
		} else {
			html, err = h.feedOf(v.project).shared(r.Context(), v.project, fmt.Sprint(state, f.Projects, r.URL), drawn)
		}
		if err != nil {
			h.fail(w, r, err)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = w.Write(html) // It fails only when the caller has left.
	})
}

// draw renders a template, without the commands that the caller may not read.
func draw[Data any](v *visit, view *template.Template, name string, f frame[Data]) ([]byte, error) {
	var out bytes.Buffer
	if err := view.ExecuteTemplate(&out, name, f); err != nil {
		return nil, err
	}
	if err := v.hideCommandsOf(v.project, v.role); err != nil {
		return nil, err
	} else if len(v.hidden) > 0 {
		return v.hidden.InHTML(out.Bytes()), nil
	}
	return out.Bytes(), nil
}

// gone is the error for a project whose directory is missing. Its page links to the caller's other projects.
type gone struct {
	huma.StatusError
	others []grant
}

type problemView struct {
	Title, Detail string
	// SignIn says that a token is needed, and Tried that the request had one.
	SignIn, Tried bool
	Others        []string
}

// showProblem is also how a browser gets any page: it asks without a token, and the script of this page asks again with the one that it keeps.
func (h *Hub) showProblem(w http.ResponseWriter, r *http.Request, problem huma.StatusError) {
	status := problem.GetStatus()
	view := problemView{
		Title: http.StatusText(status), Detail: visitOf(r.Context()).worded(problem.Error(), true),
		SignIn: status == http.StatusUnauthorized, Tried: secretOf(r) != "",
	}
	if g, ok := errors.AsType[gone](problem); ok {
		view.Title = "The project is not there"
		for _, other := range g.others {
			view.Others = append(view.Others, other.key)
		}
	}
	h.writeProblem(w, r, status, view)
}

// signIn is where the owner's link leads. The page's script takes the token from the address.
func (h *Hub) signIn(w http.ResponseWriter, r *http.Request) {
	h.writeProblem(w, r, http.StatusOK, problemView{SignIn: true})
}

func (h *Hub) writeProblem(w http.ResponseWriter, r *http.Request, status int, view problemView) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	if err := h.problem.ExecuteTemplate(w, "layout.html", frame[problemView]{Data: view}); err != nil && r.Context().Err() == nil {
		h.Warn(err)
	}
}
