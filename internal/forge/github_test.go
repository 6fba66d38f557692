package forge_test

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/testkit/forgetest"
	"github.com/belay-run/belay/internal/testkit/github"
)

func onGitHub(t *testing.T) (*scene, *github.Server) {
	g := forgetest.StartGitHub(t)
	return newScene(t, g), g.Fake
}

func TestTheTokenOfActionsKnowsItsAccount(t *testing.T) {
	s, _ := onGitHub(t)
	api := s.connect(github.Actions, s.Settings())
	same(t, "self", must(api.Self(t.Context()))(t), github.Actions)
	number, _ := s.propose("work")
	succeeds(t, api.Reply(t.Context(), number, forge.Comment{}, "Mine."))
	same(t, "author", s.comment(number, "Mine.").Author, github.Actions)
}

func TestGitHubNamesEditorsAndResolvedThreads(t *testing.T) {
	s, fake := onGitHub(t)
	number, _ := s.propose("work")
	var lines []forgetest.Comment
	for i := range 101 {
		lines = append(lines, forgetest.Comment{Path: "work.txt", Line: 1, Body: fmt.Sprint("Line ", i)})
	}
	s.Review(writer, number, forgetest.RequestChanges, "No.", lines...)
	succeeds(t, s.api.Reply(t.Context(), number, s.comment(number, "Line 100"), "Done."))
	fake.Resolve(int(number), "Line 100")
	fake.EditComment(github.Actions, int(number), "Line 99", "By an app.")
	fake.EditComment(string(owner), int(number), "No.", "By the owner.")

	for _, each := range s.discussion(number).Comments {
		same(t, each.Body+" is resolved", each.Resolved, each.Body == "Line 100" || each.Body == "Done.")
		same(t, "editor of "+each.Body, each.Editor, map[string]forge.Login{"By an app.": github.Actions, "By the owner.": owner}[each.Body])
	}
	fake.Dismiss(string(owner), int(number), string(writer))
	same(t, "objectors after a dismissal", s.discussion(number).Objectors, nil)

	issue := s.OpenIssue(reader, "Title", "First.")
	s.Label(writer, issue, "go")
	s.Edit(reader, issue, "", "Within the same second, or nearly.")
	same(t, "editors", must(s.api.Issue(t.Context(), issue, "GO"))(t).Editors, []forge.Login{reader})
}

func TestGitHubsChecksAndTheirLogs(t *testing.T) {
	s, fake := onGitHub(t)
	commit := s.branch("work")
	_, token := s.Token(robot)
	log := strings.Repeat("compiling\n", 5000) + "FAIL with " + token + "\n##[error]Process completed with exit code 1.\nPost job cleanup.\n"
	for _, run := range []github.CheckRun{
		{Name: "test", Workflow: "linux", Conclusion: "failure", Summary: "linux", Log: log},
		{Name: "test", Workflow: "mac", Conclusion: "cancelled", Summary: "superseded"},
		{Name: "test", Workflow: "mac", Conclusion: "skipped", Summary: "mac"},
		{Name: "scan", Conclusion: "timed_out", Summary: "other app", Log: "It took too long."},
		{Name: "style", Conclusion: "neutral", Summary: "neutral"},
	} {
		run.Commit = string(commit)
		fake.AddCheckRun(run)
	}
	fake.AddStatus(github.Status{Commit: string(commit), Context: "deploy", State: "error", Description: "status"})

	states, logs := map[string]forge.CheckState{}, map[string]string{}
	for _, check := range must(s.api.Checks(t.Context(), commit))(t) {
		states[check.Summary] = check.State
		logs[check.Summary] = must(s.api.Log(t.Context(), check))(t)
	}
	same(t, "states", states, map[string]forge.CheckState{
		"linux": forge.Failed, "mac": forge.Passed, "other app": forge.Failed, "neutral": forge.Passed, "status": forge.Failed,
	})
	same(t, "another app's log", logs["other app"], "It took too long.")
	if got := logs["linux"]; len(got) > forge.MaxLog || !strings.HasSuffix(got, "compiling\nFAIL with [masked]\n##[error]Process completed with exit code 1.\n") {
		t.Errorf("the job's log has %d bytes, and ends in %q", len(got), got[max(0, len(got)-100):])
	}
}

func TestGitHubMergesByAMethodThatTheBranchAllows(t *testing.T) {
	s, fake := onGitHub(t)
	fake.Protect("main", github.Rule{Linear: true})
	number, commit := s.propose("work")
	succeeds(t, s.api.Merge(t.Context(), number, commit))
	same(t, "state", s.pull(number).State, forge.StateMerged)
}

func TestAQuietRoundInANewProcessIsAllCached(t *testing.T) {
	s, fake := onGitHub(t)
	commit := s.branch("work")
	s.proposeMany(50)
	s.SetCheck(commit, forgetest.Check{Name: "test", State: forge.Passed})
	settings := s.Settings()
	settings.Cache = filepath.Join(t.TempDir(), "cache")
	s.api = s.connect(robot, settings)
	versions := s.quietVersions()
	checks := must(s.api.Checks(t.Context(), commit))(t)
	fake.Requests()

	s.api = s.connect(robot, settings)
	same(t, "versions", s.versions(), versions)
	same(t, "checks", must(s.api.Checks(t.Context(), commit))(t), checks)
	requests := fake.Requests()
	same(t, "requests", len(requests), 4)
	same(t, "uncached requests", len(github.Uncached(requests)), 0)

	fake.Break(github.Outage())
	if pulls, err := s.api.OpenPulls(t.Context()); err == nil {
		t.Errorf("during an outage the cache gave %d pull requests", len(pulls))
	}
}

func TestTheCacheHidesNoFurtherPage(t *testing.T) {
	s, _ := onGitHub(t)
	settings := s.Settings()
	settings.Cache = t.TempDir()
	s.api = s.connect(robot, settings)
	number, _ := s.propose("work")
	for count := 1; count <= 102; count++ {
		s.Comment(writer, number, fmt.Sprint("Comment ", count))
		if count >= 99 {
			same(t, "comments", len(s.discussion(number).Comments), count)
		}
	}
}

func TestFaultsThatMayPassAreDown(t *testing.T) {
	s, fake := onGitHub(t)
	number, _ := s.propose("work")
	for name, c := range map[string]struct {
		fault github.Fault
		wait  time.Duration
	}{
		"outage":             {fault: github.Outage()},
		"dropped connection": {},
		"used up":            {github.RateLimit(time.Now().Add(time.Hour)), time.Hour},
		"too fast":           {github.Fault{Status: http.StatusForbidden, Header: http.Header{"Retry-After": {"600"}}}, 10 * time.Minute},
		"too many":           {github.Fault{Status: http.StatusTooManyRequests}, time.Minute},
	} {
		fake.Break(c.fault)
		fake.Requests()
		down, isDown := errors.AsType[*forge.Down](s.api.Reply(t.Context(), number, forge.Comment{}, "Once."))
		if !isDown || down.Until.IsZero() != (c.wait == 0) || c.wait != 0 && (time.Until(down.Until)-c.wait).Abs() > 30*time.Second {
			t.Errorf("%s: got %#v, want a wait of %s", name, down, c.wait)
		}
		same(t, name+": requests", len(fake.Requests()), 1)
	}

	fake.Break(github.Fault{Status: http.StatusForbidden})
	_, err := s.api.Pull(t.Context(), number)
	if _, isDown := errors.AsType[*forge.Down](err); isDown || err == nil {
		t.Errorf("a plain refusal: got %#v", err)
	}

	fake.Break(github.Fault{Match: "POST", AfterActing: true})
	says(t, s.api.Reply(t.Context(), number, forge.Comment{}, "Once."), "add a comment")
	fake.Mend()
	same(t, "comments after a lost answer", len(s.discussion(number).Comments), 1)
}
