package forge

import (
	"context"
	"errors"
	"time"

	"github.com/belay-run/belay/internal/git"
)

// API is one repository on a forge. Every implementation passes the suite in contract_test.go.
// A method that lists reads every page. An error that may pass is a [*Down].
type API interface {
	// Self is the account that the token acts as.
	Self(ctx context.Context) (Login, error)
	// DefaultBranch is the one that an issue's pull request is for.
	DefaultBranch(ctx context.Context) (string, error)
	// MayWrite reports whether an account may push to the repository. If the forge does not say, that is an error.
	MayWrite(ctx context.Context, who Login) (bool, error)

	// Labelled lists the open issues that have a label. Pull requests are not among them.
	Labelled(ctx context.Context, label string) ([]Listed, error)
	// Issue returns one, with who has last given it the label.
	Issue(ctx context.Context, number Number, label string) (Issue, error)

	// Open opens a pull request, or replaces the body of the one that is open for its head.
	Open(ctx context.Context, r Request) (Opened, error)
	// PullFor returns the newest pull request for one of belay's branches, in any state, or nil.
	PullFor(ctx context.Context, branch string) (*Pull, error)
	// OpenPulls lists the open pull requests, in as few requests as the forge allows.
	OpenPulls(ctx context.Context) ([]Listed, error)
	Pull(ctx context.Context, number Number) (Pull, error)
	// Discussion returns all that has been said on a pull request.
	Discussion(ctx context.Context, number Number) (Discussion, error)
	// Reply answers a comment: in its thread where the forge can, and else in the pull request's conversation.
	// With a zero Comment it only adds to that conversation.
	Reply(ctx context.Context, number Number, to Comment, body string) error
	// Merge merges a pull request if its head is commit, by a method that the repository allows. It never
	// uses an administrator's right to pass over the forge's rules. If the forge refuses, the error is [ErrNotMergeable].
	// It does so too while it works out whether there is a conflict. One that is already merged at commit is no error.
	Merge(ctx context.Context, number Number, commit git.OID) error

	// Checks lists the latest run of each check and commit status on a commit.
	Checks(ctx context.Context, commit git.OID) ([]Check, error)
	// Log returns up to the last [MaxLog] bytes of a check's log, or "" if the forge has none. It never follows [Check.URL].
	Log(ctx context.Context, check Check) (string, error)
	// SetStatus gives a commit a status, with the name, the state and the summary of check.
	SetStatus(ctx context.Context, commit git.OID, check Check) error
}

// MaxLog is how much of a log is kept.
const MaxLog = 16 << 10

// ErrNotMergeable is a forge's refusal to merge.
var ErrNotMergeable = errors.New("the forge does not allow the merge")

// Down is a failure that may pass: an outage, or a rate limit.
type Down struct {
	// Until is when the forge wants the next request, if it has said so.
	Until time.Time
	Err   error
}

func (d *Down) Error() string { return d.Err.Error() }
func (d *Down) Unwrap() error { return d.Err }

// IsDown reports whether err is a [*Down].
func IsDown(err error) bool {
	_, down := errors.AsType[*Down](err)
	return down
}

// Login names an account, in lower case.
type Login string

// Number names an issue or a pull request.
type Number int64

// Listed is an issue or a pull request as a list has it.
type Listed struct {
	Number Number
	// Version changes with any edit, label, comment, review or push, and not with a check or a resolved thread.
	// On Gitea it does not change when a comment is edited.
	// Forges count in whole seconds, so for about two seconds after a change every listing has a new Version.
	Version string
}

// Issue is a request for work.
type Issue struct {
	Number           Number
	URL, Title, Body string
	Author           Login
	// LabelledBy is "" if the forge does not say.
	LabelledBy Login
	// Editors have, or may have, changed the title or the body since the label was given, or within the same second.
	// Where the forge does not say who has made an edit, that is the author. Gitea does not even say that there was one:
	// any activity in a later second counts as one, and an edit of the body within the label's second goes unseen.
	Editors []Login
}

// State is that of a pull request.
type State string

// The states.
const (
	StateOpen   State = "open"
	StateMerged State = "merged"
	StateClosed State = "closed"
)

// Pull is a pull request.
type Pull struct {
	Number Number
	URL    string
	State  State
	Draft  bool
	Author Login
	// Head is the commit at the tip of its branch, and Base the branch that it is for.
	Head git.OID
	Base string
}

// Discussion is what has been said on a pull request.
type Discussion struct {
	// Comments are oldest first: those in the conversation, those on lines, and the texts of submitted reviews.
	Comments []Comment
	// Objectors are those whose latest verdict, not dismissed, requests changes.
	Objectors []Login
}

// CommentID is unique within a pull request, and has only letters, digits and dashes.
type CommentID string

// Comment is one thing that was said.
type Comment struct {
	ID     CommentID
	Author Login
	// Editor has last changed it, if the forge names somebody.
	Editor    Login
	Body, URL string
	// Path and Line are set for a comment on a line. Thread then names its thread, and Resolved says that this is closed.
	Path     string
	Line     int
	Thread   string
	Resolved bool
	// Approves says that it is the text of an approving review.
	Approves bool
}

// CheckState says how a check stands. One that was skipped or is neutral has passed, and one that was cancelled or timed out has failed.
type CheckState string

// The states of a check.
const (
	Pending CheckState = "pending"
	Passed  CheckState = "passed"
	Failed  CheckState = "failed"
)

// Check is a check run or a commit status.
type Check struct {
	// ID differs for each run of it.
	ID    string
	Name  string
	State CheckState
	// Summary is what it says of itself, and URL where people see more.
	Summary, URL string
}
