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

// fill gives a new box the job's objects and files, and those of the checkpoint that it goes on from.
func (p *piece) fill(ctx context.Context, slot *slot) error {
	for _, each := range []struct {
		ref fleet.Ref
		dir string
	}{
		{p.job.Inbound, p.box.Inbound()}, {p.job.Included, p.box.Work()},
		{p.luggage.Home, p.box.Home()}, {p.luggage.Hold, p.box.Private()},
	} {
		if err := p.shelf.Read(ctx, each.ref, func(r io.Reader) error { return archive.Unpack(r, each.dir) }); err != nil {
			return err
		}
	}
	if ref := p.luggage.Ignored; ref != (fleet.Ref{}) {
		if err := p.shelf.Download(ctx, ref, filepath.Join(p.box.Inbound(), wire.IgnoredFiles)); err != nil {
			return err
		}
	}
	if p.job.Reproduces {
		if err := os.MkdirAll(slot.path(cacheDir), 0o700); err != nil {
			return err
		}
	}
	for i, stock := range p.job.Stock {
		repo, tips := p.cache.repos[i], stock.Tips
		var err error
		if i == 0 && p.from != nil {
			repo, tips, err = p.withCheckpoint(ctx, slot, repo, tips)
		}
		if err == nil {
			err = repo.Export(ctx, stock.Store.In(p.box.Inbound(), "objects"), tips, nil)
		}
		for _, id := range stock.LFS {
			err = errors.Join(err, p.box.Lend(p.cache.lfs(), stock.Store, id))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// withCheckpoint is a repository that also has the checkpoint. What a sandbox has made never enters the cache.
func (p *piece) withCheckpoint(ctx context.Context, slot *slot, cached *git.Repo, tips []git.OID) (*git.Repo, []git.OID, error) {
	repo, err := git.Borrower(ctx, slot.path("checkpoint"), cached.Objects(), cached.SHA256, p.job.Cargo.Repos[0].Shallow)
	if err != nil {
		return nil, nil, err
	}
	for _, part := range p.from.Parts {
		if part.LFS == "" {
			err = p.shelf.Read(ctx, part.Data, func(pack io.Reader) error { return repo.ReadPack(ctx, pack) })
		} else if err = p.fetchLFS(ctx, part, part.Store.LFS(p.box.Inbound())); err == nil {
			// The sandbox ships no large file that it was given.
			p.add(part)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	if !p.from.Shipment.Snapshot.Sound() {
		return nil, nil, fmt.Errorf("the checkpoint names no snapshot: %w", fleet.ErrDamaged)
	}
	more, err := repo.Existing(ctx, append(p.from.Shipment.Commits(), p.from.Shipment.Snapshot))
	return repo, slices.Concat(tips, more), err
}

// pack replaces one archive of the luggage. If the files cannot be packed, the old one stays, and a note says so.
func (p *piece) pack(ref *fleet.Ref, what, dir string, limit int64, paths ...string) (packed bool, err error) {
	fresh, err := p.shelf.Put(p.steady, fleet.Label{Kind: fleet.DataBlob}, func(w io.Writer) error { return archive.Pack(w, dir, limit, paths...) })
	if err == nil {
		*ref = fresh
	} else if note := what + " could not travel with the task: " + err.Error(); !errors.Is(err, fleet.ErrStore) {
		if !slices.Contains(p.notes, note) {
			p.notes = append(p.notes, note)
		}
		return false, nil
	}
	return err == nil, err
}

func (p *piece) packState() error {
	_, homeErr := p.pack(&p.luggage.Home, "the files in the agent's HOME", p.box.Home(), fleet.MaxHome, ".")
	_, holdErr := p.pack(&p.luggage.Hold, "the held pushes", p.box.Private(), fleet.MaxHome, "hold/pushes.jsonl")
	return errors.Join(homeErr, holdErr)
}

// packIgnored adds more to the ignored files that travel, and reports whether they stay behind instead.
func (p *piece) packIgnored(more []text.Raw) (behind bool, err error) {
	all := slices.DeleteFunc(slices.Concat(p.luggage.Keepsakes, more), func(at text.Raw) bool { return !filepath.IsLocal(string(at)) })
	if all = slices.Compact(slices.Sorted(slices.Values(all))); len(all) == 0 || p.job.Work == nil {
		return false, nil
	}
	packed, err := p.pack(&p.luggage.Ignored, "the ignored files", p.box.Work(), p.job.Terms.Policy.Limits.MaxWriteBack(), text.Convert[string](all)...)
	if packed {
		p.luggage.Keepsakes = all
	}
	return !packed, err
}
