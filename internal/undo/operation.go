package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/belay-run/belay/internal/crash"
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
	// Unseen are the settings and hooks that still differ from those before the spans.
	Unseen []text.Raw `json:"still_changed,omitempty"`
}

// pending is an operation that is on record.
type pending struct {
	Span  *Span `json:"span"`
	Plan  *Plan `json:"plan"`
	Force bool  `json:"force,omitempty"`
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

// Do plans the operation and carries it out. Order: save the present state, put the plan on record,
// change the tasks, change the repository, save its new state. The caller holds the vault's [Lock].
func (o Operation) Do(ctx context.Context) (*Result, error) {
	trash := salvage.NewTrash(o.Vault.TrashDir())
	last := o.Spans[len(o.Spans)-1]
	span := &Span{Kind: o.Kind, Project: last.Project, Tree: last.Tree, Run: last.Run, Task: last.Task, Title: last.Title, Tasks: o.Tasks}
	rebuilt, err := o.rebuild(ctx, trash)
	if err != nil || o.DryRun && len(rebuilt) > 0 {
		return &Result{Report: Report{Changes: rebuilt, Conflicts: distinct(nil), Unsaved: distinct(nil), Reverted: distinct(nil)}, Span: span}, err
	}
	now, plan, err := o.plan(ctx)
	if err != nil {
		return nil, err
	}
	plan.Report.Changes = append(rebuilt, plan.Report.Changes...)
	if conflicts := plan.Report.Conflicts; len(conflicts) > 0 && !o.Force {
		return &Result{Report: plan.Report, Span: span}, fault.Refused.Errorf("%w, because you have since changed %s; "+
			"with --force, belay saves that and overwrites it", ErrConflict, text.Names(conflicts))
	} else if o.DryRun {
		return &Result{Report: plan.Report, Span: span}, nil
	}
	if locks, err := o.Vault.Source.Locks(); err != nil {
		return nil, err
	} else if len(locks) > 0 {
		return nil, fault.Refused.Errorf("nothing was changed, because git is locked; if no git is running: rm %s", text.ShellLine(locks))
	}
	span.Begin(now)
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
	if err := vault.Write(o.Vault, pendingFile, p); err != nil {
		return nil, err
	}
	crash.At(crash.UndoRecorded)
	return o.carryOut(ctx, p, trash)
}

// Finish completes the operation that was cut off.
func (o Operation) Finish(ctx context.Context) (*Result, error) {
	var p pending
	if _, err := vault.Read(o.Vault, pendingFile, &p); err != nil || o.DryRun {
		return &Result{Report: cmp.Or(p.Plan, &Plan{}).Report, Span: p.Span}, err
	}
	// The user may have worked since, so no ignored file counts as saved.
	for i := range p.Plan.Trees {
		p.Plan.Trees[i].Saved = nil
	}
	p.Force = p.Force || o.Force
	return o.carryOut(ctx, p, salvage.NewTrash(o.Vault.TrashDir()))
}

func (o Operation) carryOut(ctx context.Context, p pending, trash salvage.Trash) (*Result, error) {
	// A signal must not leave the repository halfway.
	ctx = context.WithoutCancel(ctx)
	if err := o.change(ctx, p, trash); err != nil {
		return nil, fmt.Errorf("%w\nall that was there is saved; once that is mended, finish with: belay undo", err)
	}
	result := &Result{Report: p.Plan.Report, Span: p.Span}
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
	now, err := repostate.Take(ctx, v, repostate.Request{Limits: o.Limits, Subject: "before " + string(o.Kind), Own: []text.Raw{spans[0].Tree}, Since: first})
	if err != nil {
		return nil, nil, err
	}
	p := newPlanner(v, now)
	p.signs = !o.DryRun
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

// states reads the states on each side of the span. after is nil if the span is open, or did not leave the repository that it found.
func (s *Span) states(ctx context.Context, v *vault.Vault) (before, after *repostate.State, err error) {
	if before, err = repostate.Read(ctx, v, s.Before); err != nil || s.After.OID == "" {
		return before, nil, err
	}
	if after, err = repostate.Read(ctx, v, s.After); err != nil || after.Identity != before.Identity {
		return before, nil, err
	}
	return before, after, nil
}

// spareLater is for a span that has no state after it. Its commits went with the repository, so any
// new ones are the user's, and so are the files that were written after its end.
func (s *Span) spareLater(ctx context.Context, v *vault.Vault, before, now *repostate.State) error {
	w := now.Worktree(s.Tree)
	if s.Ended.IsZero() || w == nil || w.Content == nil {
		return nil
	}
	later, err := v.Commits(ctx, git.Range{Tips: now.Tips(), Not: before.Tips()})
	if err != nil {
		return err
	}
	s.Unwatched, s.Foreign = true, git.Names(later)
	items, _, err := w.Items(ctx, v)
	for path := range items {
		if changed, err := salvage.Changed(filepath.Join(string(w.Top), string(path))); err == nil && changed.After(s.Ended) {
			s.Spared = append(s.Spared, path)
		}
	}
	return err
}

// rebuild brings back a repository that one of the spans has removed, replaced or broken.
func (o Operation) rebuild(ctx context.Context, trash salvage.Trash) ([]Change, error) {
	v, last := o.Vault, o.Spans[len(o.Spans)-1]
	before, after, err := last.states(ctx, v)
	if err != nil || before.IsOf(v.Source) && (after != nil || v.Source.Works(ctx)) {
		return []Change{}, err
	} else if after != nil {
		return nil, fault.Refused.Errorf("nothing was changed, because .git was removed or replaced later; "+
			"move any new one away, and bring the old one back with: belay vault restore %s", text.ShellWord(string(v.Source.Top)))
	}
	// A repository that git cannot read has no commits to lose.
	if refs, _ := v.Source.Describe(ctx, git.Branches); !o.Force && !before.IsOf(v.Source) && !last.Ended.IsZero() {
		if i := slices.IndexFunc(refs, func(ref git.Described) bool { return ref.Time.After(last.Ended) }); i >= 0 {
			return nil, fault.Refused.Errorf("%w, because you have since committed on %s in the new repository; "+
				"with --force, belay moves that one aside", ErrConflict, text.Path(refs[i].Ref.Short()))
		}
	}
	changes := []Change{{Restore, GitDir, v.Source.CommonDir}}
	if o.DryRun {
		return changes, nil
	}
	// A later checkpoint has the verdicts that were given meanwhile.
	if latest, err := repostate.Latest(v); err != nil {
		return nil, err
	} else if latest != nil && latest.Identity == before.Identity {
		put(before.GitFiles, repostate.LedgerFile, latest.GitFiles[repostate.LedgerFile])
	}
	if err := before.Rebuild(ctx, v, before.Top, trash, func(*vault.Vault) error { return nil }); err != nil || o.Rebuilt == nil {
		return changes, err
	}
	return changes, o.Rebuilt()
}

// Lock keeps other commands from taking anything back, or pruning the vault, until unlock is called.
func Lock(ctx context.Context, v *vault.Vault) (unlock func() error, err error) {
	lock := flock.New(v.File("undo.flock"))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, errors.Join(context.Cause(ctx), err)
	}
	return lock.Unlock, nil
}
