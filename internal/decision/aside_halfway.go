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
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/task"
)

// A setting aside that is cut off once its branch is made may have taken any
// part of the work out of the tree, so the only way on is to finish it.

// cutOff is what became of a setting aside. Its branch is "" unless one was cut off.
type cutOff struct {
	branch string
	// unmoved says that no person has moved HEAD, and over that HEAD has
	// moved and nothing of the task is left to take away.
	unmoved, over bool
}

// FinishAside completes a setting aside that was cut off. It refuses one that
// would change a checkout which a person has moved since.
func (d Handler) FinishAside(ctx context.Context, t *record.Task) error {
	cut, err := d.cutOff(ctx, t)
	if err != nil || cut.branch == "" {
		return err
	} else if !cut.unmoved && !cut.over {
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
	const branches = "refs/heads/"
	if !t.Work.Open {
		return "", nil
	}
	made, err := d.lastSaving(ctx, t.ID, func(saved journal.Detail) bool { return saved.Ref.Under(branches) })
	if err != nil || made.Seq == 0 {
		return "", err
	}
	repo, err := d.Dir.Repo(ctx)
	if err != nil || repo == nil {
		return "", err
	}
	if tip, err := repo.Resolve(ctx, string(made.Detail.Ref)); err != nil || tip == "" {
		return "", err
	}
	return strings.TrimPrefix(string(made.Detail.Ref), branches), nil
}

func (d Handler) cutOff(ctx context.Context, t *record.Task) (cut cutOff, err error) {
	if cut.branch, err = d.asideBranch(ctx, t); err != nil || cut.branch == "" {
		return cut, err
	}
	repo, err := d.Dir.Repo(ctx)
	if err != nil {
		return cut, err
	}
	now, err := scan.Read(ctx, repo, t.Work.Carry.Rules())
	if err != nil {
		return cut, err
	}
	saved, err := lastSnapshot(ctx, repo, t)
	if err != nil {
		return cut, err
	}
	ownOperation, err := ownsOperation(ctx, now, t.Work, saved)
	if err != nil {
		return cut, err
	}
	on := string(now.Branch)
	atHead := now.Head == t.Work.Head && (on == t.Work.Branch || on == cmp.Or(t.Work.On, string(saved.Branch)))
	cut.unmoved = (atHead || on != "" && beforeOperation(t.Work, saved, now.Head)) && (now.Operation == "" || ownOperation)
	ownFile := slices.ContainsFunc(saved.Entries(t.Work.Paths()), func(left scan.Entry) bool {
		entry, dirty := now.Find(left.Path)
		return dirty && entry.File.Same(left.File)
	})
	if cut.unmoved || ownOperation || ownFile {
		return cut, nil
	}
	places := []git.Ref{"HEAD"}
	if t.Work.Branch != "" && t.Place.Isolation != task.OwnBranch {
		places = append(places, git.BranchRef(t.Work.Branch))
	}
	for _, place := range places {
		if has, err := hasCommits(ctx, repo, place, t, cut.branch); has || err != nil {
			return cut, err
		}
	}
	cut.over = true
	return cut, nil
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

func lastSnapshot(ctx context.Context, repo *git.Repo, t *record.Task) (salvage.Manifest, error) {
	commit, err := repo.Resolve(ctx, string(t.Work.Saved))
	if err != nil {
		return salvage.Manifest{}, err
	}
	return salvage.Read(ctx, repo, commit)
}
