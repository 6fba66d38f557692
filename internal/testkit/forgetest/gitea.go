package forgetest

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/testkit/gitea"
)

// Gitea is a [Forge] on the real program, which takes some seconds to start.
type Gitea struct {
	Server *gitea.Server
	Repo   gitea.Repo

	t      testing.TB
	users  map[forge.Login]gitea.User
	tokens map[forge.Login]string
	labels map[string]int64
}

type fields = map[string]any

// StartGitea starts a server that lasts as long as the test. Any extra lines are added to its app.ini.
func StartGitea(t testing.TB, extra ...string) *Gitea {
	t.Helper()
	g := &Gitea{Server: gitea.Start(t, extra...), t: t, users: map[forge.Login]gitea.User{}, tokens: map[forge.Login]string{}, labels: map[string]int64{}}
	for _, who := range []forge.Login{Owner, Writer, Robot, Reader} {
		g.users[who] = g.Server.CreateUser(string(who))
		g.tokens[who] = g.Server.CreateToken(g.users[who], "write:repository", "write:issue", "read:user", "read:organization")
	}
	g.Repo = g.Server.CreateRepo(g.users[Owner], Name)
	for who, permission := range map[forge.Login]string{Writer: "write", Robot: "write", Reader: "read"} {
		g.Call(Owner, http.MethodPut, "/collaborators/"+string(who), fields{"permission": permission}, nil)
	}
	pushFirstCommit(t, g.Remote(Owner))
	g.Server.AwaitFirstPush(g.Repo)
	return g
}

// Call is [gitea.Server.Call] for a path below the repository.
func (g *Gitea) Call(as forge.Login, method, path string, body, result any) {
	g.t.Helper()
	if err := g.Server.Call(g.users[as], method, "/repos/"+g.Repo.FullName+path, body, result); err != nil {
		g.t.Fatalf("gitea: %v", err)
	}
}

// Settings implements [Forge].
func (g *Gitea) Settings() forge.Settings {
	return forge.Settings{Kind: forge.Gitea, URL: g.Server.URL}
}

// Token implements [Forge].
func (g *Gitea) Token(who forge.Login) (variable, token string) { return "GITEA_TOKEN", g.tokens[who] }

// Remote implements [Forge].
func (g *Gitea) Remote(who forge.Login) git.URL { return remoteURL(g.Server.URL, Owner, g.tokens[who]) }

// Fork implements [Forge].
func (g *Gitea) Fork(who forge.Login) git.URL {
	g.Call(who, http.MethodPost, "/forks", fields{}, nil)
	return remoteURL(g.Server.URL, who, g.tokens[who])
}

// Protect implements [Forge].
func (g *Gitea) Protect(branch string, approvals int) {
	g.Server.Protect(g.Repo, gitea.Protection{Branch: branch, AllowPush: true, Approvals: approvals})
}

// OpenIssue implements [Forge].
func (g *Gitea) OpenIssue(by forge.Login, title, body string) forge.Number {
	var issue struct{ Number forge.Number }
	g.Call(by, http.MethodPost, "/issues", fields{"title": title, "body": body}, &issue)
	return issue.Number
}

// Label implements [Forge].
func (g *Gitea) Label(by forge.Login, number forge.Number, label string) {
	if g.labels[label] == 0 {
		var created struct{ ID int64 }
		g.Call(Owner, http.MethodPost, "/labels", fields{"name": label, "color": "#336699"}, &created)
		g.labels[label] = created.ID
	}
	g.Call(by, http.MethodPost, fmt.Sprintf("/issues/%d/labels", number), fields{"labels": []int64{g.labels[label]}}, nil)
}

// Unlabel implements [Forge].
func (g *Gitea) Unlabel(by forge.Login, number forge.Number, label string) {
	g.Call(by, http.MethodDelete, fmt.Sprintf("/issues/%d/labels/%d", number, g.labels[label]), nil, nil)
}

// Edit implements [Forge].
func (g *Gitea) Edit(by forge.Login, number forge.Number, title, body string) {
	change := fields{"title": title}
	if body != "" {
		change["body"] = body
	}
	g.Call(by, http.MethodPatch, fmt.Sprintf("/issues/%d", number), change, nil)
}

// Close implements [Forge].
func (g *Gitea) Close(by forge.Login, number forge.Number) {
	g.Call(by, http.MethodPatch, fmt.Sprintf("/issues/%d", number), fields{"state": "closed"}, nil)
}

// Comment implements [Forge].
func (g *Gitea) Comment(by forge.Login, number forge.Number, body string) {
	g.Call(by, http.MethodPost, fmt.Sprintf("/issues/%d/comments", number), fields{"body": body}, nil)
}

// Review implements [Forge].
func (g *Gitea) Review(by forge.Login, number forge.Number, verdict Verdict, body string, lines ...Comment) {
	words := map[Verdict]string{NoVerdict: "COMMENT", Approve: "APPROVED", RequestChanges: "REQUEST_CHANGES", Draft: "PENDING"}
	var comments []fields
	for _, line := range lines {
		comments = append(comments, fields{"path": line.Path, "new_position": line.Line, "body": line.Body})
	}
	g.Call(by, http.MethodPost, fmt.Sprintf("/pulls/%d/reviews", number), fields{"event": words[verdict], "body": body, "comments": comments}, nil)
}

// SetCheck implements [Forge].
func (g *Gitea) SetCheck(commit git.OID, check Check) {
	status := fields{"context": check.Name, "state": statusWords[check.State], "description": check.Summary, "target_url": checkURL}
	g.Call(Owner, http.MethodPost, "/statuses/"+string(commit), status, nil)
}
