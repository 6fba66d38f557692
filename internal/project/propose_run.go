package project

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/run"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// proposedBranch stands beside the settings while a run's pull request is
// unfinished: its branch, a space and its base.
const proposedBranch = "run.pull_request"

// runAndPropose runs the tasks into a new branch, and opens one pull request
// for that. Until every task is finished, the next such run adds to the same one.
func (p *Project) runAndPropose(ctx context.Context, opts run.Options, observer run.Observer) (*Summary, error) {
	if opts.Isolation == task.SharedTree {
		return nil, fault.Usage.Errorf("--pr needs a branch for each task; leave out --shared-tree")
	}
	opts.Isolation = cmp.Or(opts.Isolation, task.OwnWorktree)
	settings, err := p.settle(ctx)
	if err != nil {
		return nil, err
	}
	repo, err := p.checkout(ctx)
	if err == nil {
		opts.Propose, opts.ProposeFor, err = p.branchToPropose(ctx, repo, settings)
	}
	if err != nil {
		return nil, err
	}
	crash.At(crash.ProposalRecorded)
	summary, err := p.runTasks(ctx, opts, observer)
	if err != nil || summary.Interrupted {
		return summary, err
	}
	if summary.PullRequest, err = p.proposeRun(ctx, repo, settings, opts); err != nil && ctx.Err() == nil {
		return summary, errors.Join(err, run.Fail(ctx, p.home, settings, summary.Run, err))
	} else if err != nil {
		return summary, err
	}
	if err := countPushed(ctx, repo, summary.Tasks, summary.tasks); err != nil {
		return summary, err
	}
	// The summary of a run with --task leaves the other tasks out.
	tasks, err := p.Tasks(ctx)
	if err != nil || slices.ContainsFunc(tasks, func(t *record.Task) bool { return !t.Status.Finished() }) {
		return summary, err
	}
	current, err := repo.Branch(ctx)
	if err != nil {
		return summary, err
	}
	if summary.PullRequest == nil && current != opts.Propose {
		if _, err := salvage.DropBranch(ctx, repo, opts.Propose, git.BranchRef(opts.ProposeFor)); err != nil {
			return summary, err
		}
	}
	return summary, p.home.Update(ctx, func(tx *store.Tx) error { return tx.SetSetting(proposedBranch, "") })
}

// branchToPropose also checks now what would otherwise fail at the run's end.
func (p *Project) branchToPropose(ctx context.Context, repo *git.Repo, settings *config.Config) (branch, base string, err error) {
	stored, err := store.Read(ctx, p.home.Store, (*store.Tx).Settings)
	if err != nil {
		return "", "", err
	}
	current, err := run.Target(ctx, p.home, repo)
	if err != nil {
		return "", "", err
	}
	if branch, base, _ = strings.Cut(stored[proposedBranch], " "); current != base && current != branch {
		if branch, err = repo.FreeBranch(ctx, "belay/run-"+time.Now().Format("20060102-150405")); err != nil {
			return "", "", err
		}
		base = current
	}
	to, err := findDestination(ctx, repo, settings, base)
	if err != nil {
		return "", "", err
	}
	published, err := repo.Resolve(ctx, string(to.git.Tracking(to.push.Remote, git.BranchRef(base))))
	if err != nil {
		return "", "", err
	}
	ledger, err := p.home.Approvals(ctx, repo)
	if err != nil {
		return "", "", err
	}
	err = run.MayPush(ctx, ledger, repo, git.BranchRef(base), published, settings)
	if refusal, ok := errors.AsType[*approval.Refusal](err); ok && refusal.Cause == approval.Unreviewed {
		return "", "", fault.Usage.Errorf("%s has %s of yours that %s lacks, and a pull request would publish that; push it first, or switch to a branch without it",
			base, text.Count(len(refusal.Commits), "unreviewed commit"), to.push.Remote)
	} else if ok {
		return "", "", fault.Usage.Errorf("no pull request can be opened for %s: %w; %s first", base, refusal, run.Remedy(refusal))
	} else if err != nil {
		return "", "", err
	}
	return branch, base, p.home.Update(ctx, func(tx *store.Tx) error { return tx.SetSetting(proposedBranch, branch+" "+base) })
}

// proposeRun returns nil if no task has merged anything.
func (p *Project) proposeRun(ctx context.Context, repo *git.Repo, settings *config.Config, opts run.Options) (*forge.Opened, error) {
	tasks, err := p.Tasks(ctx)
	tasks = slices.DeleteFunc(tasks, func(t *record.Task) bool { return t.Place.Target != opts.Propose })
	merged := slices.DeleteFunc(slices.Clone(tasks), func(t *record.Task) bool { return t.Place.Merge == nil || !t.Place.Merge.Done })
	if err != nil || len(merged) == 0 {
		return nil, err
	}
	pr := proposal{branch: opts.Propose, base: opts.ProposeFor, title: merged[0].Title, tasks: tasks}
	if len(merged) > 1 {
		pr.title = cmp.Or(settings.Goal, text.Line(pr.title, 150)+", and "+text.Count(len(merged)-1, "more task"))
	}
	if pr.head, err = repo.Resolve(ctx, string(git.BranchRef(pr.branch))); err != nil {
		return nil, err
	}
	opened, err := p.propose(ctx, repo, settings, pr)
	if errors.Is(err, errNothingNew) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &opened, nil
}
