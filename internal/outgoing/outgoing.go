// Package outgoing lists what a person's approval of a task would merge and publish. It asks no remote, and changes nothing.
package outgoing

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/seen"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// List is all that an approval covers.
type List struct {
	Task task.ID `json:"task"`
	// Commits are approved, and go out with the merge or the pushes, if there are any. They are newest first.
	Commits []Commit `json:"commits"`
	// Drops are the commits that a forced push takes off a remote.
	Drops []git.Commit `json:"drops"`
	// MergesInto is a branch, or "". PushesMerge says that belay pushes that branch afterwards.
	MergesInto  string      `json:"merges_into"`
	PushesMerge bool        `json:"pushes_merge"`
	Pushes      []gate.Push `json:"pushes"`
	// Version changes with the task, and with any of the above.
	Version seen.Version `json:"version"`
}

// Commit is one commit, with the task that has made it.
type Commit struct {
	git.Commit
	// Task is 0 for a commit that is no task's latest work, as the user's own are.
	Task   task.ID     `json:"task"`
	Status task.Status `json:"task_status,omitempty"`
	// Rejected says that the review of that task has not approved it.
	Rejected bool `json:"rejected"`
}

// Of lists what an approval of t covers.
func Of(ctx context.Context, h *home.Home, t *record.Task) (*List, error) {
	checkout, err := h.Dir.Repo(ctx)
	if err != nil {
		return nil, err
	}
	settings, err := h.ConfigFor(ctx, checkout, t, "")
	if err == nil {
		err = settings.WithOwn(t.Settings)
	}
	if err != nil {
		return nil, err
	}
	l := &lister{List: List{Task: t.ID, Commits: []Commit{}, Drops: []git.Commit{}, Pushes: []gate.Push{}}, task: t, checkout: checkout, listed: map[git.OID]bool{}}
	for _, d := range l.waiting() {
		if err := l.addPush(ctx, d); err != nil {
			return nil, err
		}
	}
	if checkout != nil {
		if err := l.addOwn(ctx, settings); err != nil {
			return nil, err
		}
		if err := l.nameTasks(ctx, h); err != nil {
			return nil, err
		}
	}
	l.Version = seen.Of(t.Version, l.Commits, l.Drops, l.MergesInto, l.PushesMerge, l.Pushes)
	return &l.List, nil
}

// lister builds one list.
type lister struct {
	List
	task     *record.Task
	checkout *git.Repo
	listed   map[git.OID]bool
}

// waiting returns the pushes as the guards or the review have read them. An approval covers no others.
func (l *lister) waiting() []gate.Planned {
	if l.task.Reason == task.Guarded {
		return l.task.Work.GuardedPushes
	}
	return gate.Waiting(cmp.Or(l.task.Gate, &gate.State{}).Plan, l.checkout)
}

func (l *lister) addPush(ctx context.Context, push gate.Planned) (err error) {
	repo := l.checkout
	if push.Top != "" {
		if repo, err = git.Open(ctx, string(push.Top)); err != nil {
			return fmt.Errorf("a push waits in %s: %w", text.Path(string(push.Top)), err)
		}
	}
	// A person may have pushed it since.
	if there, err := repo.Resolve(ctx, string(push.Tracking)); err != nil || there != "" && there == push.Commit {
		return err
	}
	l.Pushes = append(l.Pushes, push.Push)
	if push.Forced || push.Commit == "" {
		drops, err := repo.Commits(ctx, git.Between(push.Commit, push.Was))
		if err != nil {
			return err
		}
		l.Drops = append(l.Drops, drops...)
	}
	return l.add(ctx, repo, git.Range{Tips: []git.OID{push.Commit}, Not: push.StandsOn})
}

// Names lists the commits that go out, and those that are taken off a remote.
func (l *List) Names() []git.OID {
	names := append([]git.OID{}, git.Names(l.Drops)...)
	for _, commit := range l.Commits {
		names = append(names, commit.OID)
	}
	return names
}

// addOwn adds the task's commits, and what goes out with their merge.
func (l *lister) addOwn(ctx context.Context, settings *config.Config) error {
	t, repo := l.task, l.checkout
	own := git.Range{Tips: []git.OID{cmp.Or(t.Progress.Candidate, t.Work.Head)}, Not: []git.OID{t.Work.Base}}
	if !t.Place.Isolation.Merges() {
		return l.add(ctx, repo, own)
	}
	target, err := repo.Resolve(ctx, string(git.BranchRef(t.Place.Target)))
	if err != nil {
		return err
	}
	own.Not = []git.OID{cmp.Or(target, t.Work.Base)}
	if err := l.add(ctx, repo, own); err != nil {
		return err
	}
	gitConfig, err := repo.Config(ctx)
	if err != nil {
		return err
	}
	remote := gitConfig.PushTarget(t.Place.Home())
	required := settings.Requirement() == config.RequirePushed && t.Place.ForPullRequest == "" && remote.Remote != ""
	asked := slices.ContainsFunc(l.Pushes, func(p gate.Push) bool { return p.Ref == remote.RemoteRef || p.Ref == git.BranchRef(t.Place.Target) })
	l.MergesInto, l.PushesMerge = t.Place.Target, required || asked || t.Proposed.Live()
	if !l.PushesMerge {
		return nil
	}
	published, err := l.published(ctx, gitConfig, remote)
	if err != nil {
		return err
	}
	return l.add(ctx, repo, git.Range{Tips: []git.OID{target}, Not: published})
}

// published is what the target's destination had when it was last seen. What only another branch or remote has is still new to it.
func (l *lister) published(ctx context.Context, gitConfig git.Config, remote git.RemoteBranch) ([]git.OID, error) {
	if p := l.task.Proposed; p.Live() {
		return []git.OID{p.Shared, p.BaseTip}, nil
	}
	if tip, err := l.checkout.Resolve(ctx, string(remote.Tracking)); tip != "" || err != nil {
		return []git.OID{tip}, err
	}
	// A new branch adds what its remote has nowhere.
	var tips []git.OID
	refs, err := l.checkout.Refs(ctx, git.Remotes)
	for _, ref := range refs {
		if gitConfig.Tracked(remote.Remote, ref.Ref) != "" {
			tips = append(tips, ref.OID)
		}
	}
	return tips, err
}

func (l *lister) add(ctx context.Context, repo *git.Repo, commits git.Range) error {
	found, err := repo.Commits(ctx, commits)
	for _, commit := range found {
		if !l.listed[commit.OID] {
			l.listed[commit.OID] = true
			l.Commits = append(l.Commits, Commit{Commit: commit})
		}
	}
	return err
}

// nameTasks finds the task that has made each commit.
func (l *lister) nameTasks(ctx context.Context, h *home.Home) error {
	tasks, err := store.Read(ctx, h.Store, func(tx *store.Tx) ([]*record.Task, error) { return tx.EndingAt(l.Names()) })
	if err != nil {
		return err
	}
	makers := map[git.OID]*record.Task{}
	for _, t := range slices.Backward(tasks) {
		made, err := l.checkout.Commits(ctx, git.Range{Tips: []git.OID{t.Work.Head}, Not: []git.OID{t.Work.Base, t.Place.Seen, t.Place.Remote}})
		if err != nil {
			return err
		}
		for _, commit := range made {
			if t.Work.Owns(commit.OID) {
				makers[commit.OID] = t
			}
		}
	}
	for i, commit := range l.Commits {
		if t := makers[commit.OID]; t != nil {
			l.Commits[i] = Commit{commit.Commit, t.ID, t.Status, t.Review != nil && !t.Review.Verdict.Approves()}
		}
	}
	return nil
}
