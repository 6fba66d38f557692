package forge_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/testkit/forgetest"
)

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
