// Package stalelock removes the locks that git leaves when it is killed, or when the power fails.
// A lock holds only what git was about to write to the file of the same name, so nothing is lost with it.
package stalelock

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
)

const (
	// grace is how long a lock must stay as it is. An editor holds one for moments.
	grace = 2 * time.Second
	// timeout bounds the wait for a moment at which no process could hold it.
	timeout = grace + 3*time.Second
)

// RemoveBefore removes the locks that were made before the machine started, and returns their paths.
func RemoveBefore(repo *git.Repo, booted time.Time) ([]string, error) {
	found, err := find(repo, func(made time.Time) bool { return made.Before(booted) })
	if err != nil || len(found) == 0 {
		return nil, err
	}
	// The clock may have been set forward since the start.
	if held, err := mayBeHeld(repo, found); err != nil || held {
		return nil, err
	}
	return found.remove()
}

// RemoveAll removes the locks of every working tree, and returns their paths.
// It leaves them all while a running process could hold one.
func RemoveAll(ctx context.Context, repo *git.Repo) ([]string, error) {
	found, err := find(repo, func(time.Time) bool { return true })
	if err != nil {
		return nil, err
	}
	return removeOnceFree(ctx, repo, found)
}

// RemoveSince is [RemoveAll] for the locks that a git in repo's own working tree can have made after a moment.
func RemoveSince(ctx context.Context, repo *git.Repo, moment time.Time) ([]string, error) {
	found, err := find(repo, moment.Before)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(found, func(path string, _ fs.FileInfo) bool { return ofAnotherTree(repo, path) })
	return removeOnceFree(ctx, repo, found)
}

func removeOnceFree(ctx context.Context, repo *git.Repo, found locks) ([]string, error) {
	for began := time.Now(); len(found) > 0 && ctx.Err() == nil && time.Since(began) < timeout; time.Sleep(grace / 40) {
		found.dropChanged()
		if time.Since(began) < grace {
			continue
		}
		if held, err := mayBeHeld(repo, found); err != nil {
			return nil, err
		} else if !held {
			return found.remove()
		}
	}
	return nil, nil
}

// Note tells the user of the locks that were removed.
func Note(removed []string) string {
	return "removed what a git that was cut off had left: " + text.Names(text.Convert[text.Raw](removed))
}

// locks has each lock as it was when it was found, by its path.
type locks map[string]fs.FileInfo

// dropChanged forgets the locks that their holders have written to or let go of.
func (l locks) dropChanged() {
	maps.DeleteFunc(l, func(path string, was fs.FileInfo) bool {
		now, err := os.Lstat(path)
		return err != nil || !os.SameFile(was, now) || !now.ModTime().Equal(was.ModTime())
	})
}

func (l locks) remove() (removed []string, err error) {
	l.dropChanged()
	for _, path := range slices.Sorted(maps.Keys(l)) {
		if err := os.Remove(path); err == nil {
			removed = append(removed, path)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return removed, err
		}
	}
	return removed, nil
}
