package decision

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/task"
)

// A set-aside that is killed after making its branch may have taken any part of
// the work out of the tree, so the only way on is to finish it.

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
