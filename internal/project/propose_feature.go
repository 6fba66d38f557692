package project

import (
	"cmp"
	"context"
	"slices"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// ProposeFeature pushes a feature's branch, and opens or updates its pull request.
func (p *Project) ProposeFeature(ctx context.Context, name string) (opened forge.Opened, err error) {
	err = p.inFeature(ctx, name, func(f Feature, own *Project) error {
		settings, err := own.settle(ctx)
		if err != nil {
			return err
		}
		repo, err := p.checkout(ctx)
		if err != nil {
			return err
		}
		pr := proposal{branch: f.Branch, base: f.Base, title: f.Name}
		if pr.head, err = repo.Resolve(ctx, string(git.BranchRef(f.Branch))); err != nil || pr.head == "" {
			return cmp.Or(err, fault.Refused.Errorf("the feature's branch %s is gone", f.Branch))
		}
		if pr.tasks, err = own.Tasks(ctx); err != nil {
			return err
		}
		pr.vet = func(adds []git.OID) error {
			if !settings.Review.Enabled || settings.Review.Mode == task.Advisory {
				return nil
			}
			return cmp.Or(own.refuseUnapproved(ctx, repo, adds), p.refuseUnapproved(ctx, repo, adds))
		}
		// The forge is the project's, which may have been named after the feature was made.
		if current, err := p.Config(ctx); err != nil {
			return err
		} else if settings.Forge.URL == "" {
			settings.Forge = current.Forge
		}
		if opened, err = own.propose(ctx, repo, settings, pr); err != nil {
			return err
		}
		return own.home.Update(ctx, func(tx *store.Tx) error { return tx.SetSetting(featurePR, opened.URL) })
	})
	return opened, err
}

// refuseUnapproved finds among commits one that a review rejected, or that an unfinished task made.
func (p *Project) refuseUnapproved(ctx context.Context, repo *git.Repo, commits []git.OID) error {
	belay := "belay -C " + text.Path(p.Root())
	rejected, err := store.Read(ctx, p.home.Store, (*store.Tx).Rejections)
	for _, commit := range commits {
		if r, ok := rejected[commit]; ok {
			return fault.Refused.Errorf(`nothing was pushed: the review of task %d rejected %s; overrule it with: %s review approve %[1]d --reason "WHY"`, r.Task, commit.Short(), belay)
		}
	}
	open, openErr := store.Read(ctx, p.home.Store, (*store.Tx).OpenTasks)
	for _, t := range open {
		if t.Place.Isolation.Merges() || t.Gate != nil && t.Gate.Cleared {
			continue
		}
		tip := t.Work.Head
		if t.Status == task.InProgress {
			tip, openErr = repo.Resolve(ctx, string(git.BranchRef(t.Work.Branch)))
		}
		made, listErr := repo.Commits(ctx, git.Between(t.Work.Base, tip))
		if err = cmp.Or(err, openErr, listErr); slices.ContainsFunc(made, func(c git.Commit) bool { return slices.Contains(commits, c.OID) }) {
			return fault.Refused.Errorf("nothing was pushed: task %d is %s, and its commits are not approved; see it with: %s task show %[1]d", t.ID, t.Outcome(), belay)
		}
	}
	return cmp.Or(err, openErr)
}
