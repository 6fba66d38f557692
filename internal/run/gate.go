package run

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/hold"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// gating is an attempt's way through the review gate.
type gating struct {
	// Gate is nil while the gate is off.
	*gate.State
	hold   *hold.Spec
	review *gate.Review
	// repos are the repositories in the workspace, as of the last thing that ran there.
	repos []*git.Repo
	// beyond are those that are too many to be among them.
	beyond []string
	// unread is what the latest review could not show.
	unread []string
	// rounds counts verdicts, and fixes those that sent the task back.
	rounds, fixes int
	// ownPlan stands in for the gate's plan while that is off.
	ownPlan []*gate.Delivery
	// judged says that this attempt had something to review or deliver.
	judged bool
}

// adoptGate takes over what the task's earlier attempts left at the gate.
func (a *attempt) adoptGate() {
	a.gate = gating{State: a.task.Gate, review: a.task.Review}
	if a.gate.State == nil {
		return
	}
	a.gate.hold = &hold.Spec{Dir: a.holdDir(), Workspace: text.Raw(a.dir), Own: a.repo, Earlier: a.gate.Held}
}

func (a *attempt) holdDir() text.Raw {
	return text.Raw(filepath.Join(a.SharedDir(a.checkout), "hold-"+string(a.row.Tag)))
}

// verdict is the review that lets the attempt's work through, or nil if it has passed no gate.
func (g *gating) verdict() *gate.Review {
	if g.State == nil {
		return nil
	}
	return g.review
}

// openGate notes the state of every repository before the agent starts.
func (a *attempt) openGate(ctx context.Context) error {
	first := a.task.Gate == nil
	switch {
	case !a.settings.Review.Enabled && (first || !a.row.Reopened):
		if !first && len(a.task.Gate.Held) > 0 {
			a.note("the review gate is off now: belay dropped the " + text.Count(len(a.task.Gate.Held), "push") + " that it held")
		}
		// The findings still explain the commits that were rejected.
		if a.task.LeaveGate("the review gate was switched off"); !first {
			a.gate.review = a.task.Review
		}
		return nil
	case first:
		a.task.Gate, a.task.Review = &gate.State{Found: map[text.Raw]gate.Found{}}, nil
	}
	if a.fresh {
		a.task.Gate.MoveTo(a.repo)
	}
	a.adoptGate()
	// Once a person has reset the task, its agent works again and the approval is void.
	a.gate.Cleared = a.gate.Cleared && (a.row.Reopened || a.task.Reason == task.Interrupted)
	if err := a.findRepos(ctx); err != nil {
		return err
	}
	for _, repo := range a.gate.repos {
		if (first || a.fresh) && repo != a.repo {
			state, err := scan.Read(ctx, repo, nil)
			if err != nil {
				return err
			}
			for i := range state.Entries {
				state.Entries[i].Nested = nil
			}
			a.gate.Found[repo.Top] = gate.Found{Head: state.Head, Dirty: state.Entries}
		}
	}
	return a.mark(ctx, a.row.Baseline)
}

// mark notes how far each repository and its remotes have come. fresh is a baseline that has just been taken, if any.
func (a *attempt) mark(ctx context.Context, fresh *donecheck.Baseline) error {
	a.gate.Marks = nil
	for _, repo := range a.gate.repos {
		var reflog []git.Move
		if fresh != nil && repo == a.repo {
			reflog = fresh.Reflog()
		}
		mark, err := hold.Mark(ctx, repo, reflog)
		if err != nil {
			return err
		}
		a.gate.Marks = append(a.gate.Marks, mark)
	}
	return nil
}

func (a *attempt) findRepos(ctx context.Context) (err error) {
	a.gate.repos, a.gate.beyond, err = hold.Repos(ctx, a.dir, a.repo)
	return err
}

// unreadRepos lists the repositories whose working trees no review reads: those that
// are too many, and those that the task has changed and that lie too deep or outside the project.
func (a *attempt) unreadRepos() []string {
	dirs := slices.Clone(a.gate.beyond)
	if a.result.Report == nil {
		return dirs
	}
	state, _ := a.result.Report.Scan()
	for _, entry := range state.Entries {
		dir := state.Repo.Path(entry.Path)
		read := slices.ContainsFunc(a.gate.repos, func(repo *git.Repo) bool { return string(repo.Top) == dir })
		if entry.File.Kind == scan.Repository && !read && slices.Contains(a.result.Carry.Paths, string(entry.Path)) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// takePushes keeps the pushes that wait, and fails the task if one got past the hold.
func (a *attempt) takePushes(ctx context.Context, held []gate.HeldPush) error {
	ctx, a.gate.Held = context.WithoutCancel(ctx), held
	// A sandbox has no way past the hold.
	if err := a.findRepos(ctx); err != nil || a.isolated() {
		return err
	}
	marks := slices.Clone(a.gate.Marks)
	for _, repo := range a.gate.repos {
		// All that was made in a new clone or worktree is the task's.
		if !slices.ContainsFunc(marks, func(m gate.Mark) bool { return m.Repo.GitDir == repo.GitDir }) {
			marks = append(marks, gate.Mark{Repo: repo})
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
			a.bypassed(how, "That commit is public and unreviewed. Check the remote")
		}
	}
	return a.mergedItself(ctx)
}

func (a *attempt) bypassed(how, advice string) {
	a.gate.Bypassed = true
	a.conclude(task.ReviewBypassed, fmt.Sprintf("a push got past the review gate: %s.\n%s, then have the task finished and reviewed with: belay task reset %d", how, advice, a.task.ID))
}

// rereadPushes is takePushes after something other than WORK has run.
func (a *attempt) rereadPushes(ctx context.Context) error {
	if a.gate.State == nil {
		return nil
	}
	held, err := a.gate.hold.Pushes()
	if a.mirror != nil {
		if held, err = a.mirror.Pushes(context.WithoutCancel(ctx)); err != nil {
			return err
		}
	} else if err != nil {
		a.note(err.Error())
	}
	return a.takePushes(ctx, held)
}
