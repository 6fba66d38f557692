package workspace

import (
	"context"

	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/text"
)

// holdsMore reports whether the sandbox beside a worktree may have work that the worktree lacks.
func holdsMore(path text.Raw) bool {
	if path == "" {
		return false
	}
	b, err := box.Open(sandbox.BoxOf(string(path)))
	return err != nil || b.HoldsMore()
}

// ClearSandbox returns the first step in giving up the worktree at path, which may have a sandbox beside it.
func ClearSandbox(ctx context.Context, path string) func(salvage.Door) error {
	return func(door salvage.Door) error {
		b, err := box.Open(sandbox.BoxOf(path))
		if err != nil && !door.Force {
			return err
		} else if err != nil {
			// Without its state, all of it may be work.
			b = &box.Box{Dir: sandbox.BoxOf(path), State: box.State{Dirty: true}}
		}
		return b.Clear(ctx, door.Trash, door.Force)
	}
}

// clearSandbox moves a sandbox that stands beside the attempt's worktree to the trash. A note calls that oldFiles.
func (w *inWorktree) clearSandbox(ctx context.Context, oldFiles string) error {
	door := salvage.Door{Trash: salvage.NewTrash(w.a.Home.Dir.TrashDir()), Force: true}
	err := ClearSandbox(ctx, string(w.a.Repo.Top))(door)
	if door.Trash.Used() {
		w.a.Notef("%s are kept for 30 days in %s", oldFiles, door.Trash)
	}
	return err
}
