package salvage

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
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
	"github.com/belay-run/belay/internal/vault"
)

// tree is a working tree whose state is saved.
type tree struct {
	state *scan.State
	trash Trash
	// from has the saved objects.
	from *vault.Vault
	// alsoSaved are ignored files that the vault has outside the snapshot.
	alsoSaved map[text.Raw]bool
	// committed is the tree of HEAD: a clean file is saved by being there.
	committed map[text.Raw]git.Object
	// unsaved marks a nested repository that is not in the snapshot, such as an ignored one.
	unsaved bool
}

// saved reports whether the snapshot or HEAD holds the file at a path.
func (t tree) saved(at text.Raw) bool {
	if _, dirty := t.entry(at); dirty {
		return !t.unsaved
	}
	return t.committed[at].Mode != "" || t.alsoSaved[at]
}

// steps is a plan sorted by what has to be done.
type steps struct {
	index               []git.IndexEntry
	remove, checkOut    []text.Raw
	intend              []text.Raw
	write, repositories []Item
}

// apply carries out plan. It changes the index first, so that a locked index stops it before any file changes.
func (t tree) apply(ctx context.Context, plan Plan) (err error) {
	repo := t.state.Repo
	t.committed = plan.files
	if plan.Base != t.state.Head {
		if t.committed, err = repo.Tree(ctx, t.state.Head); err != nil {
			return err
		}
	}
	todo, err := t.sort(plan)
	if err != nil {
		return err
	}
	if err := t.from.Give(ctx, repo, stagedBlobs(plan, todo.index)...); err != nil {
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
		if err := t.applyNested(ctx, item, plan.branchMoves[name(item.Path)]); err != nil {
			return fmt.Errorf("restore the repository %s: %w", text.Path(string(item.Path)), err)
		}
	}
	return repo.IntendToAdd(ctx, todo.intend)
}

// stagedBlobs lists the blobs that entries name, other than those of the plan's commit. The repository may have lost them.
func stagedBlobs(plan Plan, entries []git.IndexEntry) (blobs []git.OID) {
	for _, entry := range entries {
		for _, staged := range append(entry.Stages[:], entry.Object) {
			if staged.Mode != git.ModeGitlink && staged != plan.files[entry.Path] {
				blobs = append(blobs, staged.OID)
			}
		}
	}
	return blobs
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
				nested := &Nested{Manifest: Manifest{Head: held.OID}}
				todo.repositories = append(todo.repositories, Item{Change: git.Change{Path: at}, Nested: nested})
			} else if _, err := os.Lstat(t.state.Repo.Path(at)); err != nil {
				// git takes an empty directory for a submodule that is not checked out.
				todo.checkOut = append(todo.checkOut, at)
			}
		case item == nil && held.Mode != "":
			todo.checkOut = append(todo.checkOut, at)
		case item != nil && plan.indexOnly[at]:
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

// remove deletes the file or repository at a path, and any parent directories that this leaves empty.
// It leaves a plain directory alone, since the files in it are paths of their own.
func (t tree) remove(ctx context.Context, at text.Raw) error {
	if scan.Fingerprint(t.state.Repo, at).Kind == scan.Absent {
		return nil
	}
	if err := t.clear(ctx, at); err != nil {
		return err
	}
	dir := path.Dir(string(at))
	for dir != "." && removeEmpty(t.state.Repo.Path(text.Raw(dir))) {
		dir = path.Dir(dir)
	}
	return nil
}

// removeEmpty removes dir if it is an empty directory, and reports whether it did.
func removeEmpty(dir string) bool { return syscall.Rmdir(dir) == nil }

// clear frees a path. It deletes what the snapshot or HEAD holds, and moves anything else to the trash.
func (t tree) clear(ctx context.Context, at text.Raw) error {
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
		return t.trash.In(at).removeTree(ctx, entry.Nested.Repo)
	case info.IsDir() && removeEmpty(full):
		return nil
	case !info.IsDir() && t.saved(at):
		return os.Remove(full)
	}
	return t.trash.keep(full, at)
}

// makeRoom prepares a path for a file to be written there. It never follows a symlink in a parent directory.
func (t tree) makeRoom(ctx context.Context, at text.Raw) error {
	for parent := range directories(at) {
		dir := t.state.Repo.Path(parent)
		if info, err := os.Lstat(dir); err == nil && info.IsDir() {
			continue
		}
		if err := t.clear(ctx, parent); err != nil {
			return err
		}
		if err := os.Mkdir(dir, 0o777); err != nil {
			return err
		}
	}
	// A saved file is replaced in one step, so that a kill leaves one version or the other.
	if kind := scan.Fingerprint(t.state.Repo, at).Kind; (kind == scan.Regular || kind == scan.Symlink) && t.saved(at) {
		return nil
	}
	return t.clear(ctx, at)
}

// write puts the items' saved content on disk, each in one step.
func (t tree) write(ctx context.Context, items []Item) error {
	blobs := make([]git.OID, len(items))
	for i, item := range items {
		blobs[i] = item.Saved.OID
	}
	return t.from.EachObject(ctx, blobs, func(i int, _ int64, content io.Reader) error {
		item, full := items[i], t.state.Repo.Path(items[i].Path)
		if err := t.makeRoom(ctx, item.Path); err != nil {
			return err
		}
		// A repeated command takes the same temporary name, so a kill leaves none. It is a hash, since the file's may be as long as a name can be.
		pending := filepath.Join(filepath.Dir(full), fmt.Sprintf(".belay-%.16x", sha256.Sum256([]byte(item.Path))))
		err := errors.Join(os.RemoveAll(pending), create(pending, item, content))
		if err == nil {
			crash.At(crash.FileDrafted)
			err = os.Rename(pending, full)
		}
		if err != nil {
			return errors.Join(err, os.RemoveAll(pending))
		}
		return nil
	})
}

// create makes the item's file or symlink at a path that does not exist.
func create(at string, item Item, content io.Reader) (err error) {
	if item.Saved.Mode == git.ModeSymlink {
		target, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		return os.Symlink(string(target), at)
	}
	file, err := os.OpenFile(at, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if _, err := io.Copy(file, content); err != nil {
		return err
	}
	return errors.Join(file.Chmod(item.File.Perm), file.Sync())
}
