package store

import (
	"crypto/rand"
	"slices"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/scan"
)

// listing is the uncommitted paths of a baseline. They can be very many, and are often those of the attempt before.
type listing struct {
	id string
	of *scan.State
}

// saveListing stores a baseline's paths, unless they are stored already. It returns their id, and the rest of the baseline.
func (tx *Tx) saveListing(baseline *donecheck.Baseline) (id string, rest *donecheck.Baseline, err error) {
	if baseline == nil || len(baseline.Scan().Entries) == 0 {
		return "", baseline, nil
	}
	last, entries := tx.lastListing, baseline.Scan().Entries
	if baseline.Scan() != last.of && (last.of == nil || !slices.Equal(entries, last.of.Entries)) {
		last.id = rand.Text()
	}
	last.of = baseline.Scan()
	stored, err := one(tx, scalar[bool], `SELECT EXISTS (SELECT 1 FROM listings WHERE id = ?)`, last.id)
	if err != nil || stored {
		return last.id, baseline.WithEntries(nil), err
	}
	if err := tx.exec(`DELETE FROM listings WHERE id NOT IN (SELECT listing FROM attempts WHERE ended_at IS NULL)`); err != nil {
		return "", nil, err
	}
	return last.id, baseline.WithEntries(nil), tx.exec(`INSERT INTO listings VALUES (?, ?)`, last.id, asJSON(&entries))
}
