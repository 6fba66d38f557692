package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// inPlace is the project's directory on the user's own branch, with one task at a time.
type inPlace struct {
	projectDir
	start *start
	// returns says that belay switches back if the agent switches away. After belay do or wrap, a person is there to see to that.
	returns bool
	left    Left
}

// start is what was checked out when a run first took a task up.
type start struct {
	git.Tip
	// switched says that the task's agent may have checked out another branch since.
	switched bool
}

func (m *Manager) startOf(id task.ID) *start {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.starts[id] == nil {
		m.starts[id] = &start{}
	}
	return m.starts[id]
}

func (p *inPlace) Started(context.Context) error {
	if p.a.Row.Baseline == nil || p.start.OID != "" {
		return nil
	}
	state := p.a.Row.Baseline.Scan()
	// In the middle of a rebase, HEAD is only on its way back to a branch.
	if state.Operation != "" && state.Branch == "" {
		return nil
	}
	branch := string(state.Branch)
	if w := p.a.Task.Work; w.Open && w.On == branch && w.Branch != "" {
		// An earlier attempt ended here, and may have begun elsewhere.
		branch = w.Branch
	}
	p.start.OID = state.Head
	if branch != "" {
		p.start.Ref = git.BranchRef(branch)
	}
	return nil
}

// Salvage also looks for the task's commits on the branch where it began, since the user may have switched after the kill.
func (p *inPlace) Salvage(ctx context.Context) (work.Reading, error) {
	reading, err := p.projectDir.Salvage(ctx)
	if err != nil || reading.Report == nil {
		return reading, err
	}
	began := string(p.a.Row.Baseline.Scan().Branch)
	if began == "" || began == reading.Report.Branch {
		return reading, nil
	}
	tip, err := p.a.Repo.Resolve(ctx, string(git.BranchRef(began)))
	if tip == "" || err != nil {
		return reading, err
	}
	p.left.Branch = began
	p.left.Commits, err = p.a.Repo.Commits(ctx, git.Between(p.a.Base(), tip))
	return reading, err
}

// Leave checks out again what the run was on, if the agent has switched away and left nothing unfinished.
// Later tasks would otherwise land on the agent's branch. After a kill from here on, the task goes on and answers for its commits.
func (p *inPlace) Leave(ctx context.Context, end attempt.End) Left {
	p.start.switched = p.start.switched || p.a.Result.So.Switched
	if report := p.a.Result.Report; p.returns && report != nil && p.start.OID != "" && report.Branch != p.start.Ref.Short() {
		p.returnToStart(ctx, report, end)
	}
	p.projectDir.Leave(ctx, end)
	return p.left
}

func (p *inPlace) returnToStart(ctx context.Context, report *donecheck.Report, end attempt.End) {
	a := p.a
	from, to := cmp.Or(p.start.Ref.Short(), p.start.OID.Short()), cmp.Or(report.Branch, "a detached HEAD")
	switched := fmt.Sprintf("the checkout went from %s to %s", from, to)
	if !end.Status.Finished() && report.Changed() {
		if report.Operation == "" {
			a.Note(switched + ", and stays there with the task's unfinished work")
		}
		return
	}
	deltas, byHand, err := p.wayBack(ctx)
	if report.CommitCount > 0 && len(deltas) > 0 {
		p.left.LandedOn = report.Branch
		switched += ", which has the task's commits"
	}
	if err == nil {
		err = p.switchBack(ctx, deltas)
	}
	if err == nil {
		a.Note(switched + "; belay has switched back")
		return
	}
	switched += ", and belay did not switch back: " + err.Error()
	a.Note(switched)
	p.left.Pause = task.OnAnotherBranch.Pausef(a.Task.ID, "task %d: %s", a.Task.ID, switched).
		Offer(byHand...).Offer(task.Run.With().To("go on, on the branch that is checked out then"))
}

// wayBack lists what a return to the start would change, and how a person makes it.
func (p *inPlace) wayBack(ctx context.Context) (deltas []git.Delta, byHand []task.Remedy, err error) {
	start := p.start.Tip
	back := task.Git.With("switch", "--detach", start.OID.Short())
	if start.Ref != "" {
		back = task.Git.With("switch", start.Ref.Short())
		if start.OID, err = p.a.Repo.Resolve(ctx, string(start.Ref)); err != nil {
			return nil, nil, err
		}
		if start.OID == "" {
			return nil, nil, fmt.Errorf("the branch %s is gone", start.Ref.Short())
		}
	}
	deltas, err = p.a.Repo.Deltas(ctx, p.a.Head(), start.OID)
	if users := p.usersFilesAmong(deltas); len(users) > 0 {
		back.Then = new(task.Git.With("restore", "--source="+string(p.a.Head()), "--"))
		for _, path := range users {
			back.Then.Args = append(back.Then.Args, ":(top,literal)"+string(path))
		}
	}
	return deltas, []task.Remedy{back.To("unless later tasks belong there too, go back")}, err
}

// usersFilesAmong lists the paths of deltas that the user had ignored or uncommitted as the attempt began.
func (p *inPlace) usersFilesAmong(deltas []git.Delta) (paths []text.Raw) {
	before, carried := p.a.Row.Baseline.Scan(), p.a.Carried()
	for _, delta := range deltas {
		_, dirty := before.Find(delta.Path)
		if dirty && !carried[delta.Path] || delta.New.Mode == "" && before.Rules.Ignored.Covers(delta.Path) {
			paths = append(paths, delta.Path)
		}
	}
	return paths
}

// switchBack returns to the start, unless that may not be what the user wants.
func (p *inPlace) switchBack(ctx context.Context, deltas []git.Delta) error {
	isSubmodule := func(d git.Delta) bool { return d.Old.Mode == git.ModeGitlink || d.New.Mode == git.ModeGitlink }
	switch users := p.usersFilesAmong(deltas); {
	case len(users) > 0:
		return fmt.Errorf("that would take away your %s, which the agent has committed", text.Names(users))
	case !p.start.switched:
		return errors.New("the switch may be yours")
	case slices.ContainsFunc(deltas, isSubmodule):
		return errors.New("the two differ in a submodule")
	case p.start.Ref != "":
		return p.a.Repo.Switch(ctx, p.start.Ref.Short())
	}
	return p.a.Repo.Detach(ctx, p.start.OID)
}
