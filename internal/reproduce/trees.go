package reproduce

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
)

// side is one state of the project: the start, the original's result or the reproduction's.
type side struct {
	salvage.Manifest
	// snapshot is the commit from which a sandbox restores this state.
	snapshot git.OID
	// flat is a commit of the files that are compared, committed or not. tree and files are its content.
	flat, tree git.OID
	files      map[text.Raw]git.Object
}

// readOriginal makes the scratch repository, and sets r.start and r.original.
func (r *reproduction) readOriginal(ctx context.Context) (err error) {
	was := r.Origin
	if r.Checkout == nil || was.BaseSource == "" || was.Result == "" {
		return undecided("its base or its result is not on record, so there is nothing to compare; " +
			"if a commit has the work: belay task done " + r.Task.ID.String() + " --commit SHA")
	}
	if err := r.makeScratch(ctx); err != nil {
		return err
	}
	r.prefix, err = r.Checkout.Prefix(r.Dir.Root)
	if err != nil {
		return err
	}
	needed := slices.DeleteFunc([]git.OID{was.Base, was.Start, was.Result}, func(oid git.OID) bool { return oid == "" })
	present, err := r.scratch.Existing(ctx, needed)
	if err != nil {
		return err
	}
	if len(present) < len(needed) {
		return undecided("the vault no longer has its base, its starting snapshot or its result")
	}
	if err := r.readStart(ctx); err != nil {
		return err
	}
	result, err := salvage.Read(ctx, r.scratch, was.Result)
	if err != nil {
		return err
	}
	r.original, err = r.sideOf(ctx, result, was.Uncommitted)
	r.OriginalTree = r.original.tree
	return err
}

// makeScratch makes a repository that can read the project's objects, and those of its vault.
func (r *reproduction) makeScratch(ctx context.Context) error {
	v, err := vault.Of(ctx, r.Checkout)
	if err != nil {
		return err
	}
	shallow, err := r.Checkout.Shallow()
	if err != nil {
		return err
	}
	r.scratch, err = git.Borrower(ctx, filepath.Join(r.dir, "scratch"), r.Checkout.Objects(), r.Checkout.SHA256, shallow)
	if err != nil {
		return err
	}
	return errors.Join(r.scratch.AddAlternate(v.Objects()), vault.KeepInside(r.scratch))
}

// readStart sets r.start. The sandbox gets the history up to the base, and not the user's stashes.
func (r *reproduction) readStart(ctx context.Context) error {
	start, err := salvage.Read(ctx, r.scratch, r.Origin.Start)
	if err != nil {
		return err
	}
	if start.Head != r.Origin.Base {
		// The task began before belay recorded starting snapshots, so only its base is known.
		start = salvage.Manifest{Head: r.Origin.Base}
	}
	if len(start.Missing) > 0 {
		r.warn("the starting snapshot lacks %s", salvage.DescribeGaps(start.Missing))
	}
	if start.Head == "" {
		// The original made the repository's first commit, and a clone needs one.
		start.Head, err = r.commit(ctx, "Start\n", "", nil)
		if err != nil {
			return err
		}
	}
	r.start.Manifest = start // sideOf reads it.
	r.start, err = r.sideOf(ctx, start, nil)
	return err
}

// sideOf makes a side of a snapshot. What is compared is its commit, the task's own uncommitted
// paths, and the paths that were uncommitted at the start, as they were then. Changes that a
// set-up, a check or a person made meanwhile are left out.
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
		// A blank status code marks a submodule whose new commit the task has committed.
		byTask := isOwn[item.Path] || item.Code == "  "
		if !byTask {
			atStart, wasDirty := r.start.Find(item.Path)
			if !wasDirty {
				continue
			}
			item = atStart
		}
		edit := git.Edit{Path: item.Path, Object: item.Saved}
		if n := item.Nested; n != nil && n.Pack == "" && n.Commit != "" {
			// A nested repository's commit ids differ from run to run, so its files are compared instead.
			edit.Object.Mode = git.ModeTree
			edit.Object.OID, err = r.scratch.ResolveObject(ctx, string(n.Commit)+"^{tree}")
			if err != nil {
				return s, err
			}
		}
		edits = append(edits, edit)
	}
	s = side{Manifest: m, flat: m.Head}
	s.snapshot, err = salvage.Onto(ctx, r.scratch, m, m.Head)
	if err != nil {
		return s, err
	}
	err = r.edit(ctx, &s, edits)
	return s, err
}

// edit applies edits to s.flat, and brings s.tree and s.files up to date.
func (r *reproduction) edit(ctx context.Context, s *side, edits []git.Edit) (err error) {
	if len(edits) > 0 {
		s.flat, err = r.commit(ctx, "Compared\n", git.Parent(s.flat), edits)
		if err != nil {
			return err
		}
	}
	s.tree, err = r.scratch.ResolveObject(ctx, string(s.flat)+"^{tree}")
	if err != nil {
		return err
	}
	s.files, err = r.scratch.Tree(ctx, s.flat)
	return err
}

// commit makes a commit in the scratch repository.
func (r *reproduction) commit(ctx context.Context, message string, parent git.Parent, edits []git.Edit) (git.OID, error) {
	return r.scratch.Import(ctx, func(im *git.Importer) (git.Parent, error) {
		return im.Commit(message, parent, edits), nil
	})
}

// leaveOutSetup reverts, in r.replay, the files that the set-up wrote and the agent merely committed.
// It keeps those that the original changed too.
func (r *reproduction) leaveOutSetup(ctx context.Context) error {
	var edits []git.Edit
	for _, item := range r.afterSetup.Items {
		before := r.start.files[item.Path]
		fromSetup := item.Saved != before && r.replay.files[item.Path] == item.Saved
		if fromSetup && r.original.files[item.Path] == before {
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

// setup returns the set-up command for a side, or "".
func (r *reproduction) setup(s side) string {
	return sandbox.Setup(r.Settings.Workspace.Setup, func(name string) bool { return r.has(s, name) })
}
