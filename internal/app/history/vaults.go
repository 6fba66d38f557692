package history

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/repostate"
	"github.com/belay-run/belay/internal/retention"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
	"github.com/belay-run/belay/internal/work"
)

// Vault describes one vault.
type Vault struct {
	Path string `json:"path"`
	// Repository is where the repository is or, if Gone, where it was.
	Repository string `json:"repository"`
	Gone       bool   `json:"gone"`
	// Saved is the time of its latest state, and zero if it has none.
	Saved time.Time `json:"saved,omitzero"`
	Bytes int64     `json:"bytes"`
}

func isGone(v *vault.Vault) bool { return v.Retired() || !v.Source.Exists() }

// Vaults lists every vault of the user's.
func (Handler) Vaults() ([]Vault, error) {
	all, err := vault.All()
	list := []Vault{}
	for _, v := range all {
		latest, latestErr := repostate.Latest(v)
		weight, weighErr := v.Weigh()
		err = errors.Join(err, latestErr, weighErr)
		one := Vault{Path: v.Dir(), Repository: string(v.Source.Top), Gone: isGone(v), Bytes: weight.Bytes}
		if latest != nil {
			one.Saved = repostate.TimeOf(latest.Saved.Ref).UTC()
		}
		list = append(list, one)
	}
	return list, err
}

func refuseInTask() error {
	if os.Getenv(work.ProjectVariable) != "" {
		return fault.Refused.Errorf("a task cannot change the user's vaults")
	}
	return nil
}

// Prune prunes every vault by the settings of its project. It removes those whose repository has long been gone.
func (h Handler) Prune(ctx context.Context) ([]retention.Pruned, error) {
	if err := refuseInTask(); err != nil {
		return nil, err
	}
	all, err := vault.All()
	list := []retention.Pruned{}
	for _, v := range all {
		pruned, pruneErr := h.prune(ctx, v)
		if pruneErr != nil {
			err = errors.Join(err, fmt.Errorf("prune %s: %w", text.Path(v.Dir()), pruneErr))
			continue
		}
		list = append(list, pruned)
	}
	return list, err
}

func (h Handler) prune(ctx context.Context, v *vault.Vault) (pruned retention.Pruned, err error) {
	projects, err := home.Copies(v)
	if err != nil {
		return pruned, err
	}
	// Without a project, the user's own settings apply.
	file := ""
	if len(projects) > 0 {
		file = projects[0].Config(v)
	}
	settings, err := config.Load(file, nil)
	if err != nil {
		return pruned, err
	}
	limits := settings.Vault
	if expired, err := retention.Expired(ctx, v, limits); err != nil {
		return pruned, err
	} else if !expired {
		return retention.Prune(ctx, v, limits)
	}
	weight, err := v.Weigh()
	return retention.Pruned{Vault: v.Dir(), Before: weight.Bytes, Removed: true}, errors.Join(err, salvage.RemoveAll(v.Dir()))
}

// Restored is a repository that has been rebuilt.
type Restored struct {
	Path string `json:"path"`
	// From is where the repository was, and Saved when it was as it is now.
	From  string    `json:"from"`
	Saved time.Time `json:"saved"`
	// Projects are the roots of those that have their tasks and settings again.
	Projects []string `json:"projects"`
	// Unsaved are the ignored files that were past the vault's limits.
	Unsaved []text.Raw `json:"unsaved"`
	// Older says that the vault also has a repository which this one had replaced.
	Older bool `json:"has_replaced"`
	// Trash has the broken git directory that was in the way, if there was one.
	Trash string `json:"attic,omitempty"`
}

// Restore rebuilds a repository in dir as it was last saved. from, if given, is its vault or its former place.
// With replaced, it is the repository that was there before the latest one.
func (h Handler) Restore(ctx context.Context, dir, from string, replaced bool) (*Restored, error) {
	if err := refuseInTask(); err != nil {
		return nil, err
	}
	top := h.resolve(dir)
	v, err := h.findVault(ctx, top, from)
	if err != nil {
		return nil, err
	}
	if hasProjectAt(v, top) {
		top = string(v.Source.Top)
	}
	state, hasOlder, err := chooseState(ctx, v, replaced)
	if err != nil {
		return nil, err
	}
	if err := checkFree(ctx, top, v); err != nil {
		return nil, err
	}
	restored := &Restored{Path: top, From: string(state.Top), Saved: repostate.TimeOf(state.Saved.Ref).UTC(), Projects: []string{}, Older: hasOlder}
	trash := salvage.NewTrash(v.TrashDir())
	if err := os.MkdirAll(top, 0o777); err != nil {
		return nil, err
	}
	err = state.Rebuild(ctx, v, text.Raw(top), trash, func(v *vault.Vault) error {
		projects, err := home.Copies(v)
		for _, project := range projects {
			// One in another worktree has not gone with the repository.
			if root := v.Root(project.Place); !filepath.IsAbs(string(project.Place)) {
				err = errors.Join(err, project.Restore(ctx, statedir.Dir{Root: root}, v.Source))
				restored.Projects = append(restored.Projects, root)
			}
		}
		return err
	})
	if trash.Used() {
		restored.Trash = string(trash)
	}
	restored.Unsaved = state.Unsaved()
	return restored, err
}

// chooseState returns the latest state, unless that is of an empty repository which has replaced another.
func chooseState(ctx context.Context, v *vault.Vault, replaced bool) (state *repostate.State, hasOlder bool, err error) {
	latest, latestErr := repostate.Latest(v)
	older, olderErr := repostate.Replaced(ctx, v)
	switch err := errors.Join(latestErr, olderErr); {
	case err != nil:
		return nil, false, err
	case latest == nil || replaced && older == nil:
		return nil, false, fault.Refused.Errorf("the vault of %s has no such state of the whole repository", text.Path(string(v.Source.Top)))
	case older != nil && (replaced || len(latest.Refs) == 0):
		return older, false, nil
	}
	return latest, older != nil && older.Identity != latest.Identity, nil
}

// hasProjectAt reports whether dir is where the vault's repository had a project.
func hasProjectAt(v *vault.Vault, dir string) bool {
	projects, _ := home.Copies(v) // A copy that cannot be read is reported when it is restored.
	return slices.ContainsFunc(projects, func(c home.Copy) bool { return !filepath.IsAbs(string(c.Place)) && v.Root(c.Place) == dir })
}

// resolve returns the real path of something that need not exist.
func (h Handler) resolve(path string) string {
	if !filepath.IsAbs(path) {
		here, _ := filepath.Abs(h.Dir) // In a directory that has been deleted, a relative path finds nothing.
		path = filepath.Join(here, path)
	}
	_, end := git.Trail(path)
	return end
}

// findVault picks the vault that from names. Without from, it is that of top, else that of the present directory, else the only likely one.
func (h Handler) findVault(ctx context.Context, top, from string) (*vault.Vault, error) {
	all, err := vault.All()
	if err != nil {
		return nil, err
	}
	wanted := top
	if from != "" {
		wanted = h.resolve(from)
	}
	where := func(keep func(*vault.Vault) bool) []*vault.Vault {
		return slices.DeleteFunc(slices.Clone(all), func(v *vault.Vault) bool { return !keep(v) })
	}
	isNamed := func(v *vault.Vault) bool {
		return v.Dir() == wanted || !v.Retired() && (string(v.Source.Top) == wanted || hasProjectAt(v, wanted))
	}
	if named := where(isNamed); len(named) > 0 {
		return named[0], nil
	} else if from != "" {
		return nil, fault.NotFound.Errorf("belay has no vault for %s; see those that it has with: belay vault list", text.Path(wanted))
	}
	if repo, err := git.Open(ctx, h.Dir); err == nil && vault.Existing(repo) != nil {
		return vault.Existing(repo), nil
	}
	if gone := where(isGone); len(gone) == 1 {
		return gone[0], nil
	} else if len(all) == 1 {
		return all[0], nil
	}
	return nil, fault.NotFound.Errorf("belay has saved no repository at %s; see the vaults with: belay vault list, and name one with --from", text.Path(top))
}

// checkFree refuses a directory that has a working repository, or files that have nothing to do with the vault's.
func checkFree(ctx context.Context, top string, v *vault.Vault) error {
	if repo, err := git.Open(ctx, top); err == nil && string(repo.Top) == top {
		if repostate.HalfRebuilt(repo) {
			return nil
		} else if repo.Works(ctx) {
			return fault.Refused.Errorf("%s has a repository; name a new directory, or take back what an agent did there with: belay undo", text.Path(top))
		}
	}
	entries, _ := os.ReadDir(top) // It need not exist.
	isOurs := func(entry fs.DirEntry) bool {
		return entry.Name() == scan.StateDir || entry.Name() == ".git"+repostate.DraftSuffix
	}
	if len(entries) > 0 && top != string(v.Source.Top) && !slices.ContainsFunc(entries, isOurs) {
		return fault.Refused.Errorf("%s is not empty; name a new directory", text.Path(top))
	}
	return nil
}
