package watch

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/proposal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// A check that is run again changes no version. So each round reads the checks of this many quiet pull requests too:
// those that have waited longest. The first of them is read in full.
const rechecks = 3

// follow looks at each pull request that may have changed.
func (r *round) follow(ctx context.Context) error {
	unmerged, err := store.Read(ctx, r.Home.Store, (*store.Tx).Unmerged)
	if err != nil || len(unmerged) == 0 {
		return err
	}
	listed, err := r.forge.OpenPulls(ctx)
	if err != nil {
		return err
	}
	versions := map[int64]string{}
	for _, one := range listed {
		versions[int64(one.Number)] = one.Version
	}
	slices.SortStableFunc(unmerged, func(a, b *record.Proposed) int { return a.Seen.At.Compare(b.Seen.At) })
	for _, p := range unmerged {
		if !r.goesOn(ctx, r.followOne(ctx, p, versions[p.PullRequest.Number])) {
			break
		}
	}
	return nil
}

// look is what a round has read of one pull request.
type look struct {
	*record.Proposed
	tasks      []*record.Task
	pull       forge.Pull
	discussion forge.Discussion
	checks     []forge.Check
}

func (l look) number() forge.Number { return forge.Number(l.PullRequest.Number) }

// followOne passes on what is new in p's pull request, or merges that. version is "" if the forge has not listed it as open.
func (r *round) followOne(ctx context.Context, p *record.Proposed, version string) (err error) {
	if !p.Live() && version == "" {
		return nil
	} else if !p.Live() {
		p.PullRequest.State = record.PullOpen
		if err := r.PullRequests.RecordState(ctx, p, forge.StateOpen); err != nil {
			return err
		}
	}
	l := look{Proposed: p}
	if l.tasks, err = r.tasksOf(ctx, p); err != nil {
		return err
	}
	if version != "" && !takesFeedback(p, l.tasks) {
		return nil
	}
	if quiet, err := r.isQuiet(ctx, &l, version); quiet || err != nil {
		return err
	}
	began := time.Now()
	if l.pull, err = r.forge.Pull(ctx, l.number()); err != nil {
		return err
	} else if l.pull.State != forge.StateOpen {
		return r.PullRequests.RecordState(ctx, p, l.pull.State)
	} else if !takesFeedback(p, l.tasks) {
		return nil
	}
	if l.discussion, err = r.forge.Discussion(ctx, l.number()); err != nil {
		return err
	}
	if l.checks, err = r.checksOf(ctx, l.pull.Head); err != nil {
		return err
	}
	p.Base, p.Seen = l.pull.Base, seenNow(p.Seen, version, l, began, r.settings.Watch.CheckWait)
	if news, err := r.news(ctx, &l); err != nil {
		return err
	} else if !news.IsEmpty() {
		return r.pass(ctx, l, news, r.roundsSpent(l, news))
	}
	// What the agent was told of and has not mended is for a person.
	if left, err := r.unmended(ctx, &l); err != nil {
		return err
	} else if !left.IsEmpty() {
		l.Feedback.Passed = append(l.Feedback.Passed, askedKey(l.pull.Head))
		return r.pass(ctx, l, left, fmt.Sprintf("%s still has %s after a follow-up. What should the agent do?", l.PullRequest.URL, left))
	}
	if r.opts.Merge {
		if merged, err := r.merge(ctx, &l); merged || err != nil {
			return err
		}
	}
	base, seen := p.Base, p.Seen
	return r.change(ctx, p, func(p *record.Proposed) { p.Base, p.Seen = base, seen })
}

// isQuiet reports whether nothing has happened to a pull request, with one request at most.
func (r *round) isQuiet(ctx context.Context, l *look, version string) (bool, error) {
	seen := l.Seen
	if version == "" || version != seen.Version || !seen.Settled {
		return false, nil
	}
	r.quiet++
	recheck := r.quiet <= rechecks
	if r.quiet == 1 || r.opts.Merge && (seen.Waits == "" || recheck && seen.Waits == refusedByForge) {
		return false, nil
	}
	if base, err := r.baseOf(ctx, l.Base); err != nil {
		return false, err
	} else if conflicts, err := r.conflicts(ctx, l, base); err != nil || conflicts != nil && !slices.Contains(l.Feedback.Passed, mergeKey(seen.Head, base)) {
		return false, err
	}
	if !recheck && l.Seen.CleanWith == seen.CleanWith {
		return true, nil
	}
	if recheck {
		checks, err := r.checksOf(ctx, seen.Head)
		if err != nil || digest(checks) != seen.Results {
			return false, err
		}
		l.Seen.At = time.Now()
	}
	now := l.Seen
	return true, r.change(ctx, l.Proposed, func(p *record.Proposed) { p.Seen = now })
}

// checksOf lists a commit's checks, without belay's own status.
func (r *round) checksOf(ctx context.Context, commit git.OID) ([]forge.Check, error) {
	checks, err := r.forge.Checks(ctx, commit)
	return slices.DeleteFunc(checks, func(c forge.Check) bool { return c.Name == proposal.ReviewStatus }), err
}

func digest(checks []forge.Check) string {
	var lines []string
	for _, check := range checks {
		lines = append(lines, fmt.Sprintf("%q %q %s", check.ID, check.Name, check.State))
	}
	slices.Sort(lines)
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(lines, "\n"))))
}

// seenNow is seen after a look that began at the given time. wait is how long a check may take to start.
func seenNow(seen record.Seen, version string, l look, at time.Time, wait time.Duration) record.Seen {
	seen.Version = version
	if l.pull.Head != seen.Head {
		seen.Head, seen.HeadSince, seen.CleanWith = l.pull.Head, at, ""
	}
	var names []string
	for _, check := range l.checks {
		names = append(names, check.Name)
	}
	running := slices.ContainsFunc(l.checks, func(c forge.Check) bool { return c.State == forge.Pending })
	expected := len(names) == 0 || slices.ContainsFunc(seen.Checks, func(name string) bool { return !slices.Contains(names, name) })
	seen.Settled = !running && (!expected || at.Sub(seen.HeadSince) >= wait)
	seen.Checks = slices.Compact(slices.Sorted(slices.Values(slices.Concat(seen.Checks, names))))
	seen.At, seen.Results, seen.Waits = at, digest(l.checks), ""
	return seen
}

// takesFeedback reports whether a pull request has all of its tasks' work, and none of them is to do more or needs a person.
func takesFeedback(p *record.Proposed, tasks []*record.Task) bool {
	unsettled := func(t *record.Task) bool { return p.Lacks(t) || !t.Status.Finished() && t.Status != task.Undone }
	return !slices.ContainsFunc(tasks, unsettled) && slices.ContainsFunc(tasks, func(t *record.Task) bool { return t.Status == task.Done })
}
