package store

import (
	"time"

	"github.com/belay-run/belay/internal/access"
)

const tokenColumns = `id, name, role, created_at, expires_at`

func scanToken(row scanner) (*access.Token, error) {
	var t access.Token
	return &t, row.Scan(&t.ID, &t.Name, &t.Role, moment{&t.CreatedAt}, moment{&t.ExpiresAt})
}

// AddToken stores the hash of a secret. With the zero time, the token never expires.
func (tx *Tx) AddToken(name string, role access.Role, secret access.Secret, expires time.Time) (*access.Token, error) {
	return one(tx, scanToken, `INSERT INTO tokens (name, role, hash, created_at, expires_at) VALUES (?, ?, ?, ?, ?) RETURNING `+tokenColumns,
		name, role, secret.Hash(), now(), moment{&expires})
}

// Tokens lists the tokens, oldest first.
func (tx *Tx) Tokens() ([]*access.Token, error) {
	return all(tx, scanToken, `SELECT `+tokenColumns+` FROM tokens ORDER BY id`)
}

// TokenFor returns the token that a secret is, or nil.
func (tx *Tx) TokenFor(secret access.Secret) (*access.Token, error) {
	return maybe(tx, scanToken, `SELECT `+tokenColumns+` FROM tokens WHERE hash = ?`, secret.Hash())
}

// RemoveToken returns the token that it removed, or nil.
func (tx *Tx) RemoveToken(id access.TokenID) (*access.Token, error) {
	return maybe(tx, scanToken, `DELETE FROM tokens WHERE id = ? RETURNING `+tokenColumns, id)
}
