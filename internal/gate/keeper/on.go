package keeper

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/hold"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/workspace"
)

// on is a gate that is switched on.
type on struct {
	a        *attempt.Attempt
	ws       workspace.Workspace
	overrule *gate.Overrule
	// repos are the repositories in the workspace, as of the last thing that ran there. beyond are those that are too many.
	repos  []*git.Repo
	beyond []string
	// rounds counts the verdicts.
	rounds int
	// reviewerDown says that the last round lacked a verdict for a cause that is not the task's.
	reviewerDown bool
	// sent are the tips that a session has had reviewed and published.
	sent []git.OID
	planner
}

func (k *on) findRepos(ctx context.Context) (err error) {
	k.repos, k.beyond, err = hold.Repos(ctx, k.a.Dir, k.a.Repo)
	return err
}

// noteInnerRepos records how the task found the repositories that its baseline does not cover.
func (k *on) noteInnerRepos(ctx context.Context) error {
	for _, repo := range k.repos {
		if repo == k.a.Repo {
			continue
		}
		state, err := scan.Read(ctx, repo, nil)
		if err != nil {
			return err
		}
		for i := range state.Entries {
			state.Entries[i].Nested = nil
		}
		k.a.Gate.Found[repo.Top] = gate.Found{Head: state.Head, Dirty: state.Entries}
	}
	return nil
}

// mark notes how far each repository and its remotes have come. fresh is a baseline that has just been taken, if any.
func (k *on) mark(ctx context.Context, fresh *donecheck.Baseline) error {
	k.a.Gate.Marks = nil
	for _, repo := range k.repos {
		var reflog []git.Move
		if fresh != nil && repo == k.a.Repo {
			reflog = fresh.Reflog()
		}
		mark, err := hold.Mark(ctx, repo, reflog)
		if err != nil {
			return err
		}
		k.a.Gate.Marks = append(k.a.Gate.Marks, mark)
	}
	return nil
}

func (k *on) Rearm(ctx context.Context) error {
	k.a.Hold.Earlier = k.a.Gate.Held
	return k.mark(ctx, nil)
}

func (k *on) Facts(ctx context.Context) (f task.Facts, err error) {
	a := k.a
	if !a.State().HasPassed(task.Guards) {
		// No review has seen this candidate.
		return factsOfHead(ctx, a)
	}
	f.Moved, f.Lost, err = gate.CompareTips(ctx, a.Gate.Tips)
	f.Lost = f.Lost || len(a.Gate.Tips) == 0
	f.Blocked = slices.ContainsFunc(a.Gate.Plan, func(d *gate.Delivery) bool { return d.Blocked })
	// What only an advisory gate let through is reviewed again once the gate blocks.
	f.Outdated = a.Review != nil && !a.Review.Verdict.Approves() && a.Settings.Review.Gate().Blocks()
	return f, err
}

func (k *on) RereadPushes(ctx context.Context) error {
	held, err := k.ws.Pushes(context.WithoutCancel(ctx))
	if err != nil {
		return err
	}
	return k.TakePushes(ctx, held)
}

func (k *on) TakePushes(ctx context.Context, held []gate.HeldPush) error {
	ctx = context.WithoutCancel(ctx)
	k.a.Gate.Held = held
	if err := k.findRepos(ctx); err != nil || k.ws.Confined() {
		return err
	}
	how, err := k.escaped(ctx)
	advice := "That commit is public and unreviewed. Check the remote"
	if how == "" && err == nil {
		how, err = k.mergedItself(ctx)
		advice = "Check that branch"
	}
	if how == "" || err != nil {
		return err
	}
	k.a.Gate.Bypassed = true
	return attempt.Stopf(task.ReviewBypassed,
		"a push got past the review gate: %s.\n%s, then have the task finished and reviewed with: belay task reset %d", how, advice, k.a.Task.ID)
}

// escaped describes a push that has reached a remote past the hold, or returns "".
func (k *on) escaped(ctx context.Context) (string, error) {
	marks := slices.Clone(k.a.Gate.Marks)
	for _, repo := range k.repos {
		// All that was made in a new clone or worktree is the task's.
		if !slices.ContainsFunc(marks, func(m gate.Mark) bool { return m.Repo.GitDir == repo.GitDir }) {
			marks = append(marks, gate.Mark{Repo: repo})
		}
	}
	for _, mark := range marks {
		if !mark.Repo.Exists() {
			continue
		}
		if how, err := hold.Escaped(ctx, mark); how != "" || err != nil {
			return how, err
		}
	}
	return "", nil
}

// mergedItself describes a commit that the agent has put on its target past the review, or returns "".
func (k *on) mergedItself(ctx context.Context) (string, error) {
	a, report := k.a, k.a.Result.Report
	if report == nil || report.CommitCount == 0 {
		return "", nil
	}
	target, err := a.Target(ctx)
	if target == "" || err != nil {
		return "", err
	}
	since := a.Row.Baseline.Scan().Head
	_, made := report.Scan()
	if earlier := a.Task.Work; earlier.Open && earlier.Commits > 0 && !a.Gate.Bypassed && !a.Place.Merged() {
		// What an earlier attempt left on the branch is no more approved than this one's commits.
		since, made = earlier.Base, append(made, earlier.Head)
	}
	gained, err := a.Repo.Commits(ctx, git.Between(since, target))
	if err != nil {
		return "", err
	}
	// What belay itself has merged is on record as finished.
	if made, err = a.Run.Approvals.Unfinished(made); err != nil {
		return "", err
	}
	for _, commit := range gained {
		if slices.Contains(made, commit.OID) {
			return fmt.Sprintf("%s gained the unapproved commit %s (%s)", a.Place.Target, commit.OID.Short(), commit.Subject), nil
		}
	}
	return "", nil
}
