package store_test

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pressly/goose/v3"

	"github.com/belay-run/belay/internal/store"
)

func TestTheModeOfFormatFiveGoesOn(t *testing.T) {
	for _, flags := range []string{
		" -j 12", " --git --pr", " --pr", " --shared-tree -j 3", " --executor sandbox", " --executor fleet -j 4 --pr --multi-agent", " --executor host", " --multi-agent",
	} {
		path := filepath.Join(t.TempDir(), "state.db")
		db, err := sql.Open("sqlite", path)
		must(t, err)
		provider, err := goose.NewProvider(goose.DialectSQLite3, db, os.DirFS("migrations"))
		must(t, err)
		_, err = provider.UpTo(t.Context(), 5)
		must(t, err)
		_, err = db.ExecContext(t.Context(), firstRows+`INSERT INTO runs (tag, started_at, ended_at) VALUES ('a', 4000, 5000);
			INSERT INTO settings VALUES ('run.mode', '`+flags+`');`)
		must(t, errors.Join(err, db.Close()))

		s, err := store.Open(t.Context(), path)
		must(t, err)
		run, err := store.Read(t.Context(), s, func(tx *store.Tx) (store.Run, error) { return tx.UnfinishedRun(0) })
		must(t, errors.Join(err, s.Close()))
		if run.ID != 1 || " "+strings.Join(run.Mode.Flags(), " ") != flags {
			t.Errorf("after%s, the unfinished run is %d with %+v", flags, run.ID, run.Mode)
		}
	}
}

func TestAPanicLeavesNoTransactionOpen(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.db")
	must(t, store.Create(t.Context(), path))
	s, err := store.Open(t.Context(), path)
	must(t, err)
	func() {
		defer func() { _ = recover() }()
		must(t, s.Update(t.Context(), func(tx *store.Tx) error {
			must(t, tx.SetSetting("goal", "half"))
			panic("in the middle")
		}))
	}()
	settings, err := store.Read(t.Context(), s, (*store.Tx).Settings)
	must(t, errors.Join(err, s.Close()))
	if len(settings) > 0 {
		t.Errorf("the store has %v", settings)
	}
}
