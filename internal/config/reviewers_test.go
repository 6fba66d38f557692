package config

import (
	"cmp"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/agent"
)

func TestEveryPathOfAChangeHasAReviewer(t *testing.T) {
	sql, docs, all := Reviewer{Name: "sql", Paths: []string{"*.sql"}}, Reviewer{Name: "docs", Paths: []string{"/docs"}}, Reviewer{Name: "all"}
	for _, c := range []struct {
		review      Review
		paths, want string
	}{
		{Review{}, "a.go", "own"},
		{Review{Reviewers: []Reviewer{sql, docs}}, "a.sql app/docs/a", "sql docs"},
		{Review{Reviewers: []Reviewer{sql, docs}}, "a.sql a.go", "own sql"},
		{Review{Reviewers: []Reviewer{sql}}, "", "own"},
		{Review{Reviewers: []Reviewer{sql, all}}, "a.go", "all"},
		{Review{Provider: agent.Codex, Reviewers: []Reviewer{sql, all}}, "a.sql", "own sql all"},
	} {
		var names []string
		for _, by := range c.review.For("app/", strings.Fields(c.paths)) {
			names = append(names, cmp.Or(by.Name, "own"))
		}
		if got := strings.Join(names, " "); got != c.want {
			t.Errorf("%+v asks %q about %q, want %q", c.review, got, c.paths, c.want)
		}
	}
}
