package github

import (
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"regexp"
)

// Rule protects a branch from merges. An administrator's merge passes over its approvals, as by default on GitHub.
type Rule struct {
	// Approvals is how many writers must approve. With any, a writer's request for changes blocks too.
	Approvals int
	// Linear forbids merge commits.
	Linear bool
}

// Protect sets the rule of a branch.
func (s *Server) Protect(branch string, rule Rule) {
	defer s.lock()()
	s.rules[branch] = rule
}

// mergeState is the mergeable_state of a pull request.
func (s *Server) mergeState(i *issue) string {
	switch {
	case i.state != "open":
		return "unknown"
	case s.mergedTree(i.pull) == "":
		return "dirty"
	case !s.isApproved(i):
		return "blocked"
	}
	return "clean"
}

// mergedTree returns "" if there is a conflict.
func (s *Server) mergedTree(p *pull) string {
	tree, err := tryGit(s.repoDir(s.owner), "merge-tree", "--write-tree", "refs/heads/"+p.base, p.commit)
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() != 1) {
		s.t.Errorf("fake GitHub: %v", err)
	}
	return tree
}

func (s *Server) isApproved(i *issue) bool {
	latest := map[string]Verdict{}
	for _, each := range i.comments {
		isVerdict := each.Verdict == Approved || each.Verdict == ChangesRequested || each.Verdict == dismissed
		if isVerdict && s.permissions[each.Author] != Read {
			latest[each.Author] = each.Verdict
		}
	}
	count := map[Verdict]int{}
	for _, verdict := range latest {
		count[verdict]++
	}
	needed := s.rules[i.pull.base].Approvals
	return needed == 0 || count[Approved] >= needed && count[ChangesRequested] == 0
}

func (s *Server) mergePull(c *call) (int, any) {
	p := c.issue.pull
	state := s.mergeState(c.issue)
	squash := c.given.MergeMethod == "squash"
	switch {
	case s.permissions[c.account] == Read:
		return fail(http.StatusForbidden, "Must have push access")
	case c.given.SHA != "" && c.given.SHA != p.commit:
		return fail(http.StatusConflict, "Head branch was modified. Review and try the merge again.")
	case state == "blocked" && s.permissions[c.account] != Admin:
		return fail(http.StatusMethodNotAllowed, "An approving review is required by reviewers with write access.")
	case state == "unknown" || state == "dirty":
		return fail(http.StatusMethodNotAllowed, "Pull Request is not mergeable")
	case c.given.MergeMethod == "rebase":
		return fail(http.StatusMethodNotAllowed, "Rebase merges are not allowed on this repository.")
	case !squash && s.rules[p.base].Linear:
		return fail(http.StatusMethodNotAllowed, "Merge commits are not allowed on this repository.")
	}
	dir := s.repoDir(s.owner)
	before := s.branches(s.owner)[p.base]
	args := []string{"commit-tree", s.mergedTree(p), "-m", fmt.Sprintf("Merge pull request #%d", c.issue.number), "-p", before}
	if !squash {
		args = append(args, "-p", p.commit)
	}
	commit := s.git(dir, args...)
	s.git(dir, "update-ref", "refs/heads/"+p.base, commit, before)
	p.merged = new(now())
	s.close(c.issue, c.account)
	s.closeMentioned(c.issue, c.account)
	return http.StatusOK, fields{"merged": true, "sha": commit, "message": "Pull Request successfully merged"}
}

var closing = regexp.MustCompile(`(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? #(\d+)`)

// closeMentioned closes the issues that a merged pull request says it closes, if it is for the default branch.
func (s *Server) closeMentioned(merged *issue, by string) {
	if merged.pull.base != "main" {
		return
	}
	for _, match := range closing.FindAllStringSubmatch(merged.body, -1) {
		i := s.findIssue(numberOr(match[1], 0))
		if i != nil && i.state == "open" {
			s.close(i, by)
		}
	}
}
