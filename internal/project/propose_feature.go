package project

import (
	"cmp"
	"context"
	"errors"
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
	if p.home.Dir.Feature() != "" {
		if p, err = Open(ctx, p.home.Dir.Family()); err != nil {
			return opened, err
		}
		defer func() { err = errors.Join(err, p.Close()) }()
	}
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
			return cmp.Or(p.refuseUnapproved(ctx, repo, adds), p.refuseBasesOwn(ctx, repo, f.Base, adds))
		}
		// The forge is the project's, which may have been named or corrected after the feature was made.
		if current, err := p.Config(ctx); err != nil {
			return err
		} else if current.Forge.URL != "" {
			settings.Forge = current.Forge
		}
		if opened, err = own.propose(ctx, repo, settings, pr); err != nil {
			return err
		}
		return own.home.Update(ctx, func(tx *store.Tx) error { return tx.SetSetting(featurePR, opened.URL) })
	})
	return opened, err
}

// refuseBasesOwn keeps the unpushed, unreviewed commits of a feature's base from going out with it.
func (p *Project) refuseBasesOwn(ctx context.Context, repo *git.Repo, base string, adds []git.OID) error {
	tip, err := repo.Resolve(ctx, string(git.BranchRef(base)))
	if err != nil {
		return err
	}
	own, err := repo.Commits(ctx, git.Range{Tips: adds, Not: []git.OID{tip}})
	inherited := slices.DeleteFunc(slices.Clone(adds), func(oid git.OID) bool { return slices.Contains(git.Names(own), oid) })
	foreign, vouchErr := p.home.Unvouched(ctx, inherited, true)
	if err = cmp.Or(err, vouchErr); err == nil && len(foreign) > 0 {
		err = fault.Refused.Errorf("nothing was pushed: the feature stands on %s of yours on %s (%s); push that yourself first",
			text.Count(len(foreign), "unreviewed commit"), base, foreign[0].Short())
	}
	return err
}
