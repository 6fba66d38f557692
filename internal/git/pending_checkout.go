package git

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// A failure, a kill or a power cut can stop a checkout while it has written only some of its files. So each checkout is
// recorded in a file until its files are on the disk. Belay and its git hold a lock on that file while either lives.

// PendingCheckout leads a working tree from one commit to another.
type PendingCheckout struct {
	Repo *Repo `json:"repo"`
	From OID   `json:"from"`
	// To is a commit or a branch.
	To string `json:"to"`
	// Began is by the file system's clock.
	Began time.Time `json:"began"`
}

// Deadline is when git would have been stopped.
func (c PendingCheckout) Deadline() time.Time { return c.Began.Add(longTimeout) }

const checkoutsDir = "checkouts"

// moveTo runs the checkout c, which leads to the revision to.
func (r *Repo) moveTo(ctx context.Context, to string, c call) (err error) {
	from, err := r.Resolve(ctx, "HEAD")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(r.OwnFile(checkoutsDir), 0o777); err != nil {
		return err
	}
	record, err := os.CreateTemp(r.OwnFile(checkoutsDir), "")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, record.Close()) }()
	if err := unix.Flock(int(record.Fd()), unix.LOCK_EX); err != nil {
		return err
	}
	info, err := record.Stat()
	if err != nil {
		return err
	}
	if err := json.NewEncoder(record).Encode(PendingCheckout{r, from, to, info.ModTime()}); err != nil {
		return err
	}
	if err := record.Sync(); err != nil {
		return err
	}
	// Git reads no input here. It gets the file so that it shares the lock.
	c.stdin = record
	// A git that fails, as at a filter, may have written some files too. One that has found the index locked has not.
	if err = r.run(ctx, c); err != nil && !Busy(err) {
		return err
	}
	return errors.Join(err, os.RemoveAll(record.Name()))
}

// EachAbandonedCheckout calls mend, once, for each checkout in the repository's working trees that has not finished and that nobody is at.
func (r *Repo) EachAbandonedCheckout(mend func(PendingCheckout) error) error {
	entries, _ := os.ReadDir(r.OwnFile(checkoutsDir)) // It is not there before the first checkout.
	for _, entry := range entries {
		if err := r.ifAbandoned(filepath.Join(r.OwnFile(checkoutsDir), entry.Name()), mend); err != nil {
			return err
		}
	}
	return nil
}

func (r *Repo) ifAbandoned(path string, mend func(PendingCheckout) error) (err error) {
	record, err := os.OpenFile(path, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil // It has finished meanwhile, or is another user's.
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, record.Close()) }()
	if err := unix.Flock(int(record.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return nil
	} else if err != nil {
		return err
	}
	data, err := io.ReadAll(record)
	// An empty record is about to be written, and one that is gone has just been dealt with.
	if err != nil || len(data) == 0 || !exists(path) {
		return err
	}
	var checkout PendingCheckout
	// The record in a copy of a repository is about the original.
	if json.Unmarshal(data, &checkout) == nil && checkout.Repo != nil && checkout.Repo.CommonDir == r.CommonDir {
		if err := mend(checkout); err != nil {
			return err
		}
	}
	return os.RemoveAll(path)
}
