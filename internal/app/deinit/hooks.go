package deinit

import (
	"context"
	"fmt"
	"os"

	"github.com/belay-run/belay/internal/bundle"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// HasProject reports whether dir lies in a project, or may: the worktree of a task can lie outside its own.
func HasProject(dir string) bool {
	_, err := statedir.Find(dir)
	return fault.KindOf(err) != fault.Usage || os.Getenv(work.ProjectVariable) != ""
}

// Hooks is Deinit where there is no project: it removes the snapshots that
// the hooks have taken in dir's repository. Any other ref may be a project's, and stays.
func Hooks(ctx context.Context, dir string, how Options) (left Left, err error) {
	left = Left{DryRun: how.DryRun, Removed: []string{}, Work: []string{}, Kept: []string{}, Bundles: []bundle.Written{}}
	here, err := statedir.At(dir)
	if err != nil {
		return left, err
	}
	s, err := inventoryOfConversations(ctx, here)
	if err != nil {
		return left, err
	}
	if how.Bundle, err = s.checkBundle(how.Bundle); err != nil {
		return left, err
	}
	r := s.repos[0]
	steps := r.removals(ctx)
	for _, step := range steps {
		left.Removed = append(left.Removed, step.what)
	}
	left.Work = s.work
	if how.DryRun {
		return left, nil
	}
	if err := s.refuse(how, "the snapshots stay"); err != nil {
		return left, err
	}
	if left.Bundles, err = s.export(ctx, how.Bundle); err != nil {
		return left, fmt.Errorf("write %s: %w; the work is still in the repository", text.Path(how.Bundle), err)
	}
	for _, step := range steps {
		if err := step.do(); err != nil {
			return left, fmt.Errorf("remove %s: %w", step.what, err)
		}
	}
	return left, nil
}

func inventoryOfConversations(ctx context.Context, here statedir.Dir) (s *inventory, err error) {
	r := &repository{excludes: map[string]int{}}
	if r.Repo, err = here.Repo(ctx); err == nil && r.Repo != nil {
		err = r.readRefs(ctx, git.Namespace)
	}
	if err != nil {
		return nil, err
	}
	var staying []git.OID
	for _, tip := range r.tips {
		switch {
		case tip.Ref.Under(salvage.Conversations):
			r.toRemove = append(r.toRemove, tip)
		case tip.Ref.Under(git.Namespace):
			r.shared = true
		default:
			staying = append(staying, tip.OID)
		}
	}
	if len(r.toRemove) == 0 && (r.vault == nil || r.shared) {
		return nil, fault.Usage.Errorf("%s is not in a belay project and has no snapshots of conversations, so there is nothing to remove",
			text.Path(here.Root))
	}
	head, err := r.Head(ctx)
	if err != nil {
		return nil, err
	}
	staying = append(staying, head.OID)
	r.worktrees = []git.Worktree{{Path: r.Top}}
	if err := r.findOthers(here); err != nil {
		return nil, err
	}
	s = &inventory{dir: here, checkout: r.Repo, repos: []*repository{r}, work: []string{}}
	return s, s.findWork(ctx, r, staying)
}
