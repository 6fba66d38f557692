package store_test

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/pressly/goose/v3"

	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// openOld makes a store of an earlier format with rows in it, and opens that.
func openOld(t *testing.T, format int64, rows string) *store.Store {
	path := filepath.Join(t.TempDir(), "state.db")
	db, err := sql.Open("sqlite", path)
	must(t, err)
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, os.DirFS("migrations"))
	must(t, err)
	_, err = provider.UpTo(t.Context(), format)
	must(t, err)
	_, err = db.ExecContext(t.Context(), rows)
	must(t, errors.Join(err, db.Close()))
	s, err := store.Open(t.Context(), path)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func TestApprovalsOfTheReleasedFormatBecomeProgress(t *testing.T) {
	const tips = `"tips": [{"ref": "refs/heads/main", "oid": "tip"}]`
	for name, tt := range map[string]struct{ open, work, place, gate, want string }{
		"never run":                {"0", `{}`, `{}`, `null`, "|"},
		"checked, and no more":     {"1", `{"head": "h"}`, `{"checked": "h"}`, `null`, "|"},
		"rejected":                 {"1", `{"head": "h"}`, `{}`, `{` + tips + `}`, "tip|work check"},
		"approved in place":        {"1", `{"head": "later"}`, `{}`, `{"cleared": true, ` + tips + `}`, "tip|work check guards review"},
		"approved, and no repo":    {"0", `{}`, `{}`, `{"cleared": true, ` + tips + `}`, "|work check guards review"},
		"to be merged":             {"1", `{}`, `{"approved": "a", "checked": "a"}`, `null`, "a|work check guards review"},
		"a merge, not checked":     {"1", `{}`, `{"approved": "m", "checked": "a"}`, `null`, "m|work guards review"},
		"a gate without a verdict": {"1", `{}`, `{"approved": "a", "checked": "a"}`, `{` + tips + `}`, "a|work check"},
	} {
		s := openOld(t, 5, fmt.Sprintf(`INSERT INTO tasks (title, description, priority, status, reason, open, attempts, created_at, updated_at,
			notes, guidance, carry, diagnosis, result, work, place, gate)
			VALUES ('T', '', 1, 'failed', 'not_delivered', %s, 1, 1, 1, '[]', '[]', 'null', '', '', '%s', '%s', '%s')`, tt.open, tt.work, tt.place, tt.gate))
		got, err := store.Read(t.Context(), s, func(tx *store.Tx) (*record.Task, error) { return tx.Task(1) })
		must(t, err)
		passed := slices.DeleteFunc(task.Steps(), func(step task.Step) bool { return !got.HasPassed(step) })
		if progress := string(got.Progress.Candidate) + "|" + strings.Join(text.Convert[string](passed), " "); progress != tt.want {
			t.Errorf("%s: the progress is %s, want %s", name, progress, tt.want)
		}
	}
}

func TestCommandLinesOfTheReleasedFormatBecomeRemedies(t *testing.T) {
	s := openOld(t, 5, `INSERT INTO tasks (title, description, priority, status, reason, open, attempts, created_at, updated_at,
			notes, guidance, carry, diagnosis, result, work)
		SELECT 'T', '', 1, 'failed', 'not_delivered', 1, 1, 1, 1, '[]', '[]', 'null', '', '', json_object('next', value)
		FROM json_each('["belay task reset 1", "belay task pr 2", "git pull --rebase && belay review retry 3"]');
		INSERT INTO runs (tag, started_at, pause) VALUES ('t', 1, '{"reason": "git is locked", "detail": "d", "ways": [{"to": "go", "command": "rm ''x''"}]}')`)
	must(t, s.View(t.Context(), func(tx *store.Tx) error {
		tasks, err := tx.Tasks()
		must(t, err)
		for i, want := range []task.Action{task.ResetTask, task.OpenPullRequest, task.PullAndRetry} {
			if next := tasks[i].Next(); next.Action != want || next.Task != tasks[i].ID {
				t.Errorf("the remedy of task %d is %+v, want %s", i+1, next, want)
			}
		}
		last, err := tx.LastRun()
		want := task.GitLocked.Pausef(0, "d").Offer(task.OtherProgram.With("rm 'x'").To("go"))
		if !reflect.DeepEqual(last.Pause, want) {
			t.Errorf("the pause is %#v, want %#v", last.Pause, want)
		}
		return err
	}))
}

func TestOnlyAnEventChangesAStoredState(t *testing.T) {
	must(t, openOld(t, 5, "SELECT 1").Update(t.Context(), func(tx *store.Tx) error {
		must(t, tx.AddTask(&record.Task{Title: "Ship"}))
		_, err := tx.ChangeTask(1, func(t *record.Task) { t.Status, t.Title = task.Done, "Shipped" })
		must(t, err)
		if _, err := tx.Apply(1, task.Finish{}); err == nil {
			t.Error("a task that never ran was finished")
		}
		got, err := tx.Task(1)
		if must(t, err); got.Status != task.Pending || got.Title != "Shipped" {
			t.Errorf("the task %q is %s", got.Title, got.Status)
		}
		return nil
	}))
}
