package pr

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/feature"
	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/text"
)

// Feature pushes a feature's branch, and opens or updates its pull request.
func (h Handler) Feature(ctx context.Context, name string) (opened forge.Opened, err error) {
	if h.Home.Dir.Feature() != "" {
		family, err := home.Open(ctx, statedir.Dir{Root: h.Home.Dir.Family()})
		if err != nil {
			return opened, err
		}
		opened, err = Handler{app.New(family, h.Actor)}.Feature(ctx, name)
		return opened, errors.Join(err, family.Close())
	}
	err = feature.In(ctx, h.Home.Dir, name, func(f feature.Feature, own *home.Home) (err error) {
		opened, err = h.proposeFeature(ctx, f, Handler{app.New(own, h.Actor)})
		return err
	})
	return opened, err
}

func (h Handler) proposeFeature(ctx context.Context, f feature.Feature, own Handler) (opened forge.Opened, err error) {
	settings, err := own.BeginChange(ctx)
	if err != nil {
		return opened, err
	}
	repo, err := h.Home.Dir.Checkout(ctx)
	if err != nil {
		return opened, err
	}
	pr := offer{branch: f.Branch, base: f.Base, title: f.Name, origin: approval.ByPerson}
	if pr.head, err = repo.Resolve(ctx, string(git.BranchRef(f.Branch))); err != nil || pr.head == "" {
		return opened, cmp.Or(err, fault.Refused.Errorf("the feature's branch %s is gone", f.Branch))
	}
	if pr.tasks, err = store.Read(ctx, own.Home.Store, (*store.Tx).Tasks); err != nil {
		return opened, err
	}
	if settings.Review.Gate().Blocks() {
		pr.vet = func(adds []git.OID) error {
			if err := h.refuseUnapproved(ctx, repo, adds); err != nil {
				return err
			}
			return own.refuseBaseCommits(ctx, repo, settings, f.Base, adds)
		}
	}
	if opened, err = own.propose(ctx, repo, settings, pr); err != nil {
		return opened, err
	}
	return opened, own.Home.Update(ctx, func(tx *store.Tx) error { return tx.SetSetting(feature.PullRequestKey, opened.URL) })
}

// refuseUnapproved refuses commits that a task of the project or of any feature still holds back,
// since a feature can start from another's branch.
func (h Handler) refuseUnapproved(ctx context.Context, repo *git.Repo, commits []git.OID) error {
	refuse := func(_ feature.Feature, of *home.Home) error {
		if of == nil {
			return nil
		}
		held, err := feature.Unapproved(ctx, of, repo)
		for _, commit := range commits {
			if why, ok := held[commit]; ok {
				return fault.Refused.Errorf("nothing was pushed: %s", why)
			}
		}
		return err
	}
	if err := feature.Each(ctx, h.Home.Dir, refuse); err != nil {
		return err
	}
	return refuse(feature.Feature{}, h.Home)
}

// refuseBaseCommits keeps the unpushed, unreviewed commits of a feature's base from going out with it.
func (h Handler) refuseBaseCommits(ctx context.Context, repo *git.Repo, settings *config.Config, base string, adds []git.OID) error {
	tip, err := repo.Resolve(ctx, string(git.BranchRef(base)))
	if err != nil {
		return err
	}
	own, err := repo.Commits(ctx, git.Range{Tips: adds, Not: []git.OID{tip}})
	if err != nil {
		return err
	}
	inherited := slices.DeleteFunc(slices.Clone(adds), func(oid git.OID) bool { return slices.Contains(git.Names(own), oid) })
	ledger, err := h.Home.Approvals(ctx, repo)
	if err != nil {
		return err
	}
	_, err = ledger.Authorize(tip, inherited, approval.Policy{Gate: settings.Review.Gate(), Origin: approval.ByBelay})
	if refusal, ok := errors.AsType[*approval.Refusal](err); ok && refusal.Cause == approval.Unreviewed {
		return fault.Refused.Errorf("nothing was pushed: the feature stands on %s of yours on %s (%s); push that yourself first",
			text.Count(len(refusal.Commits), "unreviewed commit"), base, refusal.Commits[0].Short())
	}
	return notPushed(err)
}
