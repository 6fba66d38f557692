package hub

import (
	"cmp"
	"errors"
	"html/template"
	"net/http"
	"strconv"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/text"
)

// pageSize is the rows of a list.
const pageSize = 50

func (h *Hub) addPages() (err error) {
	h.parts, err = template.New("").Funcs(helpers).ParseFS(files, "views/layout.html", "views/parts/*.html", "views/dialogs/*.html")
	if err != nil {
		return err
	}
	h.mux.add("GET /static/{file}", access.Public, http.FileServerFS(files).ServeHTTP)
	h.mux.add("GET /login", access.Public, h.signIn)
	h.addDialogs()
	part(h, "/diff", "diff-part", access.ProjectRead, loadDiffPart)
	h.problem, err = h.parsePage("problem")
	return errors.Join(err,
		page(h, "/{$}", "overview", "Overview", access.ProjectRead, loadOverview),
		page(h, "/tasks", "tasks", "Tasks", access.ProjectRead, loadTasks),
		page(h, "/tasks/{id}", "task", "Tasks", access.ProjectRead, h.loadTask),
		page(h, "/tasks/{id}/transcript", "transcript", "Tasks", access.ProjectRead, loadTranscript),
		page(h, "/reproductions/{id}", "reproduction", "Tasks", access.ProjectRead, loadReproduction),
		page(h, "/history", "history", "History", access.ProjectRead, loadHistory),
		page(h, "/runs/{id}", "run", "History", access.ProjectRead, loadRun),
		page(h, "/saved", "saved", "Saved work", access.ProjectRead, loadSaved),
		page(h, "/saved/snapshot", "snapshot", "Saved work", access.ProjectRead, loadSnapshot),
		page(h, "/decisions/{id}", "decision", "Saved work", access.ProjectRead, loadDecision),
		page(h, "/events", "events", "Events", access.ProjectRead, loadEvents),
		page(h, "/tokens", "tokens", "Tokens", access.TokensChange, func(_ *http.Request, v *visit) ([]*access.Token, error) { return v.Tokens.List(v.ctx) }),
	)
}

// numbers reads optional parameters of a page.
func numbers(r *http.Request, into map[string]*int) error {
	for name, n := range into {
		var err error
		if *n, err = number(name, r.URL.Query().Get(name)); err != nil {
			return err
		}
	}
	return nil
}

// number reads a whole number, or 0 from "".
func number(name, given string) (int, error) {
	n, err := strconv.Atoi(cmp.Or(given, "0"))
	if err != nil || n < 0 {
		return 0, fault.Usage.Errorf("%s must be a whole number, not %q", name, text.Line(given, 40))
	}
	return n, nil
}
