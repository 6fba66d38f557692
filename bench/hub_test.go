package bench

import (
	"bufio"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/belay-run/belay/internal/testkit/gittest"
)

// hub is a project of 100 files, and a belay ui that serves it.
type hub struct {
	*gittest.Repo
	URL, Link string
	client    *http.Client
}

func serve(b *testing.B, agent string) hub {
	dir := filepath.Join(b.TempDir(), "project")
	generate(b, dir, 100)
	h := hub{Repo: gittest.At(b, dir), client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 500}}}
	b.Setenv("PATH", filepath.Dir(belay(b))+string(os.PathListSeparator)+os.Getenv("PATH"))
	h.Sh("belay init --command '" + agent + `; echo $BELAY_TASK_ID >task; git add task; git commit -qm Work; echo TASK_DONE'; belay task add First; belay run`)
	ui := exec.CommandContext(b.Context(), "belay", "-C", dir, "ui", "--json", "--addr", "127.0.0.1:0")
	said, err := ui.StdoutPipe()
	must(b, errors.Join(err, ui.Start()))
	b.Cleanup(func() { _ = ui.Wait() }) // The context has killed it.
	var address struct{ URL, Link string }
	must(b, json.NewDecoder(said).Decode(&address))
	h.URL, h.Link = address.URL, address.Link
	return h
}

// get passes a page's body to read.
func (h hub) get(ctx context.Context, path string, live bool, read func(io.Reader) error) error {
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, h.URL+path, nil)
	if err != nil {
		return err
	}
	_, token, _ := strings.Cut(h.Link, "token=")
	if r.Header.Set("Authorization", "Bearer "+token); live {
		r.Header.Set("Belay-Live", "1")
	}
	response, err := h.client.Do(r)
	if err != nil {
		return err
	} else if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %s", path, response.Status)
	}
	return errors.Join(err, read(response.Body), response.Body.Close())
}

func drain(r io.Reader) error {
	_, err := io.Copy(io.Discard, r)
	return err
}

// grow copies the first task, with its attempt, until there are so many with 50 events each. One in ten is pending.
func (h hub) grow(b *testing.B, tasks int) {
	db, err := sql.Open("sqlite", filepath.Join(h.Dir, ".belay/state.db")+"?_pragma=busy_timeout(30000)")
	must(b, err)
	_, err = db.Exec(fmt.Sprintf(`BEGIN IMMEDIATE;
		CREATE TEMP TABLE n AS WITH RECURSIVE up(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM up WHERE i < %d) SELECT i FROM up;
		INSERT INTO tasks (id, title, priority, status, reason, open, attempts, created_at, updated_at, notes, messages, work, carry, diagnosis, result, description)
			SELECT i, 'Task ' || i, priority, iif(i %% 10, 'done', 'pending'), reason, open, attempts, created_at, updated_at, notes, messages, work, carry, diagnosis, result, description FROM n, tasks;
		INSERT INTO attempts SELECT i, number, run_id, tag || i, phase, reason, role, reopening, started_at, ended_at, agent, conversation, starts, neighbours, carry, baseline, base, head FROM n, attempts;
		INSERT INTO ledger SELECT NULL, 1, 1, i, 'coder', 'command', '', 1000, 0, 100, 0.01 FROM n;
		INSERT INTO events SELECT NULL, 1, 'task_noted', a.id, '{"message": "a note"}' FROM tasks a, (SELECT i FROM n LIMIT 50);
		COMMIT; PRAGMA wal_checkpoint(TRUNCATE)`, tasks))
	must(b, errors.Join(err, db.Close()))
}

// A round asks each project in turn. The figure is the large one's median over the small one's.
// The pages are the overview, the task list with and without a status, a task, saved work and events.
// A filter by title that matches little reads every task, and is not among them.
func BenchmarkPagesWith10000Tasks(b *testing.B) {
	small, big := serve(b, "true"), serve(b, "true")
	small.grow(b, 100)
	big.grow(b, 10_000)
	for name, path := range map[string]string{
		"overview": "/", "tasks": "/tasks", "done": "/tasks?status=done", "task": "/tasks/1", "saved": "/saved", "events": "/events", "status": "",
	} {
		var times [2][]time.Duration
		for n := range 2 * 4 * rounds {
			var watch stopwatch
			watch.time(func() {
				if h := []hub{small, big}[n%2]; path == "" {
					h.Sh("belay status")
				} else {
					must(b, h.get(b.Context(), path, false, drain))
				}
			})
			times[n%2] = append(times[n%2], watch.total)
		}
		atMost(b, float64(median(times[1]))/float64(median(times[0])), 2, "times/"+name)
	}
}

// A viewer does as the overview does: it holds a stream, and fetches the page at each change.
// The run has 20 tasks whose agents take a fifth of a second, so the page changes at every beat.
// The figure is the ratio of the medians of five runs each way, and its distance from 1 is noise.
func Benchmark200LiveViewers(b *testing.B) {
	const viewers, pairs = 200, 5
	h := serve(b, "sleep 0.2")
	var times [2][]time.Duration
	var fetched atomic.Int64
	for n := range 2 * pairs {
		h.Sh("seq 20 | sed 's/^/- Task /' | belay task import --again -")
		ctx, leave := context.WithCancel(b.Context())
		var arrived, left sync.WaitGroup
		for range n % 2 * viewers {
			arrived.Add(1)
			left.Go(func() {
				if err := h.view(ctx, sync.OnceFunc(arrived.Done), &fetched); ctx.Err() == nil {
					b.Errorf("a viewer was cut off: %v", err)
				}
			})
		}
		arrived.Wait()
		var watch stopwatch
		watch.time(func() { h.Sh("belay run") })
		leave()
		left.Wait()
		times[n%2] = append(times[n%2], watch.total)
	}
	if fetched.Load() < 4*viewers*pairs {
		b.Fatalf("the viewers fetched only %d pages", fetched.Load())
	}
	atMost(b, float64(median(times[1]))/float64(median(times[0])), 1.1, "times")
}

func (h hub) view(ctx context.Context, arrived func(), fetched *atomic.Int64) error {
	defer arrived()
	return h.get(ctx, "/api/stream", false, func(stream io.Reader) error {
		lines := bufio.NewScanner(stream)
		for ; lines.Scan(); arrived() {
			if lines.Text() == "" {
				continue
			} else if err := h.get(ctx, "/", true, drain); err != nil {
				return err
			}
			fetched.Add(1)
		}
		return lines.Err()
	})
}
