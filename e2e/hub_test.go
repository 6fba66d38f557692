package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/testkit/suite"
)

// served is a running belay ui.
type served struct {
	scene
	process   *running
	URL, Link string
	owner     string
}

// serve starts a hub on a free port of the loopback, and ends it with the test.
// In the full suite, the hub and all that the scene runs after it have the race detector.
func (s scene) serve(args string) *served {
	s.Helper()
	if suite.Full {
		s.detectRaces()
	}
	s.sh("rm -f $WORK/hub.json")
	h := &served{scene: s, process: s.start("exec belay ui --json --addr 127.0.0.1:0 " + args + " >$WORK/hub.json")}
	s.Cleanup(func() {
		if h.process.ProcessState == nil {
			_ = h.process.Wait() // The test's context has killed it.
		}
	})
	s.await("grep -qs '^}' $WORK/hub.json")
	data, err := os.ReadFile(s.path("hub.json"))
	s.check(err)
	s.check(json.Unmarshal(data, h))
	_, h.owner, _ = strings.Cut(h.Link, "token=")
	return h
}

func (h *served) end() {
	h.Helper()
	h.check(h.process.Process.Signal(syscall.SIGTERM))
	h.process.exits(0)
}

func (s scene) token(role string) string {
	s.Helper()
	var issued struct{ Token string }
	s.decode("belay token create --json --role "+role, &issued)
	return issued.Token
}

// bill puts turns of these costs into a task's ledger.
func (s scene) bill(id task.ID, costs ...float64) {
	s.Helper()
	db, err := store.Open(s.Context(), s.path("repo/.belay/state.db"))
	s.check(err)
	for _, usd := range costs {
		s.check(db.Update(s.Context(), func(tx *store.Tx) error {
			return tx.Bill(0, store.Spend{TaskID: id, Role: task.Coder, Provider: agent.Command, Usage: agent.Usage{OutputTokens: 1, USD: &usd}})
		}))
	}
	s.check(db.Close())
}

// reply is a whole response.
type reply struct {
	status int
	header http.Header
	body   string
}

func (h *served) request(token, route, body string, headers ...string) *http.Request {
	h.Helper()
	method, path, _ := strings.Cut(route, " ")
	r, err := http.NewRequestWithContext(h.Context(), method, h.URL+path, strings.NewReader(body))
	h.check(err)
	if r.Header.Set("Content-Type", "application/json"); token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if r.Header.Set(name, value); name == "Host" {
			r.Host = value
		}
	}
	return r
}

// ask sends one request, follows no redirect, and does not read a stream.
func (h *served) ask(token, route, body string, headers ...string) reply {
	h.Helper()
	response, err := http.DefaultTransport.RoundTrip(h.request(token, route, body, headers...))
	h.check(err)
	var data []byte
	if response.Header.Get("Content-Type") != "text/event-stream" {
		data, err = io.ReadAll(response.Body)
	}
	h.check(err)
	h.check(response.Body.Close())
	return reply{response.StatusCode, response.Header, string(data)}
}

// gives requires a status and a pattern of the owner's request.
func (h *served) gives(route, body string, status int, pattern string) string {
	h.Helper()
	got := h.ask(h.owner, route, body)
	if got.status != status {
		h.Fatalf("%s answered %d, want %d: %s", route, got.status, status, got.body)
	}
	h.matches(got.body, pattern)
	return got.body
}
