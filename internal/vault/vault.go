// Package vault keeps a repository's saved work outside it, in a bare repository in the user's state directory.
//
// A vault needs nothing of its repository. Before a ref is written, the repository's object files are
// hard-linked into the vault's directory linked/, which is an alternate of the vault's own objects.
package vault

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
)

// Vault is the bare repository. Its commands can read the objects of Source too.
type Vault struct {
	*git.Repo
	// Source is the main working tree of the repository whose work it keeps. That need not exist any more.
	Source *git.Repo
}

const (
	// pointerFile, in git's directory, leads to the vault. Git follows it as it follows a .git file.
	pointerFile = "vault"
	// identityFile, in git's directory, tells the repository from another that is made in its place.
	identityFile = "id"
	// sourceFile, in the vault, has Source as JSON.
	sourceFile = "source.json"
	// inside is the target of the pointer in a repository that is its own vault.
	inside = ".."
)

// Of returns the vault of a repository. On first use it makes one, or takes along that of the place
// from which the repository was moved or copied.
func Of(ctx context.Context, repo *git.Repo) (*Vault, error) {
	if repo.Private || pointerOf(repo) == inside {
		return &Vault{Repo: repo, Source: repo}, nil
	}
	if v := pointedAt(repo); v != nil {
		return v, nil
	}
	v, err := attach(ctx, repo.Main())
	if err != nil {
		return nil, fmt.Errorf("open the vault of %s: %w", text.Path(string(repo.Top)), err)
	}
	return v, nil
}

// Existing returns the repository's vault, or nil if it has none yet. It changes nothing.
func Existing(repo *git.Repo) *Vault { return pointedAt(repo) }

// KeepInside makes a repository its own vault. That is for one which belay has made and will delete, such as a sandbox's clone.
func KeepInside(repo *git.Repo) error { return writeOwn(repo, pointerFile, "gitdir: "+inside) }

// At opens the vault in dir.
func At(dir string) (*Vault, error) {
	v := &Vault{}
	if err := readJSON(filepath.Join(dir, sourceFile), &v.Source); err != nil {
		return nil, err
	}
	if v.Source == nil {
		return nil, fmt.Errorf("%s names no repository", filepath.Join(dir, sourceFile))
	}
	v.Repo = git.PrivateAt(dir, v.Source.SHA256)
	if _, err := os.Stat(v.Source.Objects()); err == nil {
		v.Alternate = text.Raw(v.Source.Objects())
	}
	return v, nil
}

// Dir is the vault's directory.
func (v *Vault) Dir() string { return string(v.GitDir) }

// File is the path of something in that directory.
func (v *Vault) File(names ...string) string {
	return filepath.Join(append([]string{v.Dir()}, names...)...)
}

// Place is the path of a project as the vault has it. One in the main working tree is relative, so that it survives a move.
func (v *Vault) Place(root string) text.Raw {
	if path, err := filepath.Rel(string(v.Source.Top), root); err == nil && filepath.IsLocal(path) {
		return text.Raw(path)
	}
	return text.Raw(root)
}

// Root undoes [Vault.Place].
func (v *Vault) Root(place text.Raw) string {
	if filepath.IsAbs(string(place)) {
		return string(place)
	}
	return v.Source.Path(place)
}

// TrashDir holds what an undo or a restore has moved out of the way.
func (v *Vault) TrashDir() string { return v.File("kept") }

func (v *Vault) isSource() bool { return v.Repo == v.Source }

// Import is [git.Repo.Import], after the vault has got the repository's objects.
func (v *Vault) Import(ctx context.Context, write func(*git.Importer) (git.Parent, error)) (commit git.OID, err error) {
	if err := v.Sync(); err != nil {
		return "", err
	}
	err = v.storing(func() (err error) {
		commit, err = v.Repo.Import(ctx, write)
		return err
	})
	return commit, err
}

// Borrow is [git.Repo.Borrow], and leaves nothing behind if it is stopped.
func (v *Vault) Borrow(ctx context.Context, from *git.Repo, commit git.OID) error {
	return v.storing(func() error { return v.Repo.Borrow(ctx, from, commit) })
}

// CreateRef is [git.Repo.CreateRef], after the vault has got the repository's objects.
func (v *Vault) CreateRef(ctx context.Context, ref git.Ref, commit git.OID) error {
	if err := v.Sync(); err != nil {
		return err
	}
	// Each task makes several refs, and mostly for a commit that is too new to be packed.
	if !v.isSource() && v.hasLoose(commit) {
		if made, err := v.CreateLooseRef(ref, commit); made {
			return err
		}
	}
	return v.Repo.CreateRef(ctx, ref, commit)
}

func (v *Vault) hasLoose(object git.OID) bool {
	name := string(object)
	return len(name) > 2 && (exists(v.File(linkedDir, name[:2], name[2:])) || exists(v.File("objects", name[:2], name[2:])))
}

// View returns repo, able to read what the vault has too. Nothing may be written through it,
// since git would leave out the objects that it finds in the vault.
func (v *Vault) View(repo *git.Repo) *git.Repo {
	view := *repo
	if !v.isSource() {
		view.Alternate = text.Raw(v.Objects())
	}
	return &view
}

// Give copies saved objects into a repository that lacks them, with all that they refer to.
func (v *Vault) Give(ctx context.Context, to *git.Repo, names ...git.OID) error {
	names = slices.DeleteFunc(slices.Clone(names), func(name git.OID) bool { return name == "" })
	if len(names) == 0 || to.Objects() == v.Objects() {
		return nil
	}
	// An object that no ref reaches may be there without its history, so having it proves nothing.
	refs, err := to.Refs(ctx)
	if err != nil {
		return err
	}
	shared, err := v.Existing(ctx, git.Listing{Refs: refs}.Under("refs/"))
	if err != nil {
		return err
	}
	return v.CopyTo(ctx, to, names, shared)
}

// Mend gives the repository again all that tips and its refs reach, if somebody has deleted object files that it needs.
func (v *Vault) Mend(ctx context.Context, tips []git.OID) error {
	if lost, err := v.Abandoned(); err != nil || !lost {
		return err
	}
	refs, err := v.Source.Refs(ctx)
	if err != nil {
		return err
	}
	tips = slices.DeleteFunc(slices.Concat(tips, git.Listing{Refs: refs}.Under("refs/")), func(tip git.OID) bool { return tip == "" })
	if whole, err := v.Source.Whole(ctx, tips); err != nil || whole {
		return err
	}
	return v.CopyTo(ctx, v.Source, tips, nil)
}

// Identity returns the random name that a repository's git directory got with its vault. It is "" for one that has none.
func Identity(repo *git.Repo) string { return readOwn(repo, identityFile) }

// Adopt gives a rebuilt git directory its old identity, and leads it to the vault.
func (v *Vault) Adopt(repo *git.Repo, identity string) error {
	return errors.Join(writeOwn(repo, identityFile, identity), writeOwn(repo, pointerFile, "gitdir: "+v.Dir()))
}

func pointerOf(repo *git.Repo) string {
	return strings.TrimPrefix(readOwn(repo, pointerFile), "gitdir: ")
}

// pointedAt returns the vault that repo points to, unless that is the one of another place.
func pointedAt(repo *git.Repo) *Vault {
	if dir := pointerOf(repo); filepath.IsAbs(dir) {
		if v, err := At(dir); err == nil && v.Source.CommonDir == repo.CommonDir {
			return v
		}
	}
	return nil
}

func readOwn(repo *git.Repo, name string) string {
	line, _ := os.ReadFile(repo.OwnFile(name)) // It is not there before the first use.
	return strings.TrimSuffix(string(line), "\n")
}

func writeOwn(repo *git.Repo, name, line string) error {
	if err := os.MkdirAll(repo.OwnFile(""), 0o777); err != nil {
		return err
	}
	return renameio.WriteFile(repo.OwnFile(name), []byte(line+"\n"), 0o666)
}

func readJSON[T any](file string, into *T) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("read %s: %w", file, err)
	}
	return nil
}

func writeJSON[T any](file string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(file, data, 0o600, renameio.WithTempDir(filepath.Dir(file)))
}

// Read decodes one of the vault's own files. It reports false if there is none.
func Read[T any](v *Vault, name string, into *T) (found bool, err error) {
	err = readJSON(v.File(name), into)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Write replaces one of the vault's own files in one step.
func Write[T any](v *Vault, name string, value T) error { return writeJSON(v.File(name), value) }
