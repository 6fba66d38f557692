package tasks

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/tasklist"
	"github.com/belay-run/belay/internal/text"
)

// Import asks for the tasks of a file to be added.
type Import struct {
	File *tasklist.File
	// Path is where the file was read, or "" for stdin.
	Path string
	// Again also adds the tasks that were imported before. DryRun adds none.
	Again, DryRun bool
}

// Imported is the outcome of an import.
type Imported struct {
	tasklist.List
	// Tasks are what the drafts became. In a dry run, their ids are positions in the list.
	Tasks []*record.Task
}

// Import adds all of a file's new tasks, or none of them.
// It compares and adds in one transaction, so two imports at once add each task once.
func (h Handler) Import(ctx context.Context, request Import) (Imported, error) {
	path, err := h.sourcePath(request.Path)
	if err != nil {
		return Imported{}, err
	}
	var result Imported
	compare := func(tx *store.Tx) (err error) {
		var past tasklist.Past
		if !request.Again {
			past, err = h.pastImports(tx)
			if err != nil {
				return err
			}
		}
		result.List, err = request.File.List(path, past)
		return err
	}
	if request.DryRun {
		err = h.Home.Store.View(ctx, compare)
		result.Tasks = tasklist.Preview(result.Drafts)
		return result, err
	}
	if err := app.MayChange(h.Home.Dir); err != nil {
		return Imported{}, err
	}
	err = h.Home.Update(ctx, compare, func(tx *store.Tx) (err error) {
		for id, source := range result.Sources {
			if err := tx.SetSource(id, source); err != nil {
				return err
			}
		}
		result.Tasks, err = tx.AddDrafts(result.Drafts)
		return err
	})
	return result, err
}

// sourcePath returns the one name that a file is remembered by, however its path was spelled. A pipe has none.
func (h Handler) sourcePath(path string) (text.Raw, error) {
	if path == "" {
		return "", nil
	}
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return "", err
	}
	path, err = filepath.Abs(path)
	if err != nil {
		return "", err
	}
	path, err = filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	root, err := filepath.EvalSymlinks(h.Home.Dir.Root)
	if err != nil {
		return "", err
	}
	inside, err := filepath.Rel(root, path)
	if filepath.IsLocal(inside) {
		path = inside
	}
	return text.Raw(path), err
}

func (h Handler) pastImports(tx *store.Tx) (tasklist.Past, error) {
	imported, err := tx.ImportedTasks()
	if err != nil {
		return tasklist.Past{}, err
	}
	gone := map[text.Raw]bool{"": true}
	for _, t := range imported {
		file := t.ImportedFrom.File
		if _, looked := gone[file]; looked {
			continue
		}
		gone[file], err = h.isGone(string(file))
		if err != nil {
			return tasklist.Past{}, err
		}
	}
	return tasklist.Past{Tasks: imported, Gone: gone}, nil
}

// isGone reports whether a file is out of reach at the path that it was imported from.
func (h Handler) isGone(path string) (bool, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(h.Home.Dir.Root, path)
	}
	_, err := os.Stat(path)
	switch {
	case err == nil:
		return false, nil
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.ENOTDIR):
		return true, nil
	}
	return false, fmt.Errorf("look for a file that was imported before: %w", err)
}
