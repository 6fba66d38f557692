package git

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"strconv"
)

// ErrTooLarge is a pack whose objects, once inflated, take more room than there is.
var ErrTooLarge = errors.New("the pack's objects are too large")

// inflated sums the sizes of all in one object directory, and fails if that is over room.
func (r *Repo) inflated(ctx context.Context, objects string, room int64) (sum int64, err error) {
	c := command("cat-file", "--batch-all-objects", "--unordered", "--buffer", "--batch-check=%(objectsize)")
	c.env = []string{"GIT_OBJECT_DIRECTORY=" + objects}
	err = r.stream(ctx, c, func(out *bufio.Reader) error {
		lines := bufio.NewScanner(out)
		for lines.Scan() {
			size, err := strconv.ParseInt(lines.Text(), 10, 64)
			if err != nil {
				return err
			}
			if sum += size; sum > room {
				return ErrTooLarge
			}
		}
		return lines.Err()
	})
	return sum, err
}

// VetPack checks an untrusted pack of another repository, which a blob of this one holds. Its objects
// must pass fsck and fit into room, and may name others that it lacks. It returns their size and stores nothing.
func (r *Repo) VetPack(ctx context.Context, blob OID, sha256 bool, room int64) (size int64, err error) {
	dir, err := r.quarantine()
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	scratch, err := Create(ctx, dir, sha256)
	if err != nil {
		return 0, err
	}
	if err := r.EachObject(ctx, []OID{blob}, func(_ int, _ int64, pack io.Reader) error {
		c := command("index-pack", "--stdin", "--fsck-objects")
		c.stdin, c.timeout = pack, 6*deadline
		return scratch.run(ctx, c)
	}); err != nil {
		return 0, err
	}
	return scratch.inflated(ctx, scratch.Objects(), room)
}
