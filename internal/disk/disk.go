// Package disk makes what has been written survive a power cut.
package disk

import (
	"errors"
	"fmt"
	"io/fs"

	"golang.org/x/sys/unix"
)

// Sync returns once all that any program has written to the file systems of dirs is on the disk.
// It is for files that git, an agent or a set-up command wrote, since those sync no working file.
// It skips a directory that does not exist.
func Sync(dirs ...string) error {
	synced := map[uint64]bool{}
	for _, dir := range dirs {
		var stat unix.Stat_t
		err := unix.Stat(dir, &stat)
		if device := uint64(stat.Dev); err == nil && !synced[device] { //nolint:unconvert // It is narrower on macOS.
			synced[device] = true
			err = syncFileSystem(dir)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("sync the disk that holds %s: %w", dir, err)
		}
	}
	return nil
}
