// Package landed finds the done tasks whose commits have left their branch. A rebase or a squash merge is no such loss.
package landed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/vault"
)

// carriersFile, in the vault, remembers the verdicts, each of which takes a dozen git commands.
const carriersFile = "carriers.json"

// verdict is what became of a task's commit. Carrier is another that has its change. Without one, none was among the history of Tips.
type verdict struct {
	Carrier git.OID   `json:"carrier,omitempty"`
	Tips    []git.OID `json:"tips,omitempty"`
}

// Mark sets LeftBranch on those of tasks that have lost their commits. checkout is nil outside a repository.
func Mark(ctx context.Context, checkout *git.Repo, tasks ...*record.Task) error {
	byBranch := map[string][]*record.Task{}
	for _, t := range tasks {
		if branch := branchOf(t); branch != "" {
			byBranch[branch] = append(byBranch[branch], t)
		}
	}
	if checkout == nil || len(byBranch) == 0 {
		return nil
	}
	return markAll(ctx, checkout, byBranch)
}

// On reports whether branch has the change of a done task, in whatever form. For "" it looks at HEAD.
func On(ctx context.Context, checkout *git.Repo, branch string, done *record.Task) (bool, error) {
	if done.Work.Commits == 0 || done.Work.Rewritten {
		return true, nil
	}
	probe := *done
	err := markAll(ctx, checkout, map[string][]*record.Task{cmp.Or(branch, detached): {&probe}})
	return probe.LeftBranch == "", err
}

// detached stands for HEAD among the names of branches, none of which can have that name.
const detached = "HEAD"

func markAll(ctx context.Context, checkout *git.Repo, byBranch map[string][]*record.Task) error {
	v, err := vault.Of(ctx, checkout)
	if err != nil {
		return err
	}
	s := &search{repo: v.View(checkout), vault: v, verdicts: map[git.OID]verdict{}}
	if _, err := vault.Read(v, carriersFile, &s.verdicts); err != nil {
		return err
	}
	for branch, tasks := range byBranch {
		if err := s.mark(ctx, branch, tasks); err != nil {
			return fmt.Errorf("see whether the done tasks' commits are on %s: %w", branch, err)
		}
	}
	if !s.learnt {
		return nil
	}
	// Inside the fence the vault cannot be written, which only costs time.
	if err := vault.Write(v, carriersFile, s.verdicts); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

// branchOf is the branch that a done task's commits went to. It is "" if it has none, or if a pull request decides about them.
func branchOf(t *record.Task) string {
	proposed := t.Place.ForPullRequest != "" || t.Place.Isolation.Merges() && !t.Place.Merged()
	if t.Status != task.Done || t.Work.Commits == 0 || t.Work.Head == "" || t.Work.Rewritten || proposed {
		return ""
	}
	return t.ResultBranch()
}

type search struct {
	repo     *git.Repo
	vault    *vault.Vault
	verdicts map[git.OID]verdict
	learnt   bool
}

func (s *search) mark(ctx context.Context, branch string, tasks []*record.Task) error {
	name := string(git.BranchRef(branch))
	if branch == detached {
		name = detached
	}
	tip, err := s.repo.Resolve(ctx, name)
	if err != nil {
		return err
	}
	var heads []git.OID
	for _, t := range tasks {
		heads = append(heads, t.Work.Head, s.verdicts[t.Work.Head].Carrier)
	}
	// A branch is mostly deleted because it has been merged, so any other will do then.
	missing, err := s.repo.Commits(ctx, git.Range{Tips: heads, Not: []git.OID{tip}, NotBranches: tip == "", NotRemotes: tip == ""})
	if err != nil || len(missing) == 0 {
		return err
	}
	head, err := s.repo.Resolve(ctx, "HEAD")
	if err != nil {
		return err
	}
	isMissing := func(commit git.OID) bool { return slices.Contains(git.Names(missing), commit) }
	tips := slices.Compact([]git.OID{cmp.Or(tip, head), head})
	for _, t := range tasks {
		known := s.verdicts[t.Work.Head]
		if !isMissing(t.Work.Head) || known.Carrier != "" && !isMissing(known.Carrier) {
			continue
		}
		if !slices.Equal(known.Tips, tips) {
			if known.Carrier, err = s.findCarrier(ctx, t, tips); err != nil {
				return err
			}
			known.Tips, s.learnt = tips, true
			s.verdicts[t.Work.Head] = known
		}
		if known.Carrier == "" {
			t.LeftBranch = branch
		}
	}
	return nil
}

// findCarrier returns a commit in the history of tips that has the task's change, or "".
func (s *search) findCarrier(ctx context.Context, t *record.Task, tips []git.OID) (git.OID, error) {
	own, err := s.repo.Stamps(ctx, git.Between(t.Since(), t.Work.Head))
	if err != nil {
		return "", err
	}
	later := git.Range{Tips: tips, Not: []git.OID{t.Since()}}
	stamps, err := s.repo.Stamps(ctx, later)
	if err != nil {
		return "", err
	}
	for commit, stamp := range stamps {
		// A rebase keeps the stamp.
		if stamp == own[t.Work.Head] {
			return commit, nil
		}
	}
	// A squash is a commit to which the task's change adds nothing. It touches one of the task's paths.
	deltas, err := s.repo.Deltas(ctx, t.Since(), t.Work.Head)
	if err != nil || len(deltas) == 0 {
		return tips[0], err
	}
	commits, err := s.repo.Commits(ctx, later)
	if err != nil {
		return "", err
	}
	changed, err := s.repo.ChangedBy(ctx, git.Names(commits))
	if err != nil {
		return "", err
	}
	candidates := slices.DeleteFunc(git.Names(commits), func(commit git.OID) bool { return !slices.Contains(changed[commit], deltas[0].Path) })
	const most = 20
	slices.Reverse(candidates)
	return s.firstWithChange(ctx, t, append(candidates[:min(len(candidates), most)], tips...))
}

func (s *search) firstWithChange(ctx context.Context, t *record.Task, candidates []git.OID) (carrier git.OID, err error) {
	err = s.vault.WithScratch(func(scratch *git.Repo) error {
		scratch.Alternate = s.vault.Alternate
		for _, commit := range candidates {
			if has, err := scratch.HasChange(ctx, commit, t.Since(), t.Work.Head); has || err != nil {
				carrier = commit
				return err
			}
		}
		return nil
	})
	return carrier, err
}

// Awaited lists the dependencies of t that are done, and whose commits have left their branch.
func Awaited(ctx context.Context, h *home.Home, checkout *git.Repo, t *record.Task) (ids []task.ID, err error) {
	dependencies := make([]*record.Task, len(t.DependsOn))
	for i, id := range t.DependsOn {
		if dependencies[i], err = h.Task(ctx, id); err != nil {
			return nil, err
		}
	}
	err = Mark(ctx, checkout, dependencies...)
	for _, dependency := range dependencies {
		if dependency.LeftBranch != "" {
			ids = append(ids, dependency.ID)
		}
	}
	return ids, err
}
