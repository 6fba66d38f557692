package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/belay-run/belay/internal/archive"
	"github.com/belay-run/belay/internal/fleet"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/text"
)

// fill puts the job's objects and files into a new box, with those of the checkpoint that it resumes from.
func (j *jobRun) fill(ctx context.Context, slot *slot) error {
	for _, each := range []struct {
		ref fleet.Ref
		dir string
	}{
		{j.job.Inbound, j.box.Inbound()}, {j.job.Included, j.box.Work()},
		{j.archives.Home, j.box.Home()}, {j.archives.Hold, j.box.Private()},
	} {
		if err := j.store.Read(ctx, each.ref, func(r io.Reader) error { return archive.Unpack(r, each.dir) }); err != nil {
			return err
		}
	}
	if ref := j.archives.Ignored; ref != (fleet.Ref{}) {
		if err := j.store.Download(ctx, ref, filepath.Join(j.box.Inbound(), wire.IgnoredFiles)); err != nil {
			return err
		}
	}
	if j.job.Reproduces {
		if err := os.MkdirAll(slot.path(cacheDir), 0o700); err != nil {
			return err
		}
	}
	for i, objects := range j.job.Objects {
		repo, tips := j.cache.repos[i], objects.Tips
		var err error
		if i == 0 && j.from != nil {
			repo, tips, err = j.withCheckpoint(ctx, slot, repo, tips)
		}
		if err == nil {
			err = repo.Export(ctx, objects.Store.In(j.box.Inbound(), "objects"), tips, nil)
		}
		for _, id := range objects.LFS {
			err = errors.Join(err, j.box.LinkLFS(j.cache.lfs(), objects.Store, id))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// withCheckpoint returns a repository with the cache's objects and the checkpoint's. What a sandbox has made never enters the cache.
func (j *jobRun) withCheckpoint(ctx context.Context, slot *slot, cached *git.Repo, tips []git.OID) (*git.Repo, []git.OID, error) {
	repo, err := git.Borrower(ctx, slot.path("checkpoint"), cached.Objects(), cached.SHA256, j.job.Input.Repos[0].Shallow)
	if err != nil {
		return nil, nil, err
	}
	for _, part := range j.from.Parts {
		if part.LFS == "" {
			err = j.store.Read(ctx, part.Data, func(pack io.Reader) error { return repo.ReadPack(ctx, pack) })
		} else if err = j.fetchLFS(ctx, part, part.Store.LFS(j.box.Inbound())); err == nil {
			// The sandbox never sends back an LFS object that it was given, so later checkpoints must list this one.
			j.add(part)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	if !j.from.Output.Snapshot.Sound() {
		return nil, nil, fmt.Errorf("the checkpoint names no snapshot: %w", fleet.ErrDamaged)
	}
	more, err := repo.Existing(ctx, append(j.from.Output.Commits(), j.from.Output.Snapshot))
	return repo, slices.Concat(tips, more), err
}

// pack replaces one of the archives. If the files cannot be packed, the old archive stays, and a note says so.
func (j *jobRun) pack(ref *fleet.Ref, what, dir string, limit int64, paths ...string) (packed bool, err error) {
	fresh, err := j.store.Put(j.noCancel, fleet.Label{Kind: fleet.DataBlob}, func(w io.Writer) error { return archive.Pack(w, dir, limit, paths...) })
	if err == nil {
		*ref = fresh
		return true, nil
	} else if errors.Is(err, fleet.ErrStore) {
		return false, err
	}
	if note := what + " could not travel with the task: " + err.Error(); !slices.Contains(j.notes, note) {
		j.notes = append(j.notes, note)
	}
	return false, nil
}

func (j *jobRun) packState() error {
	_, homeErr := j.pack(&j.archives.Home, "the files in the agent's HOME", j.box.Home(), fleet.MaxHome, ".")
	_, holdErr := j.pack(&j.archives.Hold, "the held pushes", j.box.Private(), fleet.MaxHome, "hold/pushes.jsonl")
	return errors.Join(homeErr, holdErr)
}

// packIgnored adds more to the archive of ignored files, and reports whether they stay on the worker instead.
func (j *jobRun) packIgnored(more []text.Raw) (behind bool, err error) {
	all := slices.DeleteFunc(slices.Concat(j.archives.IgnoredPaths, more), func(at text.Raw) bool { return !filepath.IsLocal(string(at)) })
	all = slices.Compact(slices.Sorted(slices.Values(all)))
	if len(all) == 0 || j.job.Work == nil {
		return false, nil
	}
	packed, err := j.pack(&j.archives.Ignored, "the ignored files", j.box.Work(), j.job.Terms.Policy.Limits.MaxWriteBack(), text.Convert[string](all)...)
	if packed {
		j.archives.IgnoredPaths = all
	}
	return !packed, err
}
