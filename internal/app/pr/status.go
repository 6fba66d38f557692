package pr

import (
	"context"
	"errors"
	"slices"

	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/proposal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
)

// verdictOn is the worst that a review has said of an offer's results. It is "" unless reviews cover them all, and all of adds.
func verdictOn(ledger *approval.Ledger, pr offer, adds []git.OID) (task.Verdict, error) {
	verdict, covered := task.Approve, len(adds) > 0
	for _, t := range pr.tasks {
		if t.Status != task.Done {
			continue
		}
		for _, s := range append(slices.Clip(t.Earlier), t.Standing()) {
			switch {
			case s.Review == nil:
				covered = covered && s.Work.Commits == 0
			case !s.Review.Verdict.Approves():
				return s.Review.Verdict, nil
			case s.Review.Verdict == task.Overruled:
				verdict = task.Overruled
			}
		}
	}
	_, err := ledger.Authorize(pr.head, adds, approval.Policy{Gate: task.Block})
	if _, refused := errors.AsType[*approval.Refusal](err); refused || !covered {
		return "", nil
	}
	return verdict, err
}

// setStatus gives the commit that belay has pushed the status of its review, unless it has that.
func setStatus(ctx context.Context, api forge.API, p *record.Proposed) error {
	status := forge.Check{Name: proposal.ReviewStatus, State: forge.Passed, Summary: "The reviewer approved"}
	switch {
	case p.Verdict == "":
		return nil
	case p.Verdict == task.Overruled:
		status.Summary = "A person overruled the reviewer"
	case !p.Verdict.Approves():
		status.State, status.Summary = forge.Failed, "The reviewer did not approve"
	}
	checks, err := api.Checks(ctx, p.Head)
	if err != nil || slices.ContainsFunc(checks, func(c forge.Check) bool { return c.Name == status.Name && c.State == status.State }) {
		return err
	}
	err = api.SetStatus(ctx, p.Head, status)
	crash.At(crash.StatusSet)
	return err
}
