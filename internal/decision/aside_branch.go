package decision

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// A set-aside records its branch in the journal and makes it before it changes a file. If it is
// killed after that, any part of the work may be out of the tree, so the only way on is to finish it.

// FinishAside completes a setting aside that was cut off. It refuses one that
// would change a checkout which a person has moved since.
func (d Handler) FinishAside(ctx context.Context, t *record.Task) error {
	a, err := d.resumeAside(ctx, t)
	if err != nil || a.branch == "" {
		return err
	} else if !a.unmoved() && !a.over {
		return fault.Refused.Errorf("HEAD has moved since; put it back, or finish it here with: belay task set-aside %d", t.ID)
	}
	_, err = d.SetAside(ctx, t.ID)
	return err
}

// RefuseHalfAside keeps anything from building on what is left of a task whose setting aside was cut off.
func (d Handler) RefuseHalfAside(ctx context.Context, t *record.Task) error {
	branch, err := d.asideBranch(ctx, t)
	if branch != "" {
		return fault.Refused.Errorf("setting task %d aside was cut off; finish it with: belay task set-aside %[1]d", t.ID)
	}
	return err
}

// asideBranch returns the branch that an unfinished set-aside made, or "".
func (d Handler) asideBranch(ctx context.Context, t *record.Task) (string, error) {
	if !t.Work.Open {
		return "", nil
	}
	made, err := d.lastSaving(ctx, t.ID, func(saved journal.Detail) bool { return saved.Ref.Under(git.Branches) })
	if err != nil || made.Seq == 0 {
		return "", err
	}
	repo, err := d.Home.Dir.Repo(ctx)
	if err != nil || repo == nil {
		return "", err
	}
	if tip, err := repo.Resolve(ctx, string(made.Detail.Ref)); err != nil || tip == "" {
		return "", err
	}
	return strings.TrimPrefix(string(made.Detail.Ref), "refs/heads/"), nil
}

// resumeAside starts an aside for t. If an earlier one was interrupted, it reads the tree and finds how far that got.
func (d Handler) resumeAside(ctx context.Context, t *record.Task) (a *aside, err error) {
	a = &aside{task: t}
	if a.branch, err = d.asideBranch(ctx, t); err != nil || a.branch == "" {
		return a, err
	}
	repo, err := d.Home.Dir.Repo(ctx)
	if err != nil {
		return nil, err
	}
	if err := a.read(ctx, repo); err != nil {
		return nil, err
	}
	ownFile := slices.ContainsFunc(a.saved.Entries(t.Work.Paths()), func(left scan.Entry) bool {
		entry, dirty := a.now.Find(left.Path)
		return dirty && entry.File.Same(left.File)
	})
	if a.unmoved() || a.ownOperation || ownFile {
		return a, nil
	}
	has, err := hasCommits(ctx, repo, "HEAD", t, a.branch)
	if err == nil && !has && t.Work.Branch != "" && t.Place.Isolation != task.OwnBranch {
		has, err = hasCommits(ctx, repo, git.BranchRef(t.Work.Branch), t, a.branch)
	}
	a.over = !has
	return a, err
}

// unmoved reports whether HEAD is where the task, or the interrupted set-aside, left it.
func (a *aside) unmoved() bool {
	work, on := a.task.Work, string(a.now.Branch)
	atHead := a.now.Head == work.Head && (on == work.Branch || on == cmp.Or(work.On, string(a.saved.Branch)))
	return (atHead || on != "" && beforeOperation(work, a.saved, a.now.Head)) && (a.now.Operation == "" || a.ownOperation)
}

// hasCommits reports whether place has an unpushed commit of the task that was set aside on branch, or a copy of one.
func hasCommits(ctx context.Context, repo *git.Repo, place git.Ref, t *record.Task, branch string) (bool, error) {
	tip, err := repo.Resolve(ctx, string(place))
	if err != nil || tip == "" {
		return false, err
	}
	aside, err := repo.Resolve(ctx, string(git.BranchRef(branch)))
	if err != nil {
		return false, err
	}
	if copies, err := repo.Copies(ctx, t.Work.Base, aside, tip); err != nil || len(copies) > 0 {
		return err == nil, err
	}
	fork, err := repo.MergeBase(ctx, tip, aside)
	if err != nil {
		return false, err
	}
	if older, err := repo.Contains(ctx, t.Work.Base, fork); older || err != nil {
		return false, err
	}
	unpushed, err := repo.Commits(ctx, git.Range{Tips: []git.OID{fork}, Not: []git.OID{t.Work.Base}, NotRemotes: true})
	return slices.ContainsFunc(unpushed, func(c git.Commit) bool { return t.Work.Owns(c.OID) }), err
}

// branchFor records the task's branch and makes it, unless a killed set-aside
// has. It returns "" if the task has nothing to put on one.
func (d Handler) branchFor(ctx context.Context, a *aside, saved salvage.Snapshot) (string, error) {
	repo := a.now.Repo
	if a.branch != "" || len(a.own) == 0 && a.now.Head == a.target && a.tip == a.target {
		return a.branch, nil
	}
	manifest, err := salvage.Read(ctx, repo, saved.Commit)
	if err != nil {
		return "", err
	}
	// Where HEAD lacks the commits that the task's branch is about to lose, as in
	// the middle of a rebase, those are the work. The rest is on the recovery ref.
	var untrackedOnly bool
	if has, err := repo.Contains(ctx, a.now.Head, a.tip); err != nil {
		return "", err
	} else if !has && a.tip != a.target {
		manifest.Head = a.tip
		untrackedOnly = true
	}
	var items []salvage.Item
	for _, path := range a.own {
		entry, _ := a.now.Find(path)
		if item, ok := manifest.Find(path); ok && !entry.WasIgnored && (!untrackedOnly || entry.Code == "??") {
			items = append(items, item)
		}
	}
	branch, err := repo.FreeBranch(ctx, a.task.Branch(d.Home.Dir.Feature()))
	if err != nil {
		return "", err
	}
	subject := fmt.Sprintf("Unfinished work of task %d: %s", a.task.ID, text.Line(a.task.Title, 200))
	intent := journal.Detail{Message: "saved to the branch " + branch, Ref: git.BranchRef(branch)}
	if err := d.Home.Record(ctx, journal.WorkSaved, a.task.ID, intent); err != nil {
		return "", err
	}
	crash.At(crash.AsideRecorded)
	_, err = salvage.Branch(ctx, repo, manifest, items, branch, subject)
	return branch, err
}
