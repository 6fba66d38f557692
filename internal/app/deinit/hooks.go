package deinit

import (
	"context"
	"errors"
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
	left.Removed, left.Work = []string{r.countRefs(r.toRemove)}, s.work
	if how.DryRun {
		return left, nil
	}
	if err := s.refuse(how, "the snapshots stay"); err != nil {
		return left, err
	}
	if left.Bundles, err = s.export(ctx, how.Bundle); err != nil {
		return left, fmt.Errorf("write %s: %w; the work is still in the repository", text.Path(how.Bundle), err)
	}
	return left, r.DeleteRefs(ctx, r.toRemove)
}

func inventoryOfConversations(ctx context.Context, here statedir.Dir) (s *inventory, err error) {
	r := &repository{}
	if r.Repo, err = here.Repo(ctx); err == nil && r.Repo != nil {
		r.toRemove, err = r.Refs(ctx, salvage.Conversations)
	}
	if err != nil {
		return nil, err
	}
	if len(r.toRemove) == 0 {
		return nil, fault.Usage.Errorf("%s is not in a belay project and has no snapshots of conversations, so there is nothing to remove",
			text.Path(here.Root))
	}
	tips, err := r.Refs(ctx, git.Branches, git.Tags, git.Remotes)
	head, headErr := r.Head(ctx)
	if err = errors.Join(err, headErr); err != nil {
		return nil, err
	}
	staying := []git.OID{head.OID}
	for _, tip := range tips {
		staying = append(staying, tip.OID)
	}
	s = &inventory{dir: here, checkout: r.Repo, repos: []*repository{r}, work: []string{}}
	return s, s.findWork(ctx, r, staying)
}
