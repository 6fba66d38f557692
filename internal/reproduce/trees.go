package reproduce

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/executor/isolated"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/text"
)

// side is one state of the project.
type side struct {
	salvage.Manifest
	// snapshot is what a sandbox is given of it.
	snapshot git.OID
	// flat is a commit with all that counts in a comparison, and tree is its tree.
	flat, tree git.OID
	files      map[text.Raw]git.Object
}

// readOriginal makes the scratch repository, and finds the original's two ends in it.
func (r *reproduction) readOriginal(ctx context.Context) (err error) {
	was := r.Origin
	if r.Checkout == nil || was.BaseSource == "" || was.Result == "" {
		return undecided("its base or its result is not on record, so there is nothing to compare; if a commit has the work: belay task done " + r.Task.ID.String() + " --commit SHA")
	}
	shallow, err := r.Checkout.Shallow()
	if err == nil {
		r.scratch, err = git.Borrower(ctx, filepath.Join(r.dir, "scratch"), r.Checkout.Objects(), r.Checkout.SHA256, shallow)
	}
	if err == nil {
		r.prefix, err = r.Checkout.Prefix(r.Dir.Root)
	}
	if err != nil {
		return err
	}
	needed := slices.DeleteFunc([]git.OID{was.Base, was.Start, was.Result}, func(oid git.OID) bool { return oid == "" })
	present, err := r.scratch.Existing(ctx, needed)
	if err != nil {
		return err
	} else if len(present) < len(needed) {
		return undecided("the repository no longer has its base, its starting snapshot or its result")
	}
	if err := r.readStart(ctx); err != nil {
		return err
	}
	result, err := salvage.Read(ctx, r.scratch, was.Result)
	if err == nil {
		r.original, err = r.sideOf(ctx, result, was.Uncommitted)
	}
	r.OriginalTree = r.original.tree
	return err
}

// readStart leaves the user's stashes behind: the sandbox gets the history up to the base, and nothing else.
func (r *reproduction) readStart(ctx context.Context) error {
	start, err := salvage.Read(ctx, r.scratch, r.Origin.Start)
	if err != nil {
		return err
	}
	if start.Head != r.Origin.Base {
		// Only the base of a task that began before provenance was kept is known.
		start = salvage.Manifest{Head: r.Origin.Base}
	}
	if len(start.Missing) > 0 {
		r.warn("the starting snapshot lacks %s", salvage.DescribeGaps(start.Missing))
	}
	if start.Head == "" {
		// The original made the repository's first commit, and a clone needs one.
		start.Head, err = r.scratch.Import(ctx, func(im *git.Importer) (git.Parent, error) { return im.Commit("Start\n", "", nil), nil })
	}
	if r.start.Manifest = start; err == nil {
		r.start, err = r.sideOf(ctx, start, nil)
	}
	return err
}

// sideOf flattens a snapshot: its commit, the task's own uncommitted paths,
// and those that were uncommitted at the start as they were then. What a set-up,
// a check or a person changed meanwhile is nobody's result.
func (r *reproduction) sideOf(ctx context.Context, m salvage.Manifest, own []text.Raw) (s side, err error) {
	var edits []git.Edit
	isOwn := map[text.Raw]bool{}
	for _, path := range own {
		isOwn[path] = true
	}
	for _, gap := range m.Missing {
		if isOwn[gap.Path] {
			return s, undecidedf("a snapshot could not save %s", gap)
		}
	}
	for _, item := range m.Items {
		// A blank code is a submodule whose new commit the task has committed.
		if before, wasDirty := r.start.Find(item.Path); !isOwn[item.Path] && item.Code != "  " {
			if item = before; !wasDirty {
				continue
			}
		}
		edit := git.Edit{Path: item.Path, Object: item.Saved}
		if n := item.Nested; n != nil && n.Pack == "" && n.Commit != "" {
			// Its commits never have the same names twice, so its files stand for it.
			edit.Object.Mode = git.ModeTree
			if edit.Object.OID, err = r.scratch.ResolveObject(ctx, string(n.Commit)+"^{tree}"); err != nil {
				return s, err
			}
		}
		edits = append(edits, edit)
	}
	s.Manifest, s.flat = m, m.Head
	if s.snapshot, err = salvage.Onto(ctx, r.scratch, m, m.Head); err == nil {
		err = r.edit(ctx, &s, edits)
	}
	return s, err
}

// edit changes what counts of a side.
func (r *reproduction) edit(ctx context.Context, s *side, edits []git.Edit) (err error) {
	if parent := git.Parent(s.flat); len(edits) > 0 {
		if s.flat, err = r.scratch.Import(ctx, func(im *git.Importer) (git.Parent, error) { return im.Commit("Compared\n", parent, edits), nil }); err != nil {
			return err
		}
	}
	var filesErr error
	s.tree, err = r.scratch.ResolveObject(ctx, string(s.flat)+"^{tree}")
	s.files, filesErr = r.scratch.Tree(ctx, s.flat)
	return errors.Join(err, filesErr)
}

// leaveOutSetup takes back what the set-up wrote and the agent only committed, where the original has no such change.
func (r *reproduction) leaveOutSetup(ctx context.Context) error {
	var edits []git.Edit
	for _, item := range r.furnished.Items {
		if before := r.start.files[item.Path]; item.Saved != before && r.replay.files[item.Path] == item.Saved && r.original.files[item.Path] == before {
			edits = append(edits, git.Edit{Path: item.Path, Object: before})
		}
	}
	if len(edits) == 0 {
		return nil
	}
	return r.edit(ctx, &r.replay, edits)
}

// has reports whether a side has a file in the project's directory.
func (r *reproduction) has(s side, name string) bool {
	return s.files[text.Raw(r.prefix+name)].Mode != ""
}

// hasAny is has for a file of any name that matches.
func (r *reproduction) hasAny(s side, matches func(name string) bool) bool {
	for path := range s.files {
		if name, inside := strings.CutPrefix(string(path), r.prefix); inside && matches(name) {
			return true
		}
	}
	return false
}

func (r *reproduction) setup(s side) string {
	return isolated.Setup(r.Settings.Workspace.Setup, func(name string) bool { return r.has(s, name) })
}
