// Package tokens makes and revokes the tokens for a project's hub.
package tokens

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/text"
)

// Handler runs this package's commands on one project, for one actor.
type Handler struct{ app.Base }

const maxTokenName = 100

// Issued is a new token, with the only copy of its secret.
type Issued struct {
	access.Token
	Secret access.Secret `json:"token"`
}

// Create makes a token for the project and its features.
func (h Handler) Create(ctx context.Context, name string, role access.Role, lasts access.Days) (issued Issued, err error) {
	name = strings.TrimSpace(name)
	switch {
	case !slices.Contains(access.Roles(), role):
		return issued, fault.Usage.Errorf("%q is no role; use viewer, operator or admin", role)
	case text.Line(name, maxTokenName) != name:
		return issued, fault.Usage.Errorf("a token's name is one line of at most %d characters", maxTokenName)
	case lasts < 0 || lasts > access.MaxDays:
		return issued, fault.Usage.Errorf("a token lasts from 1 to %d days, or never expires", access.MaxDays)
	case h.Home.Dir.Feature() != "":
		return issued, fault.Usage.Errorf("a feature has its project's tokens; run this in %s", text.Path(h.Home.Dir.Family()))
	}
	if err := app.MayChange(h.Home.Dir); err != nil {
		return issued, err
	}
	secret := access.NewSecret()
	var expires time.Time
	if lasts != access.Forever {
		expires = time.Now().AddDate(0, 0, int(lasts))
	}
	err = h.Home.Update(ctx, func(tx *store.Tx) error {
		token, err := tx.AddToken(name, role, secret, expires)
		if err != nil {
			return err
		}
		issued = Issued{*token, secret}
		return tx.Record(journal.TokenChanged, 0, journal.Detail{Message: fmt.Sprintf("token %d created, as %s", token.ID, role)})
	})
	return issued, err
}

// List lists the project's tokens.
func (h Handler) List(ctx context.Context) ([]*access.Token, error) {
	return store.Read(ctx, h.Home.Store, (*store.Tx).Tokens)
}

// For returns the token that a secret is, or nil. It may have expired.
func (h Handler) For(ctx context.Context, secret access.Secret) (*access.Token, error) {
	return store.Read(ctx, h.Home.Store, func(tx *store.Tx) (*access.Token, error) { return tx.TokenFor(secret) })
}

// Revoke ends a token at once.
func (h Handler) Revoke(ctx context.Context, id access.TokenID) (token *access.Token, err error) {
	if err := app.MayChange(h.Home.Dir); err != nil {
		return nil, err
	}
	err = h.Home.Update(ctx, func(tx *store.Tx) error {
		if token, err = tx.RemoveToken(id); err != nil || token == nil {
			return cmp.Or(err, fault.NotFound.Errorf("there is no token %d; see: belay token list", id))
		}
		return tx.Record(journal.TokenChanged, 0, journal.Detail{Message: fmt.Sprintf("token %d revoked", id)})
	})
	return token, err
}
