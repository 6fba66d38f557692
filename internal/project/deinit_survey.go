package project

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/worktree"
)

// survey is all that a project and its features have added.
type survey struct {
	// checkout is nil for a project that is in no repository. Otherwise it is the first of repos.
	checkout  *git.Repo
	repos     []*holding
	claims    claims
	features  []Feature
	worktrees []string
	// files are those that only the state directory has, relative to it.
	files []string
	// exclude is the project's line in info/exclude, if no other project needs it.
	exclude    string
	work, kept []string
}

// survey reads the project. It adds to known, which remembers the refs of features that are gone.
func (p *Project) survey(ctx context.Context, known claims) (s *survey, err error) {
	s = &survey{claims: known, work: []string{}, kept: []string{}}
	if s.checkout, err = p.home.Dir.Repo(ctx); err != nil {
		return nil, err
	}
	repos, err := p.home.Repos(ctx)
	for i := 0; i < len(repos) && err == nil; i++ {
		err = s.addRepo(ctx, p, repos[i], nil)
	}
	if err == nil && s.checkout != nil {
		s.features, err = p.Features(ctx)
	}
	if err == nil {
		err = s.addProject(ctx, p)
	}
	for _, f := range s.features {
		if err == nil && f.State != "" {
			err = p.inFeature(ctx, f.Slug, func(_ Feature, own *Project) error {
				if err := own.mustBeIdle(); err != nil {
					return err
				}
				return s.addProject(ctx, own)
			})
		}
		s.claims[git.BranchRef(f.Branch)] = needed
	}
	if err == nil && s.checkout != nil {
		err = s.addCheckout(ctx, p)
	}
	for i := 0; i < len(s.repos) && err == nil; i++ {
		err = s.sort(ctx, s.repos[i])
	}
	if err != nil {
		return nil, err
	}
	return s, s.addFiles(p)
}

// addProject adds the refs and the task worktrees of a project or a feature.
func (s *survey) addProject(ctx context.Context, p *Project) error {
	for _, r := range s.repos {
		if err := s.claims.add(ctx, p.home.Store, r.tips); err != nil {
			return err
		}
	}
	if s.checkout == nil {
		return nil
	}
	sweep, err := p.sweep(ctx)
	if err != nil {
		return err
	}
	pool, err := p.home.Pool(sweep.Checkout, sweep.Settings)
	if err != nil {
		return err
	}
	slots, err := pool.Slots(ctx)
	for i := 0; i < len(slots) && err == nil; i++ {
		path := string(slots[i].Path)
		if slots[i].Locked && slots[i].Task == 0 {
			return fault.Refused.Errorf("somebody has locked the worktree %s; free it with: git worktree unlock %[1]s", text.Path(path))
		}
		err = s.addWorktree(ctx, pool, path, sweep.Settings.Workspace.Caches)
	}
	return err
}

// addCheckout adds the features' own worktrees, and the line in info/exclude.
func (s *survey) addCheckout(ctx context.Context, p *Project) error {
	settings, err := p.Config(ctx)
	for i := 0; i < len(s.features) && err == nil; i++ {
		err = s.addWorktree(ctx, worktree.Pool{Repo: s.checkout}, s.features[i].worktree, settings.Workspace.Caches)
	}
	if err != nil {
		return err
	}
	for _, w := range s.repos[0].worktrees {
		if path := string(w.Path); !policy.Within(path, p.home.Dir.Path()) || slices.Contains(s.worktrees, path) {
			continue
		} else if _, err := os.Lstat(path); err == nil {
			return fault.Refused.Errorf("the worktree %s is not belay's; move it out with: git worktree move %[1]s DIR", text.Path(path))
		}
		s.worktrees = append(s.worktrees, string(w.Path))
	}
	prefix, err := s.checkout.Prefix(p.Root())
	line := git.IgnoreLine(prefix + scan.StateDir + "/")
	if users, listed := s.repos[0].excludes[line]; users > 0 {
		s.kept = append(s.kept, "the line "+text.Path(line)+" in info/exclude: a project in another worktree needs it")
	} else if listed {
		s.exclude = line
	}
	return err
}

func (s *survey) addWorktree(ctx context.Context, pool worktree.Pool, path string, caches []string) error {
	s.worktrees = append(s.worktrees, path)
	has := func(what string) { s.work = append(s.work, what+" in "+text.Path(path)) }
	if b, err := box.Open(sandbox.BoxOf(path)); err != nil || b.Dirty || len(b.Missing)+len(b.Keepsakes) > 0 {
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

// addFiles adds the attics, and whatever lies among the worktrees and is none.
func (s *survey) addFiles(p *Project) error {
	state := p.home.Dir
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
			case root == state.TrashDir() || filepath.Dir(path) != root || !slices.Contains([]string{".idle", ".ready"}, filepath.Ext(path)):
				s.files = append(s.files, name)
			}
			return nil
		})
		if err != nil {
			return err
		}
		if found := s.files[before:]; len(found) > 0 {
			s.work = append(s.work, fmt.Sprintf("%s in %s: %s", text.Count(len(found), "file"), text.Path(state.Path()), text.Paths(found, len(found))))
		}
	}
	return nil
}

// isFeatureState reports the store, settings and transcripts that a removed feature leaves in the attic.
func isFeatureState(name string) bool {
	_, below, found := strings.Cut(name, "/"+scan.StateDir+"/")
	return found && !strings.HasPrefix(below, "artifacts/kept/") && !strings.HasPrefix(below, "worktrees/")
}

// clearWorktrees saves what the features and the task worktrees hold, and removes them.
func (p *Project) clearWorktrees(ctx context.Context, s *survey, force bool) error {
	if s.checkout == nil {
		return nil
	}
	for _, f := range s.features {
		removed, err := p.RemoveFeature(ctx, f.Slug, force)
		if err != nil {
			return err
		}
		for _, ref := range removed.Saved {
			s.claims[ref] = needed
		}
	}
	sweep, err := p.sweep(ctx)
	if err != nil {
		return err
	}
	sweep.Idle, sweep.Kept, sweep.Force = true, true, force
	all, err := sweep.Do(ctx)
	for _, swept := range all {
		if !swept.Removed && err == nil {
			err = fault.Refused.Errorf("the worktree %s stays: %s", text.Path(swept.Path), swept.Why)
		}
	}
	for i := 0; i < len(s.worktrees) && err == nil; i++ {
		_, err = forgetDeleted(ctx, s.checkout, Feature{worktree: s.worktrees[i]})
		_ = os.Remove(filepath.Dir(s.worktrees[i])) // The pool's directory goes once it is empty.
	}
	if pool, poolErr := p.home.Pool(s.checkout, sweep.Settings); poolErr == nil {
		_ = os.Remove(pool.Root) // Likewise.
	}
	return err
}
