package hub

import (
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay-run/belay/internal/access"
)

// router knows the permission of each route. One without is refused to everybody.
type router struct {
	*http.ServeMux
	patterns []string
	needs    map[string]access.Permission
}

func newRouter() *router {
	return &router{ServeMux: http.NewServeMux(), needs: map[string]access.Permission{}}
}

func (m *router) HandleFunc(pattern string, handler func(http.ResponseWriter, *http.Request)) {
	m.patterns = append(m.patterns, pattern)
	m.ServeMux.HandleFunc(pattern, handler)
}

func (m *router) add(pattern string, needs access.Permission, handler http.HandlerFunc) {
	m.needs[pattern] = needs
	m.HandleFunc(pattern, handler)
}

// refuse explains a request that no route matches.
func (m *router) refuse(w http.ResponseWriter, r *http.Request) error {
	other := r.Clone(r.Context())
	var allowed []string
	for _, other.Method = range []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPatch, http.MethodDelete} {
		if _, pattern := m.Handler(other); pattern != "" {
			allowed = append(allowed, other.Method)
		}
	}
	if len(allowed) == 0 {
		return huma.NewError(http.StatusNotFound, "there is no such route; see /api/openapi.json")
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	return huma.NewError(http.StatusMethodNotAllowed, "this route takes only "+w.Header().Get("Allow"))
}
