package workspace

import (
	"context"
	"errors"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// projectDir is the part of a workspace that lies in the project's own directory, where the user works too.
type projectDir struct{ hostDir }

func (projectDir) open(context.Context) error                 { return nil }
func (projectDir) recover(context.Context) error              { return nil }
func (projectDir) Refresh(context.Context, []git.Delta) error { return nil }
func (projectDir) Close(context.Context)                      {}

func (p projectDir) Baseline(ctx context.Context) error {
	a := p.a
	if err := a.Home.Dir.Protect(a.Repo); err != nil {
		return err
	}
	err := p.takeBaseline(ctx, a.Home.Carry(a.Task))
	if errors.Is(err, donecheck.ErrNotRepository) && a.Place.Branch == "" {
		a.Note("the directory is not a git repository: the task's work was not checked")
		return nil
	}
	if err != nil {
		return err
	}
	// The user may have committed here between the task's attempts. What a person commits in a session is the session's.
	return disownOthersCommits(ctx, a, !a.Run.Attended)
}

// Excuse keeps the check command's files from being blamed on any later task either.
func (p projectDir) Excuse(changed []string) func(*store.Tx) error {
	if len(changed) > 0 {
		p.a.Notef("the check command changed %s, which is not blamed on the agent", text.Paths(changed, len(changed)))
	}
	var paths []string
	if baseline := p.a.Row.Baseline; baseline != nil {
		for _, path := range baseline.Excused() {
			paths = append(paths, git.FromPrefix(baseline.Prefix, path))
		}
	}
	return func(tx *store.Tx) error { return tx.SetCheckLeftovers(paths) }
}

func (p projectDir) Salvage(ctx context.Context) (work.Reading, error) {
	if err := disownCommitsAfterKill(ctx, p.a); err != nil {
		return work.Reading{}, err
	}
	return p.hostDir.Salvage(ctx)
}

func (p projectDir) Leave(ctx context.Context, _ attempt.End) Left {
	p.narrowShield(ctx, p.a.Scan)
	return Left{}
}
