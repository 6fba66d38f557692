package run

import (
	"context"
	"fmt"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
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
	var foreign []git.OID
	if err == nil && upstream.OID != "" {
		foreign, err = Foreign(ctx, r.Home, r.checkout, git.BranchRef(r.target), upstream.OID, settings.Review.Enabled)
	}
	if len(foreign) > 0 {
		err = fmt.Errorf("%s has %s of yours that %s lacks, so belay will merge and not push; first run: git push",
			r.target, text.Count(len(foreign), "unreviewed commit"), upstream.Tracking.Short())
	}
	return append(findings, Found("unpushed", Warning, "", err))
}

// Foreign lists the commits of branch since published that are no task's finished work.
func Foreign(ctx context.Context, h *home.Home, repo *git.Repo, branch git.Ref, published git.OID, reviewed bool) ([]git.OID, error) {
	tip, err := repo.Resolve(ctx, string(branch))
	if err != nil {
		return nil, err
	}
	commits, err := repo.Commits(ctx, git.Between(published, tip))
	if err != nil {
		return nil, err
	}
	return h.Unvouched(ctx, git.Names(commits), reviewed)
}
