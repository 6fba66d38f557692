package run

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// examineMerging checks what only a run that merges needs.
func (r *runner) examineMerging(ctx context.Context, settings *config.Config) (findings []Finding) {
	if r.Isolation == task.OwnWorktree {
		pool, err := r.Pool(r.checkout, settings)
		findings = append(findings, Found("worktrees", Problem, pool.Root, err))
	}
	if settings.Requirement() != config.RequirePushed {
		return findings
	}
	upstream, err := r.checkout.PushTarget(ctx, r.target)
	if err == nil && upstream.OID != "" {
		err = MayPush(ctx, r.approvals, r.checkout, git.BranchRef(r.target), upstream.OID, settings)
	}
	if refusal, ok := errors.AsType[*approval.Refusal](err); ok && refusal.Cause == approval.Unreviewed {
		err = fmt.Errorf("%s has %s of yours that %s lacks, so belay will merge and not push; first run: git push",
			r.target, text.Count(len(refusal.Commits), "unreviewed commit"), upstream.Tracking.Short())
	} else if ok {
		err = fmt.Errorf("belay will merge and not push %s: %w; %s", r.target, refusal, Remedy(refusal))
	}
	return append(findings, Found("unpushed", Warning, "", err))
}

// MayPush returns an [*approval.Refusal] if belay could not push the commits that branch has gained since published.
func MayPush(ctx context.Context, ledger *approval.Ledger, repo *git.Repo, branch git.Ref, published git.OID, settings *config.Config) error {
	tip, err := repo.Resolve(ctx, string(branch))
	if err != nil {
		return err
	}
	commits, err := repo.Commits(ctx, git.Between(published, tip))
	if err != nil {
		return err
	}
	_, err = ledger.Authorize(tip, git.Names(commits), approval.Policy{Gate: settings.Review.Gate(), Origin: approval.ByBelay})
	return err
}
