package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/hub"
	"github.com/belay-run/belay/internal/store"
)

// callers go from the weakest to the strongest.
var callers = []string{"nobody", "viewer", "operator", "admin"}

// weakest is the first caller that each route admits.
var weakest = map[string]string{
	"GET /healthz": "nobody", "GET /static/{file}": "nobody", "GET /login": "nobody",

	"GET /{$}": "viewer", "GET /tasks": "viewer", "GET /tasks/{id}": "viewer", "GET /tasks/{id}/transcript": "viewer", "GET /saved": "viewer", "GET /saved/snapshot": "viewer",
	"GET /decisions/{id}": "viewer", "GET /events": "viewer", "GET /metrics": "viewer",
	"GET /api/openapi.json": "viewer", "GET /api/stream": "viewer", "GET /api/projects": "viewer", "GET /api/features": "viewer",
	"GET /api/status": "viewer", "GET /api/events": "viewer", "GET /api/attempts": "viewer", "GET /api/cost": "viewer",
	"GET /api/tasks": "viewer", "GET /api/tasks/{id}": "viewer", "GET /api/tasks/{id}/transcript": "viewer", "GET /api/tasks/{id}/diff": "viewer",
	"GET /api/tasks/{id}/provenance": "viewer", "GET /api/tasks/{id}/reproductions": "viewer", "GET /api/reproductions/{id}": "viewer",
	"GET /api/decisions": "viewer", "GET /api/decisions/{id}": "viewer", "GET /api/decisions/{id}/diff": "viewer",
	"GET /api/saved": "viewer", "GET /api/saved/diff": "viewer",
	"GET /history": "viewer", "GET /runs/{id}": "viewer", "GET /reproductions/{id}": "viewer", "GET /diff": "viewer",
	"GET /api/needs": "viewer", "GET /api/history": "viewer", "GET /api/report": "viewer", "GET /api/runs/{id}": "viewer", "GET /api/runs/{id}/diff": "viewer",
	"GET /api/tasks/{id}/outgoing": "viewer", "GET /api/tasks/{id}/uncommitted": "viewer", "GET /api/reproductions/{id}/transcript": "viewer",

	"POST /api/run": "operator", "POST /api/run/stop": "operator", "POST /api/tasks": "operator", "PATCH /api/tasks/{id}": "operator",
	"POST /api/tasks/{id}/reset": "operator", "POST /api/tasks/{id}/skip": "operator", "POST /api/tasks/{id}/set-aside": "operator",
	"POST /api/tasks/{id}/review/retry": "operator", "POST /api/tasks/{id}/reproduce": "operator",
	"POST /api/decisions/{id}/resolve": "operator", "POST /api/saved/restore": "operator",
	"POST /api/tasks/{id}/tell": "operator", "POST /api/tasks/{id}/stop": "operator", "POST /api/tasks/{id}/disown": "operator",
	"POST /api/undo": "operator", "POST /api/redo": "operator",
	"GET /dialogs/add": "operator", "GET /dialogs/run": "operator", "GET /dialogs/restore": "operator", "GET /dialogs/undo": "operator", "GET /dialogs/redo": "operator",
	"GET /tasks/{id}/dialogs/edit": "operator", "GET /tasks/{id}/dialogs/tell": "operator", "GET /tasks/{id}/dialogs/disown": "operator",
	"GET /tasks/{id}/dialogs/undo": "operator",

	"POST /api/tasks/{id}/review/approve": "admin", "GET /api/settings": "admin", "PATCH /api/settings": "admin", "PATCH /api/options": "admin",
	"PATCH /api/review-gate": "admin", "GET /tokens": "admin", "GET /api/tokens": "admin", "POST /api/tokens": "admin", "DELETE /api/tokens/{id}": "admin",
	"POST /api/reviewers": "admin", "DELETE /api/reviewers/{name}": "admin", "GET /tasks/{id}/dialogs/approve": "admin", "GET /dialogs/token": "admin",
	"GET /dialogs/agent": "admin", "GET /dialogs/executor": "admin", "GET /dialogs/gate": "admin", "GET /dialogs/reviewer": "admin",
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
		route := strings.NewReplacer("{id}", "99", "{file}", "hub.css", "{name}", "nobody", "{$}", "").Replace(pattern)
		for i, token := range tokens {
			got, want := h.ask(token, route, "["), 0
			if i < slices.Index(callers, least) {
				want = http.StatusForbidden
			}
			if want != 0 && token == "" {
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
	h.matches(h.answers(200, h.owner, "GET /", "").header.Get("Content-Security-Policy"), "^default-src 'none'; script-src 'self';")
	h.answers(403, h.owner, "GET /", "", "Host: other.example")
	h.answers(403, h.owner, "POST /api/tasks", `{"title": "x"}`, "Origin: http://other.example")
	h.answers(403, h.owner, "POST /api/tasks", `{"title": "x"}`, "Sec-Fetch-Site: same-site")
	h.answers(200, h.owner, "POST /api/tasks", `{"title": "x"}`, "Origin: "+h.URL)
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
	response, err := lender.Client().Transport.RoundTrip(h.request(h.owner, "GET /", ""))
	s.check(err)
	s.check(response.Body.Close())
	s.matches(h.URL+" "+response.Status, "^https://.* 200")
}

func TestSigningInBehindATLSProxy(t *testing.T) {
	s := newScene(t, "")
	h := s.serve("")
	behind, err := url.Parse(h.URL)
	s.check(err)
	proxy := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(behind))
	s.Cleanup(proxy.Close)
	// This stands for an agent's development server, on another port of the same host.
	neighbour := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, "<html><main><h1>got %v</h1></main>", r.Header)
	}))
	s.Cleanup(neighbour.Close)
	h.URL = proxy.URL
	b := h.browser()
	b.open("/tasks/1")
	b.looks("sign-in")
	b.types("#sign-in input", "belay_wrong\r")
	b.sees("#sign-in .error", "this token is not known here")
	b.types("#sign-in input", h.Link+"\r")
	b.sees("h1", "The task")
	s.sh("belay task edit 1 --title Renamed")
	b.sees("h1", "Renamed")

	b.open("/tokens")
	b.press(".head .primary")
	b.sets("name", "Night shift")
	b.press("dialog .primary")
	b.sees("#issued", "The token for Night shift")
	b.looks("token")
	x, y := b.centre("[data-copy]")
	b.do(chromedp.MouseClickXY(x, y))
	b.sees("[data-copy]", "Copied")
	b.sees("#tokens", "expires")

	b.do(chromedp.Navigate(neighbour.URL))
	b.sees("h1", "User-Agent")
	b.lacks("h1", "belay_")
	s.matches(b.evaluates("localStorage.length + document.cookie"), "^0$")
	b.open("/")
	b.press("#sign-out")
	b.sees("h1", "Sign in")
}

func TestTokensExpireUnlessMadeNotTo(t *testing.T) {
	s := newScene(t, "")
	s.sh("belay token create --role viewer; belay token create --role viewer --expires never; ! belay token create --role viewer --expires soon")
	s.matches(s.sh("belay token list"), `\n1 .* `+time.Now().AddDate(0, 0, 90).Format(time.DateOnly)+`.*\n2 .* never`)
	db, err := store.Open(t.Context(), s.path("repo/.belay/state.db"))
	s.check(err)
	s.check(errors.Join(db.Update(t.Context(), func(tx *store.Tx) error {
		_, err := tx.AddToken("old", access.Admin, "belay_old", time.Now().Add(-time.Second))
		return err
	}), db.Close()))
	h := s.serve("")
	s.matches(h.answers(401, "belay_old", "GET /api/tasks", "").body, "has expired")
	h.gives("POST /api/tokens", `{"role": "viewer"}`, 200, `"expires_at"`)
	h.gives("POST /api/tokens", `{"role": "viewer", "expires_in_days": 0}`, 200, `"created_at":"[^"]*","token"`)
}

func TestAViewerCannotReadCommands(t *testing.T) {
	s := newScene(t, "echo work >f$BELAY_TASK_ID; git add .; git commit -qm work; echo TASK_DONE")
	s.sh(`echo '{"verdict": "approve", "summary": "Fine.", "findings": []}' >$WORK/verdict
		belay config set notify.command 'true hush0'; belay config set notify.command 'true hush1'
		belay init --command 'KEY=hush2 sh -e $WORK/agent'; belay require-check 'KEY=hush3 test -e README.md'
		belay review gate --enable --command 'KEY=hush4 cat $WORK/verdict'; belay review add more --command 'KEY=hush5 cat $WORK/verdict'
		belay task add Own --check 'KEY=hush6 test -e nothing'; ! belay run --max-failures 1 --retry-wait 0s
		belay require-check 'OTHER=hush3 test -e README.md'`)
	h, viewer := s.serve(""), s.token("viewer")
	for pattern, least := range weakest {
		for _, id := range []string{"1", "2"} {
			route := strings.NewReplacer("{id}", id, "{$}", "").Replace(pattern)
			if least != "viewer" {
				continue
			}
			got := h.ask(viewer, route, "")
			if _, rest, found := strings.Cut(got.body, "hush"); found || got.status >= 500 {
				t.Errorf("%s answers a viewer with %d, and shows hush%.80s", route, got.status, rest)
			}
		}
	}
	s.matches(h.answers(200, viewer, "GET /tasks/1", "").body, `\(hidden\)`)
	h.answers(403, viewer, "GET /api/events?q=hush", "")
	s.matches(h.answers(200, viewer, "GET /api/status", "").body, `"check":"\(hidden\)"`)
	s.matches(h.answers(200, s.token("operator"), "GET /api/status", "").body, "hush3")
}
