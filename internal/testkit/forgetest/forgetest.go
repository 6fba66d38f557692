// Package forgetest lets a test play the people on a forge, in the same way on the real Gitea and on the fake GitHub.
//
//	forgetest.Each(t, func(t *testing.T, f forgetest.Forge) {
//		number := f.OpenIssue(forgetest.Reader, "Add search", "By title.")
//		f.Label(forgetest.Writer, number, "belay")
//	})
package forgetest

import (
	"testing"
	"time"

	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/testkit/suite"
)

// The accounts that every forge has.
const (
	// Owner administers the repository.
	Owner forge.Login = "owner"
	// Writer and Robot may write. Robot is meant for belay.
	Writer forge.Login = "writer"
	Robot  forge.Login = "robot"
	// Reader may open issues, comment, review and fork, and may not write.
	Reader forge.Login = "reader"
)

// Name is that of the repository, which is Owner's.
const Name = "project"

// Forge has one repository, whose branch main has a commit with README.md. A method that fails ends the test.
type Forge interface {
	// Settings have what belay's forge.kind and forge.url must be.
	Settings() forge.Settings
	// Token returns the environment variable from which belay takes a token, and an account's token.
	Token(who forge.Login) (variable, token string)
	// Remote is the repository's URL, with the credentials with which an account fetches and, if it may, pushes.
	Remote(who forge.Login) git.URL
	// Fork gives an account a fork, and returns its URL with that account's credentials.
	Fork(who forge.Login) git.URL
	// Protect lets a pull request into a branch only with so many approvals of writers.
	Protect(branch string, approvals int)

	OpenIssue(by forge.Login, title, body string) forge.Number
	// Label creates the label if need be. On Gitea only a writer can give one.
	Label(by forge.Login, number forge.Number, label string)
	Unlabel(by forge.Login, number forge.Number, label string)
	// Edit changes the title and the body of an issue or a pull request. What is "" stays as it is.
	Edit(by forge.Login, number forge.Number, title, body string)
	// Close closes an issue, or a pull request without a merge.
	Close(by forge.Login, number forge.Number)
	// Comment adds to the conversation of an issue or a pull request.
	Comment(by forge.Login, number forge.Number, body string)
	// Review submits one. Each of lines needs only Path, Line and Body. One that does not approve needs a body or lines.
	Review(by forge.Login, number forge.Number, verdict Verdict, body string, lines ...Comment)
	// SetCheck reports a run of a check: a job of Actions on GitHub, and on Gitea a commit status, which has no log.
	SetCheck(commit git.OID, check Check)

	// Pulls returns all pull requests, oldest first.
	Pulls() []Pull
	// Comments returns every text that has been added to an issue or a pull request, oldest first.
	Comments(number forge.Number) []Comment
	// Statuses returns every status of a commit, oldest first, except those of SetCheck.
	Statuses(commit git.OID) []Check
}

// Verdict is what a review says.
type Verdict int

// The verdicts. A draft is a review that has not been submitted.
const (
	NoVerdict Verdict = iota
	Approve
	RequestChanges
	Draft
)

// Comment is a text in a conversation, of a review, or on a line.
type Comment struct {
	Author forge.Login
	Body   string
	Path   string
	Line   int
}

// Check is a run of a check, or a commit status.
type Check struct {
	Name         string
	State        forge.CheckState
	Summary, Log string
}

// Pull is a pull request.
type Pull struct {
	Number      forge.Number
	State       forge.State
	Title, Body string
	// Owner has the repository with the Branch, at whose tip is Head.
	Owner        forge.Login
	Branch, Base string
	Head         git.OID
}

// Each runs a test on a new forge of each kind, and on Gitea only in the full suite.
func Each(t *testing.T, test func(t *testing.T, f Forge)) {
	t.Run("github", func(t *testing.T) { test(t, StartGitHub(t)) })
	t.Run("gitea", func(t *testing.T) {
		suite.FullOnly(t)
		test(t, StartGitea(t))
	})
}

// NextSecond waits until what happens next has a later time than what has happened, on a forge that counts in seconds.
func NextSecond() { time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second))) }
