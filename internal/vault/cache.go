package vault

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/userdir"
)

const cacheDir = "cache"

// Cache remembers which blob holds each file, so that a file that has not changed is not read again.
// A nil one remembers nothing.
type Cache struct {
	file string
	// known are the entries of the last time, and used those of this time.
	known, used map[scan.Stamp]git.OID
}

// Cache opens the cache of one set of files, such as those of a working tree.
func (v *Vault) Cache(set string) *Cache {
	// Garbage is collected in a repository that is its own vault without belay knowing.
	if v.isSource() {
		return nil
	}
	c := &Cache{file: v.File(cacheDir, userdir.NameFor(set)), used: map[scan.Stamp]git.OID{}}
	if readJSON(c.file, &c.known) != nil {
		c.known = nil // Without it, the files are read.
	}
	return c
}

// Blob returns the blob of the file that has this stamp, or "".
func (c *Cache) Blob(stamp scan.Stamp) git.OID {
	if c == nil {
		return ""
	}
	c.Add(stamp, c.known[stamp])
	return c.known[stamp]
}

// Add remembers a file's blob. The stamp must be from before the file was read.
func (c *Cache) Add(stamp scan.Stamp, blob git.OID) {
	if c != nil && !stamp.IsZero() && blob != "" {
		c.used[stamp] = blob
	}
}

// Close stores the entries that were used, and returns importErr. A failed import may be the cache's fault, so that empties it.
func (c *Cache) Close(importErr error) error {
	switch {
	case c == nil:
		return importErr
	case importErr != nil:
		return errors.Join(importErr, os.RemoveAll(c.file))
	case maps.Equal(c.known, c.used):
		return nil
	}
	return writeJSON(c.file, c.used)
}

func (v *Vault) clearCaches() error {
	names, err := namesIn(v.File(cacheDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, name := range names {
		// The others are being written.
		if !strings.HasPrefix(name, ".") {
			err = errors.Join(err, os.RemoveAll(v.File(cacheDir, name)))
		}
	}
	return err
}

// Remember keeps a value until the vault is next compacted. It is for what can be found out again.
func Remember[T any](v *Vault, name string, value T) error {
	if v.isSource() {
		return nil
	}
	return writeJSON(v.File(cacheDir, userdir.NameFor(name)), value)
}

// Recall returns what [Remember] has kept, or the zero value.
func Recall[T any](v *Vault, name string) (value T) {
	var read T
	if v.isSource() || readJSON(v.File(cacheDir, userdir.NameFor(name)), &read) != nil {
		return value
	}
	return read
}
