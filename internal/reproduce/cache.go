package reproduce

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/belay-run/belay/internal/executor/isolated"
)

// installAndPart runs the set-up of a side that is on record, which alone
// writes to the lasting cache. The clone then goes on with a copy, so that no
// agent leaves anything for the tests or for the next reproduction.
func (r *reproduction) installAndPart(ctx context.Context, c *isolated.Clone, s side, whose string) (err error) {
	lasting := r.Dir.Cache(string(c.Cache))
	if err := os.MkdirAll(lasting, 0o700); err != nil {
		return err
	}
	lock := flock.New(lasting + ".lock")
	if _, err := lock.TryLockContext(ctx, slotPoll); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	if err := r.install(ctx, c, s, whose); err != nil {
		return err
	}
	c.CacheCopy = filepath.Join(r.dir, "caches", filepath.Base(c.Box.Dir))
	return os.CopyFS(c.CacheCopy, os.DirFS(lasting))
}
