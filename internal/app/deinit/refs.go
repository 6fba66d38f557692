package deinit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/text"
)

// claims has the refs that a store knows to be its own.
type claims map[git.Ref]claim

type claim int

const (
	unclaimed claim = iota
	// spent is a snapshot of a finished task: a record, and not work unless it has leftovers.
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
			if c[tip.Ref] = needed; fault.KindOf(err) == fault.NotFound || err == nil && t.Status.Finished() {
				c[tip.Ref] = spent
			} else if err != nil {
				return err
			}
		}
		return nil
	})
}

// repository is what belay has in one repository.
type repository struct {
	*git.Repo
	tips      []git.Tip
	worktrees []git.Worktree
	// others are the other projects that use the repository, and excludes counts them by their line in info/exclude.
	others   []statedir.Dir
	excludes map[string]int
	// doomed are the project's refs, and unique those of them with work that no other ref has.
	doomed, unique []git.Tip
	// now is the working tree, once it has been needed.
	now *scan.State
}

var (
	escaped = regexp.MustCompile(`\\(.)`)
	// madeBranch leaves out a branch that a person has put under belay/.
	madeBranch = regexp.MustCompile(`^refs/heads/belay/(task-\d+(-|$)|run-\d{8}-|feature/)`)
)

// addRepo adds a repository and its submodules. above are the other projects of those that contain it.
func (s *inventory) addRepo(ctx context.Context, own statedir.Dir, repo *git.Repo, above []statedir.Dir) (err error) {
	r := &repository{Repo: repo, others: slices.Clone(above), excludes: map[string]int{}}
	if slices.ContainsFunc(s.repos, func(known *repository) bool { return known.CommonDir == repo.CommonDir }) {
		return nil
	}
	s.repos = append(s.repos, r)
	if r.tips, err = repo.Refs(ctx, git.Namespace, git.Branches, git.Tags, git.Remotes); err != nil {
		return err
	}
	// Asking git takes a lock in belay's directory there, which a repository without worktrees is spared.
	if _, none := os.Stat(filepath.Join(string(repo.CommonDir), "worktrees")); none == nil {
		if r.worktrees, err = repo.Worktrees(ctx); err != nil {
			return err
		}
	}
	head, err := repo.Head(ctx)
	r.worktrees = append(r.worktrees, git.Worktree{Path: repo.Top, Head: head.OID, Branch: head.Ref})
	if err = errors.Join(err, r.findOthers(own)); err != nil {
		return err
	}
	submodules, err := repo.Submodules(ctx)
	for i := 0; i < len(submodules) && err == nil; i++ {
		if scan.Fingerprint(repo, submodules[i].Path).Kind != scan.Repository {
			continue
		}
		var inner *git.Repo
		if inner, err = scan.OpenNested(ctx, repo, submodules[i].Path); err == nil {
			err = s.addRepo(ctx, own, inner, r.others)
		}
	}
	return err
}

// findOthers looks wherever info/exclude names a state directory, and above the repository.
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
				if found(filepath.Join(string(w.Path), escaped.ReplaceAllString(prefix, "$1"))) {
					r.excludes[line]++
				}
			}
		}
	}
	return err
}

// sort decides which refs go. Beside other projects, that is those which only this one claims.
func (s *inventory) sort(ctx context.Context, r *repository) error {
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
	var keepers []git.OID
	for _, w := range r.worktrees {
		if !slices.ContainsFunc(s.worktrees, func(own string) bool { return policy.Within(string(w.Path), own) }) {
			inUse[w.Branch], keepers = w.Path, append(keepers, w.Head)
		}
	}
	shared := 0
	for _, tip := range r.tips {
		claimed := s.claims[tip.Ref] != unclaimed
		switch {
		case !tip.Ref.Under(git.Namespace) && !madeBranch.MatchString(string(tip.Ref)) && (!claimed || !tip.Ref.Under(git.BranchRef("belay/"))):
			// A remote's copy of a task's branch goes when its pull request is closed.
			if !tip.Ref.Under(git.Remotes) || !strings.Contains(string(tip.Ref), "/belay/") {
				keepers = append(keepers, tip.OID)
			}
		case inUse[tip.Ref] != "":
			s.kept = append(s.kept, "the branch "+tip.Ref.Short()+": it is checked out in "+text.Path(string(inUse[tip.Ref])))
		case len(r.others) > 0 && (!claimed || theirs[tip.Ref] != unclaimed):
			shared++
		default:
			r.doomed = append(r.doomed, tip)
		}
	}
	if shared > 0 {
		s.kept = append(s.kept, fmt.Sprintf("%s%s: the project in %s may need them", text.Count(shared, "ref"), s.in(r), text.Path(r.others[0].Root)))
	}
	return s.findWork(ctx, r, keepers)
}

// findWork picks the doomed refs with work that keepers lack.
func (s *inventory) findWork(ctx context.Context, r *repository, keepers []git.OID) error {
	for _, tip := range r.doomed {
		if s.claims[tip.Ref] == spent {
			lost, err := r.leftovers(ctx, tip, keepers)
			if err != nil {
				return fmt.Errorf("see what only %s holds: %w", tip.Ref, err)
			}
			if len(lost) > 0 {
				what := describeRef(tip.Ref) + s.in(r) + ", with uncommitted changes to " + text.Paths(text.Convert[string](lost), len(lost))
				r.unique, s.work = append(r.unique, tip), append(s.work, what)
			}
			continue
		}
		own, err := r.Commits(ctx, git.Range{Tips: []git.OID{tip.OID}, Not: keepers, Limit: 1})
		if err != nil {
			return err
		}
		if len(own) > 0 {
			r.unique, s.work = append(r.unique, tip), append(s.work, describeRef(tip.Ref)+s.in(r))
		}
	}
	return nil
}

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
	return fmt.Sprintf("%s under %s in %s", text.Count(len(snapshots), "ref"), git.Namespace, text.Path(string(r.Top)))
}

func (r *repository) removals(ctx context.Context) (steps []removal) {
	var snapshots []git.Tip
	for _, tip := range r.doomed {
		if !tip.Ref.Under(git.Branches) {
			snapshots = append(snapshots, tip)
			continue
		}
		steps = append(steps, removal{"the branch " + tip.Ref.Short(), func() error {
			config, err := r.Config(ctx)
			if err == nil {
				err = r.DeleteRefs(ctx, []git.Tip{tip})
			}
			if err == nil && config.Get("branch."+tip.Ref.Short()+".remote") != "" {
				_, err = git.Do(ctx, string(r.Top), "config", "--local", "--remove-section", "branch."+tip.Ref.Short())
			}
			return err
		}})
	}
	if len(snapshots) > 0 {
		steps = append(steps, removal{r.countRefs(snapshots), func() error { return r.DeleteRefs(ctx, snapshots) }})
	}
	if _, err := os.Lstat(r.ownDir()); err == nil && len(r.others) == 0 {
		steps = append(steps, removal{text.Path(r.ownDir()), func() error { return salvage.RemoveAll(r.ownDir()) }})
	}
	return steps
}
