package project

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/run"
	"github.com/belay-run/belay/internal/store"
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
		pr := proposal{branch: f.Branch, base: f.Base, title: f.Name, origin: approval.ByPerson}
		if pr.head, err = repo.Resolve(ctx, string(git.BranchRef(f.Branch))); err != nil || pr.head == "" {
			return cmp.Or(err, fault.Refused.Errorf("the feature's branch %s is gone", f.Branch))
		}
		if pr.tasks, err = own.Tasks(ctx); err != nil {
			return err
		}
		pr.vet = func(adds []git.OID) error {
			if !settings.Review.Gate().Blocks() {
				return nil
			}
			return cmp.Or(p.refuseUnapproved(ctx, repo, adds), own.refuseBasesOwn(ctx, repo, settings, f.Base, adds))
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
func (p *Project) refuseBasesOwn(ctx context.Context, repo *git.Repo, settings *config.Config, base string, adds []git.OID) error {
	tip, err := repo.Resolve(ctx, string(git.BranchRef(base)))
	if err != nil {
		return err
	}
	own, err := repo.Commits(ctx, git.Range{Tips: adds, Not: []git.OID{tip}})
	if err != nil {
		return err
	}
	inherited := slices.DeleteFunc(slices.Clone(adds), func(oid git.OID) bool { return slices.Contains(git.Names(own), oid) })
	ledger, err := p.home.Approvals(ctx, repo)
	if err != nil {
		return err
	}
	_, err = ledger.Authorize(tip, inherited, approval.Policy{Gate: settings.Review.Gate(), Origin: approval.ByBelay})
	if refusal, ok := errors.AsType[*approval.Refusal](err); ok && refusal.Cause == approval.Unreviewed {
		return fault.Refused.Errorf("nothing was pushed: the feature stands on %s of yours on %s (%s); push that yourself first",
			text.Count(len(refusal.Commits), "unreviewed commit"), base, refusal.Commits[0].Short())
	} else if ok {
		return fault.Refused.Errorf("nothing was pushed: %w; %s first", refusal, run.Remedy(refusal))
	}
	return err
}
