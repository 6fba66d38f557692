package soak

import (
	"database/sql"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	_ "modernc.org/sqlite"
)

// evidence is what a scene has come to. It is read from git, the journal and the
// store's own tables, and none of belay's code helps to read it.
type evidence struct {
	*scene
	// journal has the words of each line that the agent, the reviewer and the remote wrote, in order.
	journal [][]string
	tasks   []listed
	events  []event
	// refs and remoteRefs are the tips by name, and commits all that either reach.
	refs, remoteRefs map[string]string
	commits          map[string]commit
	// tip is the base's, and branch its full name.
	tip, branch string
}

type commit struct {
	parents []string
	subject string
}

type event struct {
	kind   string
	task   int
	detail struct{ Ref, Head string }
}

func (s *scene) gather() *evidence {
	s.Helper()
	e := &evidence{scene: s, commits: map[string]commit{}}
	parts := strings.Split(s.sh(`cat "$STAGE/journal"
		for dir in . ../remote.git; do echo ==; git -C $dir for-each-ref --format='%(refname) %(objectname)'; done
		echo ==; for dir in . ../remote.git; do git -C $dir log --all --format='%H %P:%s'; done`), "==\n")
	for line := range strings.Lines(parts[0]) {
		e.journal = append(e.journal, strings.Fields(line))
	}
	e.refs, e.remoteRefs = pairs(parts[1]), pairs(parts[2])
	for line := range strings.Lines(parts[3]) {
		ids, subject, _ := strings.Cut(strings.TrimSpace(line), ":")
		e.commits[strings.Fields(ids)[0]] = commit{strings.Fields(ids)[1:], subject}
	}
	e.branch = "refs/heads/main"
	for _, name := range slices.Sorted(maps.Keys(e.refs)) {
		if s.base != "" && strings.HasPrefix(name, "refs/heads/"+strings.TrimSuffix(s.base, "*")) {
			e.branch = name
		}
	}
	e.tip = e.refs[e.branch]
	return e
}

func pairs(text string) map[string]string {
	found := map[string]string{}
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		found[key] = value
	}
	return found
}

// readStore fills in the tasks and events, and returns what SQLite's own checks find.
func (e *evidence) readStore() (faults []string, err error) {
	db, err := sql.Open("sqlite", "file:"+e.path("repo/.belay/state.db")+"?mode=rw")
	if err != nil {
		return nil, err
	}
	each := func(query string, scan func(*sql.Rows) error) error {
		rows, err := db.Query(query)
		if err != nil {
			return err
		}
		for err == nil && rows.Next() {
			err = scan(rows)
		}
		return errors.Join(err, rows.Err(), rows.Close())
	}
	err = errors.Join(
		each(`SELECT integrity_check FROM pragma_integrity_check WHERE integrity_check != 'ok'
			UNION ALL SELECT 'a row of ' || "table" || ' has no row in ' || parent FROM pragma_foreign_key_check`, func(rows *sql.Rows) error {
			faults = append(faults, "")
			return rows.Scan(&faults[len(faults)-1])
		}),
		each(`SELECT id, status, reason FROM tasks ORDER BY id`, func(rows *sql.Rows) error {
			var t listed
			err := rows.Scan(&t.ID, &t.Status, &t.Reason)
			e.tasks = append(e.tasks, t)
			return err
		}),
		each(`SELECT type, coalesce(task_id, 0), detail FROM events ORDER BY seq`, func(rows *sql.Rows) error {
			var ev event
			var detail []byte
			err := rows.Scan(&ev.kind, &ev.task, &detail)
			err = errors.Join(err, json.Unmarshal(detail, &ev.detail))
			e.events = append(e.events, ev)
			return err
		}),
		db.Close())
	return faults, err
}

// reach is the commits that tips reach.
func (e *evidence) reach(tips ...string) map[string]bool {
	reached := map[string]bool{}
	for len(tips) > 0 {
		id := tips[0]
		c, known := e.commits[id]
		if tips = tips[1:]; known && !reached[id] {
			reached[id], tips = true, slices.Concat(tips, c.parents)
		}
	}
	return reached
}

// added is the commits that a ref gains as it moves, sorted.
func (e *evidence) added(from, to string) []string {
	before, after := e.reach(from), e.reach(to)
	maps.DeleteFunc(after, func(id string, _ bool) bool { return before[id] })
	return slices.Sorted(maps.Keys(after))
}

// entries is the journal's lines of one kind, without that word.
func (e *evidence) entries(kind string) (found [][]string) {
	for _, words := range e.journal {
		if words[0] == kind {
			found = append(found, words[1:])
		}
	}
	return found
}

func (e *evidence) describe(id string) string { return id[:12] + " (" + e.commits[id].subject + ")" }
