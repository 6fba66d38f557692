package deinit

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
	"github.com/belay-run/belay/internal/repostate"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/undo"
	"github.com/belay-run/belay/internal/vault"
)

// claims says, for each ref that a project's store knows as its own, how much it matters.
type claims map[git.Ref]claim

type claim int

const (
	unclaimed claim = iota
	// spent is a snapshot of a finished task. It counts as work only if it holds uncommitted changes that are now lost.
	spent
	needed
)

func (c claims) add(ctx context.Context, from *store.Store, tips []git.Tip) error {
	return from.View(ctx, func(tx *store.Tx) error {
		named, err := tx.NamedRefs()
		tasks, tasksErr := tx.Tasks()
		if err = errors.Join(err, tasksErr); err != nil {
			return err
		}
		for _, t := range tasks {
			named = append(named, t.Work.Saved, git.BranchRef(t.Work.Aside), git.BranchRef(t.Place.Branch))
			if t.Place.ForPullRequest != "" {
				named = append(named, git.BranchRef(t.Place.Target))
			}
		}
		for _, ref := range named {
			c[ref] = needed
		}
		for _, tip := range tips {
			attempt, err := tx.AttemptOf(tip.Ref)
			if err != nil {
				return err
			} else if attempt == nil {
				continue
			}
			t, err := tx.Task(attempt.TaskID)
			switch {
			case fault.KindOf(err) == fault.NotFound, err == nil && (t.Status.Finished() || t.Status == task.Undone):
				c[tip.Ref] = spent
			case err != nil:
				return err
			default:
				c[tip.Ref] = needed
			}
		}
		return nil
	})
}

// repository is what belay has in one repository.
type repository struct {
	// Repo can read what its vault has too.
	*git.Repo
	// vault is nil if the repository has none.
	vault     *vault.Vault
	tips      []git.Tip
	worktrees []git.Worktree
	// others are the other projects that use the repository, and excludes counts them by their line in info/exclude.
	others   []statedir.Dir
	excludes map[string]int
	// shared says that the vault has refs which may be those of a project that was not found.
	shared bool
	// toRemove are the project's refs, and unique those of them with work that no other ref has.
	toRemove, unique []git.Tip
	// now is the working tree, once it has been needed.
	now *scan.State
}

var (
	escaped = text.Pattern(`\\(.)`)
	// madeBranch leaves out a branch that a person has put under belay/.
	madeBranch = text.Pattern(`^refs/heads/belay/(task-\d+(-|$)|run-\d{8}-|feature/)`)
)

// addRepo adds a repository and its submodules. above are the other projects of those that contain it.
func (s *inventory) addRepo(ctx context.Context, repo *git.Repo, above []statedir.Dir) (err error) {
	r := &repository{Repo: repo, others: slices.Clone(above), excludes: map[string]int{}}
	if slices.ContainsFunc(s.repos, func(known *repository) bool { return known.CommonDir == repo.CommonDir }) {
		return nil
	}
	s.repos = append(s.repos, r)
	if err := r.readRefs(ctx, git.Namespace); err != nil {
		return err
	}
	// Listing worktrees creates a lock file under .git/belay, so it is skipped where there are none.
	if _, none := os.Stat(filepath.Join(string(repo.CommonDir), "worktrees")); none == nil {
		if r.worktrees, err = repo.Worktrees(ctx); err != nil {
			return err
		}
	}
	head, err := repo.Head(ctx)
	r.worktrees = append(r.worktrees, git.Worktree{Path: repo.Top, Head: head.OID, Branch: head.Ref})
	if err = errors.Join(err, r.findOthers(s.dir)); err != nil {
		return err
	}
	submodules, err := repo.Submodules(ctx)
	if err != nil {
		return err
	}
	for _, submodule := range submodules {
		if scan.Fingerprint(repo, submodule.Path).Kind != scan.Repository {
			continue
		}
		inner, err := scan.OpenNested(ctx, repo, submodule.Path)
		if err != nil {
			return err
		}
		if err := s.addRepo(ctx, inner, r.others); err != nil {
			return err
		}
	}
	return nil
}

// readRefs lists the repository's refs, and those of its vault that are under saved. The history that undo reads is no work of its own.
func (r *repository) readRefs(ctx context.Context, saved git.Ref) (err error) {
	if r.tips, err = r.Refs(ctx, saved, git.Branches, git.Tags, git.Remotes); err != nil {
		return err
	}
	if r.vault = vault.Existing(r.Repo); r.vault == nil {
		return nil
	}
	r.Repo = r.vault.View(r.Repo)
	inVault, err := r.vault.Refs(ctx, saved)
	for _, tip := range inVault {
		if !tip.Ref.Under(repostate.Namespace) && !tip.Ref.Under(vault.KeptTags) {
			r.tips = append(r.tips, tip)
		}
	}
	return err
}

// refuseVault keeps a vault that is about to go while an undo needs it, or has left something there.
func (r *repository) refuseVault(outcome string) error {
	if r.vault == nil || len(r.others) > 0 || r.shared {
		return nil
	}
	if cutOff, err := undo.Unfinished(r.vault); err != nil {
		return err
	} else if cutOff != nil {
		return fault.Refused.Errorf("%s, since %s was cut off; finish it with: belay undo", outcome, cutOff.Name())
	}
	if kept, _ := os.ReadDir(r.vault.TrashDir()); len(kept) > 0 { // Mostly there is none.
		return fault.Refused.Errorf("%s, since an undo has moved files to %s; take what you need from there, and give up the rest with --force",
			outcome, text.Path(r.vault.TrashDir()))
	}
	return nil
}

// dropSnapshots deletes refs under belay's namespace, wherever each is.
func (r *repository) dropSnapshots(ctx context.Context, tips []git.Tip) error {
	here, err := r.Refs(ctx, git.Namespace)
	if err != nil {
		return err
	}
	here = slices.DeleteFunc(here, func(tip git.Tip) bool { return !slices.Contains(tips, tip) })
	if err := r.DeleteRefs(ctx, here); err != nil || r.vault == nil {
		return err
	}
	return r.vault.DeleteRefs(ctx, slices.DeleteFunc(slices.Clone(tips), func(tip git.Tip) bool { return slices.Contains(here, tip) }))
}

// findOthers finds the repository's other projects: wherever info/exclude names a state directory, and above the repository.
func (r *repository) findOthers(own statedir.Dir) error {
	found := func(root string) bool {
		dir := statedir.Dir{Root: root}
		if _, err := os.Stat(dir.Store()); err != nil || dir.Family() == own.Root {
			return false
		}
		if !slices.Contains(r.others, dir) {
			r.others = append(r.others, dir)
		}
		return true
	}
	for dir := string(r.Top); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		found(dir)
	}
	data, err := os.ReadFile(r.ExcludeFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for line := range strings.Lines(string(data)) {
		line = strings.TrimRight(line, "\r\n")
		if prefix, ok := strings.CutSuffix(line, "/"+scan.StateDir+"/"); ok {
			r.excludes[line] = 0
			for _, w := range r.worktrees {
				if found(filepath.Join(string(w.Path), escaped().ReplaceAllString(prefix, "$1"))) {
					r.excludes[line]++
				}
			}
		}
	}
	return err
}

// chooseRefs decides which refs are removed. If other projects use the repository, only those that this one alone claims are.
func (s *inventory) chooseRefs(ctx context.Context, r *repository) error {
	theirs, inUse := claims{}, map[git.Ref]text.Raw{}
	for _, dir := range r.others {
		other, err := store.Open(ctx, dir.Store())
		if err == nil {
			err = errors.Join(theirs.add(ctx, other, r.tips), other.Close())
		}
		if err != nil {
			return fmt.Errorf("see which refs belong to the project in %s: %w", text.Path(dir.Root), err)
		}
	}
	var staying []git.OID
	for _, w := range r.worktrees {
		if !slices.ContainsFunc(s.worktrees, func(own string) bool { return policy.Within(string(w.Path), own) }) {
			inUse[w.Branch] = w.Path
			staying = append(staying, w.Head)
		}
	}
	shared := 0
	for _, tip := range r.tips {
		claimed := s.claims[tip.Ref] != unclaimed
		switch {
		case !tip.Ref.Under(git.Namespace) && !madeBranch().MatchString(string(tip.Ref)) && (!claimed || !tip.Ref.Under(git.BranchRef("belay/"))):
			// A remote's copy of a task's branch goes when its pull request is closed.
			if !tip.Ref.Under(git.Remotes) || !strings.Contains(string(tip.Ref), "/belay/") {
				staying = append(staying, tip.OID)
			}
		case inUse[tip.Ref] != "":
			s.kept = append(s.kept, "the branch "+tip.Ref.Short()+": it is checked out in "+text.Path(string(inUse[tip.Ref])))
		case len(r.others) > 0 && (!claimed || theirs[tip.Ref] != unclaimed):
			shared++
		default:
			r.toRemove = append(r.toRemove, tip)
		}
	}
	if shared > 0 {
		s.kept = append(s.kept, fmt.Sprintf("%s%s: the project in %s may need them", text.Count(shared, "ref"), s.in(r), text.Path(r.others[0].Root)))
	}
	return s.findWork(ctx, r, staying)
}

// findWork finds the refs to be removed that hold work which the history of staying lacks.
func (s *inventory) findWork(ctx context.Context, r *repository, staying []git.OID) error {
	for _, tip := range r.toRemove {
		what := describeRef(tip.Ref) + s.in(r)
		if s.claims[tip.Ref] == spent {
			lost, err := r.leftovers(ctx, tip, staying)
			if err != nil {
				return fmt.Errorf("see what only %s holds: %w", tip.Ref, err)
			} else if len(lost) == 0 {
				continue
			}
			what += ", with uncommitted changes to " + text.Paths(text.Convert[string](lost), len(lost))
		} else if own, err := r.Commits(ctx, git.Range{Tips: []git.OID{tip.OID}, Not: staying, Limit: 1}); err != nil {
			return err
		} else if len(own) == 0 {
			continue
		}
		r.unique = append(r.unique, tip)
		s.work = append(s.work, what)
	}
	return nil
}

// in names a repository in a message, unless it is the project's own.
func (s *inventory) in(r *repository) string {
	if s.checkout != nil && r == s.repos[0] {
		return ""
	}
	return " in " + text.Path(string(r.Top))
}

func describeRef(ref git.Ref) string {
	switch {
	case ref.Under(git.Branches):
		return "the unmerged branch " + ref.Short()
	case ref.Under(salvage.Recovered):
		return "the recovery ref " + string(ref)
	}
	return "the snapshot " + string(ref)
}

// ownDir has belay's holds, locks and approvals.
func (r *repository) ownDir() string { return filepath.Join(string(r.CommonDir), "belay") }

func (r *repository) countRefs(snapshots []git.Tip) string {
	return fmt.Sprintf("%s under %s for %s", text.Count(len(snapshots), "ref"), git.Namespace, text.Path(string(r.Top)))
}

func (r *repository) removals(ctx context.Context) (steps []removal) {
	var snapshots []git.Tip
	for _, tip := range r.toRemove {
		if tip.Ref.Under(git.Branches) {
			steps = append(steps, removal{"the branch " + tip.Ref.Short(), func() error { return r.deleteBranch(ctx, tip) }})
		} else {
			snapshots = append(snapshots, tip)
		}
	}
	if len(snapshots) > 0 {
		steps = append(steps, removal{r.countRefs(snapshots), func() error { return r.dropSnapshots(ctx, snapshots) }})
	}
	if r.vault != nil && len(r.others) == 0 && !r.shared {
		what := "the vault " + text.Path(r.vault.Dir()) + ", with all that belay undo could bring back"
		steps = append(steps, removal{what, func() error { return vault.Remove(ctx, r.Repo) }})
	}
	if _, err := os.Lstat(r.ownDir()); err == nil && len(r.others) == 0 && !r.shared {
		steps = append(steps, removal{text.Path(r.ownDir()), func() error {
			// A deinit that was killed may have left a part of the vault.
			if err := vault.Remove(ctx, r.Repo); err != nil {
				return err
			}
			return salvage.RemoveAll(r.ownDir())
		}})
	}
	return steps
}

// deleteBranch deletes a branch, and its upstream configuration if it has one.
func (r *repository) deleteBranch(ctx context.Context, tip git.Tip) error {
	section := "branch." + tip.Ref.Short()
	config, err := r.Config(ctx)
	if err != nil {
		return err
	}
	if err := r.DeleteRefs(ctx, []git.Tip{tip}); err != nil || config.Get(section+".remote") == "" {
		return err
	}
	_, err = git.Do(ctx, string(r.Top), "config", "--local", "--remove-section", section)
	return err
}
