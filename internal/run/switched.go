package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// returnToStart checks out again what the run was on, after an agent in the project's directory has
// switched away and left nothing unfinished. Later tasks would otherwise land on the agent's branch.
// It comes before the outcome is recorded: after a kill in between, the task goes on and answers for its commits.
func (a *attempt) returnToStart(ctx context.Context) {
	report, start := a.result.Report, a.streak.start
	unfinished := a.result.Reason.Status() != task.Done && report.Changed()
	// A person is there to see where belay do or wrap ends.
	if a.place.Isolation != task.InPlace || report == nil || unfinished || a.OneOff || start.OID == "" || report.Branch == start.Ref.Short() {
		return
	}
	var err error
	name, back := start.Ref.Short(), "git switch "+text.ShellWord(start.Ref.Short())
	if start.Ref == "" {
		name, back = start.OID.Short(), "git switch --detach "+start.OID.Short()
		err = a.repo.Detach(ctx, start.OID)
	} else {
		err = a.repo.Switch(ctx, name)
	}
	switched := fmt.Sprintf("the agent switched from %s to %s", name, cmp.Or(report.Branch, "a detached HEAD"))
	if report.CommitCount > 0 {
		a.landedOn, switched = report.Branch, switched+", which has the task's commits"
	}
	if err == nil {
		a.note(switched + "; belay has switched back")
		return
	}
	a.note(switched)
	a.pause = &task.Pause{
		Reason: "another branch is checked out", TaskID: a.task.ID, Detail: fmt.Sprintf("task %d: %s, and belay could not switch back: %v", a.task.ID, switched, err),
		Ways: []task.Way{{To: "unless later tasks belong there too, go back", Command: back}, runAgain},
	}
}

// noteStart remembers what was checked out as the run first took the task up.
func (a *attempt) noteStart() {
	if a.row.Baseline == nil || a.streak.start.OID != "" {
		return
	}
	state := a.row.Baseline.Scan()
	// In the middle of a rebase, HEAD is only on its way back to a branch.
	if state.Operation != "" && state.Branch == "" {
		return
	}
	a.streak.start.OID = state.Head
	if state.Branch != "" {
		a.streak.start.Ref = git.BranchRef(string(state.Branch))
	}
}

// awaitDependencies pauses rather than start t without the commits of a task that it depends on and that landed on another branch.
func (r *runner) awaitDependencies(ctx context.Context, t *task.Task) (*task.Pause, error) {
	for _, id := range t.DependsOn {
		other, err := r.Task(ctx, id)
		if err != nil {
			return nil, err
		}
		if other.Status != task.Done || other.Work.LandedOn == "" || r.checkout == nil {
			continue
		}
		head, err := r.checkout.Resolve(ctx, "HEAD")
		if err != nil {
			return nil, err
		}
		tip, err := r.checkout.Resolve(ctx, string(git.BranchRef(other.Work.LandedOn)))
		if err != nil {
			return nil, err
		} else if tip == "" {
			continue
		}
		if missing, err := r.checkout.Unapplied(ctx, head, tip); err != nil {
			return nil, err
		} else if slices.Contains(missing, other.Work.Head) {
			return &task.Pause{
				Reason: "a dependency is on another branch", TaskID: t.ID,
				Detail: fmt.Sprintf("task %d depends on task %d, whose agent committed on %s, and this branch lacks that", t.ID, id, other.Work.LandedOn),
				Ways: []task.Way{
					{To: "bring it here", Command: "git merge " + text.ShellWord(other.Work.LandedOn)},
					{To: "or do without it", Command: fmt.Sprintf("belay task edit %d --depends-on IDS", t.ID)}, runAgain,
				},
			}, nil
		}
	}
	return nil, nil
}
