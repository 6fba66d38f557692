package pr

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/engine"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/preflight"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/report"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/workspace"
)

// Finish opens the pull request of a run that merged its tasks into branch, and notes that in summary.
// Until every task is finished, the next such run adds to the same one.
func (h Handler) Finish(ctx context.Context, branch, base string, summary *report.Summary) error {
	settings, err := h.Home.Config(ctx)
	if err != nil {
		return err
	}
	repo, err := h.Home.Dir.Checkout(ctx)
	if err != nil {
		return err
	}
	tasks, err := store.Read(ctx, h.Home.Store, (*store.Tx).Tasks)
	if err != nil {
		return err
	}
	summary.PullRequest, err = h.proposeRun(ctx, repo, settings, offer{branch: branch, base: base, tasks: slices.Clone(tasks)})
	if err != nil {
		if ctx.Err() != nil {
			return err
		}
		return errors.Join(err, engine.Fail(ctx, h.Home, settings, summary.Run, err))
	}
	if err := summary.CountPushed(ctx, repo); err != nil {
		return err
	}
	unfinished := slices.ContainsFunc(tasks, func(t *record.Task) bool { return !t.Status.Finished() && t.Status != task.Undone })
	if err := h.Home.Update(ctx, summary.Write); err != nil || unfinished {
		return err
	}
	current, err := repo.Branch(ctx)
	if err == nil && summary.PullRequest == nil && current != branch {
		_, err = salvage.DropBranch(ctx, repo, branch, git.BranchRef(base))
	}
	if err != nil {
		return err
	}
	return h.Home.Update(ctx, func(tx *store.Tx) error { return tx.SetSetting(app.ProposedBranch, "") })
}

// Begin names the branch that a run is to merge into, and its base. It checks now what would otherwise fail at the run's end.
func (h Handler) Begin(ctx context.Context) (branch, base string, err error) {
	settings, err := h.BeginChange(ctx)
	if err != nil {
		return "", "", err
	}
	repo, err := h.Home.Dir.Checkout(ctx)
	if err != nil {
		return "", "", err
	}
	stored, err := store.Read(ctx, h.Home.Store, (*store.Tx).Settings)
	if err != nil {
		return "", "", err
	}
	current, err := workspace.Target(ctx, h.Home, repo)
	if err != nil {
		return "", "", err
	}
	branch, base, _ = strings.Cut(stored[app.ProposedBranch], " ")
	if current != base && current != branch {
		if branch, err = repo.FreeBranch(ctx, "belay/run-"+time.Now().Format("20060102-150405")); err != nil {
			return "", "", err
		}
		base = current
	}
	to, err := h.Destination(ctx, repo, settings, base)
	if err != nil {
		return "", "", err
	}
	published, err := repo.Resolve(ctx, string(to.Base.Push(base).Tracking))
	if err != nil {
		return "", "", err
	}
	ledger, err := h.Home.Approvals(ctx, repo)
	if err != nil {
		return "", "", err
	}
	err = preflight.MayPush(ctx, ledger, repo, git.BranchRef(base), published, settings)
	if refusal, ok := errors.AsType[*approval.Refusal](err); ok && refusal.Cause == approval.Unreviewed {
		return "", "", fault.Usage.Errorf("%s has %s of yours that %s lacks, and a pull request would publish that; "+
			"push it first, or switch to a branch without it", base, text.Count(len(refusal.Commits), "unreviewed commit"), to.Base.Name)
	} else if ok {
		return "", "", fault.Usage.Errorf("no pull request can be opened for %s: %w; %s first", base, refusal, refusal.Advice())
	} else if err != nil {
		return "", "", err
	}
	return branch, base, h.Home.Update(ctx, func(tx *store.Tx) error { return tx.SetSetting(app.ProposedBranch, branch+" "+base) })
}

// proposeRun returns nil if no task has merged anything.
func (h Handler) proposeRun(ctx context.Context, repo *git.Repo, settings *config.Config, pr offer) (_ *forge.Opened, err error) {
	pr.tasks = slices.DeleteFunc(pr.tasks, func(t *record.Task) bool { return t.Place.Target != pr.branch && t.ProposedOn != pr.branch })
	merged := slices.DeleteFunc(slices.Clone(pr.tasks), func(t *record.Task) bool { return !t.Place.Merged() && t.Earlier == nil })
	if len(merged) == 0 {
		return nil, nil
	}
	pr.title = merged[0].Title
	if len(merged) > 1 {
		pr.title = cmp.Or(settings.Goal, text.Line(pr.title, 150)+", and "+text.Count(len(merged)-1, "more task"))
	}
	if pr.head, err = repo.Resolve(ctx, string(git.BranchRef(pr.branch))); err != nil {
		return nil, err
	}
	opened, err := h.propose(ctx, repo, settings, pr)
	if errors.Is(err, errNothingNew) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &opened, nil
}
