package disk

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// syncFileSystem hands everything to the drives, and then has the one with dir empty its cache.
func syncFileSystem(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(unix.Sync(), file.Sync(), file.Close())
}
