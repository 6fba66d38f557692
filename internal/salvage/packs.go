package salvage

import (
	"context"
	"fmt"

	"github.com/belay-run/belay/internal/git"
)

// VetPacks checks the nested repositories that an untrusted snapshot holds as packs, which
// fsck of repo sees only as blobs. It returns how much of room their objects leave.
func (m Manifest) VetPacks(ctx context.Context, repo *git.Repo, room int64) (left int64, err error) {
	for _, item := range m.Items {
		n := item.Nested
		if n == nil {
			continue
		}
		var size int64
		if n.Pack != "" {
			size, err = repo.VetPack(ctx, n.Pack, n.SHA256, room)
		}
		if err == nil {
			room, err = n.Manifest.VetPacks(ctx, repo, room-size)
		}
		if err != nil {
			return 0, fmt.Errorf("the repository in %q: %w", item.Path, err)
		}
	}
	return room, nil
}
