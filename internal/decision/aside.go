package decision

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// SetAside moves an unfinished task's commits and changes to a branch of their
// own, so that other tasks can run. Order: save the tree, make the branch,
// change the files, move HEAD, record. Every step can be repeated.
func (d Desk) SetAside(ctx context.Context, id task.ID) (Done, error) {
	return d.idle(ctx, func() (Done, error) {
		a, err := d.prepareAside(ctx, id)
		if err != nil {
			return Done{}, err
		}
		c, err := d.open(ctx, id, a.now, a.last, whyAside(id), a.paths)
		if err != nil {
			return Done{}, err
		}
		branch, err := d.branchFor(ctx, a, c.Saved)
		if err == nil {
			err = a.move(ctx, c)
		}
		if err != nil {
			return Done{}, interrupted(err, c)
		}
		crash.At(crash.TreeChanged)
		done := c.done(fmt.Sprintf("task %d had nothing left to set aside", id))
		if branch != "" {
			done.Message = fmt.Sprintf("task %d's work is on the branch %s", id, branch)
		}
		done.Next = "belay run"
		return done, d.Update(ctx, func(tx *store.Tx) error {
			t, err := tx.ChangeTask(id, func(t *task.Task) error {
				t.Work = task.Work{Saved: t.Work.Saved, Aside: branch, Base: t.Work.Base, Head: t.Work.Head}
				t.Note(done.Message)
				return nil
			})
			if err == nil {
				err = tx.Supersede(id, "the task was set aside")
			}
			if err == nil {
				err = tx.Record(task.TaskSetAside, id, task.Detail{Message: done.Message, Ref: c.Saved.Ref})
			}
			if err != nil {
				return err
			}
			return d.WriteCarry(t)
		})
	})
}

// aside is a task about to be set aside.
type aside struct {
	task *task.Task
	now  *scan.State
	last salvage.Snapshot
	// own are the task's uncommitted paths, and paths all that will change.
	own, paths []text.Raw
	// target is the commit to go back to.
	target git.OID
}

func (d Desk) prepareAside(ctx context.Context, id task.ID) (*aside, error) {
	t, err := d.Task(ctx, id)
	if err != nil {
		return nil, err
	}
	repo, err := d.Dir.Repo(ctx)
	if err != nil {
		return nil, err
	}
	if repo == nil || !t.Work.Open {
		return nil, fault.Refused.Errorf("task %d has no unfinished work in the tree to set aside", id)
	}
	q, err := store.Read(ctx, d.Store, func(tx *store.Tx) (*task.Decision, error) { return tx.LeftWork(id) })
	if err != nil {
		return nil, err
	}
	a := &aside{task: t}
	if a.now, err = scan.Read(ctx, repo, t.Work.Carry.Rules()); err != nil {
		return nil, err
	}
	var known []scan.Entry
	unsure := t.Work.Unsure
	if q != nil {
		a.last, known, unsure = salvage.Snapshot{Repo: repo, Commit: q.Commit, Ref: q.Ref, Digest: q.Digest}, q.Known, nil
	}
	a.own = slices.DeleteFunc(t.Work.Paths(), func(path text.Raw) bool {
		_, dirty := a.now.Find(path)
		return !dirty || slices.Contains(unsure, path)
	})
	if q == nil {
		if known, err = knownEntries(ctx, repo, t, a.own); err != nil {
			return nil, err
		}
	}
	if a.target, err = a.findTarget(ctx); err != nil {
		return nil, err
	}
	plan, err := a.plan(ctx)
	if err != nil {
		return nil, err
	}
	clashes, err := editsInTheWay(ctx, plan, a.now, known)
	if err != nil {
		return nil, err
	}
	if len(clashes) > 0 {
		return nil, fault.Refused.Errorf("nothing was changed: %s may hold your own edits; commit or move them, or leave the task's work where it is with: belay task skip %d", describe(clashes), id)
	}
	a.paths = plan.Paths()
	return a, nil
}

// knownEntries reads what the task's last snapshot has at paths.
func knownEntries(ctx context.Context, repo *git.Repo, t *task.Task, paths []text.Raw) ([]scan.Entry, error) {
	commit, err := repo.Resolve(ctx, string(t.Work.Saved))
	if err != nil {
		return nil, err
	}
	manifest, err := salvage.Read(ctx, repo, commit)
	return manifest.Entries(paths), err
}

// findTarget keeps what the remote already has: rewinding that helps nobody.
func (a *aside) findTarget(ctx context.Context) (git.OID, error) {
	repo, work := a.now.Repo, a.task.Work
	if string(a.now.Branch) != work.Branch && work.Branch != "" {
		return repo.Resolve(ctx, string(git.BranchRef(work.Branch)))
	}
	if a.now.Head == work.Base || work.Commits == 0 {
		return a.now.Head, nil
	}
	if a.now.Head != work.Head {
		return "", fault.Refused.Errorf("nothing was changed: HEAD has moved since task %d stopped, so its commits cannot be taken off alone; "+
			"move them yourself, or leave them with: belay task skip %[1]d", a.task.ID)
	}
	upstream, err := repo.Upstream(ctx, work.Branch)
	if err != nil {
		return "", err
	}
	pushed, err := repo.MergeBase(ctx, a.now.Head, upstream.OID)
	if err != nil {
		return "", err
	}
	if later, err := repo.Contains(ctx, pushed, work.Base); err != nil || later {
		return pushed, err
	}
	return work.Base, nil
}

func (a *aside) plan(ctx context.Context) (salvage.Plan, error) {
	deltas, err := a.now.Repo.Deltas(ctx, a.target, a.now.Head)
	if err != nil {
		return salvage.Plan{}, err
	}
	paths := slices.Clone(a.own)
	for _, delta := range deltas {
		paths = append(paths, delta.Path)
	}
	return clearing(ctx, a.now.Repo, a.task, a.target, paths)
}

// branchFor makes the task's branch and records it, unless a killed set-aside has.
func (d Desk) branchFor(ctx context.Context, a *aside, saved salvage.Snapshot) (string, error) {
	branch, err := d.asideBranch(ctx, a.now.Repo, a.task.ID)
	if err != nil || branch != "" {
		return branch, err
	}
	if branch, err = a.makeBranch(ctx, saved); err != nil || branch == "" {
		return "", err
	}
	return branch, d.Record(ctx, task.WorkSaved, a.task.ID, task.Detail{Message: "saved to the branch " + branch, Ref: git.BranchRef(branch)})
}

func (a *aside) move(ctx context.Context, c change) (err error) {
	if a.now.Operation != "" {
		if a.now, err = giveUp(ctx, c, a.now, a.own); err != nil {
			return err
		}
	}
	plan, err := a.plan(ctx)
	if err == nil {
		err = c.Apply(ctx, plan)
	}
	if err != nil {
		return err
	}
	from := a.target
	if string(a.now.Branch) == a.task.Work.Branch {
		from = a.now.Head
	}
	return c.Return(ctx, a.task.Work.Branch, from, a.target)
}

// makeBranch returns "" if the task has nothing to put on one.
func (a *aside) makeBranch(ctx context.Context, saved salvage.Snapshot) (string, error) {
	repo := a.now.Repo
	if len(a.own) == 0 && a.now.Head == a.target {
		return "", nil
	}
	manifest, err := salvage.Read(ctx, repo, saved.Commit)
	if err != nil {
		return "", err
	}
	var items []salvage.Item
	for _, path := range a.own {
		if item, ok := manifest.Find(path); ok {
			items = append(items, item)
		}
	}
	for n, branch := 2, a.task.Branch(); ; n++ {
		taken, err := repo.Resolve(ctx, string(git.BranchRef(branch)))
		if err == nil && taken == "" {
			_, err = salvage.Branch(ctx, repo, manifest, items, branch, fmt.Sprintf("Unfinished work of task %d: %s", a.task.ID, text.Line(a.task.Title, 200)))
		}
		if err != nil || taken == "" {
			return branch, err
		}
		branch = fmt.Sprintf("%s-%d", a.task.Branch(), n)
	}
}
