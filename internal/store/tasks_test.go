package store_test

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pressly/goose/v3"

	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/tasklist"
)

func TestTasksWithAGateOfTheirOwnAreFoundAfterAnUpgrade(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.db")
	db, err := sql.Open("sqlite", path)
	must(t, err)
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, os.DirFS("migrations"))
	must(t, err)
	_, err = provider.UpTo(t.Context(), 4)
	must(t, err)
	_, err = db.ExecContext(t.Context(), firstRows+`UPDATE tasks SET own = '{"settings":{"review.enabled":"true"}}'`)
	must(t, errors.Join(err, db.Close()))

	s, err := store.Open(t.Context(), path)
	must(t, err)
	defer func() { must(t, s.Close()) }()
	must(t, s.Update(t.Context(), func(tx *store.Tx) error {
		finds := func(want ...task.ID) {
			t.Helper()
			gated, err := tx.OwnGated()
			if !slices.EqualFunc(gated, want, func(t *record.Task, id task.ID) bool { return t.ID == id }) || err != nil {
				t.Errorf("found %v (%v), want the tasks %v", gated, err, want)
			}
		}
		finds(4)
		for _, enabled := range []string{"false", "true"} {
			must(t, tx.AddTask(&record.Task{Title: "Ship", Own: record.Own{Settings: map[string]string{"review.enabled": enabled}}}))
		}
		finds(6, 4)
		_, err := tx.Apply(4, task.Accept{})
		finds(6)
		return err
	}))
}

func TestDraftsMayDependOnLaterOnesButNotInACycle(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.db")
	must(t, store.Create(t.Context(), path))
	s, err := store.Open(t.Context(), path)
	must(t, err)
	defer func() { must(t, s.Close()) }()
	drafts := make([]tasklist.Draft, tasklist.MaxTasks)
	for i := range drafts {
		drafts[i] = tasklist.Draft{Title: "Step", DependsOn: []int{(i+1)%len(drafts) + 1}}
	}
	must(t, s.Update(t.Context(), func(tx *store.Tx) error {
		if _, err := tx.AddDrafts(drafts); err == nil || !strings.Contains(err.Error(), "cycle") {
			t.Fatalf("a cycle gives %v", err)
		}
		drafts[len(drafts)-1].DependsOn = nil
		added, err := tx.AddDrafts(drafts)
		must(t, err)
		next, err := tx.NextTask(0, nil)
		if must(t, err); !slices.Equal(added[0].DependsOn, []task.ID{2}) || next.ID != tasklist.MaxTasks {
			t.Errorf("the first task depends on %v, and task %d is next", added[0].DependsOn, next.ID)
		}
		return nil
	}))
}
