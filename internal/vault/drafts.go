package vault

import (
	"errors"
	"io/fs"
	"os"

	"github.com/gofrs/flock"
)

// drafts matches what a git leaves in the vault if it is stopped while it stores objects.
var drafts = []string{"objects/pack/tmp_*", "objects/tmp_objdir-bulk-fsync-*", "fast_import_crash_*"}

// storing calls store, which has git add objects. The last of those that run at one time removes the drafts of all, and of any that was killed.
func (v *Vault) storing(store func() error) error {
	if v.isSource() {
		return store()
	}
	lock := flock.New(v.File("storing.flock"))
	if err := lock.RLock(); err != nil {
		return err
	}
	err := errors.Join(store(), lock.Unlock())
	if alone, lockErr := lock.TryLock(); !alone {
		return errors.Join(err, lockErr)
	}
	for _, pattern := range drafts {
		names, globErr := fs.Glob(os.DirFS(v.Dir()), pattern)
		err = errors.Join(err, globErr)
		for _, name := range names {
			err = errors.Join(err, os.RemoveAll(v.File(name)))
		}
	}
	return errors.Join(err, lock.Unlock())
}
