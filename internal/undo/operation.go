package undo

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/disk"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/repostate"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
)

// pendingFile, in the vault, has an operation from before its first change until after its last.
const pendingFile = "pending.json"

// Operation takes spans back.
type Operation struct {
	Vault  *vault.Vault
	Limits repostate.Limits
	// Kind is Undo, Redo or Recover. Recover takes back only losses.
	Kind  Kind
	Spans History
	// Tasks are those whose status is to change.
	Tasks []Retired
	// DryRun changes nothing. Force overwrites what conflicts, which the vault has by then.
	DryRun, Force bool
	// Rebuilt, if set, follows the return of a repository that was gone.
	Rebuilt func() error
	// Record, if set, stores the operation's effect on its tasks. It comes before any file changes, and again after a kill.
	Record func(*Span) error
}

// Result is what an operation did, or would do.
type Result struct {
	Report
	// Span is the operation's own.
	Span *Span `json:"-"`
	// Trash has what was in the way and is in no state, if anything.
	Trash string `json:"attic,omitempty"`
	// Saved are the recovery refs with the uncommitted work from before a conflict was overwritten.
	Saved []git.Ref `json:"saved,omitempty"`
	// Unseen are the settings and hooks that still differ from those before the spans.
	Unseen []text.Raw `json:"still_changed,omitempty"`
}

// pending is an operation that is on record.
type pending struct {
	Span  *Span     `json:"span"`
	Plan  *Plan     `json:"plan"`
	Force bool      `json:"force,omitempty"`
	Saved []git.Ref `json:"saved,omitempty"`
	// Pins are the owners of the pins that are needless afterwards.
	Pins []string `json:"pins,omitempty"`
}

// Unfinished returns the span of an operation that was cut off, or nil.
func Unfinished(v *vault.Vault) (*Span, error) {
	var p pending
	_, err := vault.Read(v, pendingFile, &p)
	return p.Span, err
}

// ErrConflict is in the error of an operation that would have overwritten the user's later work. Its result names that.
var ErrConflict = errors.New("nothing was changed")

// Do plans the operation and carries it out. Order: give git back what it has lost, which overwrites nothing; save the present state, put the plan on record,
// change the tasks, change the repository, save its new state. The caller holds the vault's [Lock].
func (o Operation) Do(ctx context.Context) (*Result, error) {
	trash := salvage.NewTrash(o.Vault.TrashDir())
	last := o.Spans[len(o.Spans)-1]
	span := &Span{Kind: o.Kind, Project: last.Project, Tree: last.Tree, Run: last.Run, Task: last.Task, Title: last.Title, Tasks: o.Tasks}
	rebuilt, err := o.rebuild(ctx, trash)
	if err != nil || o.DryRun && len(rebuilt) > 0 {
		return &Result{Report: Report{Changes: rebuilt}.tidy(), Span: span}, err
	}
	now, plan, err := o.checkedPlan(ctx)
	if err == nil && !o.DryRun {
		var reconnected []Change
		if reconnected, err = plan.reconnect(ctx, o, trash); err == nil && len(reconnected) > 0 {
			now, plan, err = o.planAgain(ctx, plan)
		}
		rebuilt = append(rebuilt, reconnected...)
	}
	if err != nil && len(rebuilt) > 0 {
		err = fmt.Errorf("the %s is back; beyond that, %w", rebuilt[0].Thing, err)
	}
	if plan == nil {
		return nil, err
	}
	plan.Report.Changes = append(rebuilt, plan.Report.Changes...)
	if err != nil || o.DryRun {
		return &Result{Report: plan.Report, Span: span}, err
	}
	span.Begin(now)
	span.Touched = plan.touched()
	for _, w := range now.Worktrees {
		span.Owned = append(span.Owned, w.Name)
	}
	p := pending{Span: span, Plan: plan, Force: o.Force}
	for _, taken := range o.Spans {
		p.Pins = append(p.Pins, taken.PinOwner())
		if o.Kind != Recover {
			span.Takes = append(span.Takes, taken.ID)
		}
	}
	if p.Saved, err = o.saveOverwritten(ctx, now, plan.Report.Conflicts); err != nil {
		return nil, err
	}
	if err := vault.Write(o.Vault, pendingFile, p); err != nil {
		return nil, err
	}
	if err := disk.Sync(o.Vault.Dir()); err != nil {
		return nil, err
	}
	crash.At(crash.UndoRecorded)
	return o.carryOut(ctx, p, trash)
}

// checkedPlan returns a plan that is refused too, with the error.
func (o Operation) checkedPlan(ctx context.Context) (*repostate.State, *Plan, error) {
	now, plan, err := o.plan(ctx)
	if err != nil {
		return now, plan, err
	}
	return now, plan, o.refuse(plan)
}

// planAgain follows the return of a worktree. Force does not cover a conflict that only shows now, since no dry run has named it.
func (o Operation) planAgain(ctx context.Context, first *Plan) (*repostate.State, *Plan, error) {
	now, plan, err := o.checkedPlan(ctx)
	if err == nil && len(plan.Report.Conflicts) > len(first.Report.Conflicts) && !slices.ContainsFunc(o.Spans, (*Span).unwatched) {
		err = conflictError(plan.Report.Conflicts)
	}
	return now, plan, err
}

// refuse returns why the plan is not carried out, if it is not.
func (o Operation) refuse(plan *Plan) error {
	if slices.ContainsFunc(o.Spans, (*Span).unwatched) {
		var names []text.Raw
		for _, change := range plan.Report.Changes {
			names = append(names, change.Name)
		}
		plan.Report.Conflicts = distinct(append(names, plan.Report.Conflicts...))
		if len(names) > 0 && !o.Force {
			return fault.Refused.Errorf("%w, because belay did not see the agent stop, so your own later changes cannot be told from its; "+
				"--force takes back all of %s, after saving it", ErrConflict, text.Names(names))
		}
	}
	if len(plan.Report.Conflicts) > 0 && !o.Force {
		return conflictError(plan.Report.Conflicts)
	}
	if o.DryRun {
		return nil
	}
	return refuseLocked(o.Vault.Source)
}

func refuseLocked(repo *git.Repo) error {
	locks, err := repo.Locks()
	if len(locks) > 0 {
		return fault.Refused.Errorf("nothing was changed, because git is locked: %s", git.StillHeld(locks...))
	}
	return err
}

func conflictError(names []text.Raw) error {
	return fault.Refused.Errorf("%w, because of later changes to %s; with --force, belay saves those and overwrites them", ErrConflict, text.Names(names))
}

// saveOverwritten puts the uncommitted work on recovery refs, which are never pruned, before --force overwrites some of it.
func (o Operation) saveOverwritten(ctx context.Context, now *repostate.State, conflicts []text.Raw) (refs []git.Ref, err error) {
	for _, w := range now.Worktrees {
		if len(conflicts) == 0 || w.Content == nil || w.Snapshot == "" {
			continue
		}
		saved, err := salvage.Recover(ctx, salvage.Snapshot{Repo: o.Vault.Repo, Commit: w.Snapshot}, salvage.Scope{})
		if err != nil {
			return nil, err
		}
		refs = append(refs, saved.Ref)
	}
	return refs, nil
}

func (o Operation) carryOut(ctx context.Context, p pending, trash salvage.Trash) (*Result, error) {
	// A signal must not leave the repository halfway.
	ctx = context.WithoutCancel(ctx)
	if err := o.change(ctx, p, trash); err != nil {
		return nil, fmt.Errorf("%w\nall that was there is saved; once that is mended, finish with: belay undo", err)
	}
	result := &Result{Report: p.Plan.Report, Span: p.Span, Saved: p.Saved}
	if trash.Used() {
		result.Trash = string(trash)
	}
	repo := o.Vault.Source
	for _, owner := range p.Pins {
		unseen, err := repo.Unseen(ctx, owner)
		if err != nil {
			return nil, err
		}
		settings := slices.DeleteFunc(unseen.Settings, func(key text.Raw) bool { return IsRoutine(string(key)) })
		result.Unseen = distinct(slices.Concat(result.Unseen, settings, unseen.Hooks))
	}
	if err := repo.Unpin(func(owner string) bool { return slices.Contains(p.Pins, owner) }); err != nil {
		return nil, err
	}
	return result, os.Remove(o.Vault.File(pendingFile))
}

func (o Operation) change(ctx context.Context, p pending, trash salvage.Trash) error {
	v := o.Vault
	// The settings go back first, so that nothing runs which the spans have configured.
	settings := maps.Clone(p.Plan.GitFiles)
	maps.DeleteFunc(settings, func(path text.Raw, _ repostate.File) bool { return path != "config" })
	if err := settings.Write(ctx, v, string(v.Source.CommonDir)); err != nil {
		return err
	}
	if o.Record != nil {
		if err := o.Record(p.Span); err != nil {
			return err
		}
	}
	crash.At(crash.TasksUndone)
	door := salvage.Door{Request: salvage.Request{MaxFile: o.Limits.MaxFile}, Trash: trash, Force: p.Force}
	if err := p.Plan.apply(ctx, v, door); err != nil {
		return err
	}
	if err := disk.Sync(string(v.Source.CommonDir)); err != nil {
		return err
	}
	crash.At(crash.UndoApplied)
	after, err := repostate.Take(ctx, v, repostate.Request{Limits: o.Limits, Subject: "after " + p.Span.Name(), Own: []text.Raw{p.Span.Tree}})
	if err != nil {
		return err
	}
	p.Span.After, p.Span.Ended = after.Saved, time.Now()
	return p.Span.Save(v)
}

// plan saves the present state, and works out how to take the spans out of it.
func (o Operation) plan(ctx context.Context) (*repostate.State, *Plan, error) {
	v, spans := o.Vault, o.Spans.joined()
	first, err := repostate.Read(ctx, v, spans[0].Before)
	if err != nil {
		return nil, nil, err
	}
	if !first.IsOf(v.Source) {
		return nil, nil, fault.Refused.Errorf("nothing was changed, because .git has been replaced since; see what can be undone with: belay history")
	}
	now, err := repostate.Take(ctx, v, repostate.Request{Limits: o.Limits, Subject: "before belay " + string(o.Kind), Own: []text.Raw{spans[0].Tree}, Since: first})
	if err != nil {
		return nil, nil, err
	}
	p := newPlanner(v, now)
	p.signs, p.force = !o.DryRun, o.Force
	for _, span := range slices.Backward(spans) {
		before, after, err := span.states(ctx, v)
		if err != nil {
			return nil, nil, err
		}
		// The loss of a whole repository cannot be told from the rest of what its span did.
		p.onlyLosses = o.Kind == Recover && after != nil
		if after == nil {
			after = now
			if err := span.spareLater(ctx, v, before, now); err != nil {
				return nil, nil, err
			}
		}
		if err := p.takeBack(ctx, span, before, after); err != nil {
			return nil, nil, err
		}
	}
	plan, err := p.finish(ctx)
	return now, plan, err
}

// Lock keeps other commands from taking anything back, or pruning the vault, until unlock is called.
func Lock(ctx context.Context, v *vault.Vault) (unlock func() error, err error) {
	lock := flock.New(v.File("undo.flock"))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, errors.Join(context.Cause(ctx), err)
	}
	return lock.Unlock, nil
}
