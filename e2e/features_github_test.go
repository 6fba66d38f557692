package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/rogpeppe/go-internal/testscript"
)

const standInToken = "secret-for-this-host"

type standInPull struct {
	Number int    `json:"number"`
	URL    string `json:"html_url"`
	Title  string `json:"title"`
	Body   string `json:"body"`
	Head   string `json:"-"`
	Base   string `json:"-"`
}

// standIn answers GitHub's three calls for pull requests. In its directory it
// writes each one to pullN, and each request with its credentials to forge.log.
type standIn struct {
	dir   string
	mu    sync.Mutex
	pulls []*standInPull
	// elsewhere is where it redirects to while a file named moved exists.
	elsewhere string
}

// github makes a stand-in for GitHub Enterprise the project's forge. A second
// server, which nobody has named, logs its requests to $WORK/elsewhere.log.
func standInForGitHub(ts *testscript.TestScript, _ bool, _ []string) {
	s := &standIn{dir: ts.Getenv("WORK")}
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, fmt.Sprint(s.log("elsewhere.log", r)), http.StatusNotFound)
	}))
	s.elsewhere = other.URL
	server := httptest.NewServer(s)
	ts.Defer(other.Close)
	ts.Defer(server.Close)
	ts.Setenv("GH_ENTERPRISE_TOKEN", standInToken)
	ts.Setenv("FORGE", server.URL)
	ts.Check(ts.Exec("belay", "config", "set", "forge.url", server.URL))
	ts.Check(ts.Exec("belay", "config", "set", "forge.kind", "github"))
}

func (s *standIn) log(name string, r *http.Request) error {
	f, err := os.OpenFile(filepath.Join(s.dir, name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(f, r.Method, r.URL, r.Header)
	return errors.Join(err, f.Close())
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.log("forge.log", r)
	if _, absent := os.Stat(filepath.Join(s.dir, "moved")); absent == nil {
		http.Redirect(w, r, s.elsewhere+r.URL.Path, http.StatusTemporaryRedirect)
	} else if given := r.Header.Get("Authorization"); given != "Bearer "+standInToken {
		http.Error(w, fmt.Sprintf(`{"message": "Bad credentials: %s"}`, given), http.StatusUnauthorized)
	} else if err = errors.Join(err, s.answer(w, r)); err != nil {
		http.Error(w, fmt.Sprintf(`{"message": %q}`, err), http.StatusUnprocessableEntity)
	}
}

func (s *standIn) answer(w http.ResponseWriter, r *http.Request) error {
	repo, number, found := strings.Cut(r.URL.Path, "/remote/pulls")
	owner, known := strings.CutPrefix(repo, "/api/v3/repos/")
	if !found || !known {
		return errors.New("no such repository")
	}
	var given struct{ Title, Head, Base, Body string }
	if r.Method != http.MethodGet {
		if err := json.NewDecoder(r.Body).Decode(&given); err != nil {
			return err
		}
	}
	matching := []*standInPull{}
	for _, p := range s.pulls {
		if owner+":"+p.Head == r.URL.Query().Get("head") || p.Head == given.Head || fmt.Sprint("/", p.Number) == number {
			matching = append(matching, p)
		}
	}
	switch {
	case r.Method == http.MethodGet:
		return json.NewEncoder(w).Encode(matching)
	case r.Method == http.MethodPost && len(matching) == 0:
		n := len(s.pulls) + 1
		matching = append(matching, &standInPull{Number: n, URL: fmt.Sprintf("http://%s/pull/%d", r.Host, n), Title: given.Title, Head: given.Head, Base: given.Base})
		s.pulls = append(s.pulls, matching[0])
	case r.Method != http.MethodPatch || len(matching) != 1:
		return errors.New("the pull request exists already, or not at all")
	}
	p := matching[0]
	p.Body = given.Body
	if err := os.WriteFile(filepath.Join(s.dir, fmt.Sprint("pull", p.Number)), fmt.Appendf(nil, "%s -> %s: %s\n%s", p.Head, p.Base, p.Title, p.Body), 0o644); err != nil {
		return err
	}
	return json.NewEncoder(w).Encode(p)
}
