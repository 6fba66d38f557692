// Package store keeps a project's state in SQLite. A change and the event that
// tells of it are written in one transaction.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/journal"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Store is an open database. It is safe for concurrent use, also by several processes.
type Store struct {
	path string
	// mu makes transactions take turns on the one connection, which Restore replaces.
	mu         sync.Mutex
	db         *sql.DB
	statements *statements
	file       fs.FileInfo
	listener   func(journal.Event)
	// lastListing is the one that this process has last saved.
	lastListing listing
}

// Create makes a new store at path. It appears there whole or not at all.
func Create(ctx context.Context, path string) error {
	draft := fmt.Sprintf("%s.%d.new", path, os.Getpid())
	if err := os.WriteFile(draft, nil, 0o600); err != nil {
		return err
	}
	s := &Store{path: draft}
	err := s.connect()
	if err == nil {
		err = errors.Join(s.migrate(ctx), s.Close())
	}
	if err == nil {
		err = os.Rename(draft, path)
	}
	return errors.Join(s.explain(err), os.RemoveAll(draft))
}

// Open opens the store at path and brings an older one up to date.
func Open(ctx context.Context, path string) (*Store, error) {
	s := &Store{path: path}
	if err := s.connect(); err != nil {
		return nil, err
	}
	if err := s.upgrade(ctx); err != nil {
		return nil, errors.Join(s.explain(err), s.Close())
	}
	return s, nil
}

func (s *Store) connect() (err error) {
	if s.file, err = os.Stat(s.path); err != nil {
		return err
	}
	if err := registerFold(); err != nil {
		return err
	}
	dsn := url.URL{Scheme: "file", Path: s.path, RawQuery: "mode=rw&_txlock=immediate" +
		"&_pragma=busy_timeout(30000)&_pragma=foreign_keys(1)&_pragma=synchronous(FULL)" +
		// On macOS, a plain fsync leaves the data in the drive's cache.
		"&_pragma=fullfsync(1)"}
	if s.db, err = sql.Open("sqlite", dsn.String()); err == nil {
		s.db.SetMaxOpenConns(1)
		s.statements = newStatements()
	}
	return err
}

func (s *Store) upgrade(ctx context.Context) error {
	known, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
	var version, applied int
	if err := s.db.QueryRowContext(ctx, `PRAGMA user_version`).Scan(&version); err != nil {
		return err
	}
	if version == 0 {
		return s.damaged(errors.New("it holds no belay project"))
	}
	if version <= len(known) {
		if err := s.db.QueryRowContext(ctx, `SELECT max(version_id) FROM goose_db_version`).Scan(&applied); err != nil {
			if s.outOfRoom(err) {
				return err
			}
			return s.damaged(err)
		}
	}
	version = max(version, applied)
	switch {
	case version > len(known):
		return fault.Usage.Errorf("%s was written by a newer belay (format %d; this one reads up to %d): upgrade belay", s.path, version, len(known))
	case version < len(known):
		lock := flock.New(s.path + ".lock")
		if err := lock.Lock(); err != nil {
			return err
		}
		return errors.Join(s.migrate(ctx), lock.Unlock())
	}
	return nil
}

func (s *Store) migrate(ctx context.Context) error {
	if _, err := s.db.ExecContext(ctx, `PRAGMA journal_mode = WAL`); err != nil {
		return err
	}
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, s.db, files)
	if err == nil {
		_, err = provider.Up(ctx)
	}
	return err
}

// Close closes the store.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.db.Close()
}

// Verify reads the whole database for damage.
func (s *Store) Verify(ctx context.Context) error {
	verdict, err := Read(ctx, s, func(tx *Tx) (string, error) { return one(tx, scalar[string], `PRAGMA quick_check(1)`) })
	if err == nil && verdict != "ok" {
		return s.damaged(errors.New("it fails its integrity check"))
	}
	return err
}

// Lost reports whether the database file was deleted or replaced while open.
func (s *Store) Lost() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, err := os.Stat(s.path)
	return errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(now, s.file)
}

// Restore writes a lost database back from the connection that is still open.
func (s *Store) Restore(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	draft := s.path + ".restored"
	if err := os.WriteFile(draft, nil, 0o600); err != nil {
		return err
	}
	if _, err := s.db.ExecContext(ctx, `VACUUM INTO ?`, draft); err != nil {
		return s.explain(err)
	}
	// Closing deletes the log by name, so it must come before a new one exists.
	if err := s.db.Close(); err != nil {
		return s.explain(err)
	}
	if err := errors.Join(os.RemoveAll(s.path+"-wal"), os.RemoveAll(s.path+"-shm")); err != nil {
		return err
	}
	if err := os.Rename(draft, s.path); err != nil {
		return err
	}
	if err := s.connect(); err != nil {
		return s.explain(err)
	}
	_, err := s.db.ExecContext(ctx, `PRAGMA journal_mode = WAL`)
	return s.explain(err)
}

func (s *Store) explain(err error) error {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok && fault.KindOf(err) == fault.Failure {
		if code := failure.Code() & 0xff; code == sqlite3.SQLITE_CORRUPT || code == sqlite3.SQLITE_NOTADB {
			return s.damaged(err)
		}
		if s.outOfRoom(err) {
			return fmt.Errorf("cannot write in %s, most likely because its disk is full (%w); nothing is lost: make room there, and try again",
				filepath.Dir(s.path), err)
		}
		return fmt.Errorf("%s: %w", s.path, err)
	}
	return err
}

// outOfRoom reports what SQLite says on a full disk. Even a reader writes, since it makes the log's index.
func (s *Store) outOfRoom(err error) bool {
	failure, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return false
	}
	switch failure.Code() {
	case sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_FSYNC, sqlite3.SQLITE_IOERR_SHMOPEN, sqlite3.SQLITE_IOERR_SHMSIZE:
		return true
	case sqlite3.SQLITE_CANTOPEN:
		// The same code stands for a missing permission.
		var disk syscall.Statfs_t
		return syscall.Statfs(filepath.Dir(s.path), &disk) == nil && (disk.Files > 0 && disk.Ffree == 0 || disk.Blocks > 0 && disk.Bavail == 0)
	}
	return false
}

func (s *Store) damaged(cause error) error {
	return fault.Usage.Errorf("%s is damaged (%w): restore it from a backup, or move it away and run belay init, "+
		"which starts without its tasks and settings; your commits are not affected", s.path, cause)
}
