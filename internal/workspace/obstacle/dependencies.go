package obstacle

import (
	"cmp"
	"context"
	"slices"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/landed"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
)

// AwaitDependencies pauses rather than start t without the commits of a task that it depends on and that landed on another branch.
func (c Checkout) AwaitDependencies(ctx context.Context, t *record.Task) error {
	checkout := c.Run.Checkout
	for _, id := range t.DependsOn {
		other, err := c.Run.Home.Task(ctx, id)
		if err != nil {
			return err
		}
		branch := other.Work.LandedOn
		if other.Status != task.Done || branch == "" || checkout == nil {
			continue
		}
		missing, err := missingFrom(ctx, checkout, branch)
		if err != nil {
			return err
		}
		if slices.Contains(missing, other.Work.Head) {
			const lacks = "task %d depends on task %d, whose agent committed on %s, and this branch lacks that"
			return task.DependencyElsewhere.Pausef(t.ID, lacks, t.ID, id, branch).
				ThenRun(task.Git.With("merge", branch).To("bring it here"), task.EditDependencies.For(t.ID).To("or do without it"))
		}
	}
	return nil
}

// AwaitResult pauses rather than start a follow-up on a branch that lacks the result which it is to build on.
// target is the branch that the task would be merged into, or "" for the one that is checked out.
func (c Checkout) AwaitResult(ctx context.Context, t *record.Task, target string) (err error) {
	// A pull request's branch is the result, whatever a teammate has made of it.
	if !t.FollowsUp() || t.Work.Open || t.Proposed.Live() || c.Run.Checkout == nil {
		return nil
	}
	done := t.Earlier[len(t.Earlier)-1].Task()
	if target == "" {
		if target, err = c.Run.Checkout.Branch(ctx); err != nil {
			return err
		}
	}
	if has, err := landed.On(ctx, c.Run.Checkout, target, done); has || err != nil {
		return err
	}
	pause := task.ResultElsewhere.Pausef(t.ID, "task %d is to build on its earlier result (%s), and %s lacks that",
		t.ID, done.Work.Head.Short(), cmp.Or(target, "HEAD"))
	if pull := t.PullRequest; pull != nil && pull.State == record.PullMerged {
		return pause.Offer(task.Git.With("pull").To("its pull request is merged, so bring that here").AndRun(), task.SkipTask.For(t.ID).To("or give the follow-up up"))
	} else if branch := done.ResultBranch(); branch != "" && branch != target {
		pause = pause.Offer(task.Git.With("switch", branch).To("go to its branch").AndRun())
	}
	return pause.Offer(task.Git.With("merge", done.Work.Head.Short()).To("bring it here").AndRun(), task.SkipTask.For(t.ID).To("or give the follow-up up"))
}

// missingFrom lists the commits of branch whose changes HEAD lacks. A branch that is gone has none.
func missingFrom(ctx context.Context, repo *git.Repo, branch string) ([]git.OID, error) {
	tip, err := repo.Resolve(ctx, string(git.BranchRef(branch)))
	if tip == "" || err != nil {
		return nil, err
	}
	head, err := repo.Resolve(ctx, "HEAD")
	if err != nil {
		return nil, err
	}
	return repo.Unapplied(ctx, head, tip)
}

// NoteProposedDependencies warns of those whose work went into a pull request and is not here.
// The task cannot wait for them, since a squash merge leaves no trace of their commits.
func NoteProposedDependencies(ctx context.Context, a *attempt.Attempt) error {
	for _, id := range a.Task.DependsOn {
		other, err := a.Home.Task(ctx, id)
		if err != nil {
			return err
		}
		place := other.Place
		elsewhere := place.Target != a.Place.Target && place.ForPullRequest != "" || !place.Merged()
		if a.Row.Baseline == nil || other.Status != task.Done || other.Work.Commits == 0 || !place.Isolation.Merges() || !elsewhere {
			continue
		}
		if has, err := a.Repo.Contains(ctx, a.Row.Baseline.Scan().Head, other.Work.Head); err != nil {
			return err
		} else if !has {
			a.Notef("it depends on task %d, whose commits went into a pull request and are not on this branch; "+
				"unless that is merged and pulled, it works without them", id)
		}
	}
	return nil
}
