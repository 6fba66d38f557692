package notice

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/fence"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/repostate"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/undo"
)

// Watch follows one attempt. A nil one does nothing.
type Watch struct {
	run    *Run
	a      *attempt.Attempt
	span   *undo.Span
	before *repostate.State
	// merged says that the task's merge had happened before this attempt.
	merged bool
	// decision is what the attempt's end has to ask, or nil.
	decision *record.Decision
}

// Begin saves the repository as an attempt finds it. The attempt's workspace must be open.
func (r *Run) Begin(ctx context.Context, a *attempt.Attempt) (*Watch, error) {
	if r == nil || !r.run.Checkout.Connected() {
		return nil, nil
	}
	span := &undo.Span{
		Kind: r.kind, Project: r.place(), Tree: r.run.Checkout.WorktreeName(), Run: a.Row.Run, Task: a.Task.ID,
		Attempt: a.Row.Key(), Reopening: a.Row.Reopening, Title: text.Line(a.Masker.Mask(a.Task.Title), 200),
	}
	w := &Watch{run: r, a: a, span: span, merged: a.Place.Merged()}
	var known *scan.State
	if a.Row.Baseline != nil {
		known = a.Row.Baseline.Scan()
	}
	var err error
	if w.before, err = w.take(ctx, "before", known, a.Row.Starts); err != nil {
		return nil, err
	}
	span.Begin(w.before)
	w.describeReach()
	if a.Place.Isolation.Merges() {
		span.Delivery = undo.Delivery{Branch: git.BranchRef(a.Place.Branch), Cut: !a.Task.Work.Open, Home: git.BranchRef(a.Place.Home())}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.first = cmp.Or(r.first, w.before)
	span.Since = r.first.Saved
	return w, nil
}

func (w *Watch) take(ctx context.Context, when string, known *scan.State, saved []salvage.Snapshot) (*repostate.State, error) {
	r, a := w.run, w.a
	request := repostate.Request{
		Limits: repostate.LimitsOf(a.Settings), Own: []text.Raw{w.span.Tree}, Known: known, Saved: saved, Since: w.before,
		Subject: fmt.Sprintf("task %d, %s attempt %d", a.Task.ID, when, a.Row.Number),
	}
	// A working tree that no agent can reach is read only as often as checkpoints are taken.
	r.mu.Lock()
	if time.Since(r.readAt) < a.Settings.Salvage.CheckpointEvery {
		request.Trusts = w.isFenced
	} else {
		r.readAt = time.Now()
	}
	r.mu.Unlock()
	return repostate.Take(ctx, r.vault, request)
}

func (w *Watch) isFenced(top text.Raw) bool {
	a := w.a
	return a.Place.Executor != task.Host || a.Run.Fence.Shields(fence.Use{Dir: a.Dir, Repo: a.Repo, Agent: a.Row.Agent.Provider}, string(top))
}

func (w *Watch) describeReach() {
	a, reach := w.a, &w.span.Reach
	reach.Sandboxed, reach.Stashes = a.Place.Executor != task.Host, a.Task.Work.Carry.Commits()
	// With a person present, or in a feature, somebody else is likely to be at work in the other trees.
	alone := !a.Run.Attended && a.Home.Dir.Feature() == ""
	for _, tree := range w.before.Worktrees {
		switch {
		case tree.Belays:
		case w.isFenced(tree.Top):
			reach.Fenced = append(reach.Fenced, tree.Name)
		case a.Place.Worktree == "" && (tree.Name == w.span.Tree || alone):
			reach.Owned = append(reach.Owned, tree.Name)
		}
	}
}

// Start follows the attempt's own record. From here on, belay runs no setting or hook that differs from those of this moment.
func (w *Watch) Start(ctx context.Context) error {
	if w == nil {
		return nil
	}
	r := w.run
	r.mu.Lock()
	r.active[w] = true
	r.mu.Unlock()
	if err := w.span.Save(r.vault); err != nil || w.span.Sandboxed {
		return err
	}
	return r.run.Checkout.Pin(ctx, w.span.PinOwner(), w.a.Repo)
}

// Recover finds the watch of an attempt that was killed. It returns nil if that had none.
func (r *Run) Recover(ctx context.Context, a *attempt.Attempt) (*Watch, error) {
	if r == nil {
		return nil, nil
	}
	history, err := undo.ReadHistory(r.vault)
	history = history.Where(func(s *undo.Span) bool { return s.Attempt == a.Row.Key() && s.Reopening == a.Row.Reopening })
	if err != nil || len(history) == 0 {
		return nil, err
	}
	w := &Watch{run: r, a: a, span: history[0]}
	if w.span.Ended.IsZero() {
		// The watchdog marks the trace as it ends the agent.
		stopped := a.Row.Started
		if a.Row.Phase != task.Working && a.Row.Carry != nil {
			stopped = a.Row.Carry.At
		} else if a.Repo != nil && a.Repo.Trace().LastWritten().After(stopped) {
			stopped = a.Repo.Trace().LastWritten()
		}
		w.span.Stopped, w.span.Ended = stopped, time.Now()
	}
	w.before, err = repostate.Read(ctx, r.vault, w.span.Before)
	return w, err
}

// Replaced reports whether the repository has been removed, or another put in its place.
func (w *Watch) Replaced() bool {
	return w != nil && (!w.before.IsOf(w.run.vault.Source) || !w.run.run.Checkout.Connected())
}

// Broken is [Watch.Replaced], but also asks git whether it can still work there.
func (w *Watch) Broken(ctx context.Context) bool {
	return w != nil && (w.Replaced() || !w.run.run.Checkout.Works(ctx))
}

// Stop marks the end of the attempt's changes. It comes before the task leaves the merge queue, so that spans end in the order of their merges.
func (w *Watch) Stop() {
	if w != nil {
		w.span.Ended = time.Now()
	}
}

// End saves the repository as the attempt leaves it, and finds what is lost. A failure is only noted, since the outcome must be recorded.
func (w *Watch) End(ctx context.Context) {
	if w == nil {
		return
	}
	w.run.mu.Lock()
	delete(w.run.active, w)
	w.run.mu.Unlock()
	losses, err := w.close(ctx)
	if err != nil {
		w.a.Notef("belay could not tell whether the task destroyed anything; check with: belay undo --dry-run (%v)", err)
	}
	unseen, err := w.unseen(ctx)
	if err != nil {
		unseen = []string{"git's settings can no longer be read: " + err.Error()}
	}
	for _, change := range unseen {
		if !slices.Contains(losses, change) {
			losses = append(losses, change)
		}
	}
	if len(losses) > 0 {
		w.ask(losses)
	}
}

// close completes the span, and returns what it has destroyed.
func (w *Watch) close(ctx context.Context) ([]string, error) {
	v, span := w.run.vault, w.span
	w.describeWork()
	var after *repostate.State
	var err error
	if span.After.OID != "" {
		after, err = repostate.Read(ctx, v, span.After)
	} else if w.before.IsOf(v.Source) {
		after, err = w.take(ctx, "after", w.a.Latest, w.a.Result.Saved)
	}
	if after == nil && w.Broken(ctx) {
		return []string{"the repository's .git was removed, replaced or broken"}, span.Save(v)
	} else if err != nil {
		return nil, errors.Join(err, span.Save(v))
	}
	if span.After.OID == "" && !span.Stopped.IsZero() {
		if err := span.FindLate(ctx, v, w.before, after); err != nil {
			return nil, err
		}
	}
	for _, tree := range after.Worktrees {
		// The agent cannot have added a worktree where it could not write.
		if w.before.Worktree(tree.Name) == nil && !tree.Belays && w.isFenced(tree.Top) {
			span.Fenced = append(span.Fenced, tree.Name)
		}
	}
	if err := w.spareSessions(after); err != nil {
		return nil, err
	}
	span.After = after.Saved
	if err := span.Save(v); err != nil {
		return nil, err
	}
	crash.At(crash.SpanClosed)
	return undo.Losses(ctx, v, span, w.before, after)
}

// spareSessions gives up the span's claim to each other worktree that a session or a run of its own has worked in meanwhile.
func (w *Watch) spareSessions(after *repostate.State) error {
	span := w.span
	others := slices.DeleteFunc(slices.Clone(after.Worktrees), func(tree repostate.Worktree) bool {
		return tree.Belays || tree.Name == span.Tree || slices.Contains(span.Fenced, tree.Name)
	})
	if len(others) == 0 {
		return nil
	}
	history, err := undo.ReadHistory(w.run.vault)
	for _, tree := range others {
		if slices.ContainsFunc(history, func(s *undo.Span) bool { return s.Tree == tree.Name && (s.Ended.IsZero() || s.Ended.After(span.Began)) }) {
			span.Fenced = append(span.Fenced, tree.Name)
			span.Owned = slices.DeleteFunc(span.Owned, func(name text.Raw) bool { return name == tree.Name })
		}
	}
	return err
}

// describeWork adds to the span what was somebody else's, and what belay has merged.
func (w *Watch) describeWork() {
	a, span := w.a, w.span
	authors := a.Result.Report.Authors()
	span.Foreign = slices.Concat(authors.Pulled, authors.Others)
	if a.Row.Baseline != nil && a.Place.Worktree == "" {
		span.Spared = text.Convert[text.Raw](a.Row.Baseline.Logs())
	}
	if merge := a.Place.Merge; a.Place.Merged() && !w.merged {
		span.Merge, span.Upstream = git.RefMove{Ref: git.BranchRef(a.Place.Target), From: merge.From, To: merge.To}, a.Place.Remote
	}
}

// unseen describes the settings and hooks that differ from the attempt's pins. They need not lie in git's directory.
func (w *Watch) unseen(ctx context.Context) (changes []string, err error) {
	if w.span.After.OID == "" && w.Broken(ctx) {
		return nil, nil
	}
	unseen, err := w.run.run.Checkout.Unseen(ctx, w.span.PinOwner())
	for _, key := range text.Convert[string](unseen.Settings) {
		// Git sets core.worktree as it moves or removes a submodule. The repository's own is compared with its saved config.
		if !undo.IsRoutine(key) && key != "core.worktree" {
			changes = append(changes, undo.ChangedSetting(key))
		}
	}
	for _, hook := range text.Convert[string](unseen.Hooks) {
		changes = append(changes, undo.ChangedHook(hook))
	}
	return slices.Compact(changes), err
}

func (w *Watch) ask(losses []string) {
	const most = 6
	a, span := w.a, w.span
	said := slices.Clone(losses[:min(len(losses), most)])
	if len(losses) > most {
		said = append(said, fmt.Sprintf("%d more things were lost or changed", len(losses)-most))
	}
	w.decision = &record.Decision{
		TaskID: a.Task.ID, Kind: task.Destroyed, Ref: span.Before.Ref,
		Question: fmt.Sprintf("During task %d, %s. Put that back?", a.Task.ID, english.OxfordWordSeries(said, "and")),
		Subject:  record.Subject{Repo: a.Run.Checkout, Commit: span.Before.OID, After: span.After.OID, Span: string(span.ID), Losses: losses},
	}
	if !w.Replaced() && span.After.OID == "" && w.a.Row.Baseline != nil {
		w.decision.After = span.Before.OID // The state after it could not be saved, but the repository is there.
	}
}

// Write opens the decision, unless a task that ran beside this one has asked about all of it.
func (w *Watch) Write(tx *store.Tx) error {
	if w == nil || w.decision == nil {
		return nil
	}
	open, err := tx.OpenDecisions(0)
	if err != nil {
		return err
	}
	for _, other := range open {
		isNew := func(loss string) bool { return !slices.Contains(other.Losses, loss) }
		if other.CreatedAt.After(w.span.Began) && !slices.ContainsFunc(w.decision.Losses, isNew) {
			w.decision = nil
			if other.LostRepository() {
				w.decision = other
			}
			return nil
		}
	}
	return tx.OpenDecision(w.decision)
}

// Close follows the record of the attempt's end. It returns the pause for a repository that is gone, or nil.
func (w *Watch) Close(ctx context.Context) (*task.Pause, error) {
	switch {
	case w == nil:
		return nil, nil
	case w.decision != nil && w.decision.LostRepository():
		return replaced(w.decision), nil
	case w.decision != nil:
		return nil, nil
	}
	if err := w.run.backUp(ctx); err != nil {
		w.a.Note(err.Error())
	}
	return nil, w.run.vault.Source.Unpin(func(owner string) bool { return owner == w.span.PinOwner() })
}
