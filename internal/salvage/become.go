package salvage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
)

// Become makes the index and the files those of a snapshot, then puts HEAD at
// its commit: on branch, or detached without one. why goes into the reflog.
func (o *Opened) Become(ctx context.Context, want Manifest, branch, why string) error {
	now := o.tree.state
	if now.Head != want.Head {
		if err := o.tree.from.Give(ctx, now.Repo, want.Head); err != nil {
			return err
		}
	}
	if now.Head != want.Head || len(now.Entries)+len(want.Items) > 0 {
		plan, err := planFor(ctx, now, want, now.Entries)
		if err != nil {
			return err
		}
		if err := o.Apply(ctx, plan); err != nil {
			return err
		}
	}
	if now.Head == want.Head && string(now.Branch) == branch {
		return nil
	}
	return now.Repo.MoveHead(ctx, branch, want.Head, why)
}

// planFor plans the changes that turn the tree now into the snapshot want, and that discard the edits in cleared.
func planFor(ctx context.Context, now *scan.State, want Manifest, cleared []scan.Entry) (Plan, error) {
	plan, err := NewPlan(ctx, now.Repo, want.Head)
	if err != nil {
		return Plan{}, err
	}
	moved, err := now.Repo.Deltas(ctx, now.Head, want.Head)
	for _, delta := range moved {
		plan.Reset(delta.Path)
	}
	for _, entry := range cleared {
		plan.Reset(entry.Path)
	}
	for _, saved := range want.Items {
		plan.Put(saved)
	}
	return plan, err
}

// Onto makes a snapshot of just m's items on top of head. Its history has none of the stashes and loose commits of m.
func Onto(ctx context.Context, repo *git.Repo, m Manifest, head git.OID) (git.OID, error) {
	if len(m.Items) == 0 {
		return head, nil
	}
	t := &taker{Request: Request{Subject: "uncommitted changes"}, manifest: Manifest{Format: manifestFormat, Head: head, Items: m.Items}}
	for _, item := range m.Items {
		if n := item.Nested; n != nil && n.Pack == "" && n.Commit != "" {
			t.parents = append(t.parents, n.Commit)
		}
	}
	return repo.Import(ctx, t.assemble)
}

// Vet refuses an untrusted manifest that Take cannot have written, since the names in it become git's arguments and input.
func (m Manifest) Vet() error {
	names := append([]git.OID{m.Head}, m.Loose...)
	sound := m.Branch == "" || git.BranchRef(string(m.Branch)).Plausible()
	for _, tip := range m.Refs {
		names = append(names, tip.OID)
		sound = sound && tip.Ref.Plausible() && (tip.Ref.Under(git.Branches) || tip.Ref.Under(git.Tags))
	}
	for _, stash := range m.Stashes {
		names = append(names, stash.OID)
	}
	for _, item := range m.Items {
		sound = sound && len(item.Code) == 2 && item.File.Perm == item.File.Perm.Perm() && !strings.ContainsRune(string(item.Path), 0)
		for _, object := range append([]git.Object{item.Head, item.Index, item.Saved}, item.Stages[:]...) {
			names = append(names, object.OID)
			sound = sound && slices.Contains([]git.Mode{"", git.ModeFile, git.ModeExecutable, git.ModeSymlink, git.ModeGitlink}, object.Mode)
		}
		if n := item.Nested; n != nil {
			names = append(append(names, n.Commit, n.Pack), n.Shallow...)
			sound = sound && n.Manifest.Vet() == nil
		}
	}
	if !sound || slices.ContainsFunc(names, func(name git.OID) bool { return !name.Sound() }) {
		return errors.New("the snapshot's manifest is malformed")
	}
	return nil
}

// VetPacks checks the nested repositories that an untrusted snapshot holds as packs, which
// fsck of repo sees only as blobs. It returns how much of room their objects leave.
func (m Manifest) VetPacks(ctx context.Context, repo *git.Repo, room int64) (left int64, err error) {
	for _, item := range m.Items {
		n := item.Nested
		if n == nil {
			continue
		}
		var size int64
		if n.Pack != "" {
			size, err = repo.VetPack(ctx, n.Pack, n.SHA256, room)
		}
		if err == nil {
			room, err = n.Manifest.VetPacks(ctx, repo, room-size)
		}
		if err != nil {
			return 0, fmt.Errorf("the repository in %q: %w", item.Path, err)
		}
	}
	return room, nil
}
