package salvage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/vault"
)

// applyNested restores the nested repository that item describes, HEAD included. Of that repository's branches, it moves only those in moves.
func (t tree) applyNested(ctx context.Context, item Item, moves []git.RefMove) error {
	want, at := item.Nested.Manifest, name(item.Path)
	repo, err := t.openNested(ctx, item)
	if err != nil {
		return err
	}
	now, err := scan.Read(ctx, repo, nil)
	if err != nil {
		return err
	}
	// Only edits that the outer snapshot holds may be cleared.
	before, _ := t.entry(at)
	unsaved := t.unsaved || before.Nested == nil
	var cleared []scan.Entry
	if !unsaved {
		cleared = before.Nested.Entries
	}
	plan, err := planFor(ctx, now, want, cleared)
	if err != nil {
		return err
	}
	inner := tree{state: now, trash: t.trash.In(at), from: &vault.Vault{Repo: repo, Source: repo}, unsaved: unsaved}
	if err := inner.apply(ctx, plan); err != nil {
		return err
	}
	if err := restoreRefs(ctx, now, want, moves); err != nil {
		return err
	}
	return restoreStashes(ctx, now, want)
}

// openNested opens the repository at the item's path, creating it if it is gone, and copies the snapshot's objects into it.
func (t tree) openNested(ctx context.Context, item Item) (*git.Repo, error) {
	outer, at, nested := t.state.Repo, name(item.Path), item.Nested
	if scan.Fingerprint(outer, at).Kind == scan.Repository {
		repo, err := scan.OpenNested(ctx, outer, at)
		if err != nil {
			return nil, err
		}
		return repo, nested.unpack(ctx, t.from, repo)
	}
	if err := t.makeRoom(ctx, at+"/.git"); err != nil {
		return nil, err
	}
	if _, err := git.Create(ctx, outer.Path(at), nested.SHA256); err != nil {
		return nil, err
	}
	repo, err := scan.OpenNested(ctx, outer, at)
	if err == nil {
		err = repo.SetShallow(nested.Shallow)
	}
	if err == nil {
		err = nested.unpack(ctx, t.from, repo)
	}
	if err != nil {
		// The empty repository would stand in the way of a clone.
		return nil, errors.Join(err, os.RemoveAll(outer.Path(at+"/.git")))
	}
	return repo, nil
}

// unpack copies the snapshot's objects from where the outer snapshot is.
func (n *Nested) unpack(ctx context.Context, from *vault.Vault, repo *git.Repo) error {
	switch {
	case n.Commit == "":
		return nil
	case n.Pack == "":
		return from.Give(ctx, repo, n.Commit)
	}
	err := from.EachObject(ctx, []git.OID{n.Pack}, func(_ int, _ int64, pack io.Reader) error { return repo.ReadPack(ctx, pack) })
	if err != nil {
		return err
	}
	if err := repo.CheckHistory(ctx, n.Commit); err != nil {
		return fmt.Errorf("only what its remote lacked was saved; clone it there again first: %w", err)
	}
	return nil
}

// restoreStashes brings back the stashes that are gone, oldest first.
func restoreStashes(ctx context.Context, now *scan.State, want Manifest) error {
	for _, stash := range slices.Backward(want.Stashes) {
		if slices.Contains(AllStashes(now), stash.OID) {
			continue
		}
		if err := now.Repo.StoreStash(ctx, stash); err != nil {
			return err
		}
	}
	return nil
}

// restoreRefs brings back the refs that are gone, makes the moves, and points HEAD.
func restoreRefs(ctx context.Context, now *scan.State, want Manifest, moves []git.RefMove) error {
	repo := now.Repo
	current, err := repo.CommitRefs(ctx)
	if err != nil {
		return err
	}
	tips := map[git.Ref]git.OID{}
	for _, tip := range current {
		tips[tip.Ref] = tip.OID
	}
	var named []git.OID
	for _, tip := range want.Refs {
		named = append(named, tip.OID)
	}
	for _, move := range moves {
		named = append(named, move.To)
	}
	// A tag may name a blob, which no commit of the snapshot keeps.
	existing, err := repo.Existing(ctx, named)
	if err != nil {
		return err
	}
	for _, tip := range want.Refs {
		if tips[tip.Ref] == "" && slices.Contains(existing, tip.OID) {
			tips[tip.Ref] = tip.OID
			err = errors.Join(err, repo.CreateRef(ctx, tip.Ref, tip.OID))
		}
	}
	moves = slices.DeleteFunc(slices.Clone(moves), func(move git.RefMove) bool {
		return tips[move.Ref] != move.From || !slices.Contains(existing, move.To)
	})
	for _, move := range moves {
		tips[move.Ref] = move.To
	}
	err = errors.Join(err, repo.MoveRefs(ctx, moves, "belay: return"))
	branch := string(want.Branch)
	if tips[git.BranchRef(branch)] != want.Head {
		branch = ""
	}
	headIsThere := now.Head == want.Head && len(moves) == 0
	if err != nil || branch == "" && (headIsThere || want.Head == "") {
		return err
	}
	return repo.PointHead(ctx, branch, want.Head)
}
