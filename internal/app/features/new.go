package features

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/executor/host"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/feature"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/workspace"
	"github.com/belay-run/belay/internal/worktree"
)

// New makes a feature from base, or from the current branch, with the
// project's settings as they are now. What its set-up prints goes to output.
func (h Handler) New(ctx context.Context, name, base string, titles []string, output io.Writer) (Feature, error) {
	settings, err := h.BeginChange(ctx)
	if err != nil {
		return Feature{}, err
	}
	located, checkout, err := feature.Locate(ctx, h.Home.Dir, text.Line(name, 200))
	f := Feature{Feature: located}
	for i := 0; i < len(titles) && err == nil; i++ {
		err = (&record.Task{Title: titles[i]}).Validate()
	}
	if err != nil {
		return f, err
	}
	if h.Home.Dir.Feature() != "" {
		return f, fault.Refused.Errorf("a feature has no features of its own; run this in %s", text.Path(h.Home.Dir.Family()))
	}
	making, cutOff, err := h.Home.Dir.LockNewFeature(ctx, f.Slug)
	if err != nil {
		return f, err
	}
	tag := proc.NewTag()
	ctx = proc.WithTag(ctx, tag)
	if err = making.TakeOver(ctx, tag); err == nil && cutOff {
		err = h.removeHalfMade(ctx, f)
	}
	if err != nil {
		return f, errors.Join(err, making.Unlock())
	}
	_, absent := os.Lstat(f.Worktree)
	f, err = h.makeFeature(ctx, checkout, f, base, titles, settings, output)
	if _, gone := os.Lstat(f.Worktree); err != nil && absent != nil && gone == nil {
		// What could not be undone, as on a full disk, is left as a kill leaves it.
		return f, errors.Join(err, making.Unlock())
	}
	return f, errors.Join(err, making.Remove())
}

// removeHalfMade clears away what a killed NewFeature left, unless that had finished.
func (h Handler) removeHalfMade(ctx context.Context, f Feature) error {
	var finished bool
	err := feature.Visit(ctx, h.Home.Dir, f.Slug, func(_ feature.Feature, own *home.Home) error {
		finished = own != nil
		return nil
	})
	if err == nil && !finished {
		_, err = h.Remove(ctx, f.Slug, false)
	}
	if fault.KindOf(err) == fault.NotFound {
		return nil
	}
	return err
}

// makeFeature makes the branch, the worktree and then the store, whose one transaction completes the feature.
func (h Handler) makeFeature(ctx context.Context, checkout *git.Repo, f Feature, base string, titles []string, settings *config.Config, output io.Writer) (Feature, error) {
	if _, err := os.Lstat(f.Worktree); err == nil {
		return f, fault.Refused.Errorf("the feature %s exists already; work in it with: belay -C %s run", f.Slug, text.Path(f.Path))
	}
	tip, err := h.featureStart(ctx, checkout, &f, base)
	if err == nil {
		err = claimBranch(ctx, checkout, f)
	}
	if err != nil {
		return f, err
	}
	err = checkout.CreateRef(ctx, git.BranchRef(f.Branch), tip)
	if err == nil {
		crash.At(crash.FeatureBranchMade)
		err = checkout.Administer(ctx, func(a git.Admin) error { return a.Add(ctx, f.Worktree, tip, f.lockReason()) })
	}
	if err != nil {
		return f, err
	}
	crash.At(crash.FeatureWorktreeAdded)
	if err = h.prepare(ctx, checkout, &f, tip, settings, output); err == nil {
		err = h.startFeature(ctx, f, titles)
	}
	if err != nil {
		ctx := context.WithoutCancel(ctx)
		_, undoErr := h.Remove(ctx, f.Slug, false)
		if undoErr == nil {
			_, undoErr = f.dropBranch(ctx, checkout)
		}
		return f, errors.Join(fmt.Errorf("the feature was not made: %w", err), undoErr)
	}
	f.State, f.Tasks = app.Idle, map[task.Status]int{task.Pending: len(titles)}
	return f, nil
}

// featureStart sets the feature's base, and returns the commit to start at.
func (h Handler) featureStart(ctx context.Context, checkout *git.Repo, f *Feature, base string) (tip git.OID, err error) {
	if f.Base = base; base == "" {
		if f.Base, err = workspace.Target(ctx, h.Home, checkout); err != nil {
			return "", err
		}
	}
	ref, err := checkout.FullName(ctx, f.Base)
	if err != nil || !ref.Under(git.Branches) && !ref.Under(git.Remotes) {
		return "", errors.Join(err, fault.Usage.Errorf("%q is no branch; see them with: git branch --all", f.Base))
	}
	if f.Base, f.From = ref.Short(), ref; ref.Under(git.Remotes) {
		_, f.Base, _ = strings.Cut(f.Base, "/")
	}
	if strings.HasPrefix(f.Base, task.BranchPrefix) {
		return "", fault.Usage.Errorf("%s is a task's branch, whose work is not finished; name another with: --base BRANCH", f.Base)
	}
	if tip, err = checkout.Resolve(ctx, string(ref)); err != nil {
		return "", err
	}
	kept, err := checkout.Resolve(ctx, string(git.BranchRef(f.Branch)))
	if kept == "" || kept == tip {
		return tip, err
	}
	f.Warnings = append(f.Warnings, "the branch "+f.Branch+" was there already, and the feature goes on from it")
	return kept, err
}

// claimBranch refuses a branch that another worktree has: commits in one would change the other's HEAD.
func claimBranch(ctx context.Context, checkout *git.Repo, f Feature) error {
	if _, err := feature.ForgetDeleted(ctx, checkout, f.Worktree); err != nil {
		return err
	}
	all, err := checkout.Worktrees(ctx)
	for _, w := range all {
		if w.Branch == git.BranchRef(f.Branch) {
			return fault.Refused.Errorf("%s is checked out in %s; switch to another branch there, or choose another name", f.Branch, text.Path(string(w.Path)))
		}
	}
	return err
}

func (h Handler) prepare(ctx context.Context, checkout *git.Repo, f *Feature, tip git.OID, settings *config.Config, output io.Writer) error {
	repo, err := worktree.Pool{Repo: checkout, Root: filepath.Dir(f.Worktree)}.Open(ctx, f.Worktree)
	if err != nil {
		return err
	}
	if err := repo.Fill(ctx); err != nil {
		return err
	}
	if err := repo.PointHead(ctx, f.Branch, tip); err != nil {
		return err
	}
	warnings, err := worktree.Prepare(ctx, checkout, repo, f.Path, !settings.Executor.AllowHost)
	if f.Warnings = append(f.Warnings, warnings...); err != nil {
		return err
	}
	if line := settings.Workspace.Setup; line != "" && settings.Executor.AllowHost {
		exit, err := host.Executor{}.Exec(ctx, executor.Command{Line: line, Project: f.Path, Dir: f.Path, Timeout: settings.Workspace.SetupTimeout}, output)
		if err != nil || !exit.Passed() {
			return errors.Join(err, fmt.Errorf("workspace.setup %s; correct it with: belay config set workspace.setup CMD", exit))
		}
	}
	gitConfig, err := repo.Config(ctx)
	if warning := worktree.MissingHooks(gitConfig, checkout, repo); warning != "" {
		f.Warnings = append(f.Warnings, warning)
	}
	if err != nil {
		return err
	}
	if err := worktree.MarkReady(f.Worktree); err != nil {
		return err
	}
	return statedir.Dir{Root: f.Path}.Protect(ctx, repo)
}

// startFeature gives a feature its own store and its own copy of the settings.
func (h Handler) startFeature(ctx context.Context, f Feature, titles []string) (err error) {
	dir := statedir.Dir{Root: f.Path}
	file, err := os.ReadFile(h.Home.Dir.Config())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	stored, err := store.Read(ctx, h.Home.Store, (*store.Tx).Settings)
	if err != nil {
		return err
	}
	own, err := home.Create(ctx, dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, own.Close()) }()
	crash.At(crash.FeatureStoreMade)
	delete(stored, app.ProposedBranch)
	stored[feature.NameKey], stored[feature.BaseKey], stored[feature.FromKey] = f.Name, f.Base, string(f.From)
	err = own.As(h.Actor).Update(ctx, func(tx *store.Tx) (err error) {
		for key, value := range stored {
			err = errors.Join(err, tx.SetSetting(key, value))
		}
		for _, title := range titles {
			err = errors.Join(err, tx.AddTask(&record.Task{Title: strings.TrimSpace(title), Priority: record.DefaultPriority}))
		}
		if err != nil {
			return err
		}
		return os.WriteFile(dir.Config(), file, 0o600)
	})
	crash.At(crash.FeatureRecorded)
	return err
}
