package git

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay-run/belay/internal/text"
)

// Tree lists every file of a commit. An empty OID has none.
func (r *Repo) Tree(ctx context.Context, commit OID) (map[text.Raw]Object, error) {
	tree := map[text.Raw]Object{}
	return tree, r.listTree(ctx, commit, nil, tree)
}

// FilesAt returns what a commit has at the given paths, and maybe at others.
func (r *Repo) FilesAt(ctx context.Context, commit OID, paths []text.Raw) (map[text.Raw]Object, error) {
	if commit == "" {
		return map[text.Raw]Object{}, nil
	} else if len(paths) > 10*maxPathArguments {
		return r.Tree(ctx, commit)
	}
	tree := map[text.Raw]Object{}
	for some := range slices.Chunk(paths, maxPathArguments) {
		if err := r.listTree(ctx, commit, some, tree); err != nil {
			return nil, err
		}
	}
	return tree, nil
}

func (r *Repo) listTree(ctx context.Context, commit OID, only []text.Raw, tree map[text.Raw]Object) error {
	args := append([]string{"ls-tree", "-r", "-z", "--full-tree", r.orEmptyTree(commit), "--"}, text.Convert[string](only)...)
	out, err := r.outputUpTo(ctx, 16*maxOutput, command(args...))
	for _, record := range records(out, "\x00") {
		about, path, _ := strings.Cut(record, "\t")
		if f := strings.Fields(about); len(f) == 3 {
			tree[text.Raw(path)] = object(f[0], f[2])
		}
	}
	return err
}

// EachObject passes the content of each named object to read, in order.
func (r *Repo) EachObject(ctx context.Context, names []OID, read func(i int, size int64, content io.Reader) error) error {
	if len(names) == 0 {
		return nil
	}
	return r.stream(ctx, command("cat-file", "--batch").input(joined(names, "\n")), func(out *bufio.Reader) error {
		for i, name := range names {
			var id, kind string
			var size int64
			if _, err := fmt.Fscanln(out, &id, &kind, &size); err != nil {
				return fmt.Errorf("git has no object %s: %w", name, err)
			}
			content := &io.LimitedReader{R: out, N: size}
			if err := read(i, size, content); err != nil {
				return err
			}
			if _, err := io.CopyN(io.Discard, out, content.N+1); err != nil {
				return err
			}
		}
		return nil
	})
}

// stream runs c while read consumes its output.
func (r *Repo) stream(ctx context.Context, c call, read func(*bufio.Reader) error) error {
	out, in := io.Pipe()
	c.stdout = in
	var process errgroup.Group
	process.Go(func() error {
		err := r.run(ctx, c)
		return errors.Join(err, in.CloseWithError(err))
	})
	if err := read(bufio.NewReaderSize(out, 64<<10)); err != nil {
		// Git's own error adds nothing: it is the closed pipe, or is in err already.
		_, _ = out.Close(), process.Wait()
		return err
	}
	_, err := io.Copy(io.Discard, out)
	return errors.Join(process.Wait(), err)
}

// Content returns the object that rev names, as in "COMMIT:path".
func (r *Repo) Content(ctx context.Context, kind, rev string) (string, error) {
	return r.outputUpTo(ctx, 16*maxOutput, command("cat-file", kind, rev))
}

// Existing returns those of names that the repository has.
func (r *Repo) Existing(ctx context.Context, names []OID) ([]OID, error) {
	if len(names) == 0 {
		return nil, nil
	}
	out, err := r.output(ctx, command("cat-file", "--batch-check=%(objectname)").input(joined(names, "\n")))
	var found []OID
	for _, line := range records(out, "\n") {
		if name, ok := ParseOID(line); ok {
			found = append(found, name)
		}
	}
	return found, err
}

// CanLend reports whether to can fetch the whole history of r: both have one object format, and r is neither shallow nor partial.
func (r *Repo) CanLend(to *Repo) bool {
	return r.SHA256 == to.SHA256 && !exists(r.shared("shallow")) && !r.Partial()
}

// Partial reports whether the repository's history may lack files that only its remote has.
func (r *Repo) Partial() bool {
	return slices.ContainsFunc(append(Alternates(r.Objects()), r.Objects()), func(objects string) bool {
		promised, _ := fs.Glob(os.DirFS(objects), "pack/*.promisor") // The pattern is valid.
		return len(promised) > 0
	})
}

// Shallow lists the commits whose parents a shallow clone lacks.
func (r *Repo) Shallow() ([]OID, error) {
	data, err := os.ReadFile(r.shared("shallow"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return text.Convert[OID](records(string(data), "\n")), err
}

// SetShallow cuts a new repository's history off at commits.
func (r *Repo) SetShallow(commits []OID) error {
	if len(commits) == 0 {
		return nil
	}
	return os.WriteFile(r.shared("shallow"), []byte(joined(commits, "\n")), 0o666)
}

// CheckHistory fails if an ancestor of commit is missing.
func (r *Repo) CheckHistory(ctx context.Context, commit OID) error {
	return r.run(ctx, command("rev-list", "--quiet", string(commit), "--"))
}

// Borrow copies a commit and its history from another repository on this
// machine. It changes no ref.
func (r *Repo) Borrow(ctx context.Context, from *Repo, commit OID) error {
	c := command("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc",
		"--no-prune", "--", string(from.GitDir), string(commit))
	c = c.withConfig("protocol.version=2", "protocol.file.allow=always", "fetch.fsckObjects=false", "fetch.writeCommitGraph=false")
	return r.run(ctx, c)
}

// ReadPack stores the objects of a pack.
func (r *Repo) ReadPack(ctx context.Context, pack io.Reader) error {
	c := command("index-pack", "--stdin").withTimeout(longTimeout)
	c.stdin = pack
	return r.run(ctx, c)
}

// MergeText merges the changes from base to theirs into ours. ok is false if
// they conflict or are not text.
func (r *Repo) MergeText(ctx context.Context, ours, base, theirs string) (merged string, ok bool, err error) {
	err = withTempDir(func(dir string) error {
		args := []string{"merge-file", "--stdout", "--quiet"}
		for i, content := range []string{ours, base, theirs} {
			args = append(args, filepath.Join(dir, fmt.Sprint(i)))
			if err := os.WriteFile(args[len(args)-1], []byte(content), 0o600); err != nil {
				return err
			}
		}
		merged, err = r.output(ctx, command(args...))
		if _, conflicts := errors.AsType[*Error](err); conflicts {
			return nil
		}
		ok = err == nil
		return err
	})
	return merged, ok, err
}

// Peel returns the commits that the named objects lead to, without repeats. One that is missing or leads to none is left out.
func (r *Repo) Peel(ctx context.Context, names []OID) ([]OID, error) {
	var revs []OID
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if name != "" {
			revs = append(revs, name+"^{commit}")
		}
	}
	commits, err := r.Existing(ctx, revs)
	return slices.Compact(slices.Sorted(slices.Values(commits))), err
}

// Whole reports whether the repository has every object that tips reach.
func (r *Repo) Whole(ctx context.Context, tips []OID) (bool, error) {
	c := command("rev-list", "--objects", "--quiet", "--missing=allow-promisor", "--stdin").input(joined(tips, "\n"))
	err := r.run(ctx, c.withTimeout(longTimeout))
	if exitedWith(err, 128) {
		return false, nil
	}
	return err == nil, err
}

// CollectGarbage packs the repository, and deletes the objects that no ref reaches and that are older than before.
// It copies nothing from an alternate.
func (r *Repo) CollectGarbage(ctx context.Context, before time.Time) error {
	c := command("gc", "--quiet", "--prune="+before.Format(time.RFC3339)).withConfig("gc.writeCommitGraph=false", "repack.writeBitmaps=false")
	if r.Partial() {
		c = c.withConfig("remote.origin.promisor=true")
	}
	return r.run(ctx, c.withTimeout(longTimeout))
}

// DiskUsage is the room that the objects take which tips reach and not does not.
func (r *Repo) DiskUsage(ctx context.Context, tips, not []OID) (int64, error) {
	c, ok := Range{Tips: tips, Not: not}.call("rev-list", "--objects", "--disk-usage", "--missing=allow-any")
	if !ok {
		return 0, nil
	}
	out, err := r.line(ctx, c.withTimeout(longTimeout))
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(out, 10, 64)
}

// LacksParent reports whether the repository has a commit and not all of its parents. It looks past the end of a shallow history.
func (r *Repo) LacksParent(ctx context.Context, commit OID) (bool, error) {
	if found, err := r.Existing(ctx, []OID{commit}); err != nil || len(found) == 0 {
		return false, err
	}
	content, err := r.Content(ctx, "commit", string(commit))
	if err != nil {
		return false, err
	}
	var parents []OID
	header, _, _ := strings.Cut(content, "\n\n")
	for line := range strings.Lines(header) {
		if parent, ok := strings.CutPrefix(line, "parent "); ok {
			parents = append(parents, OID(strings.TrimSpace(parent)))
		}
	}
	found, err := r.Existing(ctx, parents)
	return len(found) < len(parents), err
}

// LooseCommits lists the commits that git has written since the given time and not packed, whether or not a ref reaches them.
func (r *Repo) LooseCommits(ctx context.Context, since time.Time) ([]Commit, error) {
	files, _ := fs.Glob(os.DirFS(r.Objects()), "??/*") // The pattern is valid.
	var names []OID
	for _, file := range files {
		name, ok := ParseOID(strings.Replace(file, "/", "", 1))
		if info, err := os.Stat(filepath.Join(r.Objects(), file)); ok && err == nil && info.ModTime().After(since) {
			names = append(names, name)
		}
	}
	// Git passes over the objects that are no commits.
	c, ok := Range{Tips: names}.call("rev-list", "--no-walk", "--no-commit-header", "--format=%H %s")
	if !ok {
		return nil, nil
	}
	out, err := r.output(ctx, c)
	return parseCommits(out), err
}
