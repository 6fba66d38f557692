package store

import (
	"context"
	"database/sql"
)

// statements keeps the queries that a process repeats compiled, since compiling is most of what one costs.
type statements struct {
	asked    map[string]int
	compiled map[string]*sql.Stmt
	due      []string
}

func newStatements() *statements {
	return &statements{asked: map[string]int{}, compiled: map[string]*sql.Stmt{}}
}

// compile must run between transactions: it needs the one connection.
func (s *statements) compile(ctx context.Context, db *sql.DB) error {
	due := s.due
	s.due = nil
	for _, query := range due {
		stmt, err := db.PrepareContext(ctx, query)
		if err != nil {
			return err
		}
		s.compiled[query] = stmt
	}
	return nil
}

// in returns a statement that lasts until tx ends.
func (s *statements) in(ctx context.Context, tx *sql.Tx, query string) (*sql.Stmt, error) {
	if stmt := s.compiled[query]; stmt != nil {
		return tx.StmtContext(ctx, stmt), nil
	}
	stmt, err := tx.PrepareContext(ctx, query)
	s.asked[query]++
	if s.asked[query] == 2 && err == nil {
		s.due = append(s.due, query)
	}
	return stmt, err
}
