package project

import (
	"cmp"
	"context"
	"errors"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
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
			return p.refuseUnapproved(ctx, repo, adds)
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
