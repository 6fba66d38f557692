package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"reflect"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/api"
	"github.com/belay-run/belay/internal/fault"
)

// none is the input of a route that has none.
type none struct{}

type answer[T any] struct{ Body T }

// list is never null in JSON.
func list[T any](items []T, err error) ([]T, error) { return append([]T{}, items...), err }

func newAPI(mux *router, version string) huma.API {
	settings := huma.DefaultConfig("belay", cmp.Or(version, "devel"))
	// Its own pages would be routes without a permission, and load scripts from elsewhere.
	settings.OpenAPIPath, settings.DocsPath, settings.SchemasPath, settings.CreateHooks = "", "", "", nil
	settings.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", func(t reflect.Type, hint string) string {
		for t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		return strings.TrimPrefix(path.Base(t.PkgPath())+"."+huma.DefaultSchemaNamer(t, hint), "..")
	})
	settings.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	settings.Transformers = []huma.Transformer{adapt}
	return humago.New(mux, settings)
}

// adapt is the last step of every answer of the API. It words an error for a page, and hides the commands that the caller may not read.
func adapt(ctx huma.Context, _ string, body any) (any, error) {
	v := visitOf(ctx.Context())
	switch body := body.(type) {
	case *huma.ErrorModel:
		body.Detail = v.worded(body.Detail, ctx.Header(pageHeader) != "")
		return body, nil
	case patch:
		return body, nil // It is the repository's own text.
	}
	// A route for all projects also answers while this one is gone.
	if v.project.Status.Missing() == nil {
		if err := v.hideCommandsOf(v.project, v.role); err != nil {
			return nil, err
		}
	}
	if len(v.hidden) == 0 {
		return body, nil
	}
	document, err := json.Marshal(body)
	return json.RawMessage(v.hidden.InJSON(document)), err
}

// route adds an operation to the API. A change runs to its end even if the caller disconnects.
func route[In, Out any](h *Hub, pattern string, needs access.Permission, summary string, do func(*visit, *In) (Out, error)) {
	method, address, _ := strings.Cut(pattern, " ")
	h.mux.needs[pattern] = needs
	op := huma.Operation{
		Method: method, Path: address, Summary: summary, MaxBodyBytes: maxBody, DefaultStatus: http.StatusOK,
		OperationID: strings.ToLower(method) + strings.NewReplacer("/api", "", "/", "-", "{", "", "}", "").Replace(address),
		Description: fmt.Sprintf("Needs the permission `%s`, which the role %s has.", needs, needs.Least()),
		Security:    []map[string][]string{{"token": {string(needs)}}},
		Parameters:  projectParameter(),
	}
	if method != http.MethodGet {
		op.Parameters = append(op.Parameters, changeParameters()...)
	}
	huma.Register(h.api, op, func(ctx context.Context, in *In) (*answer[Out], error) {
		v := visitOf(ctx)
		if method != http.MethodGet {
			v.ctx = context.WithoutCancel(ctx)
		}
		out, err := do(v, in)
		if err != nil {
			return nil, problemOf(err)
		}
		return &answer[Out]{out}, nil
	})
}

func projectParameter() []*huma.Param {
	return []*huma.Param{{
		Name: "project", In: "query", Schema: &huma.Schema{Type: huma.TypeString},
		Description: "A key from /api/projects. Among several projects, a change needs it, and a read is otherwise of the first.",
	}}
}

func changeParameters() []*huma.Param {
	return []*huma.Param{{
		Name: "If-Match", In: "header", Schema: &huma.Schema{Type: huma.TypeString},
		Description: "For a change to a task, a verdict, the run, the settings or the history: the `version` that it is meant for. " +
			"If that has passed, the answer is 412 and nothing is done.",
	}, {
		Name: "Idempotency-Key", In: "header", Schema: &huma.Schema{Type: huma.TypeString},
		Description: "Any text. A task is added or told only once for one key and one body.",
	}}
}

func problemOf(err error) huma.StatusError {
	if problem, ok := errors.AsType[huma.StatusError](err); ok {
		return problem
	}
	status := map[fault.Kind]int{
		fault.Usage: http.StatusBadRequest, fault.NotFound: http.StatusNotFound,
		fault.Refused: http.StatusConflict, fault.Changed: http.StatusPreconditionFailed,
	}
	return huma.NewError(cmp.Or(status[fault.KindOf(err)], http.StatusInternalServerError), api.Message(err))
}

// fail answers a browser with a page, and anything else with problem+json.
func (h *Hub) fail(w http.ResponseWriter, r *http.Request, err error) {
	problem := problemOf(err)
	if problem.GetStatus() == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	if !strings.HasPrefix(r.URL.Path, "/api/") && strings.Contains(r.Header.Get("Accept"), "text/html") {
		h.showProblem(w, r, problem)
		return
	}
	problem = huma.NewError(problem.GetStatus(), visitOf(r.Context()).worded(problem.Error(), r.Header.Get(pageHeader) != ""))
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(problem.GetStatus())
	_ = json.NewEncoder(w).Encode(problem) // It fails only when the caller has left.
}

// addPlainRoutes adds those that do not answer with one JSON value of belay's.
func (h *Hub) addPlainRoutes() {
	h.mux.add("GET /healthz", access.Public, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	h.mux.add("GET /metrics", access.ProjectRead, h.metrics)
	h.mux.add("GET /api/stream", access.ProjectRead, h.stream)
	h.api.OpenAPI().AddOperation(&huma.Operation{
		Method: http.MethodGet, Path: "/api/stream", OperationID: "get-stream", Summary: "Follow the project's changes",
		Parameters: append(projectParameter(), &huma.Param{Name: "all", In: "query", Schema: &huma.Schema{Type: huma.TypeBoolean}, Description: "Follow every project"}),
		Security:   []map[string][]string{{"token": {string(access.ProjectRead)}}},
		Responses:  map[string]*huma.Response{"200": {Description: "Server-sent events. The data of each differs from the last in `state` or `output`."}},
	})
	description := sync.OnceValues(h.api.OpenAPI().MarshalJSON)
	h.mux.add("GET /api/openapi.json", access.ProjectRead, func(w http.ResponseWriter, r *http.Request) {
		data, err := description()
		if err != nil {
			h.fail(w, r, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(data)
	})
}
