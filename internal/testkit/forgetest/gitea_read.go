package forgetest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/git"
)

// checkURL tells the statuses of SetCheck from the others.
const checkURL = "https://ci.invalid/"

// list reads the pages of a list until one is empty. Its path ends in "?" or "&".
func list[T any](g *Gitea, path string) []T {
	g.t.Helper()
	var all []T
	for page := 1; ; page++ {
		var items []T
		g.Call(Owner, http.MethodGet, fmt.Sprintf("%spage=%d&limit=50", path, page), nil, &items)
		if len(items) == 0 {
			return all
		}
		all = append(all, items...)
	}
}

// Pulls implements [Forge].
func (g *Gitea) Pulls() []Pull {
	type end struct {
		Label string
		SHA   git.OID
		Repo  struct{ Owner struct{ Login forge.Login } }
	}
	type pull struct {
		Number             forge.Number
		Title, Body, State string
		Merged             bool
		Head, Base         end
	}
	var pulls []Pull
	for _, each := range list[pull](g, "/pulls?state=all&") {
		pulls = append(pulls, Pull{
			Number: each.Number, State: pullState(each.State == "open", each.Merged), Title: each.Title, Body: each.Body,
			Owner: each.Head.Repo.Owner.Login, Branch: each.Head.Label, Base: each.Base.Label, Head: each.Head.SHA,
		})
	}
	slices.SortFunc(pulls, func(a, b Pull) int { return cmp.Compare(a.Number, b.Number) })
	return pulls
}

// Comments implements [Forge].
func (g *Gitea) Comments(number forge.Number) []Comment {
	type entry struct {
		ID               int64
		Type, Body, Path string
		User             struct{ Login forge.Login }
		Position         int
		ReviewID         int64 `json:"review_id"`
	}
	var comments []Comment
	for _, each := range list[entry](g, fmt.Sprintf("/issues/%d/timeline?", number)) {
		if each.Type != "comment" && each.Type != "review" {
			continue
		}
		var lines []entry
		if each.Type == "review" {
			g.Call(Owner, http.MethodGet, fmt.Sprintf("/pulls/%d/reviews/%d/comments", number, each.ReviewID), nil, &lines)
		}
		slices.SortFunc(lines, func(a, b entry) int { return cmp.Compare(a.ID, b.ID) })
		for _, said := range append([]entry{each}, lines...) {
			if said.Body != "" {
				comments = append(comments, Comment{said.User.Login, said.Body, said.Path, said.Position})
			}
		}
	}
	return comments
}

// Statuses implements [Forge].
func (g *Gitea) Statuses(commit git.OID) []Check {
	type status struct {
		ID                           int64
		Context, Status, Description string
		URL                          string `json:"target_url"`
	}
	listed := list[status](g, fmt.Sprintf("/statuses/%s?", commit))
	slices.SortFunc(listed, func(a, b status) int { return cmp.Compare(a.ID, b.ID) })
	var statuses []Check
	for _, each := range listed {
		if each.URL != checkURL {
			statuses = append(statuses, Check{Name: each.Context, State: checkState(each.Status), Summary: each.Description})
		}
	}
	return statuses
}
