package pr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// Update gives each of the branches' pull requests the results that it lacks, and opens one that is due.
// One that fails does not hold up the others.
func (h Handler) Update(ctx context.Context, branches []string) (opened []forge.Opened, err error) {
	for _, branch := range branches {
		one, updateErr := h.update(ctx, branch)
		if one != nil {
			opened = append(opened, *one)
		}
		err = errors.Join(err, updateErr)
	}
	return opened, err
}

func (h Handler) update(ctx context.Context, branch string) (*forge.Opened, error) {
	tasks, err := store.Read(ctx, h.Home.Store, func(tx *store.Tx) ([]*record.Task, error) { return tx.ProposedOn(branch) })
	if err != nil || len(tasks) == 0 || !slices.ContainsFunc(tasks, tasks[0].Proposed.Lacks) {
		return nil, err
	}
	p := tasks[0].Proposed
	settings, repo, err := h.open(ctx)
	if err != nil {
		return nil, err
	}
	if live, err := h.refresh(ctx, repo, settings, p); err != nil {
		return nil, err
	} else if !live {
		return nil, fault.Refused.Errorf("%s is no longer open, so the new work stays on the branch %s; propose it with: belay task pr %d",
			p.PullRequest.URL, branch, tasks[slices.IndexFunc(tasks, p.Lacks)].ID)
	}
	if err := h.refuseUnproposed(ctx); err != nil {
		return nil, err
	}
	pr, err := offerOf(ctx, repo, p, tasks)
	if err != nil {
		return nil, err
	}
	opened, err := h.propose(ctx, repo, settings, pr)
	if errors.Is(err, errNothingNew) {
		return nil, h.Home.Update(ctx, func(tx *store.Tx) error {
			return tx.ChangeProposed(branch, func(p *record.Proposed) { p.Sent, p.MergeWith = resultsOf(tasks), record.Side{} })
		}, func(tx *store.Tx) error {
			return tx.Record(journal.Watched, tasks[0].ID, journal.Detail{Message: "has nothing to propose for " + p.Base})
		})
	} else if err != nil {
		return nil, err
	}
	return &opened, nil
}

// offerOf is the tip of a branch that tasks have been merged into. A clone that lacks the branch goes by the last push, if that has all their work.
func offerOf(ctx context.Context, repo *git.Repo, p *record.Proposed, tasks []*record.Task) (pr offer, err error) {
	pr = offer{branch: p.Branch, base: p.Base, title: p.Title, tasks: tasks}
	if pr.head, err = repo.Resolve(ctx, string(git.BranchRef(p.Branch))); err != nil || pr.head != "" {
		return pr, err
	}
	for _, t := range tasks {
		if head := t.Change().Head; p.Lacks(t) && head != "" && head != p.Shared {
			gone := fault.Refused.Errorf("the branch %s is gone, and with it the work of task %d", p.Branch, t.ID)
			return pr, task.ResetTask.For(t.ID).To("have it done again with").Mends(gone)
		}
	}
	pr.head = cmp.Or(p.Shared, p.Head)
	return pr, nil
}

// refuseUnproposed keeps a feature's later tasks from going out with a follow-up, before anybody has asked for that.
func (h Handler) refuseUnproposed(ctx context.Context) error {
	name := h.Home.Dir.Feature()
	if name == "" {
		return nil
	}
	done, err := store.Read(ctx, h.Home.Store, func(tx *store.Tx) ([]*record.Task, error) { return tx.TasksWith(task.Done) })
	if i := slices.IndexFunc(done, func(t *record.Task) bool { return t.ProposedOn == "" && t.Work.Commits > 0 }); i >= 0 {
		return fault.Refused.Errorf("nothing was pushed, since task %d of the feature is in no pull request; propose all of it with: belay feature pr %s", done[i].ID, name)
	}
	return err
}

func resultsOf(tasks []*record.Task) map[task.ID]int {
	counts := map[task.ID]int{}
	for _, t := range tasks {
		counts[t.ID] = len(t.Results)
	}
	return counts
}

func (h Handler) open(ctx context.Context) (*config.Config, *git.Repo, error) {
	settings, err := h.Home.Config(ctx)
	if err != nil {
		return nil, nil, err
	}
	repo, err := h.Home.Dir.Checkout(ctx)
	return settings, repo, err
}

// Refresh comes before a run. It finds out which pending tasks belong to a pull request that is no longer open.
func (h Handler) Refresh(ctx context.Context) error {
	live, err := store.Read(ctx, h.Home.Store, (*store.Tx).LiveProposed)
	if err != nil {
		return err
	}
	for _, p := range live {
		tasks, err := store.Read(ctx, h.Home.Store, func(tx *store.Tx) ([]*record.Task, error) { return tx.ProposedOn(p.Branch) })
		if err != nil {
			return err
		} else if !slices.ContainsFunc(tasks, func(t *record.Task) bool { return t.Status == task.Pending }) {
			continue
		}
		settings, repo, err := h.open(ctx)
		if err == nil {
			_, err = h.refresh(ctx, repo, settings, p)
		}
		// A missing token is better known now. For any other failure, the state is read again before anything is pushed.
		if fault.KindOf(err) == fault.Usage {
			return err
		}
	}
	return nil
}

// refresh asks the forge whether p's pull request is still open, and records it if not.
func (h Handler) refresh(ctx context.Context, repo *git.Repo, settings *config.Config, p *record.Proposed) (live bool, err error) {
	if p.PullRequest == nil {
		return true, nil
	}
	to, err := h.Destination(ctx, repo, settings, p.Base)
	if err != nil {
		return false, err
	}
	pull, err := to.Pull(ctx, forge.Number(p.PullRequest.Number))
	if err != nil || pull.State == forge.StateOpen {
		return true, err
	}
	return false, h.RecordState(ctx, p, pull.State)
}

// RecordState stores how p's pull request stands.
func (h Handler) RecordState(ctx context.Context, p *record.Proposed, state forge.State) error {
	return h.Home.Update(ctx, func(tx *store.Tx) error {
		return tx.ChangeProposed(p.Branch, func(p *record.Proposed) { p.PullRequest.State, p.Seen.Waits = record.PullState(state), "" })
	}, func(tx *store.Tx) error {
		return tx.Record(journal.PullRequestChanged, 0, journal.Detail{Message: fmt.Sprintf("%s is %s", p.PullRequest.URL, state), Ref: git.BranchRef(p.Branch)})
	})
}
