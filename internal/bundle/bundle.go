// Package bundle writes the git bundle in which belay deinit saves a project's work.
// The bundle can be read without belay, and without the repository that it came from.
package bundle

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/belay-run/belay/internal/disk"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
)

const (
	// savedPrefix starts the branch name that each of belay's own refs gets in the bundle.
	savedPrefix = "belay/saved/"
	// filesBranch holds Bundle.Files as one tar archive, since a git tree cannot hold a .git directory.
	filesBranch = savedPrefix + "files"
	archiveName = "files.tar"
	// everyBranch is the refspec that fetches a whole bundle.
	everyBranch = "refs/heads/*:refs/heads/*"
)

// Bundle is what goes into the bundle of one repository.
type Bundle struct {
	Repo *git.Repo
	Tips []git.Tip
	// Files are paths under Root that git does not have.
	Root  string
	Files []string
}

// Written is a bundle that has been read back.
type Written struct {
	Path     string   `json:"path"`
	Branches []string `json:"branches"`
	// Restore are the shell commands that get the work back.
	Restore []string `json:"restore"`
}

// Write makes a new file at the absolute path, with a branch for each tip and
// all of its history. It succeeds only once an empty repository has fetched
// them from that file. It writes nothing to b.Repo.
func (b Bundle) Write(ctx context.Context, path string) (w Written, err error) {
	dir, err := os.MkdirTemp("", "belay-bundle-")
	if err != nil {
		return w, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	shallow, err := b.Repo.Shallow()
	if err != nil {
		return w, err
	}
	stage, err := git.Borrower(ctx, filepath.Join(dir, "stage"), b.Repo.Objects(), b.Repo.SHA256, shallow)
	if err != nil {
		return w, err
	}
	if b.Repo.Alternate != "" {
		if err := stage.AddAlternate(string(b.Repo.Alternate)); err != nil {
			return w, err
		}
	}
	tips := asBranches(b.Tips)
	inRepo := "git -C " + text.ShellWord(string(b.Repo.Top))
	fetch := inRepo + " fetch " + text.ShellWord(path) + " " + text.ShellWord(everyBranch)
	w = Written{Path: path, Restore: []string{fetch}}
	if len(b.Files) > 0 {
		commit, err := b.commitFiles(ctx, stage, filepath.Join(dir, archiveName))
		if err != nil {
			return w, err
		}
		tips = append(tips, git.Tip{Ref: git.BranchRef(filesBranch), OID: commit})
		unpack := fmt.Sprintf("mkdir belay-files && %s cat-file blob %s:%s | tar -xf - -C belay-files", inRepo, filesBranch, archiveName)
		w.Restore = append(w.Restore, unpack)
	}
	for _, tip := range tips {
		w.Branches = append(w.Branches, tip.Ref.Short())
	}
	bundle := filepath.Join(dir, "bundle")
	if err := stage.SetRefs(ctx, tips); err != nil {
		return w, err
	}
	if _, err := git.Do(ctx, string(stage.Top), "bundle", "create", "--quiet", bundle, "--branches"); err != nil {
		return w, err
	}
	if err := copyNew(bundle, path); err != nil {
		return w, err
	}
	if err := b.verify(ctx, filepath.Join(dir, "verify"), path, shallow, tips); err != nil {
		return w, errors.Join(fmt.Errorf("the bundle does not read back: %w", err), os.Remove(path))
	}
	return w, nil
}

// asBranches returns a copy of tips in which belay's own refs are branches under savedPrefix.
func asBranches(tips []git.Tip) []git.Tip {
	tips = slices.Clone(tips)
	for i, tip := range tips {
		if name, own := strings.CutPrefix(string(tip.Ref), string(git.Namespace)); own {
			tips[i].Ref = git.BranchRef(savedPrefix + name)
		}
	}
	return tips
}

// verify fetches the bundle at path into an empty repository in dir, and checks that every tip arrived.
func (b Bundle) verify(ctx context.Context, dir, path string, shallow []git.OID, tips []git.Tip) error {
	noObjects := dir + "-objects"
	if err := os.Mkdir(noObjects, 0o700); err != nil {
		return err
	}
	repo, err := git.Borrower(ctx, dir, noObjects, b.Repo.SHA256, shallow)
	if err != nil {
		return err
	}
	if _, err := git.Do(ctx, dir, "fetch", "--quiet", "--no-auto-gc", path, everyBranch); err != nil {
		return err
	}
	fetched, err := repo.Refs(ctx, git.Branches)
	if err != nil {
		return err
	}
	for _, tip := range tips {
		if !slices.Contains(fetched, tip) {
			return fmt.Errorf("it lacks %s", tip.Ref)
		}
	}
	return nil
}

// copyNew copies a file to a path that must not exist, and returns once the copy is on disk.
// Only its owner may read the copy: ignored files hold secrets.
func copyNew(from, to string) (err error) {
	if _, err := os.Lstat(to); err == nil {
		return fmt.Errorf("%s: %w", to, fs.ErrExist)
	}
	// A kill must not leave half a bundle under the name of a whole one.
	f, err := renameio.NewPendingFile(to, renameio.WithPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Cleanup()) }()
	if err := copyFileTo(f, from); err != nil {
		return err
	}
	if err := f.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return disk.Sync(filepath.Dir(to))
}

func copyFileTo(w io.Writer, path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(w, f)
	return errors.Join(err, f.Close())
}

// commitFiles writes b.Files to an archive at archivePath, and makes a commit in stage that holds it.
func (b Bundle) commitFiles(ctx context.Context, stage *git.Repo, archivePath string) (_ git.OID, err error) {
	f, err := os.Create(archivePath)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	w := tar.NewWriter(f)
	for _, name := range b.Files {
		if err := b.addToArchive(w, name); err != nil {
			return "", err
		}
	}
	if err := w.Close(); err != nil {
		return "", err
	}
	size, err := f.Seek(0, io.SeekCurrent)
	if err != nil {
		return "", err
	}
	return stage.Import(ctx, func(im *git.Importer) (git.Parent, error) {
		blob, err := im.Blob(io.NewSectionReader(f, 0, size), size)
		if err != nil {
			return "", err
		}
		add := git.Edit{Path: archiveName, Object: git.Object{Mode: git.ModeFile, OID: blob}}
		return im.Commit("Files that git did not have", "", []git.Edit{add}), nil
	})
}

func (b Bundle) addToArchive(w *tar.Writer, name string) error {
	path := filepath.Join(b.Root, name)
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	var target string
	if info.Mode()&os.ModeSymlink != 0 {
		target, err = os.Readlink(path)
		if err != nil {
			return err
		}
	}
	header, err := tar.FileInfoHeader(info, target)
	if err != nil {
		return err
	}
	header.Name = name
	if err := w.WriteHeader(header); err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return nil
	}
	return copyFileTo(w, path)
}
