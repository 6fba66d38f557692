package watch

import (
	"context"
	"errors"
	"slices"

	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
)

// refusedByForge is a reason for waiting that often ends within seconds, and without any change to the pull request.
const refusedByForge = "the forge's rules do not allow the merge yet"

// merge merges a pull request that has no news, or notes in l why it waits.
func (r *round) merge(ctx context.Context, l *look) (merged bool, err error) {
	if l.Seen.Waits, err = r.obstacle(ctx, *l); l.Seen.Waits != "" || err != nil {
		return false, err
	}
	err = r.forge.Merge(ctx, l.number(), l.Head)
	if errors.Is(err, forge.ErrNotMergeable) {
		l.Seen.Waits = refusedByForge
		return false, nil
	} else if err != nil {
		return false, err
	}
	crash.At(crash.PullRequestMerged)
	return true, r.PullRequests.RecordState(ctx, l.Proposed, forge.StateMerged)
}

// obstacle says why belay must not merge, or is "".
func (r *round) obstacle(ctx context.Context, l look) (string, error) {
	for _, who := range l.discussion.Objectors {
		if counts, err := r.counts(ctx, who); counts || err != nil {
			return string(who) + " has requested changes", err
		}
	}
	gated := r.settings.Review.Enabled
	switch {
	case l.pull.Draft:
		return "it is a draft", nil
	case len(l.Feedback.Owed) > 0:
		return "a comment has no answer yet", nil
	case l.pull.Head != l.Head:
		return "its last commit is not one that belay has checked, so a person has to merge it", nil
	case l.Verdict != "" && !l.Verdict.Approves(), l.Verdict == "" && gated:
		return "no review has approved its last commit", nil
	case slices.ContainsFunc(l.checks, func(c forge.Check) bool { return c.State == forge.Failed }):
		return "a check has failed", nil
	case !l.Seen.Settled:
		return "checks are running, or may still start", nil
	case slices.ContainsFunc(l.tasks, func(t *record.Task) bool { return t.Status == task.Undone }):
		return "one of its tasks has been undone", nil
	case l.Seen.CleanWith != r.bases[l.Base].Commit:
		return "it conflicts with its base", nil
	}
	return r.refusal(ctx, l)
}

// refusal asks the ledger under today's policy, which may be stricter than that of the push. A teammate's commits are not its business.
func (r *round) refusal(ctx context.Context, l look) (string, error) {
	commits, err := r.repo.Commits(ctx, git.Between(r.bases[l.Base].Commit, l.Head))
	if err != nil {
		return "", err
	}
	ledger, err := r.Home.Approvals(ctx, r.repo)
	if err != nil {
		return "", err
	}
	_, err = ledger.Authorize(l.Head, git.Names(commits), approval.Policy{Gate: r.settings.Review.Gate(), Origin: approval.ByPerson})
	if refusal, refused := errors.AsType[*approval.Refusal](err); refused {
		return refusal.Error(), nil
	}
	return "", err
}
