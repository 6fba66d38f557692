package soak

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
)

// forge stands in for GitHub. It lets a branch have any number of pull requests, so that a second one shows.
var (
	forge = httptest.NewServer(&pulls)
	pulls pullRequests
)

// pullRequests are the heads of those that are open, by the token that opened them. Each scene has its own.
type pullRequests struct {
	mu    sync.Mutex
	heads map[string][]string
}

func (p *pullRequests) of(token string) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.heads[token]
}

func (p *pullRequests) open(token, head string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.heads == nil {
		p.heads = map[string][]string{}
	}
	p.heads[token] = append(p.heads[token], head)
}

func (p *pullRequests) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	const pull = `{"number": 1, "html_url": "http://forge.invalid/pull/1"}`
	token, answer := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), pull
	var err error
	switch r.Method {
	case http.MethodGet:
		answer = "[]"
		for _, head := range p.of(token) {
			if strings.HasSuffix(r.URL.Query().Get("head"), ":"+head) {
				answer = "[" + pull + "]"
			}
		}
	case http.MethodPost:
		var given struct{ Head string }
		if err = json.NewDecoder(r.Body).Decode(&given); err == nil {
			p.open(token, given.Head)
		}
	}
	if _, writeErr := fmt.Fprint(w, answer); errors.Join(err, writeErr) != nil {
		panic(http.ErrAbortHandler)
	}
}

// proposed returns the head of each pull request that the scene has opened.
func (s *scene) proposed() (heads []string) {
	if s.github == nil {
		return pulls.of(s.token())
	}
	for _, pull := range s.github.Pulls() {
		heads = append(heads, pull.Branch)
	}
	return heads
}
