package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/publish"
	"github.com/belay-run/belay/internal/gate/review"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// review takes finished work through one round at the gate. It returns the
// prompt for a fix round, or "" once the task is blocked or cleared.
func (a *attempt) review(ctx context.Context) (fix string, err error) {
	if a.gate.State == nil {
		return "", nil
	}
	if err := a.enter(ctx, task.Reviewing, ""); err != nil {
		return "", err
	}
	crash.At(crash.ReviewRecorded)
	rejected, err := a.approvals.Rejections()
	if err != nil {
		return "", err
	}
	before := *a.gate.State
	opinion, err := a.opinion(ctx, rejected)
	switch err = cmp.Or(err, context.Cause(ctx)); {
	case err != nil:
		// A person may still overrule the last verdict, which covers only what it did.
		*a.gate.State = before
		return "", err
	case opinion.Verdict == "" && a.place.Merge != nil && a.place.Merge.Done:
		// The target has it all, and the review that let it in stands.
		return "", nil
	case opinion.Verdict == "":
		a.gate.review, a.gate.judged = nil, false
		return "", a.Record(ctx, journal.Reviewed, a.task.ID, a.detail("nothing to review"))
	}
	crash.At(crash.ReviewEnded)
	a.gate.rounds++
	by := a.settings.Reviewer()
	return a.decide(ctx, &gate.Review{
		Opinion: a.masked(opinion), Provider: by.Provider, Model: cmp.Or(a.reviewModel, by.Model), Mode: a.settings.Review.Mode, Rounds: a.gate.rounds,
		Unread: a.gate.unread,
	})
}

// opinion has no verdict where there is nothing to review.
func (a *attempt) opinion(ctx context.Context, rejected approval.Rejections) (task.Opinion, error) {
	// A reviewer's own pushes are refused. Where that cannot be set up they fail, which serves as well.
	refusing := *a.gate.hold
	refusing.Refuse = true
	var pinned proc.Env
	var arming sync.WaitGroup
	arming.Go(func() { pinned, _ = refusing.Arm(ctx) })
	change, err := a.gather(ctx, rejected)
	switch arming.Wait(); {
	case errors.Is(err, review.ErrTooLarge):
		return task.Opinion{Verdict: task.TooLarge, Summary: fmt.Sprintf("The change is over %s of diff (review.max_size), so it was not reviewed. "+
			"To have it read, raise that limit and run: belay review retry %d", a.settings.Review.MaxSizeText(), a.task.ID)}, nil
	case err != nil:
		return task.Opinion{Verdict: task.Unavailable, Summary: "the change could not be read: " + err.Error()}, nil //nolint:nilerr // It is the verdict, and blocks.
	case change.Empty() && len(a.gate.Plan) == 0:
		return task.Opinion{}, nil
	default:
		return a.ask(ctx, change, rejected, pinned)
	}
}

// gather fixes the ids that the verdict will cover, and reads the change.
func (a *attempt) gather(ctx context.Context, rejected approval.Rejections) (*review.Change, error) {
	g := a.gate.State
	g.Tips, g.Commits, g.Plan, a.gate.unread = nil, nil, nil, nil
	trees, err := a.trees(ctx)
	if err != nil {
		return nil, err
	}
	if g.Plan, err = publish.Plan(ctx, g, rejected); err != nil {
		return nil, err
	}
	if g.Tips, err = tipsOf(ctx, trees, g.Plan); err != nil {
		return nil, err
	}
	change, err := review.Gather(ctx, review.Scope{
		Project: a.dir, Trees: trees, Plan: g.Plan, Bypassed: g.Bypassed,
		MaxSize: a.settings.Review.MaxSize, MaxFile: a.settings.Salvage.MaxFile,
	})
	for _, commit := range change.Commits {
		g.Commits = append(g.Commits, commit.OID)
	}
	for _, dir := range a.unreadRepos() {
		change.Omit(review.Relative(a.dir, dir), "a repository past belay's limits; its uncommitted changes were not read")
	}
	a.gate.unread = change.Unread
	return change, err
}

func (a *attempt) masked(o task.Opinion) task.Opinion {
	o.Summary, o.Findings = text.Head(a.masker.Mask(o.Summary), 16<<10), append([]task.Finding{}, o.Findings...)
	for i := range o.Findings {
		o.Findings[i].File, o.Findings[i].Message = a.masker.Mask(o.Findings[i].File), a.masker.Mask(o.Findings[i].Message)
	}
	return o
}

// decide stores a verdict together with what follows from it, and only then acts.
func (a *attempt) decide(ctx context.Context, r *gate.Review) (fix string, err error) {
	g := &a.gate
	r.Time, r.Commits = time.Now().UTC(), g.TipNames()
	g.review, g.judged, g.Cleared = r, true, r.Verdict.Approves() || r.Mode == task.Advisory
	if r.Verdict == task.RequestChanges {
		g.Asked = r.Grounds()
		for _, tip := range g.Tips[:len(g.repos)] {
			// A worktree that the agent added is a line of its own, which a fix need not move.
			added := (a.repo == nil || tip.Repo.Top != a.repo.Top) && tip.Repo.GitDir != tip.Repo.CommonDir
			if tip.OID != "" && r.Mode != task.Advisory && !added {
				g.RejectedHeads = append(g.RejectedHeads, tip.OID)
			}
		}
	}
	a.showPushes()
	// A merge is of the commit that this verdict covers.
	a.place.Approved = ""
	event, message := journal.Reviewed, "review: "+r.Label()
	switch {
	case g.Cleared:
		if len(r.Unread) > 0 {
			a.note("the reviewer did not read " + english.WordSeries(shortened(r.Unread), "and"))
		}
		if a.row.Phase = task.Publishing; a.place.Isolation.Merges() && len(g.Tips) > 0 {
			a.place.Approved = g.Tips[0].OID
		}
	case r.Verdict == task.RequestChanges && r.Mode == task.Fix && a.canFix() && g.fixes < a.settings.Review.FixRounds():
		g.fixes++
		a.helped(record.Findings, true)
		event, message = journal.ReviewRound, fmt.Sprintf("%s, fix round %d of %d", message, g.fixes, a.settings.Review.FixRounds())
		if fix, err = work.FixPrompt(r); err != nil {
			return "", err
		}
	default:
		a.row.Phase = task.Blocked
	}
	detail := a.detail(message + ": " + text.Line(r.Grounds(), 500))
	if detail.Verdict = r.Verdict; r.Verdict.Approves() {
		detail.Message = message + r.By()
	}
	if err := a.recordVerdict(ctx, r); err != nil {
		return "", err
	}
	err = a.Update(ctx, func(tx *store.Tx) error {
		err := errors.Join(a.save(tx), tx.AddReview(a.task.ID, a.row.Number, r, g.Commits), tx.Record(event, a.task.ID, detail))
		if fix != "" {
			return err
		}
		return errors.Join(err, a.flushNotes(tx))
	})
	if err != nil {
		return "", err
	}
	crash.At(crash.VerdictRecorded)
	if fix != "" {
		return fix, nil
	}
	// The store has the held pushes.
	if err := g.hold.Remove(); err != nil {
		a.note(err.Error())
	}
	if !g.Cleared {
		a.block()
	}
	return "", nil
}

// recordVerdict puts a verdict on the repository's ledger.
func (a *attempt) recordVerdict(ctx context.Context, r *gate.Review) error {
	entry := approval.Judgment(a.task.ID, r, a.gate.Commits)
	if r.Verdict == task.RequestChanges && a.row.Baseline != nil {
		before, err := a.repo.Commits(ctx, git.Range{Tips: []git.OID{git.OID(a.row.Baseline.Head)}, NotRemotes: true})
		if err != nil {
			return err
		}
		entry.Inherited = slices.DeleteFunc(git.Names(before), func(commit git.OID) bool { return !slices.Contains(entry.Commits, commit) })
	}
	return a.approvals.Append(ctx, entry)
}

// block fails the task on its stored verdict.
func (a *attempt) block() {
	r := a.gate.review
	if r.Verdict == task.RequestChanges {
		a.conclude(task.ReviewRejected, fmt.Sprintf("the reviewer requested changes (%s), so belay published nothing:\n%s", text.Count(r.Rounds, "round"), r.Grounds()))
	} else {
		a.conclude(task.ReviewUnavailable, "there is no review, so belay published nothing: "+r.Summary)
	}
}

// shortened is the first few of names, and a count of the rest.
func shortened(names []string) []string {
	const few = 10
	if len(names) <= few {
		return names
	}
	return append(slices.Clone(names[:few]), fmt.Sprintf("%d more", len(names)-few))
}
