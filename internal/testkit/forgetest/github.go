package forgetest

import (
	"testing"

	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/testkit/github"
)

// GitHub is a [Forge] on the fake.
type GitHub struct {
	// Fake also has what only it can do, such as to fail and to count requests.
	Fake *github.Server
}

// StartGitHub starts a fake that lasts as long as the test.
func StartGitHub(t testing.TB) *GitHub {
	t.Helper()
	g := &GitHub{github.Start(t, string(Owner), Name)}
	g.Fake.AddAccount(string(Writer), github.Write)
	g.Fake.AddAccount(string(Robot), github.Write)
	g.Fake.AddAccount(string(Reader), github.Read)
	g.Fake.AddAccount(github.Actions, github.Write)
	pushFirstCommit(t, g.Remote(Owner))
	return g
}

// Settings implements [Forge].
func (g *GitHub) Settings() forge.Settings {
	return forge.Settings{Kind: forge.GitHub, URL: g.Fake.URL}
}

// Token implements [Forge]. It knows [github.Actions] too.
func (g *GitHub) Token(who forge.Login) (variable, token string) {
	return "GH_ENTERPRISE_TOKEN", g.Fake.Token(string(who))
}

// Remote implements [Forge].
func (g *GitHub) Remote(who forge.Login) git.URL {
	return remoteURL(g.Fake.URL, Owner, g.Fake.Token(string(who)))
}

// Fork implements [Forge].
func (g *GitHub) Fork(who forge.Login) git.URL {
	g.Fake.Fork(string(who))
	return remoteURL(g.Fake.URL, who, g.Fake.Token(string(who)))
}

// Protect implements [Forge].
func (g *GitHub) Protect(branch string, approvals int) {
	g.Fake.Protect(branch, github.Rule{Approvals: approvals})
}

// OpenIssue implements [Forge].
func (g *GitHub) OpenIssue(by forge.Login, title, body string) forge.Number {
	return forge.Number(g.Fake.OpenIssue(string(by), title, body))
}

// Label implements [Forge].
func (g *GitHub) Label(by forge.Login, number forge.Number, label string) {
	g.Fake.Label(string(by), int(number), label)
}

// Unlabel implements [Forge].
func (g *GitHub) Unlabel(by forge.Login, number forge.Number, label string) {
	g.Fake.Unlabel(string(by), int(number), label)
}

// Edit implements [Forge].
func (g *GitHub) Edit(by forge.Login, number forge.Number, title, body string) {
	g.Fake.Edit(string(by), int(number), title, body)
}

// Close implements [Forge].
func (g *GitHub) Close(by forge.Login, number forge.Number) { g.Fake.Close(string(by), int(number)) }

// Comment implements [Forge].
func (g *GitHub) Comment(by forge.Login, number forge.Number, body string) {
	g.Fake.Comment(string(by), int(number), body)
}

// Review implements [Forge].
func (g *GitHub) Review(by forge.Login, number forge.Number, verdict Verdict, body string, lines ...Comment) {
	words := map[Verdict]github.Verdict{NoVerdict: github.Commented, Approve: github.Approved, RequestChanges: github.ChangesRequested, Draft: github.Pending}
	var comments []github.Comment
	for _, line := range lines {
		comments = append(comments, github.Comment{Path: line.Path, Line: line.Line, Body: line.Body})
	}
	g.Fake.Review(string(by), int(number), words[verdict], body, comments...)
}

// SetCheck implements [Forge].
func (g *GitHub) SetCheck(commit git.OID, check Check) {
	run := github.CheckRun{Commit: string(commit), Name: check.Name, Workflow: check.Name, Summary: check.Summary, Log: check.Log}
	if check.State != forge.Pending {
		run.Conclusion = statusWords[check.State]
	}
	g.Fake.AddCheckRun(run)
}

// Pulls implements [Forge].
func (g *GitHub) Pulls() []Pull {
	var pulls []Pull
	for _, each := range g.Fake.Pulls() {
		pulls = append(pulls, Pull{
			Number: forge.Number(each.Number), State: pullState(each.Open, each.Merged), Title: each.Title, Body: each.Body,
			Owner: forge.Login(each.Owner), Branch: each.Branch, Base: each.Base, Head: git.OID(each.Commit),
		})
	}
	return pulls
}

// Comments implements [Forge].
func (g *GitHub) Comments(number forge.Number) []Comment {
	var comments []Comment
	for _, each := range g.Fake.Comments(int(number)) {
		if each.Body != "" {
			comments = append(comments, Comment{forge.Login(each.Author), each.Body, each.Path, each.Line})
		}
	}
	return comments
}

// Statuses implements [Forge].
func (g *GitHub) Statuses(commit git.OID) []Check {
	var statuses []Check
	for _, each := range g.Fake.Statuses(string(commit)) {
		statuses = append(statuses, Check{Name: each.Context, State: checkState(each.State), Summary: each.Description})
	}
	return statuses
}
