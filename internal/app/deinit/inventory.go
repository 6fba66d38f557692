package deinit

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/engine/janitor"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/feature"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/userdir"
	"github.com/belay-run/belay/internal/worktree"
)

// inventory is all that a project and its features have added.
type inventory struct {
	dir statedir.Dir
	// checkout is nil for a project that is in no repository. Otherwise it is the first of repos.
	checkout  *git.Repo
	repos     []*repository
	claims    claims
	features  []feature.Feature
	worktrees []string
	// files are those that only the state directory has, relative to it.
	files []string
	// exclude is the project's line in info/exclude, if no other project needs it.
	exclude string
	// work describes what exists nowhere else, and kept what has to stay.
	work, kept []string
}

// takeInventory reads the project. It adds to known, which remembers the refs of features that are gone.
func (h Handler) takeInventory(ctx context.Context, known claims) (s *inventory, err error) {
	s = &inventory{dir: h.Home.Dir, claims: known, work: []string{}, kept: []string{}}
	if s.checkout, err = h.Home.Dir.Repo(ctx); err != nil {
		return nil, err
	}
	repos, err := h.Home.Repos(ctx)
	if err != nil {
		return nil, err
	}
	for _, repo := range repos {
		if err := s.addRepo(ctx, repo, nil); err != nil {
			return nil, err
		}
	}
	if err := s.addProject(ctx, h.Home); err != nil {
		return nil, err
	}
	if s.checkout != nil {
		if err := s.addCheckout(ctx, h.Home); err != nil {
			return nil, err
		}
	}
	for _, r := range s.repos {
		if err := s.chooseRefs(ctx, r); err != nil {
			return nil, err
		}
	}
	return s, s.addFiles()
}

// addProject adds the refs and the task worktrees of a project or a feature.
func (s *inventory) addProject(ctx context.Context, h *home.Home) error {
	for _, r := range s.repos {
		if err := s.claims.add(ctx, h.Store, r.tips); err != nil {
			return err
		}
	}
	if s.checkout == nil {
		return nil
	}
	sweep, err := janitor.NewSweep(ctx, h)
	if err != nil {
		return err
	}
	pool, slots, err := sweep.Slots(ctx)
	for _, slot := range slots {
		if slot.Locked && slot.Task == 0 {
			return fault.Refused.Errorf("somebody has locked the worktree %s; free it with: git worktree unlock %[1]s", text.Path(string(slot.Path)))
		}
		if err := s.addWorktree(ctx, pool, string(slot.Path), sweep.Settings.Workspace.Caches); err != nil {
			return err
		}
	}
	return err
}

// addCheckout adds the features, and the line in info/exclude.
func (s *inventory) addCheckout(ctx context.Context, h *home.Home) error {
	settings, err := h.Config(ctx)
	if err != nil {
		return err
	}
	err = feature.Each(ctx, h.Dir, func(f feature.Feature, own *home.Home) error {
		s.features = append(s.features, f)
		s.claims[git.BranchRef(f.Branch)] = needed
		if own != nil {
			if err := mustBeIdle(own.Dir); err != nil {
				return err
			}
			if err := s.addProject(ctx, own); err != nil {
				return err
			}
		}
		return s.addWorktree(ctx, worktree.Pool{Repo: s.checkout}, f.Worktree, settings.Workspace.Caches)
	})
	if err != nil {
		return err
	}
	for _, w := range s.repos[0].worktrees {
		path := string(w.Path)
		if !policy.Within(path, h.Dir.Path()) || slices.Contains(s.worktrees, path) {
			continue
		}
		if _, err := os.Lstat(path); err == nil {
			return fault.Refused.Errorf("the worktree %s is not belay's; move it out with: git worktree move %[1]s DIR", text.Path(path))
		}
		s.worktrees = append(s.worktrees, path)
	}
	prefix, err := s.checkout.Prefix(h.Dir.Root)
	line := git.IgnoreLine(prefix + scan.StateDir + "/")
	if users, listed := s.repos[0].excludes[line]; users > 0 {
		s.kept = append(s.kept, "the line "+text.Path(line)+" in info/exclude: a project in another worktree needs it")
	} else if listed {
		s.exclude = line
	}
	return err
}

func (s *inventory) addWorktree(ctx context.Context, pool worktree.Pool, path string, caches []string) error {
	s.worktrees = append(s.worktrees, path)
	has := func(what string) { s.work = append(s.work, what+" in "+text.Path(path)) }
	if b, err := box.Open(sandbox.BoxOf(path)); err != nil || b.Dirty || len(b.Missing)+len(b.IgnoredPaths) > 0 {
		has("files of the sandbox")
	}
	repo, err := pool.Open(ctx, path)
	if errors.Is(err, git.ErrNotRepository) {
		if _, err := os.Lstat(path); err == nil {
			has("files that git cannot read")
		}
		return nil
	} else if err != nil {
		return err
	}
	dirty, ignored, err := repo.Extras(ctx)
	if dirty {
		has("uncommitted changes")
	}
	if err == nil && len(ignored) > 0 {
		ignored, err = repo.Ignored(ctx)
	}
	ignored = slices.DeleteFunc(ignored, func(at text.Raw) bool { return strings.Contains("/"+string(at), "/"+scan.StateDir+"/") })
	if kept := (salvage.Scrub{Ignored: ignored, Since: worktree.ReadyAt(path), Caches: caches}).Keepsakes(repo); len(kept) > 0 {
		has("ignored files (" + text.Paths(text.Convert[string](kept), len(kept)) + ")")
	}
	return err
}

// addFiles adds the files in the trash, and stray files beside the worktrees.
func (s *inventory) addFiles() error {
	state := s.dir
	for _, root := range []string{state.TrashDir(), state.Path("worktrees"), state.Features()} {
		before := len(s.files)
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			name := strings.TrimPrefix(path, state.Path()+"/")
			switch {
			case errors.Is(err, fs.ErrNotExist):
			case err != nil:
				return err
			case entry.IsDir() && slices.Contains(s.worktrees, strings.TrimSuffix(path, sandbox.BoxOf(""))):
				return filepath.SkipDir
			case !entry.Type().IsRegular() && entry.Type() != fs.ModeSymlink || isFeatureState(name):
			case entry.Type() == fs.ModeSymlink && filepath.Dir(path) == state.Features():
			case root == state.TrashDir() || filepath.Dir(path) != root || !slices.Contains([]string{".idle", ".ready"}, filepath.Ext(path)):
				s.files = append(s.files, name)
			}
			return nil
		})
		if err != nil {
			return err
		}
		if found := s.files[before:]; len(found) > 0 {
			s.work = append(s.work, text.Count(len(found), "file")+" in "+text.Path(state.Path())+": "+text.Paths(found, len(found)))
		}
	}
	return nil
}

// isFeatureState reports whether name is the store, the settings or a transcript that a removed feature left in the trash.
func isFeatureState(name string) bool {
	_, below, found := strings.Cut(name, "/"+scan.StateDir+"/")
	return found && !strings.HasPrefix(below, "artifacts/kept/") && !strings.HasPrefix(below, "worktrees/")
}

// clearWorktrees saves what the features and the task worktrees hold, and removes them.
func (h Handler) clearWorktrees(ctx context.Context, s *inventory, force bool) error {
	if s.checkout == nil {
		return nil
	}
	for _, f := range s.features {
		saved, err := h.RemoveFeature(ctx, f.Slug, force)
		if err != nil {
			return err
		}
		for _, ref := range saved {
			s.claims[ref] = needed
		}
	}
	if _, err := janitor.RemoveAll(ctx, h.Home, force); err != nil {
		return err
	}
	for _, path := range s.worktrees {
		if _, err := feature.ForgetDeleted(ctx, s.checkout, path); err != nil {
			return err
		}
		if err := userdir.Release(filepath.Dir(path)); err != nil {
			return err
		}
	}
	settings, err := h.Home.Config(ctx)
	if err != nil {
		return err
	}
	pool, err := h.Home.Pool(s.checkout, settings)
	own, ownErr := h.Home.Dir.Worktrees()
	if err = errors.Join(err, ownErr); err != nil {
		return err
	}
	return errors.Join(userdir.Release(pool.Root), userdir.Release(own))
}
