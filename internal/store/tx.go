package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/journal"
)

// Tx is a transaction. Every query of the store is one of its methods.
type Tx struct {
	// By is who asked for the change. The events that it records name that actor.
	By access.Actor

	ctx        context.Context
	tx         *sql.Tx
	statements *statements
	// lastListing is the store's.
	lastListing *listing
	// recorded is told to the store's listener once it has committed.
	recorded []journal.Event
}

// Update runs fn in a transaction that commits if fn succeeds. It goes through
// even if ctx has ended: an interruption must be recorded too.
func (s *Store) Update(ctx context.Context, fn func(*Tx) error) error {
	return s.transact(ctx, false, fn)
}

// View runs fn on one consistent view of the store.
func (s *Store) View(ctx context.Context, fn func(*Tx) error) error {
	return s.transact(ctx, true, fn)
}

// Steps joins writes into one, which stops at the first that fails.
func Steps(writes ...func(*Tx) error) func(*Tx) error {
	return func(tx *Tx) error {
		for _, write := range writes {
			if err := write(tx); err != nil {
				return err
			}
		}
		return nil
	}
}

// Read is View for a function that returns a value.
func Read[T any](ctx context.Context, s *Store, fn func(*Tx) (T, error)) (value T, err error) {
	err = s.View(ctx, func(tx *Tx) (err error) {
		value, err = fn(tx)
		return err
	})
	return value, err
}

func (s *Store) transact(ctx context.Context, readOnly bool, fn func(*Tx) error) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx = context.WithoutCancel(ctx)
	if err := s.statements.compile(ctx, s.db); err != nil {
		return s.explain(err)
	}
	tx, err := s.db.BeginTx(ctx, &sql.TxOptions{ReadOnly: readOnly})
	if err != nil {
		return s.explain(err)
	}
	// A panic in fn, which the hub survives, must not leave the one connection in a transaction.
	defer func() {
		if rollbackErr := tx.Rollback(); !errors.Is(rollbackErr, sql.ErrTxDone) {
			err = errors.Join(err, rollbackErr)
		}
	}()
	within := &Tx{ctx: ctx, tx: tx, statements: s.statements, lastListing: &s.lastListing}
	if err := fn(within); err != nil {
		return s.explain(err)
	}
	if err := tx.Commit(); err != nil {
		return s.explain(err)
	}
	if s.listener != nil {
		for _, event := range within.recorded {
			s.listener(event)
		}
	}
	return nil
}

// Listen passes each event that this process commits to fn, which must not use the store.
func (s *Store) Listen(fn func(journal.Event)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listener = fn
}

func (tx *Tx) exec(query string, args ...any) error {
	stmt, err := tx.statements.in(tx.ctx, tx.tx, query)
	if err != nil {
		return err
	}
	_, err = stmt.ExecContext(tx.ctx, args...)
	return errors.Join(err, stmt.Close())
}

type scanner interface{ Scan(dest ...any) error }

func scalar[T any](row scanner) (value T, err error) {
	err = row.Scan(&value)
	return value, err
}

func one[T any](tx *Tx, scan func(scanner) (T, error), query string, args ...any) (value T, err error) {
	stmt, err := tx.statements.in(tx.ctx, tx.tx, query)
	if err != nil {
		return value, err
	}
	value, err = scan(stmt.QueryRowContext(tx.ctx, args...))
	return value, errors.Join(err, stmt.Close())
}

// maybe is one for a query that may find nothing, which gives the zero value.
func maybe[T any](tx *Tx, scan func(scanner) (T, error), query string, args ...any) (T, error) {
	value, err := one(tx, scan, query, args...)
	if errors.Is(err, sql.ErrNoRows) {
		var none T
		return none, nil
	}
	return value, err
}

// all never returns a nil slice, so that an empty list prints as [].
func all[T any](tx *Tx, scan func(scanner) (T, error), query string, args ...any) (values []T, err error) {
	stmt, err := tx.statements.in(tx.ctx, tx.tx, query)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, stmt.Close()) }()
	rows, err := stmt.QueryContext(tx.ctx, args...)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	values = []T{}
	for rows.Next() {
		value, err := scan(rows)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, rows.Err()
}

// document is a column that holds a value as JSON.
type document[T any] struct{ value *T }

func asJSON[T any](value *T) document[T] { return document[T]{value} }

func (d document[T]) Value() (driver.Value, error) {
	data, err := json.Marshal(d.value)
	return string(data), err
}

func (d document[T]) Scan(column any) error {
	data, ok := column.(string)
	if !ok {
		return fmt.Errorf("a JSON column holds %T", column)
	}
	return json.Unmarshal([]byte(data), d.value)
}

// moment is a column that holds a time in milliseconds. NULL is the zero time.
type moment struct{ time *time.Time }

func (m moment) Value() (driver.Value, error) {
	if m.time.IsZero() {
		return nil, nil
	}
	return m.time.UnixMilli(), nil
}

func (m moment) Scan(column any) error {
	if millis, ok := column.(int64); ok {
		*m.time = time.UnixMilli(millis).UTC()
	}
	return nil
}

func now() int64 { return time.Now().UnixMilli() }
