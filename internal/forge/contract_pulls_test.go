package forge_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/testkit/forgetest"
)

func testOpen(t *testing.T, s *scene) {
	same(t, "pull request before there is one", must(s.api.PullFor(t.Context(), "belay/open"))(t), nil)
	first, commit := s.propose("belay/open")
	want := forge.Pull{Number: first, URL: s.pull(first).URL, State: forge.StateOpen, Author: robot, Head: commit, Base: "main"}
	same(t, "pull request", s.pull(first), want)
	same(t, "pull request of the branch", must(s.api.PullFor(t.Context(), "belay/open"))(t), &want)

	again := must(s.api.Open(t.Context(), forge.Request{Head: "belay/open", Base: "main", Title: "Another title", Body: "Second."}))(t)
	same(t, "opened again", again, forge.Opened{URL: want.URL, Number: int64(first), Updated: true})
	pulls := s.Pulls()
	same(t, "as people see it", pulls[len(pulls)-1], forgetest.Pull{
		Number: first, State: forge.StateOpen, Title: "belay/open", Body: "Second.", Owner: owner, Branch: "belay/open", Base: "main", Head: commit,
	})

	s.Close(writer, first)
	same(t, "state once closed", must(s.api.PullFor(t.Context(), "belay/open"))(t).State, forge.StateClosed)
	second := s.open(s.api, "belay/open")
	if second == first {
		t.Errorf("the closed pull request %d was used again", first)
	}
	s.Close(writer, second)
	s.clone.Git("push", "--quiet", string(s.Remote(robot)), ":belay/open")
	same(t, "newest, once the branch is deleted", must(s.api.PullFor(t.Context(), "belay/open"))(t).Number, second)
}

func testForks(t *testing.T, s *scene) {
	settings := s.Settings()
	settings.Fork = s.Fork(reader)
	forked := s.connect(reader, settings)
	own, _ := s.propose("both")
	same(t, "the fork's pull request before there is one", must(forked.PullFor(t.Context(), "both"))(t), nil)

	s.clone.Write("fork.txt", "fork\n")
	commit := git.OID(s.clone.Commit("Work in the fork"))
	s.clone.Git("push", "--quiet", string(settings.Fork), "both")
	fromFork := s.open(forked, "both")
	same(t, "head of the fork's", s.pull(fromFork).Head, commit)
	same(t, "the fork's, opened again", s.open(forked, "both"), fromFork)
	same(t, "the fork's", must(forked.PullFor(t.Context(), "both"))(t).Number, fromFork)
	same(t, "the repository's own", must(s.api.PullFor(t.Context(), "both"))(t).Number, own)
	same(t, "the repository's own, opened again", s.open(s.api, "both"), own)
}

// merge tries again while the forge works out whether there is a conflict.
func (s *scene) merge(api forge.API, number forge.Number, commit git.OID) (err error) {
	eventually(s.t, "the forge has looked for conflicts", func() bool {
		err = api.Merge(s.t.Context(), number, commit)
		return err == nil || !strings.Contains(err.Error(), "try again later")
	})
	return err
}

func (s *scene) isRefused(what string, err error, number forge.Number) {
	s.t.Helper()
	if !errors.Is(err, forge.ErrNotMergeable) || s.pull(number).State == forge.StateMerged {
		s.t.Errorf("%s: got %v and the state %s, want a refusal", what, err, s.pull(number).State)
	}
}

func testMerge(t *testing.T, s *scene) {
	number, approved := s.propose("merged")
	rival, _ := s.propose("rival")
	conflicting := s.push("rival", "merged.txt", "something else\n")
	newer := s.push("merged", "merged.txt", "newer\n")
	s.isRefused("a commit that is no longer the head", s.api.Merge(t.Context(), number, approved), number)
	s.isRefused("no commit", s.api.Merge(t.Context(), number, ""), number)

	eventually(t, "the push is seen", func() bool { return s.pull(number).Head == newer })
	s.isRefused("the token of a reader", s.merge(s.connect(reader, s.Settings()), number, newer), number)
	succeeds(t, s.merge(s.api, number, newer))
	same(t, "state", must(s.api.PullFor(t.Context(), "merged"))(t).State, forge.StateMerged)
	succeeds(t, s.api.Merge(t.Context(), number, newer))
	s.clone.Git("fetch", "--quiet", string(s.Remote(robot)), "main")
	same(t, "the commit that was merged", s.clone.Git("rev-parse", "FETCH_HEAD^2"), string(newer))

	s.isRefused("a conflict", s.api.Merge(t.Context(), rival, conflicting), rival)
	s.Close(writer, rival)
	s.isRefused("a closed one", s.api.Merge(t.Context(), rival, conflicting), rival)
}

func testProtection(t *testing.T, s *scene) {
	s.Protect("main", 1)
	number, commit := s.propose("protected")
	s.isRefused("without an approval", s.merge(s.api, number, commit), number)
	s.isRefused("an administrator without an approval", s.merge(s.connect(owner, s.Settings()), number, commit), number)
	s.Review(writer, number, forgetest.Approve, "")
	succeeds(t, s.merge(s.api, number, commit))
	same(t, "state", s.pull(number).State, forge.StateMerged)
}
