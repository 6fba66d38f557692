// Package gate holds what the review gate keeps of a task: the pushes that wait, and the review that decides on them.
// The packages below it hold the pushes, ask the reviewer and publish.
package gate

import (
	"cmp"
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// State is what the review gate keeps of a task until its work is delivered or
// set aside. It is never shown: a URL may hold a password.
type State struct {
	Held []HeldPush `json:"held,omitempty"`
	// Found is each repository inside the project as the task found it, by its top.
	Found map[text.Raw]Found `json:"found"`
	// Marks are the repositories as the latest attempt found them.
	Marks []Mark `json:"marks,omitempty"`
	// Unreviewed says that the gate is off, and that only a guard has kept the pushes back.
	Unreviewed bool `json:"unreviewed,omitempty"`
	// Answers has the last answer of each reviewer, by its name. It is not asked for again while the change stands.
	Answers map[string]Answer `json:"answers,omitempty"`
	// Bypassed says that a push got past the hold.
	Bypassed bool `json:"bypassed,omitempty"`
	// Asked is the grounds of the latest rejection.
	Asked string `json:"asked,omitempty"`
	// RejectedHeads are the commits that were checked out at each rejection.
	RejectedHeads []git.OID `json:"rejected_heads,omitempty"`

	// Tips and Commits are what the latest review covers, and Plan is what it would publish.
	Tips    []Tip       `json:"tips,omitempty"`
	Commits []git.OID   `json:"commits,omitempty"`
	Plan    []*Delivery `json:"plan,omitempty"`
}

// TipNames lists the reviewed objects.
func (g *State) TipNames() []git.OID {
	names := []git.OID{}
	for _, tip := range g.Tips {
		if tip.OID != "" && !slices.Contains(names, tip.OID) {
			names = append(names, tip.OID)
		}
	}
	return names
}

// Found is a repository before a task touched it.
type Found struct {
	Head  git.OID      `json:"head"`
	Dirty []scan.Entry `json:"dirty,omitempty"`
}

// Mark is a repository's place in its history, and that of its remotes.
type Mark struct {
	Repo    *git.Repo  `json:"repo"`
	Remotes []git.OID  `json:"remotes,omitempty"`
	Reflog  []git.Move `json:"reflog,omitempty"`
}

// Tip is an object that was reviewed, and the local ref that named it, if any.
type Tip struct {
	Repo *git.Repo `json:"repo"`
	git.Tip
}

// HeldPush is one ref of a push that waits for a review.
type HeldPush struct {
	Repo *git.Repo `json:"repo"`
	// Remote is the name of the remote at URL, or "".
	Remote string  `json:"remote,omitempty"`
	URL    git.URL `json:"url"`
	git.Update
	// Follows is the local ref whose reviewed tip goes out in place of OID.
	Follows  git.Ref `json:"follows,omitempty"`
	Tracking git.Ref `json:"tracking,omitempty"`
	// Batch is the same for the refs of one git push.
	Batch   string   `json:"batch"`
	Atomic  bool     `json:"atomic,omitempty"`
	Options []string `json:"options,omitempty"`
	// Stopped says that a guard has refused it. It then waits only while its ref stays where it was.
	Stopped bool `json:"stopped,omitempty"`
	// Sent says that this push has gone out, so that no earlier one to its ref waits any more.
	Sent bool `json:"sent,omitempty"`
}

// Target is the same for two pushes of which only the later counts.
func (p HeldPush) Target() string {
	return string(p.Repo.CommonDir) + "\x00" + string(p.URL) + "\x00" + string(p.To)
}

// Delivery is a held push whose OID is the one under review.
type Delivery struct {
	HeldPush
	// Commit is the one that OID leads to, and Was is what the remote's ref named.
	Commit git.OID `json:"commit,omitempty"`
	Was    git.OID `json:"was,omitempty"`
	// StandsOn are the commits that the review left out because the remote had them.
	StandsOn []git.OID `json:"stands_on,omitempty"`
	// Adds and Drops are the commits that the remote's ref gains and loses.
	Adds  git.Graph    `json:"-"`
	Drops []git.Commit `json:"-"`
	// ToDefault says that the ref is the remote's default branch.
	ToDefault bool       `json:"-"`
	Status    PushStatus `json:"fate"`
	Why       string     `json:"why,omitempty"`
	// Blocked is a refusal that only another review can lift.
	Blocked bool `json:"barred,omitempty"`
}

// Waits reports whether the push is still to be sent: it is held, or was refused for a cause that may pass.
func (d *Delivery) Waits() bool { return !d.Blocked && (d.Status == Held || d.Status == Refused) }

// Block refuses the push until another review has looked at it.
func (d *Delivery) Block(why string) { d.Status, d.Why, d.Blocked = Refused, why, true }

// Shown is the push as people see it. repo is its repository's path from the project.
func (d *Delivery) Shown(repo string) Push {
	return Push{
		Repo: repo, Remote: cmp.Or(d.Remote, d.URL.Shown()), Ref: d.To, Commit: cmp.Or(d.Commit, d.OID),
		Forced: d.Forced, Status: d.Status, Reason: d.Why,
	}
}

// Planned is a push that is yet to be made, with the facts that are needed to list its commits.
// Unlike a [Delivery], it may be shown to users.
type Planned struct {
	Push
	// Top is that of its repository, or "" for the task's own. The rest is as in a [Delivery].
	Top      text.Raw  `json:"top,omitempty"`
	Tracking git.Ref   `json:"tracking,omitempty"`
	Was      git.OID   `json:"was,omitempty"`
	StandsOn []git.OID `json:"stands_on,omitempty"`
}

// Waiting describes the pushes of a plan that are still to be sent. own is the task's repository, or nil.
func Waiting(plan []*Delivery, own *git.Repo) (planned []Planned) {
	for _, d := range plan {
		if !d.Waits() {
			continue
		}
		p := Planned{Push: d.Shown("."), Tracking: d.Tracking, Was: d.Was, StandsOn: d.StandsOn}
		if own == nil || d.Repo.CommonDir != own.CommonDir {
			p.Top, p.Repo = d.Repo.Top, string(d.Repo.Top)
		}
		p.Reason = ""
		planned = append(planned, p)
	}
	return planned
}

// MoveTo takes what the gate keeps from a worktree that is gone to the task's new one.
func (g *State) MoveTo(repo *git.Repo) {
	g.Found = map[text.Raw]Found{}
	g.Tips = slices.DeleteFunc(g.Tips, func(tip Tip) bool { return tip.Repo.CommonDir != repo.CommonDir })
	for i := range g.Tips {
		g.Tips[i].Repo = repo
	}
	move := func(push *HeldPush) {
		if push.Repo.CommonDir == repo.CommonDir {
			push.Repo = repo
		}
	}
	for i := range g.Held {
		move(&g.Held[i])
	}
	for _, d := range g.Plan {
		move(&d.HeldPush)
	}
}
