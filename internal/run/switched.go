package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// returnToStart checks out again what the run was on, after an agent in the project's directory has
// switched away and left nothing unfinished. Later tasks would otherwise land on the agent's branch.
// It comes before the outcome is recorded: after a kill in between, the task goes on and answers for its commits.
func (a *attempt) returnToStart(ctx context.Context) {
	report, start := a.result.Report, a.streak.start
	a.streak.switched = a.streak.switched || a.result.So.Switched
	// A person is there to see where belay do or wrap ends.
	if a.place.Isolation != task.InPlace || report == nil || a.OneOff || start.OID == "" || report.Branch == start.Ref.Short() {
		return
	}
	switched := fmt.Sprintf("the checkout went from %s to %s", cmp.Or(start.Ref.Short(), start.OID.Short()), cmp.Or(report.Branch, "a detached HEAD"))
	if a.result.Reason.Status() != task.Done && report.Changed() {
		if report.Operation == "" {
			a.note(switched + ", and stays there with the task's unfinished work")
		}
		return
	}
	deltas, back, err := a.wayBack(ctx)
	if report.CommitCount > 0 && len(deltas) > 0 {
		a.landedOn, switched = report.Branch, switched+", which has the task's commits"
	}
	if err == nil {
		err = a.switchBack(ctx, deltas)
	}
	if err == nil {
		a.note(switched + "; belay has switched back")
		return
	}
	switched += ", and belay did not switch back: " + err.Error()
	a.note(switched)
	a.pause = &task.Pause{
		Reason: "another branch is checked out", TaskID: a.task.ID, Detail: fmt.Sprintf("task %d: %s", a.task.ID, switched),
		Ways: append(back, task.Way{To: "go on, on the branch that is checked out then", Command: runAgain.Command}),
	}
}

// wayBack lists what a return to the start would change, and how a person makes it.
func (a *attempt) wayBack(ctx context.Context) (deltas []git.Delta, ways []task.Way, err error) {
	start := a.streak.start
	command := "git switch --detach " + start.OID.Short()
	if start.Ref != "" {
		command = "git switch " + text.ShellWord(start.Ref.Short())
		if start.OID, err = a.repo.Resolve(ctx, string(start.Ref)); err != nil {
			return nil, nil, err
		} else if start.OID == "" {
			return nil, nil, fmt.Errorf("the branch %s is gone", start.Ref.Short())
		}
	}
	deltas, err = a.repo.Deltas(ctx, git.OID(a.result.Report.Head), start.OID)
	if users := a.usersFilesAmong(deltas); len(users) > 0 {
		command += " && git restore --source=" + a.result.Report.Head + " -- " + text.ShellLine(fromTop(users))
	}
	return deltas, []task.Way{{To: "unless later tasks belong there too, go back", Command: command}}, err
}

// fromTop writes paths so that git reads them literally, and from the top of the working tree.
func fromTop(paths []text.Raw) (specs []string) {
	for _, path := range paths {
		specs = append(specs, ":(top,literal)"+string(path))
	}
	return specs
}

// usersFilesAmong lists the paths of deltas that the user had ignored or uncommitted as the attempt began.
func (a *attempt) usersFilesAmong(deltas []git.Delta) (paths []text.Raw) {
	before, carried := a.row.Baseline.Scan(), a.carried()
	for _, delta := range deltas {
		_, dirty := before.Find(delta.Path)
		if dirty && !carried[delta.Path] || delta.New.Mode == "" && before.Rules.Ignored.Covers(delta.Path) {
			paths = append(paths, delta.Path)
		}
	}
	return paths
}

// switchBack returns to the start, unless that may not be what the user wants.
func (a *attempt) switchBack(ctx context.Context, deltas []git.Delta) error {
	if users := a.usersFilesAmong(deltas); len(users) > 0 {
		return fmt.Errorf("that would take away your %s, which the agent has committed", text.Names(users))
	}
	if !a.streak.switched {
		return errors.New("the switch may be yours")
	}
	if slices.ContainsFunc(deltas, func(d git.Delta) bool { return d.Old.Mode == git.ModeGitlink || d.New.Mode == git.ModeGitlink }) {
		return errors.New("the two differ in a submodule")
	}
	if start := a.streak.start; start.Ref != "" {
		return a.repo.Switch(ctx, start.Ref.Short())
	}
	return a.repo.Detach(ctx, a.streak.start.OID)
}

// noteStart remembers what was checked out as the task was first taken up.
func (a *attempt) noteStart() {
	if a.row.Baseline == nil || a.streak.start.OID != "" {
		return
	}
	state := a.row.Baseline.Scan()
	// In the middle of a rebase, HEAD is only on its way back to a branch.
	if state.Operation != "" && state.Branch == "" {
		return
	}
	branch := string(state.Branch)
	if w := a.task.Work; w.Open && w.On == branch && w.Branch != "" {
		// An earlier attempt ended here, and may have begun elsewhere.
		branch = w.Branch
	}
	a.streak.start.OID = state.Head
	if branch != "" {
		a.streak.start.Ref = git.BranchRef(branch)
	}
}

// awaitDependencies pauses rather than start t without the commits of a task that it depends on and that landed on another branch.
func (r *runner) awaitDependencies(ctx context.Context, t *record.Task) (*task.Pause, error) {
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
