package sandbox

import (
	"context"
	"path"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/text"
)

// PrePushHook says where, inside, the pre-push hook runs for the worktree's
// repository at a path, and where it is if there is one. The clone's settings have no say in either.
func (m *Mirror) PrePushHook(ctx context.Context, repo *git.Repo, at text.Raw) (dir, hook string, err error) {
	config, err := repo.Config(ctx)
	return path.Join(wire.Work, string(at)), m.clone.Box.Hook(repo, config, at, "pre-push"), err
}
