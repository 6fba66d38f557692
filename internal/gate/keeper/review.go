package keeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/gate"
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

// Run takes the candidate through one round at the gate.
func (k *on) Run(ctx context.Context, _ string) (attempt.Outcome, error) {
	a := k.a
	if k.overrule != nil {
		return k.overruled(ctx)
	}
	if err := a.Enter(ctx, task.Reviewing, ""); err != nil {
		return attempt.Outcome{}, err
	}
	crash.At(crash.ReviewRecorded)
	before := *a.Gate
	r, err := k.judge(ctx, k.gather)
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		// A person may still overrule the last verdict, which covers only what it did.
		*a.Gate = before
		return attempt.Outcome{}, err
	}
	if r != nil {
		crash.At(crash.ReviewEnded)
		return k.decide(ctx, r)
	}
	// There is nothing to review. If the target has it all, the review that let it in stands, and so does that of a session's push.
	if !a.Place.Merged() && k.sent == nil {
		a.Review, a.Judged = nil, false
		err = a.Home.Update(ctx, a.Event(journal.Reviewed, a.Detail("nothing to review")))
	}
	return attempt.Passed(task.Review, a.Head()), err
}

// judge returns the review of the change that gather reads, or nil if that is nothing.
func (k *on) judge(ctx context.Context, gather func(context.Context) (*review.Change, error)) (*gate.Review, error) {
	a, by := k.a, k.a.Settings.Reviewer()
	rejected, err := a.Run.Approvals.Rejections()
	if err != nil {
		return nil, err
	}
	// A reviewer's own pushes are refused. Where that cannot be set up they fail, which serves as well.
	refusing := *a.Hold
	refusing.Refuse = true
	if refusing.Server != 0 {
		// The session's own hold may be in use.
		refusing.Dir += "/review"
	}
	var pinned proc.Env
	var arming sync.WaitGroup
	arming.Go(func() { pinned, _ = refusing.Arm(ctx) })
	change, readErr := gather(ctx)
	arming.Wait()

	r := &gate.Review{Provider: by.Provider, Model: by.Model, Mode: a.Settings.Review.Mode, Rounds: k.rounds + 1}
	if change != nil {
		r.Unread = change.Unread
	}
	switch {
	case errors.Is(readErr, review.ErrTooLarge):
		r.Verdict = task.TooLarge
		r.Summary = fmt.Sprintf("The change is over %s of diff (review.max_size), so it was not reviewed. "+
			"To have it read, raise that limit and run: belay review retry %d", a.Settings.Review.MaxSizeText(), a.Task.ID)
	case readErr != nil:
		r.Verdict, r.Summary = task.Unavailable, "the change could not be read: "+readErr.Error()
	case change.Empty() && len(a.Gate.Plan) == 0:
		return nil, nil
	default:
		err = k.ask(ctx, r, change, rejected, pinned)
	}
	k.rounds++
	r.Summary, r.Findings = a.Masker.Mask(r.Summary), append([]task.Finding{}, r.Findings...)
	return r, err
}

// overruled records a person's approval of what the last review covered.
func (k *on) overruled(ctx context.Context) (attempt.Outcome, error) {
	a, r := k.a, *k.a.Review
	if a.Repo != nil && a.Gate.Tips[0].OID != a.Head() {
		return attempt.Outcome{}, Blocked(&r) // The commits have changed this very moment, and an approval covers exact ones.
	}
	r.Overrule = &gate.Overrule{By: k.overrule.By, Reason: a.Masker.Mask(k.overrule.Reason), Of: r.Verdict}
	r.Verdict = task.Overruled
	a.Notef("%s overruled the review (%s): %s", r.Overrule.By, r.Overrule.Of, r.Overrule.Reason)
	return k.decide(ctx, &r)
}

// decide puts a verdict on the ledger, and says what follows from it. Nothing acts on it before the store has it too.
func (k *on) decide(ctx context.Context, r *gate.Review) (attempt.Outcome, error) {
	a := k.a
	if err := k.adoptVerdict(ctx, r); err != nil {
		return attempt.Outcome{}, err
	}
	switch {
	case r.Verdict.Approves() || r.Mode == task.Advisory:
		if len(r.Unread) > 0 {
			a.Note("the reviewer did not read " + english.WordSeries(shortened(r.Unread), "and"))
		}
		a.Row.Phase = task.Publishing
		passed := attempt.Passed(task.Review, a.Head())
		passed.Record, passed.Then = store.Steps(k.record(journal.Reviewed, r, ""), a.WriteNotes), k.removeHold
		return passed, nil
	case r.Verdict == task.RequestChanges && a.State().MayRevise(task.Review):
		a.Helped(record.Findings)
		progress := a.State().Progress
		round := fmt.Sprintf(", fix round %d of %d", progress.Rounds[task.Review]+1, progress.Limits[task.Review])
		prompt, err := work.FixPrompt(r)
		then := func() { crash.At(crash.VerdictRecorded) }
		return attempt.Outcome{Event: task.Revise{}, Prompt: prompt, Record: k.record(journal.ReviewRound, r, round), Then: then}, err
	}
	a.Row.Phase = task.Blocked
	if err := a.Save(ctx, k.record(journal.Reviewed, r, ""), a.WriteNotes); err != nil {
		return attempt.Outcome{}, err
	}
	k.removeHold()
	end := Blocked(r)
	end.Inherited = r.Verdict == task.Unavailable
	if k.reviewerDown && end.Reason == task.ReviewUnavailable {
		end.Pause = task.ReviewerDown.Pausef(a.Task.ID, "task %d: %s", a.Task.ID, text.Line(r.Summary, 500)).
			ThenRun(task.RetryReview.For(a.Task.ID).To("once it is back, repeat the review"))
	}
	return attempt.Outcome{}, end
}

// adoptVerdict makes r the task's review, of the tips that were gathered.
func (k *on) adoptVerdict(ctx context.Context, r *gate.Review) error {
	a := k.a
	r.Time, r.Commits, r.Pushes = time.Now().UTC(), a.Gate.TipNames(), a.ShownPushes()
	a.Review, a.Judged = r, true
	if r.Verdict == task.RequestChanges {
		k.noteRejection(r)
	}
	return k.appendVerdict(ctx, r)
}

// noteRejection keeps the grounds for the next review, and the commits that no held push may publish.
func (k *on) noteRejection(r *gate.Review) {
	a := k.a
	a.Gate.Asked = r.Grounds()
	for _, tip := range a.Gate.Tips[:min(len(k.repos), len(a.Gate.Tips))] {
		// A worktree that the agent added is a line of its own, which a fix need not move.
		added := (a.Repo == nil || tip.Repo.Top != a.Repo.Top) && tip.Repo.GitDir != tip.Repo.CommonDir
		if tip.OID != "" && r.Mode != task.Advisory && !added {
			a.Gate.RejectedHeads = append(a.Gate.RejectedHeads, tip.OID)
		}
	}
}

// appendVerdict puts a verdict on the repository's ledger.
func (k *on) appendVerdict(ctx context.Context, r *gate.Review) error {
	a := k.a
	entry := approval.Judgment(a.Task.ID, r, a.Gate.Commits)
	if r.Verdict == task.RequestChanges && a.Row.Baseline != nil {
		before, err := a.Repo.Commits(ctx, git.Range{Tips: []git.OID{a.Base()}, NotRemotes: true})
		if err != nil {
			return err
		}
		entry.Inherited = slices.DeleteFunc(git.Names(before), func(commit git.OID) bool { return !slices.Contains(entry.Commits, commit) })
	}
	return a.Run.Approvals.Append(ctx, entry)
}

// record returns the write that adds r to the task's history and to the journal.
func (k *on) record(kind journal.Type, r *gate.Review, round string) func(*store.Tx) error {
	a := k.a
	grounds := ": " + text.Line(r.Grounds(), 500)
	if r.Verdict.Approves() {
		grounds = r.By()
	}
	detail := a.Detail("review: " + r.Label() + round + grounds)
	detail.Verdict = r.Verdict
	if r.Overrule != nil {
		detail.By = access.Actor(r.Overrule.By)
	}
	addReview := func(tx *store.Tx) error { return tx.AddReview(a.Row, r, a.Gate.Commits) }
	return store.Steps(addReview, a.Event(kind, detail))
}

// removeHold follows a last verdict. The store has the held pushes by then.
func (k *on) removeHold() {
	crash.At(crash.VerdictRecorded)
	if err := k.a.Hold.Remove(); err != nil {
		k.a.Note(err.Error())
	}
}

// Blocked is the end of an attempt whose review holds its work back.
func Blocked(r *gate.Review) attempt.End {
	if r.Verdict == task.RequestChanges {
		return attempt.Stopf(task.ReviewRejected,
			"the reviewer requested changes (%s), so belay published nothing:\n%s", text.Count(r.Rounds, "round"), r.Grounds())
	}
	return attempt.Stopf(task.ReviewUnavailable, "there is no review, so belay published nothing: %s", r.Summary)
}

// shortened is the first few of names, and a count of the rest.
func shortened(names []string) []string {
	const few = 10
	if len(names) <= few {
		return names
	}
	return append(slices.Clone(names[:few]), fmt.Sprintf("%d more", len(names)-few))
}
