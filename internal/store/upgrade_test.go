package store_test

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/pressly/goose/v3"

	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const firstRows = `PRAGMA journal_mode = WAL;
INSERT INTO settings VALUES ('provider', 'codex');
INSERT INTO tasks (id, title, description, priority, status, reason, open, attempts, created_at, updated_at, notes, guidance, work, carry, diagnosis, result) VALUES
	(1, 'Parse', 'it''s ünusual', 2, 'done', 'no_changes', 0, 1, 1000, 2000, '["a note"]', '[]', '{}', 'null', '', 'parsed'),
	(4, 'Print', '', 5, 'pending', '', 0, 0, 3000, 3000, '[]', '["in colour"]', '{}', 'null', '', '');
INSERT INTO dependencies VALUES (4, 1);
INSERT INTO events (time, type, task_id, detail) VALUES (2000, 'task_done', 1, '{}');`

const askingRow = `INSERT INTO tasks (id, title, description, priority, status, reason, open, attempts, created_at, updated_at, notes, guidance, work, carry, diagnosis, result)
	VALUES (2, 'Ask', '', 5, 'failed', 'needs_input', 0, 1, 2500, 2500, '[]', '["it''s blue"]', '{}', 'null', '', 'Which blue?');`

func TestAStoreOfTheFirstFormatOpensWhole(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.db")
	db, err := sql.Open("sqlite", path)
	must(t, err)
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, os.DirFS("migrations"))
	must(t, err)
	_, err = provider.UpTo(t.Context(), 1)
	must(t, err)
	_, err = db.ExecContext(t.Context(), firstRows+askingRow)
	must(t, errors.Join(err, db.Close()))

	// Several commands may be the first to open it.
	var first sync.WaitGroup
	for range 4 {
		first.Go(func() {
			s, err := store.Open(t.Context(), path)
			if err == nil {
				err = errors.Join(s.Verify(t.Context()), s.Close())
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	first.Wait()

	s, err := store.Open(t.Context(), path)
	must(t, err)
	defer func() { must(t, s.Close()) }()
	must(t, s.Update(t.Context(), func(tx *store.Tx) error {
		tasks, err := tx.Tasks()
		if must(t, err); len(tasks) != 3 {
			t.Fatalf("it has %d tasks, want 3", len(tasks))
		}
		if done := tasks[0]; done.Title != "Parse" || done.Description != "it's ünusual" || done.Status != task.Done || done.Result != "parsed" ||
			!slices.Equal(done.Notes, []string{"a note"}) || done.UpdatedAt.UnixMilli() != 2000 {
			t.Errorf("task 1 is %+v", done)
		}
		if done := tasks[0]; len(done.Results) != 1 || done.Results[0].Summary != "parsed" || done.Results[0].Time.UnixMilli() != 2000 {
			t.Errorf("task 1 has the results %+v", done.Results)
		}
		if asks := tasks[1]; asks.Status != task.Waiting || asks.Question != "Which blue?" || !slices.Equal(asks.Messages.Sent(), []string{"it's blue"}) {
			t.Errorf("task 2 is %+v", asks)
		}
		if unsent := tasks[2].Messages.Unsent(); !slices.Equal(unsent, []string{"in colour"}) {
			t.Errorf("task 4 is still to be told %q", unsent)
		}
		if next, err := tx.NextTask(0, nil); err != nil || next == nil || next.ID != 4 || !slices.Equal(next.DependsOn, []task.ID{1}) {
			t.Errorf("the next task is %+v (%v)", next, err)
		}
		if settings, err := tx.Settings(); err != nil || settings["provider"] != "codex" {
			t.Errorf("the settings are %v (%v)", settings, err)
		}
		if events, err := tx.Events(store.EventQuery{Limit: 10}); err != nil || len(events) != 1 {
			t.Errorf("the events are %v (%v)", events, err)
		}
		if provenance, err := tx.Provenance(1); err != nil || provenance != nil {
			t.Errorf("a task from before provenance has %+v (%v)", provenance, err)
		}

		added, prompt := &record.Task{Title: "Ship"}, record.Prompt{Attempt: 1, Turn: 1, Role: task.Coder, Text: "Print it."}
		must(t, errors.Join(tx.AddTask(added), tx.AddPrompt(4, prompt)))
		if prompts, err := tx.Prompts(4, 1); err != nil || !slices.Equal(prompts, []record.Prompt{prompt}) || added.ID != 5 {
			t.Errorf("the prompts are %v (%v), and a new task has the id %d", prompts, err, added.ID)
		}
		return nil
	}))
}
