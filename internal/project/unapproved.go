package project

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// refuseUnapproved refuses commits that a task of the project or of any feature
// still holds back, since a feature can start from another's branch.
func (p *Project) refuseUnapproved(ctx context.Context, repo *git.Repo, commits []git.OID) error {
	held, err := p.unapproved(ctx, repo)
	if err != nil {
		return err
	}
	features, err := p.Features(ctx)
	if err != nil {
		return err
	}
	for _, f := range features {
		if f.State == "" {
			continue
		}
		err := p.inFeature(ctx, f.Slug, func(_ Feature, own *Project) error {
			more, err := own.unapproved(ctx, repo)
			maps.Copy(held, more)
			return err
		})
		if err != nil {
			return err
		}
	}
	for _, commit := range commits {
		if why, ok := held[commit]; ok {
			return fault.Refused.Errorf("nothing was pushed: %s", why)
		}
	}
	return nil
}

// unapproved returns the commits that the project's unfinished tasks made in place, got
// past the gate or had rejected, each with the reason and the way out.
func (p *Project) unapproved(ctx context.Context, repo *git.Repo) (map[git.OID]string, error) {
	held, belay := map[git.OID]string{}, "belay -C "+text.Path(p.Root())
	ledger, err := p.home.Approvals(ctx, repo)
	if err != nil {
		return nil, err
	}
	rejected, err := ledger.Rejections()
	if err != nil {
		return nil, err
	}
	open, err := store.Read(ctx, p.home.Store, (*store.Tx).OpenTasks)
	if err != nil {
		return nil, err
	}
	for _, t := range open {
		apart := t.Place.Isolation.Merges() && (t.Gate == nil || !t.Gate.Bypassed)
		if apart || t.Gate != nil && t.Gate.Cleared {
			continue
		}
		tip := t.Work.Head
		if t.Status == task.InProgress {
			if tip, err = repo.Resolve(ctx, string(git.BranchRef(t.Work.Branch))); err != nil {
				return nil, err
			}
		}
		made, err := repo.Commits(ctx, git.Between(t.Work.Base, tip))
		if err != nil {
			return nil, err
		}
		// A task's branch may have merged other tasks' approved work.
		own, err := ledger.Unfinished(git.Names(made))
		if err != nil {
			return nil, err
		}
		for _, commit := range own {
			held[commit] = fmt.Sprintf("task %d is %s, and its commits are not approved; see it with: %s task show %[1]d", t.ID, t.Outcome(), belay)
		}
	}
	for commit, r := range rejected {
		if !r.Foreign && !r.Orphaned && slices.ContainsFunc(open, func(t *record.Task) bool { return t.ID == r.Task && t.Reopens() }) {
			held[commit] = fmt.Sprintf(`the review of task %d rejected %s; overrule it with: %s review approve %[1]d --reason "WHY"`, r.Task, commit.Short(), belay)
		}
	}
	return held, nil
}

// withholdUnapproved puts what a feature's tasks hold back on the ledger, before its store goes.
func (p *Project) withholdUnapproved(ctx context.Context, repo *git.Repo) error {
	held, err := p.unapproved(ctx, repo)
	if err != nil {
		return err
	}
	ledger, err := p.home.Approvals(ctx, repo)
	if err != nil {
		return err
	}
	return ledger.Leave(ctx, slices.Collect(maps.Keys(held)))
}

// unapprovedOnBranch warns of the commits that the user's next push would
// publish, and that a review rejected or an unfinished task has yet to get past one.
func (p *Project) unapprovedOnBranch(ctx context.Context, repo *git.Repo, s *Status) (warnings []string, err error) {
	waiting := slices.DeleteFunc(slices.Clone(s.Attention), func(t *record.Task) bool {
		return s.State == Running || !t.Work.Open || t.Gate == nil || t.Gate.Cleared || t.Place.Isolation.Merges()
	})
	ledger, err := p.home.Approvals(ctx, repo)
	if err != nil {
		return nil, err
	}
	rejected, err := ledger.Rejections()
	if err != nil || repo == nil || len(rejected)+len(waiting) == 0 {
		return nil, err
	}
	head, err := repo.Resolve(ctx, "HEAD")
	if err != nil {
		return nil, err
	}
	unpushed := git.Range{Tips: []git.OID{head}, NotRemotes: true, Limit: maxUnpushed}
	commits, err := repo.Commits(ctx, unpushed)
	if err != nil {
		return nil, err
	}
	// The commits of one review share a warning.
	type review struct{ whose, advice string }
	byReview, warned := map[review][]string{}, map[task.ID]bool{}
	for _, commit := range commits {
		rejection, ok := rejected[commit.OID]
		if !ok {
			continue
		}
		r := review{whose: rejection.Whose()}
		if rejection.Foreign {
			r.advice = fmt.Sprintf("; see why: belay -C %s task show %d", text.ShellWord(rejection.Project.Dir), rejection.Task)
		} else if !rejection.Orphaned {
			r.advice, warned[rejection.Task] = fmt.Sprintf("; see why: belay task show %d", rejection.Task), true
		}
		byReview[r] = append(byReview[r], commit.OID.Short())
	}
	for r, names := range byReview {
		warnings = append(warnings, fmt.Sprintf("this branch has %s that the review of %s rejected (%s), and a push of your own would publish that%s",
			text.Count(len(names), "commit"), r.whose, text.Paths(names, len(names)), r.advice))
	}
	slices.Sort(warnings)
	for _, t := range waiting {
		unpushed.Not = []git.OID{t.Work.Base}
		if commits, err = repo.Commits(ctx, unpushed); err != nil {
			return nil, err
		}
		if len(commits) > 0 && !warned[t.ID] {
			warnings = append(warnings, fmt.Sprintf("this branch has %s since task %d began that no review has approved, and a push of your own would publish that",
				text.Count(len(commits), "commit"), t.ID))
		}
	}
	return warnings, nil
}
