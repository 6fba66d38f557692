package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/backends"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/workspace"
)

// Run checks the settings of one run, again whenever they have changed.
type Run struct {
	Run  *attempt.Run
	Mode task.RunMode
	// Target is the branch that tasks are merged into, if they are.
	Target string
	// passed has what matters of all settings that have passed.
	passed []string
}

// ChooseExecutor settles where new tasks run: by the flag, else by the settings. With reopens, no new task is started.
func ChooseExecutor(dir statedir.Dir, settings *config.Config, mode *task.RunMode, reopens bool) error {
	if !mode.ExecutorGiven {
		mode.Executor = settings.Executor.Kind
	}
	if mode.Executor == task.Host && !mode.ExecutorGiven && !settings.Executor.AllowHost {
		rules, err := policy.LoadOr(dir.Sandbox(), settings.Team.Sandbox)
		if err != nil {
			return err
		}
		mode.Executor = sandbox.DefaultKind(rules)
	}
	if mode.Executor != task.Host && !reopens {
		if mode.Isolation == task.OwnBranch || mode.Isolation == task.SharedTree {
			return fault.Usage.Errorf("the %s executor works in a clone, never in this directory; "+
				"leave out --git and --shared-tree, or add --executor host", mode.Executor)
		}
		mode.Isolation = task.OwnWorktree
	}
	return strict(mode.Executor, settings)
}

// strict refuses what would run on the host, where that is not allowed.
func strict(executor task.Executor, settings *config.Config) error {
	if executor == task.Host && !settings.Executor.AllowHost {
		return fault.Usage.Errorf("executor.allow_host is false, so nothing runs on the host; use --executor sandbox, container or fleet")
	}
	return strictReviewer(settings)
}

// Check returns the warnings about settings, or their problems as an error of the kind [fault.Usage].
func (r *Run) Check(ctx context.Context, settings *config.Config) (warnings []Finding, err error) {
	relevant := fmt.Sprint(settings.Requirement(), settings.Review, settings.Reviewer(),
		settings.Check, settings.Workspace.Root, settings.MaxJobs, settings.Executor, settings.Fleet)
	for _, coder := range settings.Coders() {
		relevant += fmt.Sprint(coder.Coder())
	}
	if slices.Contains(r.passed, relevant) {
		return nil, nil
	}
	if err := r.checkFlags(settings); err != nil {
		return nil, err
	}
	for _, finding := range r.findings(ctx, settings) {
		switch finding.Level {
		case Problem:
			err = errors.Join(err, fault.Usage.Errorf("%s", finding.Detail))
		case Warning:
			warnings = append(warnings, finding)
		case OK:
		}
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err == nil {
		r.passed = append(r.passed, relevant)
	}
	return warnings, err
}

// checkFlags refuses a mode that does not go with the settings.
func (r *Run) checkFlags(settings *config.Config) error {
	_, err := providers.Find(settings.Provider)
	if r.Run.Attended {
		err = nil // A session needs no agent.
	}
	switch err := errors.Join(err, strict(r.Mode.Executor, settings)); {
	case err != nil:
		return err
	case settings.MaxJobs > 0 && r.Mode.Jobs > settings.MaxJobs:
		return fault.Usage.Errorf("-j %d is over max_concurrent_tasks (%d); lower it, or run: belay config set max_concurrent_tasks %[1]d",
			r.Mode.Jobs, settings.MaxJobs)
	case r.Mode.Isolation == task.SharedTree && (settings.Review.Enabled || settings.Check != ""):
		return fault.Usage.Errorf("--shared-tree goes with neither the review gate nor a check command, " +
			"since nobody can tell whose change is whose; leave it out")
	}
	return nil
}

func (r *Run) findings(ctx context.Context, settings *config.Config) (findings []Finding) {
	h, repo := r.Run.Home, r.Run.Checkout
	needs := Enforced(r.Mode, settings)
	switch {
	case r.Run.Attended:
		findings = Project(ctx, h, repo, needs, CoderInSession)
	case r.Mode.Executor != task.Host:
		findings = Project(ctx, h, repo, needs, CoderInSandbox)
		for _, coder := range settings.Coders() {
			findings = append(findings, ofCoder(coder, r.checkSandbox(ctx, coder)))
		}
	default:
		findings = Project(ctx, h, repo, needs, CoderOnHost)
	}
	if !r.Run.Attended {
		findings = append(findings, r.limits(settings)...)
	}
	if r.Mode.Isolation == task.OwnWorktree {
		pool, err := h.Pool(repo, settings)
		findings = append(findings, Found("worktrees", Problem, pool.Root, err))
	}
	if r.Mode.Isolation.Merges() && needs.Requirement() == config.RequirePushed {
		findings = append(findings, Found("unpushed", Warning, "", r.checkTarget(ctx, settings)))
	}
	return findings
}

// limits finds the agents whose spending the run's limits cannot bound.
func (r *Run) limits(settings *config.Config) (findings []Finding) {
	limit := r.Run.Budget.Limit
	for _, coder := range settings.Coders() {
		kind, err := providers.Find(coder.Coder().Provider)
		finding := Finding{Name: "limit", Level: Problem}
		switch {
		case err != nil || limit == (agent.Budget{}), limit.USD > 0 && kind.ReportsCost, limit.Tokens > 0 && kind.CountsTokens:
			continue
		case kind.Name == agent.Command && coder.OnFallback():
			finding.Level, finding.Detail = Warning, "a command reports neither cost nor tokens, so the run's limits do not count its turns"
		case kind.Name == agent.Command && limit.USD == 0:
			finding.Detail = "--token-limit cannot be kept: a command reports no tokens; bound the run with --until instead"
		case kind.Name == agent.Command:
			finding.Detail = "--cost-limit cannot be kept: command reports no cost; bound the run with --until or --task-timeout instead"
		case limit.Tokens == 0:
			finding.Detail = fmt.Sprintf("--cost-limit cannot be kept: %s reports no cost; bound it with --token-limit, --until or --task-timeout", kind.Name)
		default:
			finding.Level, finding.Detail = Warning, fmt.Sprintf("%s may not report all of its tokens, and --token-limit counts only those that it does", kind.Name)
		}
		findings = append(findings, ofCoder(coder, finding))
	}
	for _, by := range settings.Review.Everyone() {
		kind, _ := providers.Find(settings.AgentOf(by).Provider) // The reviewer's own check refuses an unknown one.
		if settings.Review.Enabled && limit.USD > 0 && limit.Tokens == 0 && kind.CountsTokens && !kind.ReportsCost {
			findings = append(findings, Finding{"limit", Warning, fmt.Sprintf("the reviewer (%s) reports no cost, so only --token-limit bounds it", kind.Name)})
		}
	}
	return findings
}

// Enforced returns the settings as a mode makes them hold. A merge needs commits, and a pull request takes the place of a push.
func Enforced(mode task.RunMode, settings *config.Config) *config.Config {
	enforced := *settings
	if mode.Isolation.Merges() && !enforced.Committed {
		enforced.Committed, enforced.Pushed = true, false
	}
	if mode.PullRequest {
		enforced.Pushed = false
	}
	return &enforced
}

// checkSandbox leaves the project's own programs to each task, whose branch need not be HEAD.
func (r *Run) checkSandbox(ctx context.Context, settings *config.Config) Finding {
	dir := r.Run.Home.Dir
	s, err := backends.Ready(ctx, settings, workspace.SandboxNeeds(dir, r.Run.Checkout, r.Mode.Executor, settings))
	if err == nil && s.Backend.Remote() {
		return Remote(ctx, dir, settings, Problem)
	}
	return Found("isolation", Problem, "", err)
}

// checkTarget says why belay would merge into the target and not push it.
func (r *Run) checkTarget(ctx context.Context, settings *config.Config) error {
	upstream, err := r.Run.Checkout.PushTarget(ctx, r.Target)
	if err != nil || upstream.OID == "" {
		return err
	}
	err = MayPush(ctx, r.Run.Approvals, r.Run.Checkout, git.BranchRef(r.Target), upstream.OID, settings)
	refusal, refused := errors.AsType[*approval.Refusal](err)
	switch {
	case !refused:
		return err
	case refusal.Cause == approval.Unreviewed:
		return fmt.Errorf("%s has %s of yours that %s lacks, so belay will merge and not push; first run: git push",
			r.Target, text.Count(len(refusal.Commits), "unreviewed commit"), upstream.Tracking.Short())
	}
	return fmt.Errorf("belay will merge and not push %s: %w; %s", r.Target, refusal, refusal.Advice())
}
