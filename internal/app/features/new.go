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
	"github.com/belay-run/belay/internal/fence"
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
	if err != nil {
		return f, err
	}
	for _, title := range titles {
		if err := (&record.Task{Title: title}).Validate(); err != nil {
			return f, err
		}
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
	if _, err := os.Stat(f.Link); err == nil {
		err := fault.Refused.Errorf("the feature %s exists already; work in it with: belay -C %s run", f.Slug, text.Path(f.Path))
		return f, errors.Join(err, making.Remove())
	}
	f.Base = base
	err = h.create(ctx, checkout, &f, titles, settings, output)
	if _, statErr := os.Stat(f.Link); err != nil && statErr == nil {
		// The undo failed too, as on a full disk. The lock file stays, so the next try cleans up as after a kill.
		return f, errors.Join(err, making.Unlock())
	}
	return f, errors.Join(err, making.Remove())
}

// removeHalfMade removes what a killed New left, unless that had finished.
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

// create makes the branch, the worktree and then the store, whose one transaction completes the feature.
func (h Handler) create(ctx context.Context, checkout *git.Repo, f *Feature, titles []string, settings *config.Config, output io.Writer) error {
	tip, err := h.findStart(ctx, checkout, f)
	if err != nil {
		return err
	}
	if err := f.claimBranch(ctx, checkout); err != nil {
		return err
	}
	if err := checkout.CreateRef(ctx, git.BranchRef(f.Branch), tip); err != nil {
		return err
	}
	crash.At(crash.FeatureBranchMade)
	if err := f.MakeLink(h.Home.Dir); err != nil {
		return err
	}
	if err := checkout.Administer(ctx, func(a git.Admin) error { return a.Add(ctx, f.Worktree, tip, f.lockReason()) }); err != nil {
		return err
	}
	crash.At(crash.FeatureWorktreeAdded)
	if err = f.prepare(ctx, checkout, tip, settings, output); err == nil {
		err = h.createStore(ctx, f, titles)
	}
	if err != nil {
		ctx := context.WithoutCancel(ctx)
		_, undoErr := h.Remove(ctx, f.Slug, false)
		if undoErr == nil {
			_, undoErr = f.dropBranch(ctx, checkout)
		}
		return errors.Join(fmt.Errorf("the feature was not made: %w", err), undoErr)
	}
	f.State, f.Tasks = app.Idle, map[task.Status]int{task.Pending: len(titles)}
	return nil
}

// findStart sets the feature's base, and returns the commit to start at.
func (h Handler) findStart(ctx context.Context, checkout *git.Repo, f *Feature) (tip git.OID, err error) {
	if f.Base == "" {
		if f.Base, err = workspace.Target(ctx, h.Home, checkout); err != nil {
			return "", err
		}
	}
	ref, err := checkout.FullName(ctx, f.Base)
	if err != nil || !ref.Under(git.Branches) && !ref.Under(git.Remotes) {
		return "", errors.Join(err, fault.Usage.Errorf("%q is no branch; see them with: git branch --all", f.Base))
	}
	f.Base, f.From = ref.Short(), ref
	if ref.Under(git.Remotes) {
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
func (f Feature) claimBranch(ctx context.Context, checkout *git.Repo) error {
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

// prepare checks the feature's branch out in its worktree, and runs the set-up there.
func (f *Feature) prepare(ctx context.Context, checkout *git.Repo, tip git.OID, settings *config.Config, output io.Writer) error {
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
	warnings, err := worktree.Prepare(ctx, checkout, repo, f.Root, !settings.Executor.AllowHost)
	f.Warnings = append(f.Warnings, warnings...)
	if err != nil {
		return err
	}
	if line := settings.Workspace.Setup; line != "" && settings.Executor.AllowHost {
		setup := executor.Command{Line: line, Project: f.Root, Dir: f.Root, Timeout: settings.Workspace.SetupTimeout}
		fenced, err := fence.Open(ctx, statedir.Dir{Root: f.Root}, settings, checkout)
		if err != nil {
			return err
		}
		ctx, watch := fenced.Raise(ctx, fence.Use{Dir: f.Root, Repo: repo, Pushes: true})
		exit, err := host.Executor{}.Exec(ctx, setup, output)
		if err != nil || !exit.Passed() {
			return errors.Join(err, watch.AddTo(fmt.Errorf("workspace.setup %s; correct it with: belay config set workspace.setup CMD", exit)))
		}
	}
	gitConfig, err := repo.Config(ctx)
	if err != nil {
		return err
	}
	if warning := worktree.MissingHooks(gitConfig, checkout, repo); warning != "" {
		f.Warnings = append(f.Warnings, warning)
	}
	if err := worktree.MarkReady(f.Worktree); err != nil {
		return err
	}
	return statedir.Dir{Root: f.Root}.Protect(repo)
}

// createStore gives a feature its own store and its own copy of the settings.
func (h Handler) createStore(ctx context.Context, f *Feature, titles []string) (err error) {
	dir := statedir.Dir{Root: f.Root}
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
	err = own.As(h.Actor).Update(ctx, func(tx *store.Tx) error {
		for key, value := range stored {
			if err := tx.SetSetting(key, value); err != nil {
				return err
			}
		}
		for _, title := range titles {
			if err := tx.AddTask(&record.Task{Title: strings.TrimSpace(title), Priority: record.DefaultPriority}); err != nil {
				return err
			}
		}
		return os.WriteFile(dir.Config(), file, 0o600)
	})
	crash.At(crash.FeatureRecorded)
	return err
}
