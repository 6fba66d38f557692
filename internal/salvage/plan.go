package salvage

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// Plan says what some paths of a working tree should become.
type Plan struct {
	// Base is the commit that HEAD will be at, and files is its tree.
	Base  git.OID
	files map[text.Raw]git.Object
	// Steps has, for each path, the saved item to put there, or nil for what Base has.
	Steps map[text.Raw]*Item
	// indexOnly are the steps that leave the file alone.
	indexOnly map[text.Raw]bool
	// branchMoves are for the nested repositories, by their paths.
	branchMoves map[text.Raw][]git.RefMove
}

// NewPlan starts a plan for a tree whose HEAD will be at base.
func NewPlan(ctx context.Context, repo *git.Repo, base git.OID) (Plan, error) {
	files, err := repo.Tree(ctx, base)
	return Plan{Base: base, files: files, Steps: map[text.Raw]*Item{}, indexOnly: map[text.Raw]bool{}, branchMoves: map[text.Raw][]git.RefMove{}}, err
}

// Reset plans to restore path to what Base has.
func (p Plan) Reset(path text.Raw) { p.Steps[name(path)] = nil }

// Put plans to restore a saved item. An item whose content was not saved is dropped from the plan.
func (p Plan) Put(item Item) {
	if item.Unsaved() {
		delete(p.Steps, name(item.Path))
		return
	}
	// What was not staged stays so, whatever has been committed since.
	if held := p.files[name(item.Path)]; !item.Staged() {
		item.Head, item.Index = held, held
	}
	p.Steps[name(item.Path)] = &item
}

// Set plans to make a path exactly as item says, in the index and, unless indexOnly, on disk.
func (p Plan) Set(item Item, indexOnly bool) {
	p.Steps[name(item.Path)], p.indexOnly[name(item.Path)] = &item, indexOnly
}

// MoveBranches plans to move branches of the nested repository that is restored at path. One that has moved elsewhere by then stays.
func (p Plan) MoveBranches(path text.Raw, moves []git.RefMove) { p.branchMoves[name(path)] = moves }

// Holds returns what Base has at path.
func (p Plan) Holds(path text.Raw) git.Object { return p.files[name(path)] }

// Paths lists the plan's paths, sorted.
func (p Plan) Paths() []text.Raw { return slices.Sorted(maps.Keys(p.Steps)) }

// written lists the paths where the plan puts a file or a repository.
func (p Plan) written() []text.Raw {
	return slices.DeleteFunc(p.Paths(), func(path text.Raw) bool {
		step := p.Steps[path]
		return step == nil && p.files[path].Mode == "" || step != nil && step.File.Kind == scan.Absent
	})
}

// Clashes lists the paths where the plan would overwrite an edit: they are dirty now,
// and match neither their entry in known nor what the plan would put there.
func (p Plan) Clashes(now *scan.State, known []scan.Entry) []text.Raw {
	earlier := scan.State{Entries: known}
	written := newReach(p.written())
	var clashes []text.Raw
	for _, entry := range now.Entries {
		step, planned := p.Steps[name(entry.Path)]
		before, _ := earlier.Find(entry.Path)
		if !planned {
			// A file may stand where the plan needs a directory, or the other way round.
			if entry.File.Kind != scan.Absent && written.covers(entry.Path) && !before.Same(entry) {
				clashes = append(clashes, entry.Path)
			}
			continue
		}
		var want Item
		if step != nil {
			want = *step
		} else {
			want.Index = p.Holds(entry.Path)
		}
		knownFile := before.Path != "" && before.File.Same(entry.File) || step != nil && want.File.Same(entry.File) ||
			step == nil && entry.Index == want.Index && entry.Code[1] == ' '
		knownIndex := !entry.Staged() || entry.Index == before.Index && entry.Stages == before.Stages ||
			entry.Index == want.Index && entry.Stages == want.Stages
		// A deleted file holds nothing, and nor does a repository with no edit of its own.
		empty := entry.File.Kind == scan.Absent || entry.Nested != nil && len(entry.Nested.Entries) == 0 && step != nil
		if !knownIndex || !knownFile && !empty {
			clashes = append(clashes, entry.Path)
		}
	}
	return clashes
}

// reach is all that writing some paths can destroy: the paths themselves, what
// lies below them, and a file that stands where they need a directory.
type reach struct{ paths, above map[text.Raw]bool }

func newReach(paths []text.Raw) reach {
	r := reach{paths: map[text.Raw]bool{}, above: map[text.Raw]bool{}}
	for _, path := range paths {
		r.paths[name(path)] = true
		for dir := range directories(path) {
			r.above[dir] = true
		}
	}
	return r
}

func (r reach) covers(path text.Raw) bool {
	for dir := range directories(path) {
		if r.paths[dir] {
			return true
		}
	}
	return r.paths[name(path)] || r.above[name(path)]
}

// directories yields the parent directories of path, outermost first.
func directories(path text.Raw) iter.Seq[text.Raw] {
	return func(yield func(text.Raw) bool) {
		for i, c := range []byte(strings.TrimSuffix(string(path), "/")) {
			if c == '/' && !yield(path[:i]) {
				return
			}
		}
	}
}
