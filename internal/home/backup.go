package home

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/userdir"
	"github.com/belay-run/belay/internal/vault"
)

// projectsDir, in a vault, has a copy of the store and the settings of each project in the repository.
const (
	projectsDir = "projects"
	placeFile   = "place.json"
)

// Copy is a project as its vault has it.
type Copy struct {
	// Place is the project's path, as [vault.Vault.Place] gives it.
	Place text.Raw
	dir   string
}

// Store is the copy of the project's store.
func (c Copy) Store() string { return filepath.Join(c.dir, filepath.Base(statedir.Dir{}.Store())) }

// Config is the project's config.yaml or, if that is gone, the copy of it.
func (c Copy) Config(v *vault.Vault) string {
	own := statedir.Dir{Root: v.Root(c.Place)}.Config()
	if _, err := os.Stat(own); err == nil && !v.Retired() {
		return own
	}
	return filepath.Join(c.dir, filepath.Base(own))
}

func copyOf(v *vault.Vault, root string) Copy {
	place := v.Place(root)
	return Copy{place, v.File(projectsDir, userdir.NameFor(filepath.Join("project", string(place))))}
}

// Copies lists the projects that a vault has.
func Copies(v *vault.Vault) (copies []Copy, err error) {
	entries, err := os.ReadDir(v.File(projectsDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		c := Copy{dir: v.File(projectsDir, entry.Name())}
		found, readErr := vault.Read(v, filepath.Join(projectsDir, entry.Name(), placeFile), &c.Place)
		if err = errors.Join(err, readErr); found {
			copies = append(copies, c)
		}
	}
	return copies, err
}

// BackUp copies the project's store and settings to the vault.
func (h *Home) BackUp(ctx context.Context, v *vault.Vault) error {
	c := copyOf(v, h.Dir.Root)
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return err
	}
	err := h.Store.CopyTo(ctx, c.Store())
	for _, file := range []string{h.Dir.Config(), h.Dir.Sandbox()} {
		err = errors.Join(err, copySettings(file, filepath.Join(c.dir, filepath.Base(file))))
	}
	if _, none := os.Stat(filepath.Join(c.dir, placeFile)); err == nil && none != nil {
		err = vault.Write(v, filepath.Join(projectsDir, filepath.Base(c.dir), placeFile), c.Place)
	}
	if err != nil {
		return fmt.Errorf("copy the tasks and settings to the vault: %w", err)
	}
	h.changed.Store(false)
	return nil
}

// BackUpChanges is [Home.BackUp] at the end of a command. It leaves a large store to the next run.
func (h *Home) BackUpChanges(ctx context.Context) error {
	const largest = 16 << 20
	if info, err := os.Stat(h.Dir.Store()); !h.changed.Load() || err != nil || info.Size() > largest {
		return nil //nolint:nilerr // A project that was removed needs no copy.
	}
	repo, err := git.Open(ctx, h.Dir.Root)
	if err != nil || vault.Existing(repo) == nil {
		return nil //nolint:nilerr // There is no vault before the first run, nor outside a repository.
	}
	return h.BackUp(ctx, vault.Existing(repo))
}

// copySettings copies a file that may be missing, unless the copy is up to date.
func copySettings(from, to string) error {
	data, err := os.ReadFile(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if old, oldErr := os.ReadFile(to); err != nil || oldErr == nil && bytes.Equal(old, data) {
		return err
	}
	return renameio.WriteFile(to, data, 0o600)
}

// Restore makes the project in dir from its copy. It leaves a project alone that has a store.
func (c Copy) Restore(ctx context.Context, dir statedir.Dir, repo *git.Repo) error {
	if _, err := os.Stat(dir.Store()); err == nil {
		return nil
	}
	if err := dir.Protect(repo); err != nil {
		return err
	}
	for _, file := range []string{dir.Config(), dir.Sandbox()} {
		if err := copySettings(filepath.Join(c.dir, filepath.Base(file)), file); err != nil {
			return err
		}
	}
	return store.CreateFrom(ctx, c.Store(), dir.Store())
}

// DropCopy removes the project's copy from the vault.
func (h *Home) DropCopy(v *vault.Vault) error { return os.RemoveAll(copyOf(v, h.Dir.Root).dir) }
