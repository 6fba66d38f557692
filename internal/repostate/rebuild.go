package repostate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/disk"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
)

// rebuildingFile is in a rebuilt git directory until its working trees are complete.
const rebuildingFile = "rebuilding"

// DraftSuffix ends the name of a git directory while it is being built.
const DraftSuffix = ".belay-new"

// HalfRebuilt reports whether a rebuild of repo was cut off.
func HalfRebuilt(repo *git.Repo) bool {
	_, err := os.Lstat(repo.OwnFile(rebuildingFile))
	return err == nil
}

// IsOf reports whether repo is the repository that the state was taken of, and not another in its place.
func (s *State) IsOf(repo *git.Repo) bool {
	return repo.Exists() && vault.Identity(repo) == s.Identity && !HalfRebuilt(repo)
}

// Rebuild makes the repository of the state at top, and writes the files that are missing there. It changes none that exists.
// A git directory that is in the way goes to the trash. The rebuild is complete once then has run, and can be repeated until then.
func (s *State) Rebuild(ctx context.Context, v *vault.Vault, top text.Raw, trash salvage.Trash, then func(*vault.Vault) error) error {
	repo, worktrees := v.Source, s.Worktrees
	if top != s.Top {
		gitDir := top + "/.git"
		repo = &git.Repo{Top: top, GitDir: gitDir, CommonDir: gitDir, SHA256: v.SHA256}
		s.moveTo(top)
		if worktrees[0].Name = ""; !v.Gone() {
			worktrees = worktrees[:1] // The others stay with the repository that still has them.
		}
	}
	draft := git.PrivateAt(string(repo.CommonDir)+DraftSuffix, v.SHA256)
	if err := s.buildGitDir(ctx, v, draft, worktrees); err != nil {
		return errors.Join(fmt.Errorf("rebuild %s: %w", text.Path(string(repo.CommonDir)), err), os.RemoveAll(string(draft.GitDir)))
	}
	if repo != v.Source {
		if err := draft.Unbare(ctx); err != nil {
			return err
		}
	}
	if err := disk.Sync(string(draft.GitDir)); err != nil {
		return err
	}
	crash.At(crash.GitDirBuilt)
	if _, err := os.Lstat(string(repo.CommonDir)); err == nil {
		if err := trash.Stow(string(repo.CommonDir)); err != nil {
			return err
		}
	}
	crash.At(crash.GitDirMovedAway)
	if err := os.Rename(string(draft.GitDir), string(repo.CommonDir)); err != nil {
		return err
	}
	crash.At(crash.GitDirInPlace)
	v, err := vault.Of(ctx, repo)
	if err != nil {
		return err
	}
	for _, w := range worktrees {
		if _, err := os.Lstat(string(w.Top)); err != nil && w.Content == nil {
			continue
		}
		if err := w.Rebuild(ctx, v, trash); err != nil {
			return fmt.Errorf("rebuild %s: %w", text.Path(string(w.Top)), err)
		}
	}
	if err := disk.Sync(string(repo.CommonDir)); err != nil {
		return err
	}
	crash.At(crash.FilesRestored)
	if err := then(v); err != nil {
		return err
	}
	return os.Remove(repo.OwnFile(rebuildingFile))
}

func (s *State) buildGitDir(ctx context.Context, v *vault.Vault, draft *git.Repo, worktrees []Worktree) error {
	dir := string(draft.GitDir)
	if err := salvage.RemoveAll(dir); err != nil {
		return err
	}
	if err := s.initLike(ctx, v, draft); err != nil {
		return err
	}
	tips, err := v.Existing(ctx, s.Tips())
	if err != nil {
		return err
	}
	if err := v.CopyTo(ctx, draft, tips, nil); err != nil {
		return err
	}
	if err := s.writeRefs(ctx, draft, tips); err != nil {
		return err
	}
	files := maps.Clone(s.GitFiles)
	maps.DeleteFunc(files, func(path text.Raw, _ File) bool {
		owner, _ := SplitGitFile(path)
		return !slices.ContainsFunc(worktrees, func(w Worktree) bool { return w.Name == owner }) && owner != ""
	})
	if err := errors.Join(v.GiveExtras(dir), files.Write(ctx, v, dir), v.Adopt(draft, s.Identity)); err != nil {
		return err
	}
	return os.WriteFile(draft.OwnFile(rebuildingFile), nil, 0o666)
}

// initLike makes draft an empty repository that stores its objects and refs as the state's did.
func (s *State) initLike(ctx context.Context, v *vault.Vault, draft *git.Repo) error {
	args := []string{"--bare", "--object-format=" + git.ObjectFormat(v.SHA256)}
	settings, err := ReadConfig(ctx, v, s.GitFiles["config"])
	if err != nil {
		return err
	}
	if storage := settings.Get("extensions.refstorage"); storage != "" {
		args = append(args, "--ref-format="+storage)
	}
	if err := git.Init(ctx, string(draft.GitDir), args...); err != nil {
		return err
	}
	shallow, err := v.Shallow()
	if err != nil {
		return err
	}
	return draft.SetShallow(shallow)
}

// ReadConfig parses a saved file of git's config.
func ReadConfig(ctx context.Context, v *vault.Vault, file File) (git.Config, error) {
	if file.Blob == "" || file.Kind != scan.Regular {
		return nil, nil
	}
	return v.BlobConfig(ctx, file.Blob)
}

// writeRefs gives draft the state's refs. tips are the objects that it has, sorted.
func (s *State) writeRefs(ctx context.Context, draft *git.Repo, tips []git.OID) error {
	var moves []git.RefMove
	for ref, tip := range s.Refs {
		if _, found := slices.BinarySearch(tips, tip); found {
			moves = append(moves, git.RefMove{Ref: ref, To: tip})
		}
	}
	err := draft.MoveRefs(ctx, moves, "restored by belay")
	for ref, target := range s.Symbolic {
		err = errors.Join(err, draft.PointRef(ctx, ref, target))
	}
	for _, stash := range slices.Backward(s.Stashes) {
		err = errors.Join(err, draft.StoreStash(ctx, stash))
	}
	return err
}

// Rebuild registers the working tree with the vault's repository, gives it its index, and writes the files that are missing.
func (w Worktree) Rebuild(ctx context.Context, v *vault.Vault, trash salvage.Trash) error {
	repo := v.Source.WorktreeNamed(w.Name, w.Top)
	// A copy of a repository must not take the worktrees of the original.
	if other := repo.LeadsTo(); other != "" && other != repo.Path(".git") && !repo.Connected() {
		return nil
	}
	if err := errors.Join(repo.Register(), connect(repo, trash), v.Give(ctx, repo, w.Head)); err != nil {
		return err
	}
	// A branch that is gone or has moved is for the caller to put back.
	branch := w.Branch.Short()
	if tip, err := v.Source.Resolve(ctx, string(w.Branch)); err != nil {
		return err
	} else if tip != w.Head {
		branch = ""
	}
	if branch != "" || w.Head != "" {
		if err := repo.PointHead(ctx, branch, w.Head); err != nil {
			return err
		}
	}
	if err := repo.ResetIndex(ctx, w.Head); err != nil || w.Content == nil {
		return err
	}
	return w.fill(ctx, v, repo, trash)
}

// connect writes a linked worktree's .git file. A repository that has been made in its place goes to the trash.
func connect(repo *git.Repo, trash salvage.Trash) error {
	if info, err := os.Lstat(repo.Path(".git")); err == nil && info.IsDir() && string(repo.GitDir) != repo.Path(".git") {
		if err := trash.In(repo.WorktreeName()).Stow(repo.Path(".git")); err != nil {
			return err
		}
	}
	return repo.Connect()
}

func (w Worktree) fill(ctx context.Context, v *vault.Vault, repo *git.Repo, trash salvage.Trash) error {
	items, loose, err := w.Items(ctx, v)
	if err != nil {
		return err
	}
	deleted, err := repo.Deleted(ctx)
	if err != nil {
		return err
	}
	deleted = slices.DeleteFunc(deleted, func(path text.Raw) bool {
		item, changed := items[path]
		return changed && item.Nested == nil || !isFree(repo, path)
	})
	if err := errors.Join(v.Give(ctx, repo, loose...), repo.CheckOut(ctx, deleted), CheckOutSubmodules(ctx, repo, deleted)); err != nil {
		return err
	}
	plan, err := salvage.NewPlan(ctx, repo, w.Head)
	if err != nil {
		return err
	}
	for path, item := range items {
		isNew := isFree(repo, path) || slices.Contains(deleted, path)
		plan.Set(item, !isNew || item.Unsaved() || item.File.Kind == scan.Absent)
	}
	if err := Apply(ctx, repo, plan, salvage.Door{Trash: trash}); err != nil {
		return err
	}
	return errors.Join(SetFlags(ctx, repo, w.Flags), repo.ApplySparse(ctx))
}

// isFree reports whether a file can be written at path without taking the place of anything.
func isFree(repo *git.Repo, path text.Raw) bool {
	_, err := os.Lstat(repo.Path(path))
	return errors.Is(err, fs.ErrNotExist)
}

// Unsaved lists the ignored files that were past the limits, and are missing now.
func (s *State) Unsaved() []text.Raw {
	paths := []text.Raw{}
	for _, w := range s.Worktrees {
		for path, file := range cmp.Or(w.Content, &Content{}).Ignored {
			if _, err := os.Lstat(filepath.Join(string(w.Top), string(path))); file.Blob == "" && err != nil {
				paths = append(paths, w.Top+"/"+path)
			}
		}
	}
	slices.Sort(paths)
	return paths
}
