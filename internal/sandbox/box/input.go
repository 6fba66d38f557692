package box

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// Load says what goes into a box. No other part of the history does.
type Load struct {
	// From has the objects. Checkout has the settings, hooks, submodules and LFS objects.
	From, Checkout *git.Repo
	// Base is checked out first. Snapshot, if set, is what the tree then becomes, on Branch.
	Base, Snapshot git.OID
	Branch         string
	Refs           []git.Tip
	Also           []git.OID
	// Remotes adds the remote-tracking refs.
	Remotes bool
	// Exclude has more lines for info/exclude.
	Exclude string
	// LFS, if set, takes new LFS objects in place of Checkout's store, and is searched too.
	LFS git.LFSStore
}

// WriteInput puts a load's objects where the sandbox can read them. It writes to neither repository.
func (b *Box) WriteInput(ctx context.Context, load Load) (*wire.Input, error) {
	input := &wire.Input{Snapshot: load.Snapshot, Branch: load.Branch}
	b.sinks, b.Sources = map[wire.Store]git.LFSStore{}, nil
	if b.Sent == nil {
		b.Sent = map[wire.Store][]git.OID{}
	}
	if !b.Loaded || b.Remote {
		// The base of a first commit's reproduction is made up, and only From has it.
		var tags []git.Tip
		known, err := load.Checkout.Existing(ctx, []git.OID{load.Base})
		if len(known) > 0 {
			tags, err = load.Checkout.TagsUpTo(ctx, load.Base)
		}
		if err != nil {
			return nil, err
		}
		load.Refs = slices.Concat(load.Refs, tags)
	}
	return input, b.writeRepo(ctx, input, "", load, 0)
}

func (b *Box) writeRepo(ctx context.Context, input *wire.Input, at text.Raw, load Load, depth int) error {
	if !slices.Contains(b.Stores, at) {
		b.Stores = append(b.Stores, at)
	}
	c := wire.Repo{Path: at, Store: wire.Store(slices.Index(b.Stores, at)), SHA256: load.From.SHA256, Head: load.Base, Refs: load.Refs}
	config, err := load.Checkout.Config(ctx)
	if err != nil {
		return err
	}
	if load.Remotes {
		tracking, err := load.Checkout.Refs(ctx, git.Remotes)
		if err != nil {
			return err
		}
		c.Refs = append(c.Refs, slices.DeleteFunc(tracking, func(tip git.Tip) bool { return strings.Contains(string(tip.Ref), "/belay/recovered/") })...)
	}
	trees := slices.Compact(slices.DeleteFunc(append([]git.OID{load.Base, load.Snapshot}, load.Also...), func(oid git.OID) bool { return oid == "" }))
	if err := b.send(ctx, load.From, c, trees); err != nil {
		return err
	}
	if err := b.describe(ctx, &c, load, config); err != nil {
		return err
	}
	if err := b.writeLFS(ctx, c.Store, load, config, trees); err != nil {
		return err
	}
	input.Repos = append(input.Repos, c)
	if _, err := os.Lstat(load.Checkout.Path(".gitmodules")); err != nil || depth == scan.MaxDepth {
		return nil //nolint:nilerr // It has no submodule to give.
	}
	return b.writeSubmodules(ctx, input, at, load, trees, depth)
}

// send adds the objects that the store lacks.
func (b *Box) send(ctx context.Context, from *git.Repo, c wire.Repo, tips []git.OID) error {
	tips = slices.Clone(tips)
	for _, tip := range c.Refs {
		tips = append(tips, tip.OID)
	}
	if b.Remote {
		b.Sources = append(b.Sources, Source{Store: c.Store, From: from, Tips: tips, lfs: map[git.LFSID]string{}})
		return nil
	}
	sent := map[git.OID]bool{}
	for _, oid := range b.Sent[c.Store] {
		sent[oid] = true
	}
	tips = slices.DeleteFunc(tips, func(oid git.OID) bool { return sent[oid] })
	if len(tips) == 0 {
		return nil
	}
	present, err := from.Existing(ctx, b.Sent[c.Store])
	if err == nil {
		err = from.Export(ctx, c.Store.In(b.Inbound(), "objects"), tips, present)
	}
	if err == nil {
		b.Sent[c.Store] = append(present, tips...)
	}
	return err
}

// writeSubmodules adds the submodules that the checkout has, each up to the commits that trees name.
func (b *Box) writeSubmodules(ctx context.Context, input *wire.Input, at text.Raw, load Load, trees []git.OID, depth int) error {
	named := map[text.Raw][]git.OID{}
	for i, commit := range trees {
		files, err := load.From.Tree(ctx, commit)
		if err != nil {
			return err
		}
		for name, object := range files {
			if object.Mode == git.ModeGitlink && (i == 0 || named[name] != nil) {
				named[name] = append(named[name], object.OID)
			}
		}
	}
	submodules, err := load.Checkout.Submodules(ctx)
	if err != nil {
		return err
	}
	outer := len(input.Repos) - 1
	for _, name := range slices.Sorted(maps.Keys(named)) {
		if scan.Fingerprint(load.Checkout, name).Kind != scan.Repository {
			continue
		}
		repo, err := scan.OpenNested(ctx, load.Checkout, name)
		var present []git.OID
		if err == nil {
			present, err = repo.Existing(ctx, named[name])
		}
		if err == nil && slices.Contains(present, named[name][0]) {
			inner := Load{From: repo, Checkout: repo, Base: present[0], Also: present[1:], Remotes: load.Remotes, LFS: load.LFS}
			err = b.writeRepo(ctx, input, text.Raw(path.Join(string(at), string(name))), inner, depth+1)
			if i := slices.IndexFunc(submodules, func(s git.Submodule) bool { return s.Path == name }); i >= 0 {
				key := "submodule." + submodules[i].Name
				input.Repos[outer].Config = append(input.Repos[outer].Config, git.Setting{Key: key + ".active", Value: "true"},
					git.Setting{Key: key + ".url", Value: path.Join(wire.Work, string(at), string(name))})
			}
		}
		if err != nil {
			return fmt.Errorf("the submodule %s: %w", text.Path(string(name)), err)
		}
	}
	return nil
}
