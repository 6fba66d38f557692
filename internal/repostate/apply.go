package repostate

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
)

// Items returns each path that differs from HEAD or is ignored, and the commits that an unfinished merge or rebase needs.
// No path ends in a slash.
func (c *Content) Items(ctx context.Context, v *vault.Vault) (items map[text.Raw]salvage.Item, loose []git.OID, err error) {
	items = map[text.Raw]salvage.Item{}
	for path, file := range c.Ignored {
		if file.Kind != Directory {
			items[path] = file.Item(path)
		}
	}
	manifest, err := salvage.Read(ctx, v.Repo, c.Snapshot)
	for _, item := range manifest.Items {
		items[text.Raw(strings.TrimSuffix(string(item.Path), "/"))] = item
	}
	return items, manifest.Loose, err
}

// Apply saves a working tree through door, and then carries out plan there.
func Apply(ctx context.Context, repo *git.Repo, plan salvage.Plan, door salvage.Door) (err error) {
	if len(plan.Steps) == 0 {
		return nil
	}
	opened, err := Open(ctx, repo, plan.Paths(), door)
	if err != nil {
		return err
	}
	return opened.Apply(ctx, plan)
}

// Open saves a working tree through door, on a ref that is pruned with the states, so that paths may be changed.
func Open(ctx context.Context, repo *git.Repo, paths []text.Raw, door salvage.Door) (_ *salvage.Opened, err error) {
	if door.State, err = scan.Read(ctx, repo, nil); err != nil {
		return nil, err
	}
	// Whatever is written over is saved, however large it is.
	door.MaxFile = cmp.Or(door.MaxFile, math.MaxInt64)
	door.Subject, door.On = "before files were put back", NewRef()
	door.Record = func(salvage.Snapshot, []salvage.Gap) error { return nil }
	return door.Open(ctx, paths)
}

// SetFlags gives paths their flags. It skips those that the index lacks.
func SetFlags(ctx context.Context, repo *git.Repo, flags map[text.Raw]git.Flags) error {
	indexed, err := repo.Indexed(ctx, slices.Collect(maps.Keys(flags)))
	alike := map[git.Flags][]text.Raw{}
	for _, path := range indexed {
		alike[flags[path]] = append(alike[flags[path]], path)
	}
	for these, paths := range alike {
		err = errors.Join(err, repo.SetFlags(ctx, paths, these))
	}
	return err
}

// CheckOutSubmodules fills those submodules among paths that are empty, and whose git directory the repository still has.
func CheckOutSubmodules(ctx context.Context, repo *git.Repo, paths []text.Raw) error {
	submodules, err := repo.Submodules(ctx)
	for _, submodule := range submodules {
		_, none := os.Stat(filepath.Join(string(repo.GitDir), "modules", submodule.Name, "HEAD"))
		if none == nil && slices.Contains(paths, submodule.Path) && scan.Fingerprint(repo, submodule.Path).Kind != scan.Repository {
			err = errors.Join(err, repo.CloneSubmodule(ctx, submodule, nil))
		}
	}
	return err
}
