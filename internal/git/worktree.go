package git

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/text"
)

// The commands in this file overwrite what a user may want back. Call them only once that is saved.

// IndexEntry is what the index should hold at a path: an object, a conflict's
// stages, or nothing.
type IndexEntry struct {
	Path   text.Raw
	Object Object
	Stages [3]Object
}

// SetIndex replaces the index's entries at the given paths.
func (r *Repo) SetIndex(ctx context.Context, entries []IndexEntry) error {
	if len(entries) == 0 {
		return nil
	}
	var removals, additions strings.Builder
	for _, entry := range entries {
		fmt.Fprintf(&removals, "0 %s\t%s\x00", r.zero(), entry.Path)
		for stage, held := range append([]Object{entry.Object}, entry.Stages[:]...) {
			if held.Mode != "" {
				fmt.Fprintf(&additions, "%s %s %d\t%s\x00", held.Mode, held.OID, stage, entry.Path)
			}
		}
	}
	return r.whenFree(ctx, command("update-index", "--add", "--replace", "-z", "--index-info"), removals.String()+additions.String())
}

// CheckOut writes paths from the index, through the user's filters.
func (r *Repo) CheckOut(ctx context.Context, paths []text.Raw) error {
	if len(paths) == 0 {
		return nil
	}
	c := command("checkout-index", "--force", "--index", "-z", "--stdin").withEnv("GIT_NO_LAZY_FETCH=0")
	c.syncsFiles = true
	return r.whenFree(ctx, c, joined(paths, "\x00"))
}

// whenFree retries c while what it changes is locked, as by an editor or by the git of a belay that was just killed.
func (r *Repo) whenFree(ctx context.Context, c call, input string) error {
	const timeout = 3 * time.Second
	for deadline := time.Now().Add(timeout); ; time.Sleep(timeout / 60) {
		if err := r.run(ctx, c.input(input)); !Busy(err) || time.Now().After(deadline) {
			return err
		}
	}
}

// IntendToAdd is git add -N.
func (r *Repo) IntendToAdd(ctx context.Context, paths []text.Raw) error {
	if len(paths) == 0 {
		return nil
	}
	c := command("add", "--intent-to-add", "--force", "--sparse", "--pathspec-from-file=-", "--pathspec-file-nul")
	return r.run(ctx, c.input(joined(paths, "\x00")))
}

// PointHead puts HEAD on branch or, without one, detaches it at commit. It
// changes neither index nor files.
func (r *Repo) PointHead(ctx context.Context, branch string, commit OID) error {
	if branch != "" {
		return r.run(ctx, command("symbolic-ref", "-m", "belay: return", "HEAD", string(BranchRef(branch))))
	}
	return r.run(ctx, command("update-ref", "--no-deref", "-m", "belay: return", "HEAD", string(commit)))
}

// MoveHead puts HEAD on branch at commit or, without a branch, detaches it
// there, wherever either was. why goes into the reflog. It changes neither index nor files.
func (r *Repo) MoveHead(ctx context.Context, branch string, commit OID, why string) error {
	c := command("update-ref", "--no-deref", "-m", why, "HEAD", string(commit))
	if branch != "" {
		if err := r.PointHead(ctx, branch, commit); err != nil {
			return err
		}
		c = command("update-ref", "-m", why, "HEAD", string(commit))
	}
	return r.run(ctx, c)
}

// StoreStash puts a stash on top of the stash list.
func (r *Repo) StoreStash(ctx context.Context, stash Stash) error {
	return r.run(ctx, command("update-ref", "--create-reflog", "-m", cmp.Or(stash.Subject, "belay: return"), string(StashRef), string(stash.OID)))
}

// Resets reports whether giving up op moves HEAD and resets tracked files.
func (op Operation) Resets() bool { return op == "rebase" || op == "bisect" }

// GiveUp ends an unfinished operation. Unless op.Resets, it leaves index and
// files as they are.
func (r *Repo) GiveUp(ctx context.Context, op Operation) error {
	switch op {
	case "":
		return nil
	case "rebase":
		return r.run(ctx, command("rebase", "--abort"))
	case "bisect":
		return r.run(ctx, command("bisect", "reset"))
	}
	return r.run(ctx, command(string(op), "--quit"))
}

// Ignored lists the ignored files. A directory that is ignored as a whole
// stands for its content, and ends in a slash.
func (r *Repo) Ignored(ctx context.Context) ([]text.Raw, error) {
	out, err := r.output(ctx, command("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"))
	return text.Convert[text.Raw](records(out, "\x00")), err
}

// Files lists those that are tracked, and those that are neither tracked nor ignored.
func (r *Repo) Files(ctx context.Context) ([]text.Raw, error) {
	out, err := r.output(ctx, command("ls-files", "-z", "--cached", "--others", "--exclude-standard"))
	return text.Convert[text.Raw](records(out, "\x00")), err
}

// ResetIndex makes the index that of commit. It changes no file.
func (r *Repo) ResetIndex(ctx context.Context, commit OID) error {
	return r.whenFree(ctx, command("read-tree", "--no-sparse-checkout", r.orEmptyTree(commit)), "")
}

// Deleted lists the paths that the index has and the disk lacks.
func (r *Repo) Deleted(ctx context.Context) ([]text.Raw, error) {
	out, err := r.output(ctx, command("ls-files", "-z", "--deleted"))
	return slices.Compact(text.Convert[text.Raw](records(out, "\x00"))), err
}

// SetFlags gives each of paths, which must be in the index, exactly these flags.
func (r *Repo) SetFlags(ctx context.Context, paths []text.Raw, flags Flags) error {
	// Given both options at once, git obeys only one.
	for option, on := range map[string]bool{"assume-unchanged": flags.AssumeUnchanged, "skip-worktree": flags.SkipWorktree} {
		if !on {
			option = "no-" + option
		}
		if err := r.whenFree(ctx, command("update-index", "--"+option, "-z", "--stdin"), joined(paths, "\x00")); err != nil {
			return err
		}
	}
	return nil
}

// Indexed returns those of paths that the index has without a conflict.
func (r *Repo) Indexed(ctx context.Context, paths []text.Raw) (indexed []text.Raw, err error) {
	if len(paths) == 0 {
		return nil, nil
	}
	out, err := r.output(ctx, command("ls-files", "-z", "--stage"))
	wanted := slices.Sorted(slices.Values(paths))
	for _, record := range records(out, "\x00") {
		about, path, _ := strings.Cut(record, "\t")
		if _, found := slices.BinarySearch(wanted, text.Raw(path)); found && strings.HasSuffix(about, " 0") {
			indexed = append(indexed, text.Raw(path))
		}
	}
	return indexed, err
}

// ApplySparse removes and writes files so that a sparse checkout matches its patterns. It does nothing in any other.
func (r *Repo) ApplySparse(ctx context.Context) error {
	if config, err := r.Config(ctx); err != nil || !config.Bool("core.sparsecheckout", false) {
		return err
	}
	return r.run(ctx, checkout("sparse-checkout", "reapply"))
}

// EndSparse writes the files that a sparse checkout has left out, and switches that off.
func (r *Repo) EndSparse(ctx context.Context) error {
	return r.run(ctx, checkout("sparse-checkout", "disable"))
}

// BlobAt is the name of the blob that git add would make of a file, through the user's filters.
func (r *Repo) BlobAt(ctx context.Context, path text.Raw) (OID, error) {
	name, err := r.line(ctx, command("hash-object", "--", string(path)))
	return OID(name), err
}
