package reproduce

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/belay-run/belay/internal/sandbox"
)

// installAndCopyCache runs the set-up of the base or the original, the only commands that may
// write to the shared package cache. The clone then goes on with a copy of the cache, so
// that no agent leaves anything in it for the tests or for the next reproduction.
func (r *reproduction) installAndCopyCache(ctx context.Context, c *sandbox.Clone, s side, whose string) (err error) {
	shared := r.Dir.Cache(string(c.Cache))
	if err := os.MkdirAll(shared, 0o700); err != nil {
		return err
	}
	lock := flock.New(shared + ".lock")
	if _, err := lock.TryLockContext(ctx, slotPoll); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	if err := r.install(ctx, c, s, whose); err != nil {
		return err
	}
	c.CacheCopy = filepath.Join(r.dir, "caches", filepath.Base(c.Box.Dir))
	return os.CopyFS(c.CacheCopy, os.DirFS(shared))
}
