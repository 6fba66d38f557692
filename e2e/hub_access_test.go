package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/hub"
)

// callers go from the weakest to the strongest.
var callers = []string{"nobody", "viewer", "operator", "admin"}

// weakest is the first caller that each route admits.
var weakest = map[string]string{
	"GET /healthz": "nobody", "GET /static/{file}": "nobody", "POST /logout": "nobody",
	// These take their token from the form, and answer 401 without one.
	"GET /login": "form", "POST /login": "form",

	"GET /{$}": "viewer", "GET /tasks": "viewer", "GET /tasks/{id}": "viewer", "GET /tasks/{id}/transcript": "viewer", "GET /saved": "viewer", "GET /saved/snapshot": "viewer",
	"GET /decisions/{id}": "viewer", "GET /events": "viewer", "GET /metrics": "viewer",
	"GET /api/openapi.json": "viewer", "GET /api/stream": "viewer", "GET /api/projects": "viewer", "GET /api/features": "viewer",
	"GET /api/status": "viewer", "GET /api/events": "viewer", "GET /api/attempts": "viewer", "GET /api/cost": "viewer",
	"GET /api/tasks": "viewer", "GET /api/tasks/{id}": "viewer", "GET /api/tasks/{id}/transcript": "viewer", "GET /api/tasks/{id}/diff": "viewer",
	"GET /api/tasks/{id}/provenance": "viewer", "GET /api/tasks/{id}/reproductions": "viewer", "GET /api/reproductions/{id}": "viewer",
	"GET /api/decisions": "viewer", "GET /api/decisions/{id}": "viewer", "GET /api/decisions/{id}/diff": "viewer",
	"GET /api/saved": "viewer", "GET /api/saved/diff": "viewer",

	"POST /api/run": "operator", "POST /api/run/stop": "operator", "POST /api/tasks": "operator", "PATCH /api/tasks/{id}": "operator",
	"POST /api/tasks/{id}/reset": "operator", "POST /api/tasks/{id}/skip": "operator", "POST /api/tasks/{id}/set-aside": "operator",
	"POST /api/tasks/{id}/review/retry": "operator", "POST /api/tasks/{id}/reproduce": "operator",
	"POST /api/decisions/{id}/resolve": "operator", "POST /api/saved/restore": "operator",

	"POST /api/tasks/{id}/review/approve": "admin", "GET /api/settings": "admin", "PATCH /api/settings": "admin", "PATCH /api/options": "admin",
	"PATCH /api/review-gate": "admin", "GET /tokens": "admin", "GET /api/tokens": "admin", "POST /api/tokens": "admin", "DELETE /api/tokens/{id}": "admin",
}

func TestEveryRouteByEveryRole(t *testing.T) {
	s := newScene(t, "")
	empty, err := hub.New(t.Context(), hub.Options{})
	s.check(err)
	if routes := slices.Sorted(maps.Keys(weakest)); !slices.Equal(empty.Routes(), routes) {
		t.Fatalf("the hub's routes are not the table's:\n%q\n%q", empty.Routes(), routes)
	}
	h := s.serve("")
	var described struct {
		Paths map[string]map[string]json.RawMessage
	}
	s.check(json.Unmarshal([]byte(h.gives("GET /api/openapi.json", "", 200, `"openapi":"3.1`)), &described))
	tokens := []string{"", s.token("viewer"), s.token("operator"), s.token("admin")}
	for pattern, least := range weakest {
		method, path, _ := strings.Cut(pattern, " ")
		if strings.HasPrefix(path, "/api/") && path != "/api/openapi.json" && described.Paths[path][strings.ToLower(method)] == nil {
			t.Errorf("OpenAPI lacks %s", pattern)
		}
		// Neither this id nor this body lets a request change anything.
		route := strings.NewReplacer("{id}", "99", "{file}", "hub.css", "{$}", "").Replace(pattern)
		for i, token := range tokens {
			got, want := h.ask(token, route, "["), 0
			if i < slices.Index(callers, least) {
				want = http.StatusForbidden
			}
			if least == "form" || want != 0 && token == "" {
				want = http.StatusUnauthorized
			}
			if refused := got.status == 401 || got.status == 403; want != 0 && got.status != want || want == 0 && refused || got.status >= 500 {
				t.Errorf("%s answered %s with %d: %s", pattern, callers[i], got.status, got.body)
			}
			if kind := got.header.Get("Content-Type"); got.status >= 400 && kind != "application/problem+json" {
				t.Errorf("%s answered %d as %s", pattern, got.status, kind)
			}
		}
	}
}

func (h *served) answers(want int, token, route, body string, headers ...string) reply {
	h.Helper()
	got := h.ask(token, route, body, headers...)
	if got.status != want {
		h.Errorf("%s with %q answered %d, want %d: %s", route, headers, got.status, want, got.body)
	}
	return got
}

func TestTheHubChecksHostOriginAndSize(t *testing.T) {
	h := newScene(t, "").serve("")
	signed := h.answers(303, "", "GET /login?token="+h.owner, "")
	h.matches(signed.header.Get("Set-Cookie"), "HttpOnly; SameSite=Lax")
	cookie, _, _ := strings.Cut("Cookie: "+signed.header.Get("Set-Cookie"), ";")
	h.matches(h.answers(200, "", "GET /", "", cookie).header.Get("Content-Security-Policy"), "^default-src 'none'; script-src 'self';")
	h.answers(403, "", "GET /", "", cookie, "Host: other.example")
	h.answers(403, "", "POST /api/tasks", `{"title": "x"}`, cookie, "Origin: http://other.example")
	h.answers(403, "", "POST /api/tasks", `{"title": "x"}`, cookie, "Sec-Fetch-Site: same-site")
	h.answers(200, "", "POST /api/tasks", `{"title": "x"}`, cookie, "Origin: "+h.URL)
	h.answers(413, h.owner, "POST /api/tasks", `{"title": "x", "description": "`+strings.Repeat("x", 1<<20)+`"}`)
	h.answers(401, "belay_unknown", "GET /api/tasks", "")
	h.answers(401, "", "GET /no/such/page", "")
	h.answers(404, h.owner, "GET /api/no/such", "")
	wrong := h.answers(405, h.owner, "DELETE /api/tasks/1", "").header
	h.matches(wrong.Get("Allow")+"; "+wrong.Get("Content-Type"), `^GET, HEAD, PATCH; application/problem\+json$`)
	h.prints("belay task list --json | grep -c '\"title\"'", "2\n")
}

func TestTokensAreHashedScopedAndRevoked(t *testing.T) {
	s := newScene(t, "")
	s.sh("git init -q ../other; cd ../other; belay init --command true; belay task add Elsewhere")
	s.sh("belay feature new side; belay -C .belay/features/side task add Aside")
	token, h := s.token("operator"), s.serve(". ../other")
	s.sh("! grep -rqa " + token + " .belay; ! belay token list --json | grep " + token)
	s.matches(h.answers(200, token, "GET /api/projects", "").body, `^\[{"key":"repo",[^}]*},{"key":"repo/side",[^}]*"operator"}\]`)
	s.matches(h.answers(200, token, "GET /api/tasks?project=repo/side", "").body, "Aside")
	s.matches(h.answers(200, token, "GET /?project=repo/side", "").body, "This is a feature of")
	h.answers(403, token, "GET /api/tasks?project=other", "")
	h.answers(404, token, "GET /api/tasks?project=repo/../../../other", "")
	if metrics := h.answers(200, token, "GET /metrics", "").body; strings.Contains(metrics, "other") || !strings.Contains(metrics, `belay_tasks{project="repo",status="pending"} 1`) {
		t.Errorf("the metrics are not those of the token's project:\n%s", metrics)
	}
	h.gives("GET /api/tasks?project=other", "", 200, "Elsewhere")
	h.gives("POST /api/tasks", `{"title": "Where?"}`, 400, "several projects")
	s.bill(1, 0.25, 0.5)
	h.gives("GET /metrics", "", 200, `(?s)belay_cost_usd{project="repo"} 0.75\nbelay_cost_usd{project="repo/side"} 0\n.*belay_tasks{project="repo/side",status="pending"} 1`)
	s.sh("mv ../other ../moved")
	h.gives("GET /metrics", "", 200, `belay_up{project="other"} 0\nbelay_up{project="repo"} 1`)
	h.gives("GET /api/tasks?project=other", "", 410, `"status":410,"detail":"the directory .*other has been moved`)
	s.matches(h.answers(410, h.owner, "GET /?project=other", "", "Accept: text/html").body, `(?s)other has been moved.*belay ui DIR.*href="/\?project=repo"`)

	stream, err := http.DefaultClient.Do(h.request(token, "GET /api/stream", ""))
	s.check(err)
	s.sh("belay token revoke 1")
	h.answers(401, token, "GET /api/tasks", "")
	sent, err := io.ReadAll(stream.Body)
	s.check(errors.Join(err, stream.Body.Close()))
	s.matches(string(sent), `^data: {"state":`)
}

func TestBeyondTheLoopbackTheHubNeedsTLS(t *testing.T) {
	s := newScene(t, "")
	_, stderr := s.start("belay ui --addr :0").exits(2)
	s.matches(stderr, "--tls-cert")

	// This server only lends its certificate for the loopback, and a client that trusts it.
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	certificate := func(c tls.Certificate) []byte {
		key, err := x509.MarshalPKCS8PrivateKey(c.PrivateKey)
		s.check(err)
		return append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Certificate[0]}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	}
	s.check(os.WriteFile(s.path("both.pem"), certificate(lender.TLS.Certificates[0]), 0o600))
	h := s.serve("--tls-cert $WORK/both.pem --tls-key $WORK/both.pem")
	response, err := lender.Client().Transport.RoundTrip(h.request("", "GET /login?token="+h.owner, ""))
	s.check(err)
	s.check(response.Body.Close())
	s.matches(h.URL+" "+response.Header.Get("Set-Cookie"), "^https://.*; Secure")
}
