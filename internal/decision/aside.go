package decision

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// SetAside moves an unfinished task's commits and changes to a branch of their
// own, so that other tasks can run. Order: save the tree, make the branch,
// change the files, move HEAD, record. Every step can be repeated.
func (d Handler) SetAside(ctx context.Context, id task.ID) (Done, error) {
	return d.idle(ctx, func() (Done, error) {
		if t, err := d.Home.Task(ctx, id); err != nil {
			return Done{}, err
		} else if err := t.StillAt(d.Seen); err != nil {
			return Done{}, err
		}
		a, err := d.prepareAside(ctx, id)
		if err != nil {
			return Done{}, err
		}
		if a.over {
			return d.recordAside(ctx, id, Done{}, a.branch)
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
		return d.recordAside(ctx, id, c.done(""), branch)
	})
}

func (d Handler) recordAside(ctx context.Context, id task.ID, done Done, branch string) (Done, error) {
	done.Next = task.Run.With()
	done.Message = fmt.Sprintf("task %d had nothing left to set aside", id)
	if branch != "" {
		done.Message = fmt.Sprintf("task %d's work is on the branch %s", id, branch)
	}
	fork, tip, err := d.endsOf(ctx, branch)
	if err != nil {
		return Done{}, err
	}
	return done, d.Home.Update(ctx, func(tx *store.Tx) error {
		t, err := tx.ChangeTask(id, func(t *record.Task) {
			was := t.Work
			t.Work = record.Work{Saved: was.Saved, Aside: branch, AsideTip: tip, Base: was.Base, Check: was.Check}
			if was.Commits == 0 {
				t.Work.Base = fork // The user may have committed since the task began.
			}
			if t.Parks() && tip != "" {
				t.Work.Parked = &record.Parked{Base: was.Base, Head: was.Head, Tip: tip, Origins: was.Origins}
			}
			t.Note(done.Message)
			t.LeaveGate("the task was set aside")
		}, task.Withdraw{})
		if err != nil {
			return err
		}
		if err := tx.EndPause(id); err != nil {
			return err
		}
		if err := tx.Supersede(id, "the task was set aside"); err != nil {
			return err
		}
		if err := tx.Record(journal.TaskSetAside, id, journal.Detail{Message: done.Message, Ref: done.Saved}); err != nil {
			return err
		}
		return d.Home.WriteCarry(t)
	})
}

// endsOf returns where branch leaves HEAD, and its tip. Both are "" for no branch.
func (d Handler) endsOf(ctx context.Context, branch string) (fork, tip git.OID, err error) {
	repo, err := d.Home.Dir.Repo(ctx)
	if err != nil || branch == "" {
		return "", "", err
	}
	tip, tipErr := repo.Resolve(ctx, string(git.BranchRef(branch)))
	head, headErr := repo.Resolve(ctx, "HEAD")
	if err := errors.Join(tipErr, headErr); err != nil || head == "" || tip == "" {
		return "", tip, err
	}
	fork, err = repo.MergeBase(ctx, head, tip)
	return fork, tip, err
}

// aside is a task about to be set aside, and the tree that it is in.
type aside struct {
	task *record.Task
	// branch is the branch that an interrupted set-aside has made, or "".
	// over says that nothing is left of that one but to record it.
	branch string
	over   bool
	now    *scan.State
	// saved is what the task's last snapshot holds. last is reused if the tree still matches it.
	saved salvage.Manifest
	last  salvage.Snapshot
	// ownOperation says that the tree is in a merge or rebase that the task left.
	ownOperation bool
	// own are the task's uncommitted paths, and paths all that will change.
	own, paths []text.Raw
	// tip is where the task's branch is, and target the commit that it goes back to.
	tip, target git.OID
}

// read loads the tree and the task's last snapshot.
func (a *aside) read(ctx context.Context, repo *git.Repo) (err error) {
	if a.now, err = scan.Read(ctx, repo, a.task.Work.Carry.Rules()); err != nil {
		return err
	}
	if a.last.Commit, err = salvage.Resolve(ctx, repo, a.task.Work.Saved); err != nil {
		return err
	}
	if a.saved, err = salvage.Read(ctx, repo, a.last.Commit); err != nil {
		return err
	}
	a.ownOperation, err = ownsOperation(ctx, a.now, a.task.Work, a.saved)
	return err
}

// prepareAside works out what setting a task aside would change, or refuses. It changes nothing.
func (d Handler) prepareAside(ctx context.Context, id task.ID) (*aside, error) {
	t, err := d.Home.Task(ctx, id)
	if err != nil {
		return nil, err
	}
	repo, err := d.Home.Dir.Repo(ctx)
	if err != nil {
		return nil, err
	}
	a, err := d.resumeAside(ctx, t)
	if err != nil || a.over {
		return a, err
	}
	if t.Work.Open && t.Place.Isolation.Merges() && !onOwnBranch(ctx, repo, t) {
		if a.branch != "" {
			return nil, fault.Refused.Errorf("some of task %d's work has come along to this branch; first go back with: git switch %s",
				id, text.ShellWord(t.Place.Branch))
		}
		return nil, fault.Refused.Errorf("task %d's work is apart already, on the branch %s, and in no other task's way", id, t.Place.Branch)
	}
	if repo == nil || !t.Work.Open {
		return nil, fault.Refused.Errorf("task %d has no unfinished work in the tree to set aside", id)
	}
	q, err := store.Read(ctx, d.Home.Store, func(tx *store.Tx) (*record.Decision, error) { return tx.LeftWork(id) })
	if err != nil {
		return nil, err
	}
	if a.now == nil {
		if err := a.read(ctx, repo); err != nil {
			return nil, err
		}
	}
	if a.now.Operation != "" && !a.ownOperation {
		return nil, othersOperation(a.now, t)
	}
	// Without a decision, nobody has been asked whether the unattributed paths are the task's.
	a.own = slices.DeleteFunc(t.Work.Paths(), func(path text.Raw) bool {
		_, dirty := a.now.Find(path)
		_, unattributed := slices.BinarySearch(t.Work.Unattributed, path)
		return !dirty || unattributed && q == nil
	})
	known := a.saved.Entries(a.own)
	if q != nil {
		a.last = salvage.Snapshot{Repo: repo, Commit: q.Commit, Ref: q.Ref, Digest: q.Digest}
		known = q.Known
	}
	if err := a.findTarget(ctx); err != nil {
		return nil, err
	}
	plan, err := a.plan(ctx)
	if err != nil {
		return nil, err
	}
	clashes, err := editsInTheWay(ctx, plan, a.now, withCheckOutput(known, t.Work.Carry.Excused()))
	if err != nil {
		return nil, err
	}
	if len(clashes) > 0 && a.branch != "" {
		return nil, fault.Refused.Errorf("nothing was changed: %s may hold your own edits; move them out of the tree", text.Names(clashes))
	} else if len(clashes) > 0 {
		return nil, fault.Refused.Errorf("nothing was changed: %s may hold your own edits; commit or move them, "+
			"or leave the task's work where it is with: belay task skip %d", text.Names(clashes), id)
	}
	a.paths = plan.Paths()
	return a, refuseUndoingEdits(a.now, a.own)
}

// onOwnBranch reports whether a task still has the project's directory on its branch.
func onOwnBranch(ctx context.Context, repo *git.Repo, t *record.Task) bool {
	if repo == nil || t.Place.Isolation != task.OwnBranch {
		return false
	}
	branch, err := repo.Branch(ctx)
	if err != nil || branch != "" {
		return err == nil && branch == t.Place.Branch
	}
	operation, err := repo.Operation(ctx)
	return err == nil && operation != ""
}

// findTarget sets tip and target. It refuses if the task's commits cannot be taken off the branch alone.
func (a *aside) findTarget(ctx context.Context) (err error) {
	repo, work := a.now.Repo, a.task.Work
	a.tip = a.now.Head
	own := work.Commits > 0
	if (string(a.now.Branch) != work.Branch || beforeOperation(work, a.saved, a.tip)) && work.Branch != "" {
		if a.tip, err = repo.Resolve(ctx, string(git.BranchRef(work.Branch))); err != nil {
			return err
		}
		if a.tip == "" {
			// The branch was renamed or deleted, and is made again.
			a.target = work.Base
			return nil
		}
		if own, err = a.leftOnBranch(ctx); err != nil {
			return err
		}
	} else if own && a.tip != work.Base && a.tip != work.Head && !beforeOperation(work, a.saved, a.tip) {
		return fault.Refused.Errorf("nothing was changed: HEAD has moved since task %d stopped, so its commits cannot be taken off alone; "+
			"move them yourself, or leave them with: belay task skip %[1]d", a.task.ID)
	}
	a.target = a.tip
	if !own || a.tip == work.Base {
		return nil
	}
	// What a remote already has stays: rewinding that helps nobody.
	unpushed, err := repo.Graph(ctx, git.Range{Tips: []git.OID{a.tip}, Not: []git.OID{work.Base}, NotRemotes: true})
	if err != nil || len(unpushed) == 0 {
		return err
	}
	return a.spareOthersCommits(ctx, unpushed)
}

// spareOthersCommits sets target to the commit below the task's own unpushed ones.
// It refuses if going back there would take somebody else's commit off too.
func (a *aside) spareOthersCommits(ctx context.Context, unpushed git.Graph) (err error) {
	repo, work := a.now.Repo, a.task.Work
	own := slices.DeleteFunc(slices.Clone(unpushed), func(n git.Node) bool { return !work.Owns(n.OID) })
	if len(own) == 0 {
		return nil
	}
	if a.target, err = repo.Fork(ctx, own); err != nil {
		return err
	}
	if later, err := repo.Contains(ctx, a.target, work.Base); err != nil {
		return err
	} else if !later {
		a.target = work.Base
	}
	leaving, err := repo.Commits(ctx, git.Range{Tips: []git.OID{a.tip}, Not: []git.OID{a.target}, NotRemotes: true})
	if err == nil && !slices.Equal(slices.Sorted(slices.Values(git.Names(leaving))), slices.Sorted(slices.Values(own.Names()))) {
		return fault.Refused.Errorf("nothing was changed: a commit of yours builds on task %d's, so those cannot be taken off alone; "+
			"move them yourself, or leave them with: belay task skip %[1]d", a.task.ID)
	}
	return err
}

// leftOnBranch reports whether tip is the task's, made before HEAD left that branch.
func (a *aside) leftOnBranch(ctx context.Context) (bool, error) {
	repo, work := a.now.Repo, a.task.Work
	if later, err := repo.Contains(ctx, a.tip, work.Base); err != nil || !later {
		return false, err
	}
	if slices.Contains(a.saved.Loose, a.tip) {
		return true, nil
	}
	return repo.Contains(ctx, work.Head, a.tip)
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

func (a *aside) move(ctx context.Context, c change) (err error) {
	if a.now.Operation != "" {
		if a.now, err = abortOperation(ctx, c, a.now, a.own); err != nil {
			return err
		}
	}
	plan, err := a.plan(ctx)
	if err == nil {
		err = c.applySparing(ctx, a.now, plan)
	}
	if err != nil {
		return err
	}
	crash.At(crash.FilesSetAside)
	return c.Return(ctx, a.task.Work.Branch, a.tip, a.target)
}
