package output

import (
	"context"
	"io"
	"slices"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// WriteDiff writes what a task changed: its commits, then what it left uncommitted.
func (h Handler) WriteDiff(ctx context.Context, w io.Writer, id task.ID) error {
	t, err := h.Home.Task(ctx, id)
	if err != nil {
		return err
	}
	repo, err := h.Home.Dir.Repo(ctx)
	if err != nil || repo == nil || t.Attempts == 0 {
		return err
	}
	// The repository may have lost the task's commits since.
	if repo, err = salvage.View(ctx, repo); err != nil {
		return err
	}
	if t.Status == task.InProgress {
		tip := "HEAD"
		if t.Place.Isolation.Merges() {
			tip = string(git.BranchRef(t.Place.Branch))
		}
		t.Work.Own = nil
		if t.Work.Head, err = repo.Resolve(ctx, tip); err != nil {
			return err
		}
	}
	if merge := t.Place.Merge; merge != nil && t.Status == task.Done {
		t.Work.Base, t.Work.Head = merge.From, merge.To
	}
	if t.Work.Head != "" {
		if err := writeCommits(ctx, w, repo, t); err != nil {
			return err
		}
	}
	return h.writeUncommitted(ctx, w, repo, t)
}

// writeCommits writes one diff of a task's commits or, where other people's lie between them, one for each.
func writeCommits(ctx context.Context, w io.Writer, repo *git.Repo, t *record.Task) error {
	work := t.Work
	all, err := repo.Graph(ctx, git.Between(work.Base, work.Head))
	if err != nil {
		return err
	}
	own, err := repo.Graph(ctx, git.Range{Tips: []git.OID{work.Head}, Not: []git.OID{work.Base, t.Place.Remote}})
	if err != nil {
		return err
	}
	// Once the remote has the task's commits too, it no longer tells them from a teammate's.
	if len(own) == 0 {
		own = slices.Clone(all)
	}
	own = slices.DeleteFunc(own, func(n git.Node) bool { return !work.Owns(n.OID) && !slices.Contains(t.Place.Made, n.OID) })
	switch {
	case len(all) > 0 && (len(own) == 0 || work.Commits == 0 && t.Status != task.InProgress && t.Place.Merge == nil):
		return nil
	case len(own) == len(all):
		return repo.WriteDiff(ctx, w, work.Base, work.Head, "", nil)
	}
	fork, err := repo.Fork(ctx, own)
	if err != nil {
		return err
	}
	since, err := repo.Commits(ctx, git.Between(fork, own[0].OID))
	if err != nil {
		return err
	} else if len(since) == len(own) {
		return repo.WriteDiff(ctx, w, fork, own[0].OID, "", nil)
	}
	for _, node := range slices.Backward(own) {
		if len(node.Parents) > 1 {
			continue
		}
		if err := repo.WriteDiff(ctx, w, append(node.Parents, "")[0], node.OID, "", nil); err != nil {
			return err
		}
	}
	return nil
}

func (h Handler) writeUncommitted(ctx context.Context, w io.Writer, repo *git.Repo, t *record.Task) error {
	last, err := store.Read(ctx, h.Home.Store, func(tx *store.Tx) (*store.Attempt, error) { return tx.LastAttempt(t.ID) })
	if err != nil {
		return err
	}
	if b := last.Baseline; b != nil && (b.Top == string(repo.Top) || b.Top == string(t.Place.Worktree)) {
		return h.writeInProgress(ctx, w, b)
	}
	if t.Work.Left == "" || last.Carry == nil || len(last.Carry.Paths) == 0 {
		return nil
	}
	ref := t.Work.Saved
	if t.Status == task.Done {
		ref = salvage.Results + git.Ref(last.Key())
	}
	commit, err := salvage.Resolve(ctx, repo, ref)
	if err != nil {
		return err
	}
	return salvage.WriteDiff(ctx, w, repo, commit, text.Convert[text.Raw](last.Carry.Paths))
}

// writeInProgress writes what an attempt that has not ended has in the tree now.
func (h Handler) writeInProgress(ctx context.Context, w io.Writer, baseline *donecheck.Baseline) error {
	settings, err := h.Home.Config(ctx)
	if err != nil {
		return err
	}
	reading, err := work.Read(ctx, h.Home.Dir.Root, baseline, donecheck.Options{})
	if err != nil || reading.Report.UncommittedCount == 0 {
		return err
	}
	request := reading.Trees[0]
	request.Subject, request.MaxFile = "read for a diff", settings.Salvage.MaxFile
	return salvage.Preview(ctx, request, func(scratch *git.Repo, now salvage.Snapshot) error {
		return salvage.WriteDiff(ctx, w, scratch, now.Commit, text.Convert[text.Raw](baseline.Next(0, reading.Report).Paths))
	})
}
