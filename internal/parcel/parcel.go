// Package parcel writes work into a git bundle that needs neither belay nor the
// repository that it came from.
package parcel

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
)

const (
	// saved starts the branch of a ref that was no branch.
	saved = "belay/saved/"
	// The commit on filesBranch has one file, archive. A tree could not hold a .git directory.
	filesBranch, archive = saved + "files", "files.tar"
	everyBranch          = "refs/heads/*:refs/heads/*"
)

// Parcel is work of one repository.
type Parcel struct {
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
// them from that file. It writes nothing to p.Repo.
func (p Parcel) Write(ctx context.Context, path string) (w Written, err error) {
	dir, err := os.MkdirTemp("", "belay-bundle-")
	if err != nil {
		return w, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	shallow, err := p.Repo.Shallow()
	if err != nil {
		return w, err
	}
	stage, err := git.Borrower(ctx, filepath.Join(dir, "stage"), p.Repo.Objects(), p.Repo.SHA256, shallow)
	if err != nil {
		return w, err
	}
	tips := slices.Clone(p.Tips)
	for i, tip := range tips {
		if name, own := strings.CutPrefix(string(tip.Ref), string(git.Namespace)); own {
			tips[i].Ref = git.BranchRef(saved + name)
		}
	}
	inRepo := "git -C " + text.ShellWord(string(p.Repo.Top))
	w = Written{Path: path, Restore: []string{inRepo + " fetch " + text.ShellWord(path) + " " + text.ShellWord(everyBranch)}}
	if len(p.Files) > 0 {
		commit, err := p.commitFiles(ctx, stage, filepath.Join(dir, archive))
		if err != nil {
			return w, err
		}
		tips = append(tips, git.Tip{Ref: git.BranchRef(filesBranch), OID: commit})
		w.Restore = append(w.Restore, fmt.Sprintf("mkdir belay-files && %s cat-file blob %s:%s | tar -xf - -C belay-files", inRepo, filesBranch, archive))
	}
	for _, tip := range tips {
		w.Branches = append(w.Branches, tip.Ref.Short())
	}
	made := filepath.Join(dir, "bundle")
	if err := stage.SetRefs(ctx, tips); err != nil {
		return w, err
	}
	if _, err := git.Do(ctx, string(stage.Top), "bundle", "create", "--quiet", made, "--branches"); err != nil {
		return w, err
	}
	if err := copyNew(made, path); err != nil {
		return w, err
	}
	if err := p.verify(ctx, filepath.Join(dir, "proof"), path, shallow, tips); err != nil {
		return w, errors.Join(fmt.Errorf("the bundle does not read back: %w", err), os.Remove(path))
	}
	return w, nil
}

func (p Parcel) verify(ctx context.Context, dir, path string, shallow []git.OID, tips []git.Tip) error {
	nothing := dir + "-objects"
	if err := os.Mkdir(nothing, 0o700); err != nil {
		return err
	}
	proof, err := git.Borrower(ctx, dir, nothing, p.Repo.SHA256, shallow)
	if err != nil {
		return err
	}
	if _, err := git.Do(ctx, dir, "fetch", "--quiet", "--no-auto-gc", path, everyBranch); err != nil {
		return err
	}
	got, err := proof.Refs(ctx, git.Branches)
	for _, tip := range tips {
		if err == nil && !slices.Contains(got, tip) {
			err = fmt.Errorf("it lacks %s", tip.Ref)
		}
	}
	return err
}

// copyNew returns once the copy is on disk. Only its owner may read it: ignored files hold secrets.
func copyNew(from, to string) error {
	f, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(pour(f, from), f.Sync(), f.Close()); err != nil {
		return errors.Join(err, os.Remove(to))
	}
	return nil
}

func pour(w io.Writer, path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(w, f)
	return errors.Join(err, f.Close())
}

func (p Parcel) commitFiles(ctx context.Context, stage *git.Repo, scratch string) (_ git.OID, err error) {
	f, err := os.Create(scratch)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	w := tar.NewWriter(f)
	for _, name := range p.Files {
		if err := p.pack(w, name); err != nil {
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
		return im.Commit("Files that git did not have", "", []git.Edit{{Path: archive, Object: git.Object{Mode: git.ModeFile, OID: blob}}}), nil
	})
}

func (p Parcel) pack(w *tar.Writer, name string) error {
	path, target := filepath.Join(p.Root, name), ""
	info, err := os.Lstat(path)
	if err == nil && info.Mode()&os.ModeSymlink != 0 {
		target, err = os.Readlink(path)
	}
	if err != nil {
		return err
	}
	header, err := tar.FileInfoHeader(info, target)
	if err != nil {
		return err
	}
	header.Name = name
	if err := w.WriteHeader(header); err != nil || !info.Mode().IsRegular() {
		return err
	}
	return pour(w, path)
}
