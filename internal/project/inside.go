package project

import (
	"context"
	"os"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/work"
)

// NoticeTask makes the limits on a task apply to this process if one of the
// project's tasks started it, though with its environment cleared. Most MCP
// clients start their servers so.
func (p *Project) NoticeTask() error {
	if !proc.AncestorHas(work.ProjectVariable, p.Root()) {
		return nil
	}
	return os.Setenv(work.ProjectVariable, p.Root())
}

// inWorktreeOf returns the project at root if dir is in another working tree
// of its repository, and otherwise the error that it is given.
func inWorktreeOf(ctx context.Context, root, dir string, otherwise error) (statedir.Dir, error) {
	own, ownErr := git.Open(ctx, root)
	here, hereErr := git.Open(ctx, dir)
	if ownErr != nil || hereErr != nil || own.CommonDir != here.CommonDir || own.Top == here.Top {
		return statedir.Dir{}, otherwise
	}
	return statedir.Find(root)
}
