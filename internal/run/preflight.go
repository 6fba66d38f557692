package run

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/task"
)

// preflight examines settings, unless the same ones have passed already.
func (r *runner) preflight(ctx context.Context, settings *config.Config) (warnings []Finding, err error) {
	relevant := fmt.Sprint(settings.Coder(), settings.Requirement(), settings.Review, settings.Reviewer(), settings.Check, settings.Workspace.Root, settings.MaxJobs, settings.Executor, settings.Fleet)
	if relevant == r.checked {
		return nil, nil
	}
	kind, err := providers.Find(settings.Provider)
	if r.Session != nil {
		err = nil
	}
	if err = errors.Join(err, r.checkStrict(settings)); err != nil {
		return nil, err
	}
	if r.CostLimit > 0 && !kind.ReportsCost {
		return nil, fault.Usage.Errorf("--cost-limit cannot be kept: %s reports no cost; bound the run with --task-timeout instead", kind.Name)
	}
	if settings.MaxJobs > 0 && r.Jobs > settings.MaxJobs {
		return nil, fault.Usage.Errorf("-j %d is over max_concurrent_tasks (%d); lower it, or run: belay config set max_concurrent_tasks %[1]d", r.Jobs, settings.MaxJobs)
	}
	if r.Isolation == task.SharedTree && (settings.Review.Enabled || settings.Check != "") {
		return nil, fault.Usage.Errorf("--shared-tree goes with neither the review gate nor a check command, since nobody can tell whose change is whose; leave it out")
	}
	// A mode that merges needs commits, whatever the setting says.
	needs := *settings
	if r.Isolation.Merges() && !needs.Committed {
		needs.Committed, needs.Pushed = true, false
	}
	if r.Propose != "" {
		needs.Pushed = false
	}
	var findings []Finding
	switch {
	case r.Session != nil:
		findings = Examine(ctx, r.Home, r.checkout, &needs, CoderInSession)
	case r.Executor != task.Host:
		findings = append(Examine(ctx, r.Home, r.checkout, &needs, CoderInSandbox), r.examineSandbox(ctx, settings))
	default:
		findings = Examine(ctx, r.Home, r.checkout, &needs, CoderOnHost)
	}
	if r.Isolation.Merges() {
		findings = append(findings, r.examineMerging(ctx, &needs)...)
	}
	for _, finding := range findings {
		if finding.Level == Problem {
			err = errors.Join(err, fault.Usage.Errorf("%s", finding.Detail))
		}
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err == nil {
		r.checked = relevant
	}
	return slices.DeleteFunc(findings, func(f Finding) bool { return f.Level != Warning }), err
}
