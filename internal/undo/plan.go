package undo

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/repostate"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
)

// Plan is how to bring a repository from one state to another. Each part names its result, so it can be carried out twice.
type Plan struct {
	Refs     []git.RefMove       `json:"refs,omitempty"`
	Symbolic map[git.Ref]git.Ref `json:"symbolic,omitempty"`
	// Stashes is the new list, and Dropped are those that leave it. Both are empty if the list stays as it is.
	Stashes  []git.Stash     `json:"stashes,omitempty"`
	Dropped  []git.OID       `json:"dropped,omitempty"`
	GitFiles repostate.Files `json:"git_files,omitempty"`
	Trees    []TreePlan      `json:"trees,omitempty"`
	// ModuleRefs are the refs to make again in each submodule's git directory.
	ModuleRefs map[text.Raw][]git.Tip `json:"module_refs,omitempty"`
	Report     Report                 `json:"report"`
}

// Report tells a person what a plan does.
type Report struct {
	Changes []Change `json:"changes"`
	// Conflicts are the paths, refs and settings that the user has changed too.
	Conflicts []text.Raw `json:"conflicts"`
	// Unsaved are the files that cannot be put back, since the vault leaves them out.
	Unsaved []text.Raw `json:"unsaved"`
	// Remade are the caches and the build output that are gone, and were never saved.
	Remade []text.Raw `json:"not_saved"`
	// Kept are the files that stay as they are, since they changed after the agent had stopped.
	Kept []text.Raw `json:"kept"`
	// Reverted are the branches that get a revert commit, which is for the user to push.
	Reverted []text.Raw `json:"reverted"`
}

// Change is one thing that a plan changes.
type Change struct {
	Action Action   `json:"action"`
	Thing  Thing    `json:"kind"`
	Name   text.Raw `json:"name"`
}

// Action is what is done to a thing.
type Action string

// The actions.
const (
	Restore Action = "restore"
	Remove  Action = "remove"
	Reset   Action = "reset"
	Revert  Action = "revert"
	Switch  Action = "switch"
)

// Thing is a kind of thing in a repository.
type Thing string

// The kinds of thing. A GitFile lies in git's directory, as its config and its hooks do.
const (
	File     Thing = "file"
	Branch   Thing = "branch"
	Tag      Thing = "tag"
	OtherRef Thing = "ref"
	Head     Thing = "HEAD"
	Stash    Thing = "stash"
	GitFile  Thing = "git file"
	Worktree Thing = "worktree"
	GitDir   Thing = "repository"
)

// planner takes spans back from a copy of the present state, newest first. It changes nothing but the vault's objects.
type planner struct {
	vault *vault.Vault
	// now is the present state, and goal what it is to become.
	now, goal  *repostate.State
	trees      map[text.Raw]*tree
	moduleRefs map[text.Raw][]git.Tip
	report     Report
	// force takes back even what may be the user's.
	force bool
	// onlyLosses takes back just what a span has destroyed, which losses then describes.
	onlyLosses bool
	losses     []string
	// signs says that revert commits are signed as the user's settings ask.
	signs bool

	// The span in hand, with the states on each side of it. since is where its run began.
	span          *Span
	before, after *repostate.State
	since         func() (*repostate.State, error)
}

func newPlanner(v *vault.Vault, now *repostate.State) *planner {
	goal := *now
	goal.Refs, goal.Symbolic, goal.GitFiles = maps.Clone(now.Refs), maps.Clone(now.Symbolic), maps.Clone(now.GitFiles)
	p := &planner{vault: v, now: now, goal: &goal, trees: map[text.Raw]*tree{}, moduleRefs: map[text.Raw][]git.Tip{}}
	for _, w := range now.Worktrees {
		p.trees[w.Name] = newTree(w)
	}
	return p
}

// takeBack takes one span out of the goal.
func (p *planner) takeBack(ctx context.Context, span *Span, before, after *repostate.State) error {
	p.span, p.before, p.after = span, before, after
	p.since = sync.OnceValues(func() (*repostate.State, error) {
		if span.Since.OID == "" || span.Since == span.Before {
			return before, nil
		}
		// The vault may have dropped that one for room.
		if kept, err := p.vault.Resolve(ctx, string(span.Since.Ref)); err != nil || kept == "" {
			return before, err
		}
		return repostate.Read(ctx, p.vault, span.Since)
	})
	steps := []func(context.Context) error{p.takeBackDelivery}
	if !span.Sandboxed {
		// The remote-tracking refs come before the branches, since they tell which commits are pushed.
		steps = append(steps, p.takeBackWorktrees, p.takeBackTracking, p.takeBackHeads, p.takeBackRefs, p.takeBackStashes, p.takeBackGitFiles, p.takeBackModules)
	}
	for _, step := range append(steps, p.takeBackCarried, p.takeBackFiles) {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// owns reports whether every change in a working tree is to be taken back.
func (p *planner) owns(worktree text.Raw) bool { return !p.onlyLosses && p.span.owns(worktree) }

// ownsShared reports the same of what the working trees share: refs, stashes and settings.
func (p *planner) ownsShared() bool {
	return p.span.isBelays() || p.owns(p.span.Tree) && p.span.Stopped.IsZero()
}

func (p *planner) conflict(name text.Raw) { p.report.Conflicts = append(p.report.Conflicts, name) }

func (p *planner) lost(format string, names ...text.Raw) {
	p.losses = append(p.losses, fmt.Sprintf(format, text.Names(names)))
}

func (p *planner) change(action Action, thing Thing, name text.Raw) {
	p.report.Changes = append(p.report.Changes, Change{action, thing, name})
}

// finish returns the plan that leads from the present state to the goal.
func (p *planner) finish(ctx context.Context) (*Plan, error) {
	plan := &Plan{}
	p.planRefs(plan)
	p.planModules(plan)
	p.planStashes(plan)
	p.planGitFiles(plan)
	for _, name := range slices.Sorted(maps.Keys(p.trees)) {
		if err := p.planTree(ctx, plan, p.trees[name]); err != nil {
			return nil, err
		}
	}
	plan.Report = p.report.tidy()
	return plan, nil
}

// tidy returns the report with no list nil, and no name twice.
func (r Report) tidy() Report {
	return Report{
		Changes: append([]Change{}, r.Changes...), Conflicts: distinct(r.Conflicts),
		Unsaved: distinct(r.Unsaved), Remade: distinct(r.Remade), Kept: distinct(r.Kept), Reverted: distinct(r.Reverted),
	}
}

// distinct sorts names, and never returns nil.
func distinct(names []text.Raw) []text.Raw {
	return append([]text.Raw{}, slices.Compact(slices.Sorted(slices.Values(names)))...)
}

// differing lists, in order, the keys whose values differ between two maps.
func differing[K cmp.Ordered, V comparable](a, b map[K]V) []K {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	keys = slices.DeleteFunc(keys, func(key K) bool { return a[key] == b[key] })
	slices.Sort(keys)
	return slices.Compact(keys)
}

// put sets a key, or deletes it for the zero value.
func put[K, V comparable](m map[K]V, key K, value V) {
	var zero V
	m[key] = value
	if value == zero {
		delete(m, key)
	}
}

// Losses describes what a span has destroyed, and the settings and hooks that it has changed.
// It leaves out the uncommitted edits and the branch of the span's own working tree.
func Losses(ctx context.Context, v *vault.Vault, span *Span, before, after *repostate.State) ([]string, error) {
	if before.Saved == after.Saved {
		return nil, nil
	}
	p := newPlanner(v, after)
	p.onlyLosses = true
	err := p.takeBack(ctx, span, before, after)
	return p.losses, err
}
