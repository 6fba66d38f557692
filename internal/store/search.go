package store

import (
	"database/sql/driver"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
	"modernc.org/sqlite"

	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
)

// fold makes texts equal that differ only in case, in spacing or in how their accents are stored.
func fold(s string) string {
	return norm.NFC.String(cases.Fold().String(strings.Join(strings.Fields(s), " ")))
}

// registerFold gives SQL that function, since its own lower() knows only ASCII.
var registerFold = sync.OnceValue(func() error {
	return sqlite.RegisterDeterministicScalarFunction("fold", 1, func(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
		s, _ := args[0].(string) // NULL holds no text.
		return fold(s), nil
	})
})

// TaskQuery selects a page of tasks.
type TaskQuery struct {
	Status task.Status
	// Search is a part of the title, or the id with or without a #.
	Search string
	// From is the last id of the page before, or 0. Newest reverses the order.
	From   task.ID
	Newest bool
	Limit  int
}

// matchingTasks takes the arguments of [searchFor] as ?1 and ?2.
const matchingTasks = `(?1 = '' OR id = ?2 OR instr(fold(title), ?1))`

func searchFor(search string) (folded string, id int) {
	folded = fold(search)
	id, _ = strconv.Atoi(strings.TrimPrefix(folded, "#")) // No task has the id 0.
	return folded, id
}

// TaskPage returns the tasks that q selects.
func (tx *Tx) TaskPage(q TaskQuery) ([]*record.Task, error) {
	status, order := `?3 = ''`, `id > ?4 ORDER BY id`
	if q.Status != "" {
		status = `status = ?3`
	}
	if q.Newest {
		order = `id < iif(?4, ?4, 1 << 62) ORDER BY id DESC`
	}
	folded, id := searchFor(q.Search)
	return all(tx, scanTask, selectTasks+`WHERE `+status+` AND `+matchingTasks+` AND `+order+` LIMIT ?5`, folded, id, q.Status, q.From, q.Limit)
}

// CountMatching counts the tasks of each status that a search finds.
func (tx *Tx) CountMatching(search string) (map[task.Status]int, error) {
	folded, id := searchFor(search)
	if folded == "" {
		return tx.CountTasks()
	}
	counts := map[task.Status]int{}
	statuses, err := all(tx, scalar[task.Status], `SELECT status FROM tasks WHERE `+matchingTasks, folded, id)
	for _, status := range statuses {
		counts[status]++
	}
	return counts, err
}

// EventSearch selects a page of events.
type EventSearch struct {
	Task  task.ID
	Topic journal.Topic
	// Search is a part of the message.
	Search string
	// From is the last sequence number of the page before, or 0. Newest reverses the order.
	From   int64
	Newest bool
	Limit  int
}

// where takes the task, the topic's types and the folded search as ?1, ?2 and ?3.
func (q EventSearch) where() string {
	ofTask := `?1 = 0`
	if q.Task != 0 {
		ofTask = `task_id = ?1`
	}
	return `WHERE ` + ofTask + ` AND (?2 = 'null' OR type IN (SELECT value FROM json_each(?2))) AND (?3 = '' OR instr(fold(detail ->> 'message'), ?3)) `
}

// EventPage returns the events that q selects.
func (tx *Tx) EventPage(q EventSearch) ([]journal.Event, error) {
	order := `seq > ?4 ORDER BY seq`
	if q.Newest {
		order = `seq < iif(?4, ?4, 1 << 62) ORDER BY seq DESC`
	}
	return all(tx, scanEvent, selectEvents+q.where()+`AND `+order+` LIMIT ?5`, q.Task, asJSON(new(q.Topic.Types())), fold(q.Search), q.From, q.Limit)
}

// CountEvents counts the events that match q, on all pages. With a filter, the count goes no higher than the argument most.
func (tx *Tx) CountEvents(q EventSearch, most int) (int, error) {
	if q.Task == 0 && q.Topic == "" && fold(q.Search) == "" {
		// No event is ever deleted.
		return one(tx, scalar[int], `SELECT coalesce(max(seq), 0) FROM events`)
	}
	return one(tx, scalar[int], `SELECT count(*) FROM (SELECT 1 FROM events `+q.where()+`LIMIT ?4)`, q.Task, asJSON(new(q.Topic.Types())), fold(q.Search), most)
}
