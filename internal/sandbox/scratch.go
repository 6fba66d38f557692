package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/statedir"
)

const lockSuffix = ".lock"

// ErrNoSlot says that every slot of a quota is taken.
var ErrNoSlot = errors.New("every slot is taken")

// WithScratch runs fn with a directory for boxes that hold nobody's work.
func WithScratch(ctx context.Context, dir statedir.Dir, fn func(dir string) error) error {
	const most = 1000
	return WithSlot(ctx, dir, "once", most, fn)
}

// WithSlot is WithScratch for a kind of work of which only so many may go on at a time.
func WithSlot(ctx context.Context, dir statedir.Dir, kind string, slots int, fn func(dir string) error) error {
	if err := os.MkdirAll(dir.Scratch(), 0o700); err != nil {
		return err
	}
	if err := SweepScratch(ctx, dir); err != nil {
		return err
	}
	for n := range slots {
		if took, err := inSlot(ctx, filepath.Join(dir.Scratch(), fmt.Sprintf("%s-%d", kind, n+1)), fn); took || err != nil {
			return err
		}
	}
	return ErrNoSlot
}

// Throwaway returns a clone in a slot's directory. It is loaded once, and sends no output unless Into is set.
func (s *Sandbox) Throwaway(dir string, cache Cache, terms wire.Terms, load box.Load) *Clone {
	c := &Clone{Sandbox: s, Box: &box.Box{Dir: dir}, Cache: cache, Terms: terms, Note: func(...string) {}, throwaway: true}
	c.Load = func(context.Context) (box.Load, string, error) {
		if c.Box.Loaded {
			load.Snapshot = ""
		}
		return load, "", nil
	}
	return c
}

// SweepScratch ends and deletes what killed commands have left in their slots.
func SweepScratch(ctx context.Context, dir statedir.Dir) error {
	entries, err := os.ReadDir(dir.Scratch())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), lockSuffix) {
			_, slotErr := inSlot(ctx, filepath.Join(dir.Scratch(), entry.Name()), func(string) error { return nil })
			err = errors.Join(err, slotErr)
		}
	}
	return err
}

func inSlot(ctx context.Context, dir string, fn func(dir string) error) (took bool, err error) {
	lock := flock.New(dir + lockSuffix)
	if took, err = lock.TryLock(); !took {
		return false, err
	}
	err = emptySlot(ctx, dir)
	if err == nil {
		err = os.Mkdir(dir, 0o700)
	}
	if err == nil {
		err = errors.Join(fn(dir), emptySlot(ctx, dir))
	}
	return true, errors.Join(err, lock.Unlock())
}

func emptySlot(ctx context.Context, dir string) error {
	entries, _ := os.ReadDir(dir) // Mostly there is none.
	for _, entry := range entries {
		b, err := box.Open(filepath.Join(dir, entry.Name()))
		if err == nil {
			err = b.Stop(ctx)
		}
		if err != nil {
			return err
		}
	}
	return salvage.RemoveAll(dir)
}
