package store

import (
	"slices"
	"time"

	"github.com/belay-run/belay/internal/record"
)

// Outages returns those that have not ended by the clock.
func (tx *Tx) Outages() ([]record.Outage, error) {
	outages, err := all(tx, func(row scanner) (o record.Outage, err error) {
		err = row.Scan(&o.Key, &o.Name, moment{&o.Until}, &o.Tries, &o.Kind, &o.Message)
		return o, err
	}, `SELECT key, name, until, tries, kind, message FROM outages ORDER BY name`)
	return slices.DeleteFunc(outages, func(o record.Outage) bool { return !o.Until.After(time.Now()) }), err
}

// SetOutage stores an outage, in place of any with the same key.
func (tx *Tx) SetOutage(o record.Outage) error {
	return tx.exec(`INSERT OR REPLACE INTO outages VALUES (?, ?, ?, ?, ?, ?)`, o.Key, o.Name, moment{&o.Until}, o.Tries, o.Kind, o.Message)
}

// ForgetOutages removes them all.
func (tx *Tx) ForgetOutages() error { return tx.exec(`DELETE FROM outages`) }
