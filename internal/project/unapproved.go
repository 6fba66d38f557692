package project

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// leftUnapproved stands beside the project's settings: the commits that removed
// features had not got approved, with spaces between them.
const leftUnapproved = "feature.left_unapproved"

// refuseUnapproved refuses commits that the project or any feature of it holds
// back, since a feature can start from another's branch, or outlive its store.
func (p *Project) refuseUnapproved(ctx context.Context, repo *git.Repo, commits []git.OID) error {
	held, err := p.unapproved(ctx, repo)
	features, listErr := p.Features(ctx)
	stored, storeErr := store.Read(ctx, p.home.Store, (*store.Tx).Settings)
	if err = cmp.Or(err, listErr, storeErr); err != nil {
		return err
	}
	for commit := range strings.FieldsSeq(stored[leftUnapproved]) {
		held[git.OID(commit)] = fmt.Sprintf("%s was rejected, or never reviewed, in a feature that is removed; take it off the branch, or push it yourself", git.OID(commit).Short())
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

// unapproved returns the commits that a review rejected, or that an unfinished
// task made in place or got past the gate, each with the reason and the way out.
func (p *Project) unapproved(ctx context.Context, repo *git.Repo) (map[git.OID]string, error) {
	held, belay := map[git.OID]string{}, "belay -C "+text.Path(p.Root())
	rejected, err := store.Read(ctx, p.home.Store, (*store.Tx).Rejections)
	open, openErr := store.Read(ctx, p.home.Store, (*store.Tx).OpenTasks)
	if err = cmp.Or(err, openErr); err != nil {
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
		own, err := p.home.Unvouched(ctx, git.Names(made), true)
		if err != nil {
			return nil, err
		}
		for _, commit := range own {
			held[commit] = fmt.Sprintf("task %d is %s, and its commits are not approved; see it with: %s task show %[1]d", t.ID, t.Outcome(), belay)
		}
	}
	for commit, r := range rejected {
		if !slices.ContainsFunc(open, func(t *task.Task) bool { return t.ID == r.Task && t.Reopens() }) {
			held[commit] = fmt.Sprintf("the review of task %d rejected %s; take that commit off the branch, or amend it", r.Task, commit.Short())
			continue
		}
		held[commit] = fmt.Sprintf(`the review of task %d rejected %s; overrule it with: %s review approve %[1]d --reason "WHY"`, r.Task, commit.Short(), belay)
	}
	return held, nil
}

// takeOverUnapproved records what a feature holds back, before its store goes.
// undo is for a feature that stays after all, and can still be overruled.
func (p *Project) takeOverUnapproved(ctx context.Context, repo *git.Repo, own *Project) (undo func() error, err error) {
	held, err := own.unapproved(ctx, repo)
	if err != nil {
		return nil, err
	}
	commits := text.Convert[string](slices.Sorted(maps.Keys(held)))
	change := func(add []string) error {
		return p.home.Update(context.WithoutCancel(ctx), func(tx *store.Tx) error {
			stored, err := tx.Settings()
			others := slices.DeleteFunc(strings.Fields(stored[leftUnapproved]), func(commit string) bool { return held[git.OID(commit)] != "" })
			return cmp.Or(err, tx.SetSetting(leftUnapproved, strings.Join(append(others, add...), " ")))
		})
	}
	return func() error { return change(nil) }, change(commits)
}

// unapprovedOnBranch warns of the commits that the user's next push would
// publish, and that a review rejected or an unfinished task has yet to get past one.
func (p *Project) unapprovedOnBranch(ctx context.Context, repo *git.Repo, s *Status) (warnings []string, err error) {
	waiting := slices.DeleteFunc(slices.Clone(s.Attention), func(t *task.Task) bool {
		return s.State == Running || !t.Work.Open || t.Gate == nil || t.Gate.Cleared || t.Place.Isolation.Merges()
	})
	rejected, err := store.Read(ctx, p.home.Store, (*store.Tx).Rejections)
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
	byTask := map[task.ID][]string{}
	for _, commit := range commits {
		if rejection, ok := rejected[commit.OID]; ok {
			byTask[rejection.Task] = append(byTask[rejection.Task], commit.OID.Short())
		}
	}
	for _, id := range slices.Sorted(maps.Keys(byTask)) {
		names := byTask[id]
		warnings = append(warnings, fmt.Sprintf("this branch has %s that the review of task %d rejected (%s), and a push of your own would publish that; see why: belay task show %[2]d",
			text.Count(len(names), "commit"), id, text.Paths(names, len(names))))
	}
	for _, t := range waiting {
		unpushed.Not = []git.OID{t.Work.Base}
		if commits, err = repo.Commits(ctx, unpushed); err != nil {
			return nil, err
		}
		if len(commits) > 0 && byTask[t.ID] == nil {
			warnings = append(warnings, fmt.Sprintf("this branch has %s since task %d began that no review has approved, and a push of your own would publish that",
				text.Count(len(commits), "commit"), t.ID))
		}
	}
	return warnings, nil
}
