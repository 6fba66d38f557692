package config

import (
	"errors"
	"io/fs"
	"os"
)

// Create writes a project's first config.yaml, unless it has one.
func Create(path string) error {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.WriteFile(path, []byte("# Settings of this project on this machine. See them all with: belay config show\n"), 0o600)
}
