package decision

import (
	"context"
	"fmt"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/text"
)

// branchFor records the task's branch and makes it, unless a killed set-aside
// has. It returns "" if the task has nothing to put on one.
func (d Handler) branchFor(ctx context.Context, a *aside, saved salvage.Snapshot) (string, error) {
	repo := a.now.Repo
	if a.branch != "" || len(a.own) == 0 && a.now.Head == a.target && a.tip == a.target {
		return a.branch, nil
	}
	manifest, err := salvage.Read(ctx, repo, saved.Commit)
	if err != nil {
		return "", err
	}
	// Where HEAD lacks the commits that the task's branch is about to lose, as in
	// the middle of a rebase, those are the work. The rest is on the recovery ref.
	var untrackedOnly bool
	if has, err := repo.Contains(ctx, a.now.Head, a.tip); err != nil {
		return "", err
	} else if !has && a.tip != a.target {
		manifest.Head = a.tip
		untrackedOnly = true
	}
	var items []salvage.Item
	for _, path := range a.own {
		entry, _ := a.now.Find(path)
		if item, ok := manifest.Find(path); ok && !entry.WasIgnored && (!untrackedOnly || entry.Code == "??") {
			items = append(items, item)
		}
	}
	branch, err := repo.FreeBranch(ctx, a.task.Branch(d.Home.Dir.Feature()))
	if err != nil {
		return "", err
	}
	subject := fmt.Sprintf("Unfinished work of task %d: %s", a.task.ID, text.Line(a.task.Title, 200))
	intent := journal.Detail{Message: "saved to the branch " + branch, Ref: git.BranchRef(branch)}
	if err := d.Home.Record(ctx, journal.WorkSaved, a.task.ID, intent); err != nil {
		return "", err
	}
	crash.At(crash.AsideRecorded)
	_, err = salvage.Branch(ctx, repo, manifest, items, branch, subject)
	return branch, err
}
