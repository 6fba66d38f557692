package feature

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Unapproved returns the commits of a project's unfinished tasks that must not be published: those made
// in place, pushed around the gate, or rejected. Each maps to a message with the reason and the remedy.
func Unapproved(ctx context.Context, h *home.Home, repo *git.Repo) (map[git.OID]string, error) {
	held := map[git.OID]string{}
	belay := "belay -C " + text.Path(h.Dir.Root)
	ledger, err := h.Approvals(ctx, repo)
	if err != nil {
		return nil, err
	}
	rejected, err := ledger.Rejections()
	if err != nil {
		return nil, err
	}
	open, err := store.Read(ctx, h.Store, (*store.Tx).OpenTasks)
	if err != nil {
		return nil, err
	}
	for _, t := range open {
		apart := t.Place.Isolation.Merges() && (t.Gate == nil || !t.Gate.Bypassed)
		if apart || t.Approved() {
			continue
		}
		tip := t.Work.Head
		if t.Status == task.InProgress {
			if tip, err = repo.Resolve(ctx, string(git.BranchRef(t.Work.Branch))); err != nil {
				return nil, err
			}
		}
		made, err := repo.Commits(ctx, git.Between(t.Work.Base, tip))
		if err != nil {
			return nil, err
		}
		// A task's branch may have merged other tasks' approved work.
		own, err := ledger.Unfinished(git.Names(made))
		if err != nil {
			return nil, err
		}
		for _, commit := range own {
			held[commit] = fmt.Sprintf("task %d is %s, and its commits are not approved; see it with: %s task show %[1]d", t.ID, t.Outcome(), belay)
		}
	}
	for commit, r := range rejected {
		if !r.Foreign && !r.Orphaned && slices.ContainsFunc(open, func(t *record.Task) bool { return t.ID == r.Task && t.Reopens() }) {
			held[commit] = fmt.Sprintf(`the review of task %d rejected %s; overrule it with: %s review approve %[1]d --reason "WHY"`,
				r.Task, commit.Short(), belay)
		}
	}
	return held, nil
}
