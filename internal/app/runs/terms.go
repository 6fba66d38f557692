package runs

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/belay-run/belay/internal/store"
)

// lastTerms is the settings key for the terms of the latest run.
const lastTerms = "run.terms"

// Terms say in a few words each, by name, who does a run's work and what that must pass.
type Terms map[string]string

// SwapTerms stores the terms of a run that is starting, and returns those of the one before. The first run gets none.
func (h Handler) SwapTerms(ctx context.Context, now Terms) (before Terms, err error) {
	encoded, err := json.Marshal(now)
	if err != nil {
		return nil, err
	}
	err = h.Home.Update(ctx, func(tx *store.Tx) error {
		stored, err := tx.Settings()
		if err != nil {
			return err
		}
		if err := json.Unmarshal([]byte(cmp.Or(stored[lastTerms], "null")), &before); err != nil {
			return err
		}
		return tx.SetSetting(lastTerms, string(encoded))
	})
	return before, err
}
