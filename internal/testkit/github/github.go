// Package github is a fake GitHub Enterprise on loopback, with one repository that git can fetch from and push to.
// A request or an answer that GitHub's published descriptions do not allow fails the test.
// Its methods play the people, and do not ask whether those are allowed to.
package github

import (
	"crypto/rand"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/testkit/github/description"
	"github.com/belay-run/belay/internal/testkit/tools"
)

// Permission is what an account may do in the repository.
type Permission string

// The permissions.
const (
	Admin Permission = "admin"
	Write Permission = "write"
	Read  Permission = "read"
)

// Actions is the account of a workflow's GITHUB_TOKEN. Any name that ends like it is an app's.
const Actions = "github-actions[bot]"

// Server is a running fake.
type Server struct {
	// URL has no slash at its end.
	URL string

	t           testing.TB
	owner, name string
	// dir has the bare repositories, as OWNER/NAME.git.
	dir string
	// storage is the other host that has the logs.
	storage string
	rest    *description.REST
	graph   *description.GraphQL

	mu          sync.Mutex
	tokens      map[string]string
	permissions map[string]Permission
	issues      []*issue
	runs        []*checkRun
	statuses    []*Status
	rules       map[string]Rule
	lastID      int64
	traffic     traffic
}

// fields are an object of JSON.
type fields = map[string]any

var loadREST = sync.OnceValues(func() (*description.REST, error) {
	dir, err := tools.Find(tools.Octokit)
	if err != nil {
		return nil, err
	}
	return description.LoadREST(dir, slices.Collect(maps.Keys(operations())))
})

var loadGraphQL = sync.OnceValues(func() (*description.GraphQL, error) {
	dir, err := tools.Find(tools.Octokit)
	if err != nil {
		return nil, err
	}
	return description.LoadGraphQL(dir)
})

// Start serves the empty repository owner/name, whose default branch is main, until the test ends.
// The owner is its administrator. Without the descriptions the test is skipped, or in CI fails.
func Start(t testing.TB, owner, name string) *Server {
	t.Helper()
	tools.Require(t, tools.Octokit)
	s := &Server{
		t: t, owner: owner, name: name, dir: t.TempDir(),
		tokens: map[string]string{}, permissions: map[string]Permission{}, rules: map[string]Rule{},
	}
	var err error
	s.rest, err = loadREST()
	s.check(err)
	s.graph, err = loadGraphQL()
	s.check(err)
	s.AddAccount(owner, Admin)
	s.git(s.dir, "init", "--quiet", "--bare", "--initial-branch=main", s.repoDir(owner))

	storage := httptest.NewServer(http.HandlerFunc(s.serveLog))
	t.Cleanup(storage.Close)
	s.storage = storage.URL
	mux := http.NewServeMux()
	for operation, handle := range operations() {
		mux.Handle(strings.Replace(operation, " ", " /api/v3", 1), s.api(s.serveREST(operation, handle)))
	}
	mux.Handle("POST /api/graphql", s.api(s.serveGraphQL))
	mux.HandleFunc("/api/", func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("the fake GitHub has no %s %s", r.Method, r.URL)
		http.NotFound(w, r)
	})
	mux.HandleFunc("/", s.serveGit)
	server := httptest.NewUnstartedServer(mux)
	s.URL = "http://" + server.Listener.Addr().String()
	server.Start()
	t.Cleanup(server.Close)
	return s
}

// AddAccount adds an account, or changes its permission.
func (s *Server) AddAccount(name string, permission Permission) {
	defer s.lock()()
	s.permissions[name] = permission
	if s.tokens[name] == "" {
		s.tokens[name] = "dummy" + rand.Text()
	}
}

// Token is that of an account, for the API and as git's password.
func (s *Server) Token(name string) string {
	defer s.lock()()
	return s.tokens[name]
}

// lock returns the function that unlocks.
func (s *Server) lock() func() {
	s.mu.Lock()
	return s.mu.Unlock
}

// accountOf returns "" for an unknown token.
func (s *Server) accountOf(token string) string {
	for name, known := range s.tokens {
		if token == known {
			return name
		}
	}
	return ""
}

func (s *Server) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("fake GitHub: %v", err)
	}
}

// newID is too large for 32 bits, as GitHub's ids are.
func (s *Server) newID() int64 {
	s.lastID++
	return 1<<32 + s.lastID
}

// now is as coarse as GitHub's times.
func now() time.Time { return time.Now().UTC().Truncate(time.Second) }

func isApp(name string) bool { return strings.HasSuffix(name, "[bot]") }
