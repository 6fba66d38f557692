package gate

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Review is a task's latest review, and what came of it.
type Review struct {
	task.Opinion
	Provider agent.Provider `json:"provider"`
	Model    string         `json:"model"`
	Mode     task.Mode      `json:"mode"`
	Rounds   int            `json:"rounds"`
	// Commits are the tips that the verdict covers.
	Commits []git.OID `json:"commits"`
	Pushes  []Push    `json:"pushes"`
	// Unread names what the verdict covers and the reviewer was not shown, such as binary files.
	Unread []string `json:"unread,omitempty"`
	// Reviewers has each one's verdict, where reviewers have been added to the gate.
	Reviewers []Vote    `json:"reviewers,omitempty"`
	Overrule  *Overrule `json:"overrule,omitempty"`
	Time      time.Time `json:"time"`
}

// Label is the verdict as people read it.
func (r *Review) Label() string {
	label := map[task.Verdict]string{
		task.Approve: "approved", task.RequestChanges: "changes requested", task.Unavailable: "no verdict",
		task.TooLarge: "too large to review", task.Overruled: "approved by a person",
	}[r.Verdict]
	if r.Mode == task.Advisory && !r.Verdict.Approves() {
		return "not approved (" + label + "; advisory)"
	}
	return label
}

// By says who approved, and what they said.
func (r *Review) By() string {
	if r.Overrule != nil {
		return " (" + r.Overrule.By + "): " + text.Line(r.Overrule.Reason, 500)
	}
	return strings.TrimSuffix(" by "+r.Who()+": "+text.Line(r.Summary, 500), ": ")
}

// Who names the reviewers.
func (r *Review) Who() string {
	names := []string{}
	for _, vote := range r.Reviewers {
		names = append(names, vote.Name)
	}
	return cmp.Or(strings.Join(names, ", "), string(r.Provider))
}

// Vote is one reviewer's verdict.
type Vote struct {
	Name     string         `json:"name"`
	Provider agent.Provider `json:"provider"`
	Model    string         `json:"model"`
	Verdict  task.Verdict   `json:"verdict"`
}

// Answer is what one reviewer has said of a change.
type Answer struct {
	// Key is a hash of the change and of the reviewer's settings.
	Key string `json:"key"`
	// Plea is a hash of the attempt, and of what its agent last said.
	Plea    string       `json:"plea"`
	Model   string       `json:"model,omitempty"`
	Opinion task.Opinion `json:"opinion"`
}

// Overrule is the record of a person's approval.
type Overrule struct {
	By     string `json:"by"`
	Reason string `json:"reason"`
	// Of is the verdict that it replaced.
	Of task.Verdict `json:"of"`
}

// PushStatus is what became of a held push.
type PushStatus string

// The statuses of a held push.
const (
	Held      PushStatus = "held"
	Delivered PushStatus = "delivered"
	Refused   PushStatus = "refused"
	// Dropped belongs to a task that was skipped or set aside.
	Dropped PushStatus = "dropped"
)

// Push is a held push as it may be shown.
type Push struct {
	// Repo is relative to the project.
	Repo   string  `json:"repo"`
	Remote string  `json:"remote"`
	Ref    git.Ref `json:"ref"`
	// Commit is "" for a deletion.
	Commit git.OID    `json:"commit"`
	Forced bool       `json:"forced"`
	Status PushStatus `json:"fate"`
	Reason string     `json:"reason"`
}

func (p Push) String() string {
	name := p.Ref.Short()
	if p.Ref.Under(git.Tags) {
		name = "tag " + name
	}
	what := fmt.Sprintf("%s to %s at %s", name, p.Remote, p.Commit.Short())
	if p.Commit == "" {
		what = fmt.Sprintf("the deletion of %s from %s", name, p.Remote)
	} else if p.Forced {
		what += ", forced"
	}
	if p.Repo != "." && !strings.HasPrefix(p.Repo, "..") {
		what += " (in " + text.Path(p.Repo) + ")"
	}
	return what
}
