package github

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// pull is what a pull request has besides an issue's fields.
type pull struct {
	// owner has the repository with the branch.
	owner, branch, base string
	// commit follows the branch while the pull request is open.
	commit string
	merged *time.Time
}

// Pull is a pull request, for a test to look at.
type Pull struct {
	Number              int
	Author, Title, Body string
	// Owner has the repository with the Branch, at whose tip is Commit.
	Owner, Branch, Commit, Base string
	Open, Merged                bool
}

// Pulls returns all of them, oldest first.
func (s *Server) Pulls() []Pull {
	defer s.lock()()
	s.followPushes()
	var pulls []Pull
	for _, i := range s.issues {
		if p := i.pull; p != nil {
			pulls = append(pulls, Pull{
				Number: i.number, Author: i.author, Title: i.title, Body: i.body,
				Owner: p.owner, Branch: p.branch, Commit: p.commit, Base: p.base, Open: i.state == "open", Merged: p.merged != nil,
			})
		}
	}
	return pulls
}

// followPushes brings the open pull requests up to date with their branches, and closes those whose branch is gone.
func (s *Server) followPushes() {
	tips := map[string]map[string]string{}
	for _, i := range s.issues {
		p := i.pull
		if p == nil || i.state != "open" {
			continue
		}
		if tips[p.owner] == nil {
			tips[p.owner] = s.branches(p.owner)
		}
		tip := tips[p.owner][p.branch]
		if tip == "" {
			s.close(i, p.owner)
		} else if tip != p.commit {
			s.git(s.repoDir(s.owner), "fetch", "--quiet", "--no-auto-gc", s.repoDir(p.owner), fmt.Sprintf("+%s:refs/pull/%d/head", tip, i.number))
			p.commit = tip
			i.updated = now()
		}
	}
}

// listedPullJSON is a pull request as a list has it.
func (s *Server) listedPullJSON(i *issue) fields {
	p := i.pull
	object := s.sharedJSON(i)
	object["draft"] = false
	object["merged_at"] = p.merged
	object["head"] = fields{"label": p.owner + ":" + p.branch, "ref": p.branch, "sha": p.commit, "repo": s.repoJSON(p.owner), "user": userJSON(p.owner)}
	object["base"] = fields{"label": s.owner + ":" + p.base, "ref": p.base, "repo": s.repoJSON(s.owner), "user": userJSON(s.owner)}
	return object
}

func (s *Server) pullJSON(i *issue) fields {
	object := s.listedPullJSON(i)
	object["merged"] = i.pull.merged != nil
	object["mergeable_state"] = s.mergeState(i)
	return object
}

func (s *Server) listPulls(c *call) (int, any) {
	head := c.query("head")
	var listed []fields
	for _, i := range slices.Backward(s.issues) {
		// GitHub ignores a head that names no owner.
		if i.pull != nil && c.inState(i) && (!strings.Contains(head, ":") || head == i.pull.owner+":"+i.pull.branch) {
			listed = append(listed, s.listedPullJSON(i))
		}
	}
	return http.StatusOK, c.page(listed)
}

func (s *Server) getPull(c *call) (int, any) { return http.StatusOK, s.pullJSON(c.issue) }

func (s *Server) createPull(c *call) (int, any) {
	p := &pull{owner: s.owner, branch: c.given.Head, base: c.given.Base}
	if owner, branch, found := strings.Cut(c.given.Head, ":"); found {
		p.owner, p.branch = owner, branch
	}
	tip, baseTip := s.branches(p.owner)[p.branch], s.branches(s.owner)[p.base]
	if tip == "" || baseTip == "" || c.given.Title == "" {
		return invalid("The head, the base or the title is invalid")
	}
	if tip == baseTip {
		return invalid(fmt.Sprintf("No commits between %s and %s", p.base, p.branch))
	}
	for _, i := range s.issues {
		if other := i.pull; other != nil && i.state == "open" && other.owner == p.owner && other.branch == p.branch && other.base == p.base {
			return invalid(fmt.Sprintf("A pull request already exists for %s:%s.", p.owner, p.branch))
		}
	}
	i := s.addIssue(c.account, c.given.Title, c.given.Body)
	i.pull = p
	s.followPushes()
	return http.StatusCreated, s.pullJSON(i)
}

func (s *Server) editPull(c *call) (int, any) {
	if c.account != c.issue.author && s.permissions[c.account] == Read {
		return fail(http.StatusForbidden, "Must have push access")
	}
	s.edit(c.issue, c.account, c.given.Title, c.given.Body)
	return http.StatusOK, s.pullJSON(c.issue)
}
