package vault

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/disk"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/userdir"
)

// A vault's name follows from the path of its repository, so it is found even when .git is gone.
// The pointer in .git is what tells of a move or a copy.

func homeOf(commonDir string) (string, error) {
	return userdir.Path("vaults", userdir.NameFor(commonDir))
}

// attach gives a repository its vault. The pointer is written last, so a kill only makes the next command start over.
func attach(ctx context.Context, source *git.Repo) (v *Vault, err error) {
	dir, err := homeOf(string(source.CommonDir))
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(string(source.CommonDir), "HEAD")); err != nil {
		if v, err := At(dir); err == nil {
			return v, nil
		}
		return nil, git.ErrNotRepository
	}
	unlock, err := lockVaults(ctx, dir)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, unlock()) }()
	if v := pointedAt(source); v != nil {
		return v, nil
	}
	if err := bringAlong(source, dir); err != nil {
		return nil, err
	}
	if v, err = create(dir, source); err != nil {
		return nil, err
	}
	if err := v.takeOldRefs(ctx); err != nil {
		return nil, fmt.Errorf("move %s there: %w", git.Namespace, err)
	}
	if Identity(source) == "" {
		if err := writeOwn(source, identityFile, rand.Text()); err != nil {
			return nil, err
		}
	}
	return v, writeOwn(source, pointerFile, "gitdir: "+dir)
}

// lockVaults keeps other commands from making or renaming the vaults beside dir.
func lockVaults(ctx context.Context, dir string) (unlock func() error, err error) {
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(filepath.Dir(dir), ".lock"))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, errors.Join(context.Cause(ctx), err)
	}
	return lock.Unlock, nil
}

// bringAlong puts in dir the vault that a moved or copied repository had before. A copy gets a copy of it.
func bringAlong(source *git.Repo, dir string) error {
	former, err := At(pointerOf(source))
	if err != nil || !filepath.IsAbs(pointerOf(source)) || former.Dir() == dir {
		return nil //nolint:nilerr // There is nothing to bring.
	}
	if err := retire(dir); err != nil {
		return err
	}
	if former.Gone() {
		if err := followMove(former.Source, source); err != nil {
			return err
		}
		if err := os.Rename(former.Dir(), dir); !errors.Is(err, syscall.EXDEV) {
			return err
		}
	}
	draft := draftOf(dir)
	if err := errors.Join(os.RemoveAll(draft), linkTree(former.Dir(), draft)); err != nil {
		return err
	}
	return os.Rename(draft, dir)
}

func draftOf(dir string) string { return filepath.Join(filepath.Dir(dir), ".new-"+filepath.Base(dir)) }

// Gone reports whether the directory of the vault's repository no longer exists.
func (v *Vault) Gone() bool {
	_, err := os.Lstat(string(v.Source.Top))
	return errors.Is(err, fs.ErrNotExist)
}

// followMove tells belay's own worktrees, which have stayed where they were, where their project is now.
func followMove(from, to *git.Repo) error {
	linked, err := to.Linked()
	for _, worktree := range linked {
		pool := strings.TrimSuffix(filepath.Dir(string(worktree.Top)), "/"+userdir.Features)
		owner := userdir.Owner(pool)
		if _, gone := os.Lstat(string(worktree.Top)); owner == "" || gone != nil {
			continue
		}
		if proc.Within(owner, string(from.Top)) {
			err = errors.Join(err, userdir.Claim(pool, string(to.Top)+strings.TrimPrefix(owner, string(from.Top))))
		}
		err = errors.Join(err, worktree.Connect())
	}
	return err
}

// create opens the vault in dir for source. It makes a new one if there is none, or one of another object format.
func create(dir string, source *git.Repo) (*Vault, error) {
	old, err := At(dir)
	if err == nil && old.SHA256 == source.SHA256 {
		if err := writeJSON(old.File(sourceFile), source); err != nil {
			return nil, err
		}
		return At(dir)
	}
	draft := draftOf(dir)
	if err := errors.Join(retire(dir), os.RemoveAll(draft), os.Mkdir(draft, 0o700)); err != nil {
		return nil, err
	}
	if err := git.StandIn(draft, "../"+linkedDir, source.SHA256, nil); err != nil {
		return nil, err
	}
	// Git must not collect garbage here by itself, since it does not know all that is needed.
	settings := git.Config{{Key: "gc.auto", Value: "0"}, {Key: "maintenance.auto", Value: "false"}, {Key: "core.compression", Value: "1"}}
	if err := errors.Join(
		git.PrivateAt(draft, source.SHA256).Configure(settings),
		os.MkdirAll(filepath.Join(draft, linkedDir, "pack"), 0o700),
		writeJSON(filepath.Join(draft, sourceFile), source),
		disk.Sync(draft),
	); err != nil {
		return nil, err
	}
	if err := os.Rename(draft, dir); err != nil {
		return nil, err
	}
	return At(dir)
}

// retire renames the vault in dir, if there is one, so that another can take its place. It is still listed.
func retire(dir string) error {
	if err := os.Rename(dir, dir+"-"+time.Now().UTC().Format("20060102T150405.000")); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// StartAfresh comes before a new project. It keeps a repository that has never used belay from inheriting
// the vault of an earlier one at the same path.
func StartAfresh(ctx context.Context, repo *git.Repo) error {
	dir, err := homeOf(string(repo.CommonDir))
	if _, none := os.Lstat(dir); err != nil || none != nil || pointerOf(repo) != "" {
		return err
	}
	unlock, err := lockVaults(ctx, dir)
	if err != nil {
		return err
	}
	if pointerOf(repo) == "" {
		err = retire(dir)
	}
	return errors.Join(err, unlock())
}

// Remove deletes the repository's vault, or what is left of it. A kill leaves the vault whole, or under the name of a draft.
func Remove(ctx context.Context, repo *git.Repo) (err error) {
	dir := pointerOf(repo)
	if home, err := homeOf(string(repo.CommonDir)); err != nil || filepath.Base(dir) != filepath.Base(home) {
		return err
	}
	unlock, err := lockVaults(ctx, dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, unlock()) }()
	if err := os.RemoveAll(draftOf(dir)); err != nil || pointedAt(repo) == nil {
		return err
	}
	if err := os.Rename(dir, draftOf(dir)); err != nil {
		return err
	}
	crash.At(crash.VaultRenamed)
	return os.RemoveAll(draftOf(dir))
}

// Merged holds, in a submodule, a task's commit that the project's branch is about to refer to. It is no saved work, and stays there.
const Merged = git.Namespace + "merged/"

// takeOldRefs moves the snapshots that earlier versions kept in the repository. They are deleted there only once the vault has them.
func (v *Vault) takeOldRefs(ctx context.Context) error {
	old, err := v.Source.Refs(ctx, git.Namespace)
	old = slices.DeleteFunc(old, func(tip git.Tip) bool { return tip.Ref.Under(Merged) })
	if err != nil || len(old) == 0 {
		return err
	}
	if err := v.Sync(); err != nil {
		return err
	}
	has, _, err := v.AllRefs(ctx)
	if err != nil {
		return err
	}
	var copies, deletions []git.RefMove
	for _, tip := range old {
		// A ref that the vault has already was copied before a kill, and never moves.
		if has[tip.Ref] == "" {
			copies = append(copies, git.RefMove{Ref: tip.Ref, To: tip.OID})
		}
		if has[tip.Ref] == "" || has[tip.Ref] == tip.OID {
			deletions = append(deletions, git.RefMove{Ref: tip.Ref, From: tip.OID})
		}
	}
	if err := v.MoveRefs(ctx, copies, "belay: move"); err != nil {
		return err
	}
	if err := disk.Sync(v.Dir()); err != nil {
		return err
	}
	crash.At(crash.OldRefsCopied)
	err = v.Source.MoveRefs(ctx, deletions, "belay: move")
	crash.At(crash.OldRefsMoved)
	return err
}

// All returns every vault of the user's.
func All() (vaults []*Vault, err error) {
	root, err := userdir.Path("vaults")
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if !entry.IsDir() || strings.HasPrefix(entry.Name(), ".new-") {
			continue
		}
		v, openErr := At(filepath.Join(root, entry.Name()))
		if openErr == nil {
			vaults = append(vaults, v)
		}
		err = errors.Join(err, openErr)
	}
	return vaults, err
}

// Retired reports whether another repository has taken the place of the vault's own.
func (v *Vault) Retired() bool {
	return filepath.Base(v.Dir()) != userdir.NameFor(string(v.Source.CommonDir))
}

// around returns the vault of the nearest directory, from dir upwards, that has had a .git with a vault.
// It asks no git, so it works where that .git is gone. It returns nil at any other .git, and if there is none.
func around(dir string) (*Vault, error) {
	for ; ; dir = filepath.Dir(dir) {
		gitDir := filepath.Join(dir, ".git")
		home, err := homeOf(gitDir)
		if err != nil {
			return nil, err
		}
		if v, err := At(home); !errors.Is(err, fs.ErrNotExist) {
			return v, err
		}
		if _, err := os.Lstat(gitDir); err == nil || dir == filepath.Dir(dir) {
			return nil, nil
		}
	}
}

// Near returns the vault that keeps the work in dir, even if the .git there is gone or broken.
func Near(ctx context.Context, dir string) (*Vault, error) {
	former, err := around(dir)
	if err != nil {
		return nil, err
	}
	repo, err := git.Open(ctx, dir)
	if former != nil && (err != nil || repo.CommonDir != former.Source.CommonDir) {
		return former, nil //nolint:nilerr // The vault is wanted most when git cannot read the repository.
	} else if errors.Is(err, git.ErrNotRepository) {
		return nil, fault.Usage.Errorf("%s is not in a git repository, and belay has saved none here; see what it has with: belay vault list", text.Path(dir))
	} else if err != nil {
		return nil, err
	}
	return Of(ctx, repo)
}
