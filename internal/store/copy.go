package store

import (
	"context"
	"errors"
	"os"
	"path/filepath"
)

// CopyTo writes the database to another file, which appears whole or not at all.
func (s *Store) CopyTo(ctx context.Context, path string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	draft, err := os.CreateTemp(filepath.Dir(path), ".copy-")
	if err != nil {
		return err
	}
	if _, err = s.db.ExecContext(ctx, `VACUUM INTO ?`, draft.Name()); err == nil {
		err = errors.Join(draft.Sync(), os.Rename(draft.Name(), path))
	}
	return errors.Join(s.explain(err), draft.Close(), os.RemoveAll(draft.Name()))
}

// CreateFrom makes the store at path from what [Store.CopyTo] has written.
func CreateFrom(ctx context.Context, copied, path string) error {
	data, err := os.ReadFile(copied)
	if err != nil {
		return err
	}
	s := &Store{path: path + ".restored"}
	if err := errors.Join(os.WriteFile(s.path, data, 0o600), s.connect()); err != nil {
		return err
	}
	if err := errors.Join(s.migrate(ctx), s.Close(), os.RemoveAll(path+"-wal"), os.RemoveAll(path+"-shm")); err != nil {
		return s.explain(err)
	}
	return os.Rename(s.path, path)
}
