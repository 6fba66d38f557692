package salvage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// tree is a working tree whose state is saved.
type tree struct {
	state *scan.State
	attic Trash
	// committed is the tree of HEAD: a clean file is saved by being there.
	committed map[text.Raw]git.Object
	// unsaved marks a nested repository that the snapshot passed over, as it does an ignored one.
	unsaved bool
}

// saved reports whether the snapshot or HEAD holds the file at a path.
func (t tree) saved(at text.Raw) bool {
	if _, dirty := t.entry(at); dirty {
		return !t.unsaved
	}
	return t.committed[at].Mode != ""
}

// steps is a plan sorted by what has to be done.
type steps struct {
	index               []git.IndexEntry
	remove, checkOut    []text.Raw
	intend              []text.Raw
	write, repositories []Item
}

// apply changes the index first, so that a lock on it stops everything.
func (t tree) apply(ctx context.Context, plan Plan) (err error) {
	repo := t.state.Repo
	if t.committed = plan.files; plan.Base != t.state.Head {
		if t.committed, err = repo.Tree(ctx, t.state.Head); err != nil {
			return err
		}
	}
	todo, err := t.sort(plan)
	if err != nil {
		return err
	}
	if err := repo.SetIndex(ctx, todo.index); err != nil {
		return err
	}
	crash.At(crash.IndexChanged)
	for _, at := range slices.Backward(todo.remove) {
		if err := t.remove(ctx, at); err != nil {
			return err
		}
	}
	for _, at := range todo.checkOut {
		if err := t.makeRoom(ctx, at); err != nil {
			return err
		}
	}
	if err := repo.CheckOut(ctx, todo.checkOut); err != nil {
		return err
	}
	if err := t.write(ctx, todo.write); err != nil {
		return err
	}
	for _, item := range todo.repositories {
		if err := t.applyNested(ctx, item); err != nil {
			return fmt.Errorf("restore the repository %s: %w", text.Path(string(item.Path)), err)
		}
	}
	return repo.IntendToAdd(ctx, todo.intend)
}

func (t tree) sort(plan Plan) (todo steps, err error) {
	for _, at := range plan.Paths() {
		if !filepath.IsLocal(string(at)) || slices.Contains(strings.Split(strings.ToLower(string(at)), "/"), ".git") {
			return steps{}, fmt.Errorf("%s is not a path in a working tree", text.Path(string(at)))
		}
		item, held := plan.Steps[at], plan.files[at]
		want := git.IndexEntry{Path: at, Object: held}
		if item != nil {
			want.Object, want.Stages = item.Index, item.Stages
		}
		// An entry that is right already keeps its flags.
		now, dirty := t.entry(at)
		if !dirty {
			now.Index = t.committed[at]
		}
		if item == nil || now.Index != want.Object || now.Stages != want.Stages || now.IntentToAdd() {
			todo.index = append(todo.index, want)
		}
		switch {
		case item == nil && held.Mode == git.ModeGitlink:
			if scan.Fingerprint(t.state.Repo, at).Kind == scan.Repository {
				todo.repositories = append(todo.repositories, Item{Change: git.Change{Path: at}, Nested: &Nested{Manifest: Manifest{Head: held.OID}}})
			} else if _, err := os.Lstat(t.state.Repo.Path(at)); err != nil {
				// git takes an empty directory for a submodule that is not checked out.
				todo.checkOut = append(todo.checkOut, at)
			}
		case item == nil && held.Mode != "":
			todo.checkOut = append(todo.checkOut, at)
		case item == nil || item.File.Kind == scan.Absent:
			todo.remove = append(todo.remove, at)
		case item.Nested != nil:
			todo.repositories = append(todo.repositories, *item)
		default:
			todo.write = append(todo.write, *item)
		}
		if item != nil && item.IntentToAdd() {
			todo.intend = append(todo.intend, at)
		}
	}
	return todo, nil
}

func (t tree) entry(at text.Raw) (scan.Entry, bool) {
	if entry, ok := t.state.Find(at + "/"); ok {
		return entry, true
	}
	return t.state.Find(at)
}

// remove deletes what stands at a path, and the directories that leaves empty.
// A plain directory is not that path's, but its files'.
func (t tree) remove(ctx context.Context, at text.Raw) error {
	if scan.Fingerprint(t.state.Repo, at).Kind == scan.Absent {
		return nil
	}
	if err := t.vacate(ctx, at); err != nil {
		return err
	}
	dir := path.Dir(string(at))
	for dir != "." && removeEmpty(t.state.Repo.Path(text.Raw(dir))) {
		dir = path.Dir(dir)
	}
	return nil
}

// removeEmpty reports whether dir was an empty directory, and is gone.
func removeEmpty(dir string) bool { return syscall.Rmdir(dir) == nil }

// vacate deletes what the snapshot or HEAD holds, and moves anything else to the attic.
func (t tree) vacate(ctx context.Context, at text.Raw) error {
	full := t.state.Repo.Path(at)
	info, err := os.Lstat(full)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	entry, _ := t.entry(at)
	switch {
	case entry.Nested != nil && !t.unsaved:
		return t.attic.under(at).removeTree(ctx, entry.Nested.Repo)
	case info.IsDir() && removeEmpty(full):
		return nil
	case !info.IsDir() && t.saved(at):
		return os.Remove(full)
	}
	return t.attic.keep(full, at)
}

// makeRoom readies a path for a file. It never follows a link on the way there.
func (t tree) makeRoom(ctx context.Context, at text.Raw) error {
	if err := t.makeParents(ctx, at); err != nil {
		return err
	}
	// A saved file is replaced in one step, so that a kill leaves one version or the other.
	if kind := scan.Fingerprint(t.state.Repo, at).Kind; (kind == scan.Regular || kind == scan.Symlink) && t.saved(at) {
		return nil
	}
	return t.vacate(ctx, at)
}

func (t tree) makeParents(ctx context.Context, at text.Raw) error {
	for parent := range directories(at) {
		dir := t.state.Repo.Path(parent)
		if info, err := os.Lstat(dir); err == nil && info.IsDir() {
			continue
		}
		if err := t.vacate(ctx, parent); err != nil {
			return err
		}
		if err := os.Mkdir(dir, 0o777); err != nil {
			return err
		}
	}
	return nil
}
