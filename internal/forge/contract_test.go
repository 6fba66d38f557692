package forge_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/testkit/forgetest"
	"github.com/belay-run/belay/internal/testkit/suite"
)

// giteaPageLimit makes a long list quick to set up, and is less than belay asks for.
const giteaPageLimit = 5

func TestContractOnGitHub(t *testing.T) { testContract(t, forgetest.StartGitHub(t)) }

func TestContractOnGitea(t *testing.T) {
	suite.FullOnly(t)
	testContract(t, forgetest.StartGitea(t, "[api]", fmt.Sprint("MAX_RESPONSE_ITEMS = ", giteaPageLimit)))
}

// The cases share a forge, so each has branches and labels of its own.
func testContract(t *testing.T, f forgetest.Forge) {
	for _, c := range []struct {
		name string
		run  func(*testing.T, *scene)
	}{
		{"accounts", testAccounts},
		{"labelled issues", testLabelled},
		{"editors of an issue", testEditors},
		{"opening", testOpen},
		{"forks", testForks},
		{"discussion", testDiscussion},
		{"objectors", testObjectors},
		{"replies", testReplies},
		{"checks", testChecks},
		{"versions", testVersions},
		{"merging", testMerge},
		{"long lists", testLongLists},
		{"protected branch", testProtection},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(t, newScene(t, f)) })
	}
}

func testAccounts(t *testing.T, s *scene) {
	same(t, "self", must(s.api.Self(t.Context()))(t), robot)
	same(t, "default branch", must(s.api.DefaultBranch(t.Context()))(t), "main")
	for _, asker := range []forge.Login{robot, owner} {
		api := s.connect(asker, s.Settings())
		for who, want := range map[forge.Login]bool{owner: true, writer: true, robot: true, reader: false, "nobody": false, "app[bot]": false, "": false} {
			same(t, fmt.Sprintf("%s asks whether %q may write", asker, who), must(api.MayWrite(t.Context(), who))(t), want)
		}
	}
	elsewhere := git.URL(strings.Replace(string(s.Remote(robot)), forgetest.Name, "missing", 1))
	if may, err := must(forge.Find(t.Context(), elsewhere, s.Settings()))(t).MayWrite(t.Context(), writer); err == nil {
		t.Errorf("a repository that cannot be seen: got %v, want an error", may)
	}
}

func testLongLists(t *testing.T, s *scene) {
	count := map[forge.Kind]int{forge.GitHub: 101, forge.Gitea: giteaPageLimit + 1}[s.Settings().Kind]
	number, commit := s.propose("long")
	issue := s.OpenIssue(reader, "Long", "")
	for i := range count {
		s.Label(owner, s.OpenIssue(reader, fmt.Sprint("Issue ", i), ""), "many")
		s.Edit(owner, issue, fmt.Sprint("Title ", i), "")
		s.Comment(reader, number, fmt.Sprint("Comment ", i))
		s.Review(writer, number, forgetest.NoVerdict, fmt.Sprint("Review ", i))
		s.SetCheck(commit, forgetest.Check{Name: fmt.Sprint("check ", i), State: forge.Passed})
	}
	s.Label(writer, issue, "late")
	same(t, "issues", len(must(s.api.Labelled(t.Context(), "many"))(t)), count)
	same(t, "labeller after many events", must(s.api.Issue(t.Context(), issue, "late"))(t).LabelledBy, writer)
	same(t, "comments and reviews", len(s.discussion(number).Comments), 2*count)
	same(t, "checks", len(must(s.api.Checks(t.Context(), commit))(t)), count)

	before := len(must(s.api.OpenPulls(t.Context()))(t))
	s.proposeMany(count)
	same(t, "open pull requests", len(must(s.api.OpenPulls(t.Context()))(t)), before+count)
	same(t, "pull request on a later page", must(s.api.PullFor(t.Context(), "long"))(t).Number, number)
}

// proposeMany opens pull requests for new branches, all at the clone's commit.
func (s *scene) proposeMany(count int) {
	push := []string{"push", "--quiet", string(s.Remote(robot))}
	for i := range count {
		push = append(push, fmt.Sprint("HEAD:refs/heads/many", i))
	}
	s.clone.Git(push...)
	for i := range count {
		s.open(s.api, fmt.Sprint("many", i))
	}
}
