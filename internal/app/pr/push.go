package pr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/publish"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/proposal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
)

// push sends the offer's commit to its branch, unless the remote has that already.
func (h Handler) push(ctx context.Context, repo *git.Repo, settings *config.Config, to proposal.Destination, pr offer) error {
	base, err := to.Base.Tip(ctx, pr.base)
	if err != nil || base.Commit == "" {
		return cmp.Or(err, fault.Refused.Errorf("%s has no branch %s to propose this for; first run: git push %[1]s %[2]s", to.Base.Name, pr.base))
	}
	if has, err := repo.Contains(ctx, base.Commit, pr.head); err != nil || has {
		return cmp.Or(err, fault.Refused.Errorf("%w: %s has all of it", errNothingNew, base.Name))
	}
	d := to.Head.Push(pr.branch)
	if err := publish.Redirect(ctx, d, repo, pr.head); err != nil {
		return err
	}
	// A fork may lack what its upstream has published.
	beyondBase, err := repo.Commits(ctx, git.Range{Tips: d.Adds.Names(), Not: []git.OID{base.Commit}})
	if err != nil {
		return err
	}
	adds := slices.DeleteFunc(git.Names(beyondBase), func(commit git.OID) bool { return !slices.Contains(d.Adds.Names(), commit) })
	authorize := func() (publish.Grants, error) {
		grant, err := h.authorize(ctx, repo, settings, pr, adds)
		return publish.Grants{d: grant}, err
	}
	if _, err := authorize(); err != nil {
		return err
	}
	if ctx, err = h.Home.Pushing(ctx, settings); err != nil {
		return err
	}
	if err := h.recordIntent(ctx, repo, pr, d, adds); err != nil {
		return err
	}
	if err := publish.Deliver(ctx, []*gate.Delivery{d}, authorize); err != nil {
		return err
	} else if d.Status == gate.Delivered {
		return h.Home.Update(ctx, func(tx *store.Tx) error {
			return tx.ChangeProposed(pr.branch, func(p *record.Proposed) { p.Shared = pr.head })
		})
	}
	if has, err := repo.Contains(ctx, pr.head, d.Was); err == nil && !has && d.Was != "" {
		return fmt.Errorf("%s was not pushed, since %w: %s", pr.branch, proposal.ErrBehind, d.Why)
	}
	return fmt.Errorf("%s was not pushed: %s", pr.branch, d.Why)
}

// recordIntent puts a push on record before the remote has it, so that a kill or a failing forge cannot hide it.
func (h Handler) recordIntent(ctx context.Context, repo *git.Repo, pr offer, d *gate.Delivery, adds []git.OID) error {
	ledger, err := h.Home.Approvals(ctx, repo)
	if err != nil {
		return err
	}
	verdict, err := verdictOn(ledger, pr, adds)
	if err != nil {
		return err
	}
	return h.Home.Update(ctx, func(tx *store.Tx) error {
		return tx.ChangeProposed(pr.branch, func(p *record.Proposed) {
			p.Base, p.Title = pr.base, cmp.Or(p.Title, pr.title)
			// A repeated push adds nothing, and its verdict stands. So does that of belay's last commit, under a teammate's.
			if len(adds) > 0 || p.Head == "" {
				p.Head, p.Verdict = pr.head, verdict
			}
		})
	}, func(tx *store.Tx) error {
		message := fmt.Sprintf("pushing %s to %s, to propose it for %s", pr.branch, d.Remote, pr.base)
		return tx.Record(journal.Proposing, 0, journal.Detail{Message: message, Head: pr.head, Ref: d.To})
	})
}

// authorize asks for the grant to push an offer.
func (h Handler) authorize(ctx context.Context, repo *git.Repo, settings *config.Config, pr offer, adds []git.OID) (approval.Grant, error) {
	if pr.vet != nil {
		if err := pr.vet(adds); err != nil {
			return approval.Grant{}, err
		}
	}
	ledger, err := h.Home.Approvals(ctx, repo)
	if err != nil {
		return approval.Grant{}, err
	}
	grant, err := ledger.Authorize(pr.head, adds, approval.Policy{Gate: settings.Review.Gate(), Origin: pr.origin})
	return grant, notPushed(err)
}

// notPushed adds advice to a refusal of the ledger. Any other error passes through.
func notPushed(err error) error {
	if refusal, ok := errors.AsType[*approval.Refusal](err); ok {
		return fault.Refused.Errorf("nothing was pushed: %w; %s first", refusal, refusal.Advice())
	}
	return err
}
