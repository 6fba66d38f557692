package salvage

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
)

// nest snapshots a nested repository, and copies its objects to where the outer snapshot is, so that they outlive its directory.
func (t *taker) nest(ctx context.Context, path text.Raw, state *scan.State) *Nested {
	if state == nil {
		return nil
	}
	var snapshot Snapshot
	nested := &Nested{SHA256: state.Repo.SHA256}
	err := state.Repo.WithScratch(func(scratch *git.Repo) (err error) {
		snapshot, nested.Manifest, err = take(ctx, Request{
			State: state, Loose: AllStashes(state), Subject: t.Subject, MaxFile: t.MaxFile,
			into: &vault.Vault{Repo: scratch, Source: scratch}, refs: true,
		})
		switch nested.Commit = snapshot.Commit; {
		case err != nil || snapshot.Commit == "":
			return err
		case !state.Repo.CanLend(t.repo):
			return t.pack(ctx, nested, state.Repo, scratch)
		}
		if err = t.into.Borrow(ctx, scratch, snapshot.Commit); err == nil {
			t.parents = append(t.parents, snapshot.Commit)
		}
		return err
	})
	if err != nil {
		t.miss(path, err.Error())
		return nil
	}
	for _, gap := range snapshot.Missing {
		t.miss(name(path)+"/"+gap.Path, gap.Why)
	}
	return nested
}

// pack writes to a file what the snapshot in scratch has, and the remotes of repo lack.
func (t *taker) pack(ctx context.Context, nested *Nested, repo, scratch *git.Repo) error {
	remotes, err := repo.Refs(ctx, git.Remotes)
	if err != nil {
		return err
	}
	if nested.Shallow, err = repo.Shallow(); err != nil {
		return err
	}
	file, err := os.CreateTemp("", "belay-pack-")
	if err != nil {
		return err
	}
	// The file is used only through its handle, so a kill leaves nothing behind.
	if err := os.Remove(file.Name()); err != nil {
		return errors.Join(err, file.Close())
	}
	if err := scratch.Bundle(ctx, file, []git.OID{nested.Commit}, git.Listing{Refs: remotes}.Under(git.Remotes)); err != nil {
		return errors.Join(err, file.Close())
	}
	t.packs[nested] = file
	return nil
}

func (t *taker) storePacks(im *git.Importer) error {
	for nested, file := range t.packs {
		size, err := file.Seek(0, io.SeekEnd)
		if err != nil {
			return err
		}
		if nested.Pack, err = im.Blob(io.NewSectionReader(file, 0, size), size); err != nil {
			return err
		}
	}
	return nil
}

// keepCommittedSubmodules saves the unpushed submodule commits that git status no longer
// shows, because the outer repository has committed the gitlinks to them.
func (t *taker) keepCommittedSubmodules(ctx context.Context) error {
	if t.Since == nil {
		return nil
	}
	deltas, err := t.repo.Deltas(ctx, *t.Since, t.State.Head)
	if err != nil {
		return err
	}
	for _, delta := range deltas {
		_, listed := t.State.Find(delta.Path)
		if listed || delta.New.Mode != git.ModeGitlink || scan.Fingerprint(t.repo, delta.Path).Kind != scan.Repository {
			continue
		}
		state, err := unpublished(ctx, t.repo, delta)
		if err != nil {
			t.miss(delta.Path, err.Error())
		} else if state != nil {
			t.manifest.Items = append(t.manifest.Items, Item{
				Change: git.Change{Path: delta.Path, Code: "  ", Head: delta.New, Index: delta.New},
				File:   scan.File{Kind: scan.Repository, Hash: state.Digest()}, Nested: t.nest(ctx, delta.Path, state),
			})
		}
	}
	slices.SortFunc(t.manifest.Items, func(a, b Item) int { return strings.Compare(string(a.Path), string(b.Path)) })
	return nil
}

// unpublished scans a submodule, unless its remotes have its commit.
func unpublished(ctx context.Context, outer *git.Repo, link git.Delta) (*scan.State, error) {
	repo, err := scan.OpenNested(ctx, outer, link.Path)
	if err != nil {
		return nil, err
	}
	local, err := repo.Commits(ctx, git.Range{Tips: []git.OID{link.New.OID}, NotRemotes: true, Limit: 1})
	if err != nil || len(local) == 0 {
		return nil, err
	}
	return scan.Read(ctx, repo, nil)
}
