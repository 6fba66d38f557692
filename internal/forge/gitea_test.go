package forge_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/testkit/forgetest"
	"github.com/belay-run/belay/internal/testkit/gitea"
	"github.com/belay-run/belay/internal/testkit/suite"
)

type fields = map[string]any

func TestGitea(t *testing.T) {
	suite.FullOnly(t)
	g := forgetest.StartGitea(t)
	t.Run("the log of a job", func(t *testing.T) { testGiteaLog(t, newScene(t, g), g) })
	t.Run("an edited comment and a dismissed review", func(t *testing.T) { testGiteaAfterthoughts(t, newScene(t, g), g) })
	t.Run("a repository that only squashes", func(t *testing.T) { testGiteaSquash(t, newScene(t, g), g) })
	t.Run("an organization's repository", func(t *testing.T) { testGiteaOrganization(t, newScene(t, g), g) })
}

func testGiteaLog(t *testing.T, s *scene, g *forgetest.Gitea) {
	runner := g.Server.AddRunner(g.Repo)
	// One push only: a second could start a second run on the same commit.
	s.clone.Git("branch", "actions", "origin/main")
	job := "{runs-on: " + gitea.RunnerLabel + ", steps: [{run: make}]}"
	commit := s.push("actions", ".gitea/workflows/ci.yml", "name: ci\non: push\njobs:\n  first: "+job+"\n  second: "+job+"\n")
	runner.FailJob("first is broken\n  ❌  Failure - Main make\nCleaning up\n")
	runner.FailJob("second is broken\n")

	logs := map[string]string{}
	for _, check := range must(s.api.Checks(t.Context(), commit))(t) {
		same(t, "log for a token that is not an owner's", must(s.api.Log(t.Context(), check))(t), "")
		same(t, check.URL+" is on the forge", strings.HasPrefix(check.URL, g.Server.URL+"/owner/"), true)
		logs[check.Name] = must(s.connect(owner, s.Settings()).Log(t.Context(), check))(t)
	}
	same(t, "logs", logs, map[string]string{
		"ci / first (push)":  "first is broken\n  ❌  Failure - Main make\n",
		"ci / second (push)": "second is broken\n",
	})
}

func testGiteaAfterthoughts(t *testing.T, s *scene, g *forgetest.Gitea) {
	edited, _ := s.propose("edited")
	dismissed, _ := s.propose("dismissed")
	var comment, review struct{ ID int64 }
	g.Call(writer, http.MethodPost, fmt.Sprintf("/issues/%d/comments", edited), fields{"body": "First."}, &comment)
	g.Call(writer, http.MethodPost, fmt.Sprintf("/pulls/%d/reviews", dismissed), fields{"event": "REQUEST_CHANGES", "body": "No."}, &review)
	before := s.quietVersions()

	g.Call(writer, http.MethodPatch, fmt.Sprintf("/issues/comments/%d", comment.ID), fields{"body": "Second."}, nil)
	g.Call(owner, http.MethodPost, fmt.Sprintf("/pulls/%d/reviews/%d/dismissals", dismissed, review.ID), fields{"message": "Done."}, nil)
	after := s.quietVersions()
	same(t, "an edited comment changes the version", before[edited] != after[edited], false)
	same(t, "a dismissal changes the version", before[dismissed] != after[dismissed], true)
	same(t, "objectors", s.discussion(dismissed).Objectors, nil)
}

func testGiteaSquash(t *testing.T, s *scene, g *forgetest.Gitea) {
	g.Call(owner, http.MethodPatch, "", fields{
		"has_pull_requests": true, "allow_squash_merge": true,
		"allow_merge_commits": false, "allow_fast_forward_only_merge": false, "allow_rebase": false, "allow_rebase_explicit": false,
	}, nil)
	number, commit := s.propose("squashed")
	succeeds(t, s.merge(s.api, number, commit))
	same(t, "state", s.pull(number).State, forge.StateMerged)
}

// A team that may only read can be assigned pull requests, and must not pass for one that may write.
func testGiteaOrganization(t *testing.T, s *scene, g *forgetest.Gitea) {
	founder := g.Server.CreateUser("founder")
	call := func(method, path string, body, result any) {
		succeeds(t, g.Server.Call(founder, method, path, body, result))
	}
	call(http.MethodPost, "/orgs", fields{"username": "corp"}, nil)
	call(http.MethodPost, "/orgs/corp/repos", fields{"name": "shared", "private": true, "auto_init": true}, nil)
	teams := map[forge.Login]int64{}
	for who, permission := range map[forge.Login]string{reader: "read", writer: "write"} {
		var team struct{ ID int64 }
		units := fields{"repo.code": permission, "repo.issues": permission, "repo.pulls": permission}
		call(http.MethodPost, "/orgs/corp/teams", fields{"name": permission + "rs", "permission": permission, "units_map": units, "includes_all_repositories": true}, &team)
		call(http.MethodPut, fmt.Sprintf("/teams/%d/members/%s", team.ID, who), nil, nil)
		teams[who] = team.ID
	}
	t.Setenv(s.Token(robot))
	api := must(forge.Find(t.Context(), "git@gitea.invalid:corp/shared", s.Settings()))(t)

	call(http.MethodPut, fmt.Sprintf("/teams/%d/members/robot", teams[writer]), nil, nil)
	same(t, "a teammate may write", must(api.MayWrite(t.Context(), writer))(t), true)
	same(t, "a stranger may write", must(api.MayWrite(t.Context(), owner))(t), false)
	_, err := api.MayWrite(t.Context(), reader)
	says(t, err, "make the token's account an administrator of corp/shared")

	call(http.MethodPut, "/repos/corp/shared/collaborators/robot", fields{"permission": "admin"}, nil)
	for who, want := range map[forge.Login]bool{reader: false, writer: true, "founder": true, owner: false} {
		same(t, string(who)+" may write", must(api.MayWrite(t.Context(), who))(t), want)
	}

	call(http.MethodDelete, fmt.Sprintf("/teams/%d/members/robot", teams[writer]), nil, nil)
	_, err = api.MayWrite(t.Context(), writer)
	says(t, err, "list the team writers")
}
