package forge_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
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

func testLabelled(t *testing.T, s *scene) {
	wanted := s.OpenIssue(reader, "Add search", "By title.")
	closed := s.OpenIssue(reader, "Closed", "")
	s.OpenIssue(reader, "Unlabelled", "")
	pull, _ := s.propose("labelled")
	same(t, "issues with a label that does not exist", len(must(s.api.Labelled(t.Context(), "do it"))(t)), 0)
	for _, number := range []forge.Number{wanted, closed, pull} {
		s.Label(owner, number, "do it")
	}
	s.Close(owner, closed)
	listed := must(s.api.Labelled(t.Context(), "do it"))(t)
	if len(listed) != 1 || listed[0].Number != wanted {
		t.Fatalf("got %+v, want only %d", listed, wanted)
	}

	s.Unlabel(writer, wanted, "do it")
	same(t, "labeller once the label is gone", must(s.api.Issue(t.Context(), wanted, "do it"))(t).LabelledBy, "")
	s.Label(writer, wanted, "do it")
	s.Label(owner, wanted, "other")
	issue := must(s.api.Issue(t.Context(), wanted, "do it"))(t)
	same(t, "issue", issue, forge.Issue{
		Number: wanted, URL: fmt.Sprintf("%s/owner/project/issues/%d", s.Settings().URL, wanted),
		Title: "Add search", Body: "By title.", Author: reader, LabelledBy: writer, Editors: issue.Editors,
	})
}

func testEditors(t *testing.T, s *scene) {
	editors := func(number forge.Number) []forge.Login {
		return must(s.api.Issue(t.Context(), number, "edits"))(t).Editors
	}
	before, after, renamed := s.OpenIssue(reader, "A", "First."), s.OpenIssue(reader, "B", "First."), s.OpenIssue(reader, "C", "First.")
	s.Label(writer, after, "edits")
	s.Edit(reader, before, "A2", "Second.")
	forgetest.NextSecond()
	s.Label(writer, before, "edits")
	s.Label(writer, renamed, "edits")
	s.Edit(owner, renamed, "C2", "")
	s.Edit(reader, after, "", "Second.")
	s.Comment(writer, after, "This must not cover the edit.")

	same(t, "editors before the label", editors(before), nil)
	same(t, "editors after the label", editors(after), []forge.Login{reader})
	if got := editors(renamed); !slices.Contains(got, owner) {
		t.Errorf("editors of the title: got %v, want %s among them", got, owner)
	}
}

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

func testDiscussion(t *testing.T, s *scene) {
	number, _ := s.propose("talk")
	s.Comment(reader, number, "Why?")
	forgetest.NextSecond()
	s.Review(writer, number, forgetest.RequestChanges, "Not yet.", forgetest.Comment{Path: "talk.txt", Line: 2, Body: "Rename this."})
	forgetest.NextSecond()
	s.Review(owner, number, forgetest.Approve, "Fine.")
	s.Review(robot, number, forgetest.Draft, "Unsent.", forgetest.Comment{Path: "talk.txt", Line: 1, Body: "Unsent line."})
	forgetest.NextSecond()
	s.Comment(writer, number, "Last.")

	comments := s.discussion(number).Comments
	ids := map[forge.CommentID]bool{}
	for i, each := range comments {
		if ids[each.ID] || !regexp.MustCompile(`^[A-Za-z0-9-]+$`).MatchString(string(each.ID)) || each.URL == "" || (each.Thread == "") != (each.Path == "") {
			t.Errorf("the id, the URL or the thread is wrong: %+v", each)
		}
		ids[each.ID] = true
		comments[i].ID, comments[i].URL, comments[i].Thread = "", "", ""
	}
	same(t, "comments", comments, []forge.Comment{
		{Author: reader, Body: "Why?"},
		{Author: writer, Body: "Not yet."},
		{Author: writer, Body: "Rename this.", Path: "talk.txt", Line: 2},
		{Author: owner, Body: "Fine.", Approves: true},
		{Author: writer, Body: "Last."},
	})
}

func testObjectors(t *testing.T, s *scene) {
	number, _ := s.propose("verdicts")
	s.Review(writer, number, forgetest.RequestChanges, "No.")
	s.Review(owner, number, forgetest.Approve, "")
	s.Review(writer, number, forgetest.NoVerdict, "A remark changes no verdict.")
	s.push("verdicts", "verdicts.txt", "A push changes none either.\n")
	same(t, "objectors", s.discussion(number).Objectors, []forge.Login{writer})
	s.Review(writer, number, forgetest.Approve, "")
	s.Review(owner, number, forgetest.RequestChanges, "On second thought.")
	same(t, "objectors after both have changed their minds", s.discussion(number).Objectors, []forge.Login{owner})
}

func testReplies(t *testing.T, s *scene) {
	number, _ := s.propose("replies")
	s.push("replies", "gone.txt", "one\ntwo\n")
	s.Comment(writer, number, "General.")
	s.Review(writer, number, forgetest.NoVerdict, "",
		forgetest.Comment{Path: "replies.txt", Line: 3, Body: "Drop this line."}, forgetest.Comment{Path: "gone.txt", Line: 2, Body: "Drop this file."})
	s.clone.Git("rm", "--quiet", "gone.txt")
	commit := s.push("replies", "replies.txt", "one\n")
	eventually(t, "the push is seen", func() bool { return s.pull(number).Head == commit })

	for question, answer := range map[string]string{"General.": "Noted.", "Drop this line.": "Line dropped.", "Drop this file.": "File dropped."} {
		to := s.comment(number, question)
		succeeds(t, s.api.Reply(t.Context(), number, to, answer))
		reply := s.comment(number, answer)
		same(t, "reply", reply, forge.Comment{ID: reply.ID, URL: reply.URL, Author: robot, Body: answer, Path: to.Path, Line: to.Line, Thread: to.Thread})
	}
	succeeds(t, s.api.Reply(t.Context(), number, s.comment(number, "Line dropped."), "A reply to a reply."))
	same(t, "thread of a reply to a reply", s.comment(number, "A reply to a reply.").Thread, s.comment(number, "Drop this line.").Thread)
	succeeds(t, s.api.Reply(t.Context(), number, forge.Comment{}, "To nobody."))
	seen := s.Comments(number)
	same(t, "number of comments that people see", len(seen), 8)
	same(t, "the last of them", seen[len(seen)-1], forgetest.Comment{Author: robot, Body: "To nobody."})

	s.Review(robot, number, forgetest.Draft, "Unsent.", forgetest.Comment{Path: "replies.txt", Line: 1, Body: "Unsent line."})
	succeeds(t, s.api.Reply(t.Context(), number, s.comment(number, "Drop this line."), "While there is a draft."))
	same(t, "number of comments after a reply beside a draft", len(s.discussion(number).Comments), 9)
}

func testChecks(t *testing.T, s *scene) {
	commit, other := s.branch("checked"), s.branch("other")
	checks := func(commit git.OID) map[string]forge.Check {
		listed := must(s.api.Checks(t.Context(), commit))(t)
		byName := map[string]forge.Check{}
		for _, check := range listed {
			byName[check.Name] = check
		}
		same(t, "number of checks, and of their names", len(listed), len(byName))
		return byName
	}
	same(t, "checks before there are any", len(checks(commit)), 0)
	s.SetCheck(commit, forgetest.Check{Name: "test", State: forge.Failed, Summary: "2 failed"})
	s.SetCheck(commit, forgetest.Check{Name: "lint", State: forge.Pending})
	s.SetCheck(other, forgetest.Check{Name: "test", State: forge.Failed})
	first := checks(commit)
	same(t, "failed", first["test"], forge.Check{ID: first["test"].ID, URL: first["test"].URL, Name: "test", State: forge.Failed, Summary: "2 failed"})
	same(t, "pending", first["lint"].State, forge.Pending)
	same(t, "log that does not exist", must(s.api.Log(t.Context(), first["test"]))(t), "")

	s.SetCheck(commit, forgetest.Check{Name: "test", State: forge.Passed})
	second := checks(commit)["test"]
	same(t, "second run", second.State, forge.Passed)
	if id := first["test"].ID; id == second.ID || id == checks(other)["test"].ID {
		t.Errorf("two runs have the id %s", id)
	}

	succeeds(t, s.api.SetStatus(t.Context(), commit, forge.Check{Name: "belay/review", State: forge.Pending, Summary: strings.Repeat("long ", 100)}))
	succeeds(t, s.api.SetStatus(t.Context(), commit, forge.Check{Name: "belay/review", State: forge.Passed, Summary: "Approved"}))
	status := checks(commit)["belay/review"]
	same(t, "status", status, forge.Check{ID: status.ID, Name: "belay/review", State: forge.Passed, Summary: "Approved"})
	same(t, "log of a status", must(s.api.Log(t.Context(), status))(t), "")
	same(t, "as people see it", s.Statuses(commit)[1:], []forgetest.Check{{Name: "belay/review", State: forge.Passed, Summary: "Approved"}})
}

func testVersions(t *testing.T, s *scene) {
	issue := func(string) forge.Number {
		number := s.OpenIssue(reader, "Title", "Body.")
		s.Label(writer, number, "versioned")
		return number
	}
	pull := func(branch string) forge.Number {
		number, _ := s.propose(branch)
		return number
	}
	line := forgetest.Comment{Path: "line.txt", Line: 1, Body: "Here."}
	changes := []struct {
		name   string
		create func(name string) forge.Number
		change func(forge.Number)
	}{
		{"issue-edit", issue, func(n forge.Number) { s.Edit(reader, n, "", "Other.") }},
		{"issue-comment", issue, func(n forge.Number) { s.Comment(reader, n, "Hello.") }},
		{"issue-relabel", issue, func(n forge.Number) { s.Unlabel(owner, n, "versioned"); s.Label(owner, n, "versioned") }},
		{"edit", pull, func(n forge.Number) { s.Edit(writer, n, "", "Other.") }},
		{"label", pull, func(n forge.Number) { s.Label(writer, n, "seen") }},
		{"comment", pull, func(n forge.Number) { s.Comment(reader, n, "Hello.") }},
		{"approval", pull, func(n forge.Number) { s.Review(writer, n, forgetest.Approve, "") }},
		{"objection", pull, func(n forge.Number) { s.Review(writer, n, forgetest.RequestChanges, "No.") }},
		{"line", pull, func(n forge.Number) { s.Review(writer, n, forgetest.NoVerdict, "", line) }},
		{"push", pull, func(forge.Number) { s.push("push", "push.txt", "more\n") }},
	}
	numbers := map[string]forge.Number{"untouched": pull("untouched")}
	for _, each := range changes {
		numbers[each.name] = each.create(each.name)
	}
	before := s.quietVersions()
	for _, each := range changes {
		each.change(numbers[each.name])
	}
	after := s.quietVersions()
	for name, number := range numbers {
		same(t, name+" changes the version", before[number] != after[number], name != "untouched")
	}

	// An approval without a text changes nothing in a list but the time.
	number := numbers["untouched"]
	forgetest.NextSecond()
	s.Review(writer, number, forgetest.Approve, "")
	between := s.versions()[number]
	s.Review(owner, number, forgetest.Approve, "")
	if s.quietVersions()[number] == between {
		t.Error("a second review right after the first has left the version as it was")
	}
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
