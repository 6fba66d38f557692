package run

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/belay-run/belay/internal/gate/hold"
	"github.com/belay-run/belay/internal/gate/review"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// gating is an attempt's way through the review gate.
type gating struct {
	// Gate is nil while the gate is off.
	*task.Gate
	hold   *hold.Spec
	review *task.Review
	// repos are the repositories in the workspace, as of the last thing that ran there.
	repos  []*git.Repo
	rounds int
	// judged says that this attempt had something to review or deliver.
	judged bool
}

// adoptGate takes over what the task's earlier attempts left at the gate.
func (a *attempt) adoptGate() {
	a.gate = gating{Gate: a.task.Gate, review: a.task.Review}
	if a.gate.Gate == nil {
		return
	}
	// Inside git's own directory, no clean or stash takes the hold away.
	dir := a.Dir.Path()
	if a.repo != nil {
		dir = filepath.Join(string(a.repo.GitDir), "belay")
	}
	a.gate.hold = &hold.Spec{
		Dir: text.Raw(filepath.Join(dir, "hold-"+string(a.row.Tag))), Workspace: text.Raw(a.Dir.Root), Own: a.repo, Earlier: a.gate.Held,
	}
}

// openGate notes the state of every repository before the agent starts.
func (a *attempt) openGate(ctx context.Context) error {
	first := a.task.Gate == nil
	switch {
	case !a.settings.Review.Enabled && !a.row.Reopened:
		if !first && len(a.task.Gate.Held) > 0 {
			a.note("the review gate is off now: belay dropped the " + text.Count(len(a.task.Gate.Held), "push") + " that it held")
		}
		return nil
	case first:
		a.task.Gate, a.task.Review = &task.Gate{Found: map[text.Raw]task.Found{}}, nil
	}
	a.adoptGate()
	// Once a person has reset the task, its agent works again and the approval is void.
	a.gate.Cleared = a.gate.Cleared && (a.row.Reopened || a.task.Reason == task.Interrupted)
	err := a.findRepos(ctx)
	a.gate.Marks = nil
	for _, repo := range a.gate.repos {
		if first && repo != a.repo {
			state, err := scan.Read(ctx, repo, nil)
			if err != nil {
				return err
			}
			for i := range state.Entries {
				state.Entries[i].Nested = nil
			}
			a.gate.Found[repo.Top] = task.Found{Head: state.Head, Dirty: state.Entries}
		}
		mark, err := hold.Mark(ctx, repo)
		if err != nil {
			return err
		}
		a.gate.Marks = append(a.gate.Marks, mark)
	}
	return err
}

func (a *attempt) findRepos(ctx context.Context) (err error) {
	var more bool
	if a.gate.repos, more, err = hold.Repos(ctx, a.Dir.Root, a.repo); more {
		a.note(fmt.Sprintf("only the first %d repositories inside the project are read for a review; pushes from the others are read too", salvage.MaxContained))
	}
	return err
}

func (g *gating) writeTo(t *task.Task) { t.Gate, t.Review = g.Gate, g.review }

// saveGate also stores the agent's message, which a review after a crash is shown.
func (a *attempt) saveGate(tx *store.Tx) error {
	if a.gate.Gate == nil {
		return nil
	}
	_, err := tx.ChangeTask(a.task.ID, func(t *task.Task) error {
		a.gate.writeTo(t)
		t.Result = a.lastMessage()
		return nil
	})
	return err
}

// takePushes keeps the pushes that wait, and fails the task if one got past the hold.
func (a *attempt) takePushes(ctx context.Context, held []task.HeldPush) error {
	ctx, a.gate.Held = context.WithoutCancel(ctx), held
	if err := a.findRepos(ctx); err != nil {
		return err
	}
	marks := slices.Clone(a.gate.Marks)
	for _, repo := range a.gate.repos {
		// All that was made in a new clone is the task's.
		if !slices.ContainsFunc(marks, func(m task.Mark) bool { return m.Repo.CommonDir == repo.CommonDir }) {
			marks = append(marks, task.Mark{Repo: repo})
		}
	}
	for _, mark := range marks {
		if !mark.Repo.Exists() {
			continue
		}
		how, err := hold.Escaped(ctx, mark)
		if err != nil {
			return err
		}
		if how != "" {
			a.gate.Bypassed = true
			a.conclude(task.ReviewBypassed, "a push got past the review gate: "+how+
				".\nThat commit is public and unreviewed. Check the remote, then have the task finished and reviewed with: belay task reset "+a.task.ID.String())
		}
	}
	return nil
}

// rereadPushes is takePushes after something other than WORK has run.
func (a *attempt) rereadPushes(ctx context.Context) error {
	if a.gate.Gate == nil {
		return nil
	}
	held, err := a.gate.hold.Pushes()
	if err != nil {
		a.note(err.Error())
	}
	return a.takePushes(ctx, held)
}

// trees lists the working trees under review, each with the task's own uncommitted paths.
func (a *attempt) trees(ctx context.Context) (trees []review.Tree, err error) {
	bases := map[text.Raw]git.OID{}
	for _, repo := range a.gate.repos {
		tree, own, err := a.tree(ctx, repo)
		if err != nil {
			return nil, err
		}
		// A worktree that the task added shares its history with the one that it came from.
		if base, linked := bases[repo.CommonDir]; linked && tree.Cloned {
			tree.Base, tree.Cloned = base, false
		} else if !linked && !tree.Cloned {
			bases[repo.CommonDir] = tree.Base
		}
		tree.State = &scan.State{Repo: repo, Head: tree.State.Head, Branch: tree.State.Branch, Entries: slices.DeleteFunc(slices.Clone(tree.State.Entries),
			func(entry scan.Entry) bool { return entry.File.Kind == scan.Repository || !own(entry) })}
		trees = append(trees, tree)
	}
	return trees, nil
}

func (a *attempt) tree(ctx context.Context, repo *git.Repo) (tree review.Tree, own func(scan.Entry) bool, err error) {
	if repo == a.repo {
		tree.Base = git.OID(a.row.Baseline.Head)
		tree.State, _ = a.result.Report.Scan()
		return tree, func(entry scan.Entry) bool {
			_, blamed := slices.BinarySearch(a.result.Carry.Paths, string(entry.Path))
			return blamed
		}, nil
	}
	found, known := a.gate.Found[repo.Top]
	if known && found.Head != "" {
		// A repository that was made anew in the same place lacks that commit.
		if tree.Base, err = repo.Resolve(ctx, string(found.Head)); err != nil {
			return tree, nil, err
		}
		known = tree.Base != ""
	}
	tree.Cloned = !known
	tree.State, err = scan.Read(ctx, repo, nil)
	before := scan.State{Entries: found.Dirty}
	return tree, func(entry scan.Entry) bool {
		was, dirty := before.Find(entry.Path)
		return !dirty || !was.Same(entry)
	}, err
}
