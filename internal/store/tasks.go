package store

import (
	"slices"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/tasklist"
	"github.com/belay-run/belay/internal/text"
)

const selectTasks = `SELECT id, title, description, priority, status, reason, attempts, notes, messages, diagnosis,
	result, work, carry, place, review, gate, own, progress, flags, results, earlier, created_at, updated_at,
	(SELECT json_group_array(depends_on) FROM dependencies WHERE task_id = tasks.id),
	coalesce((SELECT record FROM proposed WHERE branch = tasks.own ->> 'proposed_on'), 'null') FROM tasks `

// unblocked holds for a task whose dependencies are all finished.
const unblocked = `NOT EXISTS (SELECT 1 FROM dependencies d JOIN tasks t ON t.id = d.depends_on
	WHERE d.task_id = tasks.id AND t.status NOT IN ('done', 'skipped'))`

func scanTask(row scanner) (*record.Task, error) {
	var t record.Task
	err := row.Scan(&t.ID, &t.Title, &t.Description, &t.Priority, &t.Status, &t.Reason, &t.Attempts,
		asJSON(&t.Notes), asJSON(&t.Messages), &t.Diagnosis, &t.Result, asJSON(&t.Work), asJSON(&t.Work.Carry),
		asJSON(&t.Place), asJSON(&t.Review), asJSON(&t.Gate), asJSON(&t.Own), asJSON(&t.Progress), asJSON(&t.Flags),
		asJSON(&t.Results), asJSON(&t.Earlier), moment{&t.CreatedAt}, moment{&t.UpdatedAt}, asJSON(&t.DependsOn), asJSON(&t.Proposed))
	t.Describe()
	return &t, err
}

// Task returns one task.
func (tx *Tx) Task(id task.ID) (*record.Task, error) {
	t, err := maybe(tx, scanTask, selectTasks+`WHERE id = ?`, id)
	if t == nil && err == nil {
		return nil, fault.NotFound.Errorf("there is no task %d; see the ids with: belay task list", id)
	}
	return t, err
}

// Tasks returns every task, by id.
func (tx *Tx) Tasks() ([]*record.Task, error) { return all(tx, scanTask, selectTasks+`ORDER BY id`) }

// TasksWith returns the tasks of one status, by id.
func (tx *Tx) TasksWith(status task.Status) ([]*record.Task, error) {
	return all(tx, scanTask, selectTasks+`WHERE status = ? ORDER BY id`, status)
}

// LatestDone returns the done tasks that changed last, up to limit.
func (tx *Tx) LatestDone(limit int) ([]*record.Task, error) {
	return all(tx, scanTask, selectTasks+`INDEXED BY tasks_done WHERE status = 'done' ORDER BY updated_at DESC LIMIT ?`, limit)
}

// OpenTasks returns the tasks whose work is neither delivered nor set aside.
func (tx *Tx) OpenTasks() ([]*record.Task, error) {
	return all(tx, scanTask, selectTasks+`WHERE open ORDER BY id`)
}

// OwnGated returns the tasks that had a review gate of their own, and are not done.
func (tx *Tx) OwnGated() ([]*record.Task, error) {
	return all(tx, scanTask, selectTasks+`INDEXED BY tasks_own_gated
		WHERE status != 'done' AND own ->> '$.settings."review.enabled"' = 'true' ORDER BY id DESC`)
}

// HasList reports whether any task was added otherwise than by belay do or belay wrap.
func (tx *Tx) HasList() (bool, error) {
	return one(tx, scalar[bool], `SELECT EXISTS (SELECT 1 FROM tasks WHERE own ->> 'one_off' IS NULL)`)
}

// TaskOnBranch returns the task that ran on branch in the project's directory,
// or nil. With "" it is any such task that is unfinished.
func (tx *Tx) TaskOnBranch(branch string) (*record.Task, error) {
	return maybe(tx, scanTask, selectTasks+`WHERE place ->> 'isolation' = 'branch' AND (place ->> 'branch' = ?1 OR ?1 = '' AND open)
		ORDER BY updated_at DESC LIMIT 1`, branch)
}

// BranchesInPlace reports whether any task ran on a branch in the project's directory.
func (tx *Tx) BranchesInPlace() (bool, error) {
	return one(tx, scalar[bool], `SELECT EXISTS (SELECT 1 FROM tasks WHERE place ->> 'isolation' = 'branch')`)
}

// NextTask returns the task to run next, or nil. Work that is already begun
// goes before any priority. With only, no other task is considered; without, no session of belay wrap is.
func (tx *Tx) NextTask(only task.ID, except []task.ID) (*record.Task, error) {
	return maybe(tx, scanTask, selectTasks+`WHERE status = 'pending' AND (?1 = id OR ?1 = 0 AND own ->> 'wraps' IS NULL) AND `+unblocked+
		` AND id NOT IN (SELECT value FROM json_each(?2) WHERE value IS NOT NULL) ORDER BY open DESC, priority, id LIMIT 1`, only, asJSON(&except))
}

// WaitsFor returns the unfinished tasks that id depends on.
func (tx *Tx) WaitsFor(id task.ID) ([]task.ID, error) {
	return all(tx, scalar[task.ID], `SELECT t.id FROM dependencies d JOIN tasks t ON t.id = d.depends_on
		WHERE d.task_id = ? AND t.status NOT IN ('done', 'skipped') ORDER BY t.id`, id)
}

// CountTasks counts the tasks of each status.
func (tx *Tx) CountTasks() (map[task.Status]int, error) {
	counts := map[task.Status]int{}
	for _, status := range task.Statuses() {
		n, err := one(tx, scalar[int], `SELECT count(*) FROM tasks WHERE status = ?`, status)
		if err != nil {
			return nil, err
		}
		counts[status] = n
	}
	return counts, nil
}

// CountUnchanged counts the done tasks that changed nothing.
func (tx *Tx) CountUnchanged() (int, error) {
	return one(tx, scalar[int], `SELECT count(*) FROM tasks INDEXED BY tasks_unchanged WHERE status = 'done' AND reason = 'no_changes'`)
}

// AddTask stores a new pending task with its event, and sets its id.
func (tx *Tx) AddTask(t *record.Task) (err error) {
	t.Status = task.Pending
	t.ID, err = one(tx, scalar[task.ID], `INSERT INTO tasks (title, description, priority, status, reason, open, attempts,
		notes, messages, work, carry, diagnosis, result, created_at, updated_at, own)
		VALUES (?1, ?2, ?3, 'pending', '', 0, 0, '[]', '[]', '{}', 'null', '', '', ?4, ?4, ?5) RETURNING id`,
		t.Title, t.Description, t.Priority, now(), asJSON(&t.Own))
	if err != nil {
		return err
	}
	if err := tx.SetDependencies(t.ID, t.DependsOn); err != nil {
		return err
	}
	return tx.Record(journal.TaskAdded, t.ID, journal.Detail{Message: "added: " + text.Line(t.Title, 200)})
}

// StartIDsAfter makes a new store number its tasks from the one after last.
func (tx *Tx) StartIDsAfter(last task.ID) error {
	if err := tx.exec(`DELETE FROM sqlite_sequence WHERE name = 'tasks'`); err != nil {
		return err
	}
	return tx.exec(`INSERT INTO sqlite_sequence (name, seq) VALUES ('tasks', ?)`, last)
}

// Apply takes a task through events, and returns it. There is no other way to change a stored task's state.
func (tx *Tx) Apply(id task.ID, events ...task.Event) (*record.Task, error) {
	return tx.ChangeTask(id, func(*record.Task) {}, events...)
}

// ChangeTask is [Tx.Apply] after change has edited the task. An edit of its state is not stored.
func (tx *Tx) ChangeTask(id task.ID, change func(*record.Task), events ...task.Event) (*record.Task, error) {
	t, err := tx.Task(id)
	if err != nil {
		return nil, err
	}
	state := t.State
	change(t)
	t.State = state
	for _, event := range events {
		if err := t.Apply(event); err != nil {
			return nil, err
		}
	}
	t.Describe()
	return t, tx.exec(`UPDATE tasks SET title = ?, description = ?, priority = ?, status = ?, reason = ?, progress = ?, open = ?, attempts = ?,
		notes = ?, messages = ?, work = ?, carry = ?, place = ?, review = ?, gate = ?, own = ?, flags = ?, results = ?, earlier = ?,
		diagnosis = ?, result = ?, updated_at = ? WHERE id = ?`,
		t.Title, t.Description, t.Priority, t.Status, t.Reason, asJSON(&t.Progress), t.Work.Open, t.Attempts,
		asJSON(&t.Notes), asJSON(&t.Messages), asJSON(&t.Work), asJSON(&t.Work.Carry), asJSON(&t.Place), asJSON(&t.Review),
		asJSON(&t.Gate), asJSON(&t.Own), asJSON(&t.Flags), asJSON(&t.Results), asJSON(&t.Earlier), t.Diagnosis, t.Result, now(), id)
}

// SetDependencies replaces what id depends on. It refuses an unknown task and a cycle.
func (tx *Tx) SetDependencies(id task.ID, on []task.ID) error {
	if err := tx.exec(`DELETE FROM dependencies WHERE task_id = ?`, id); err != nil {
		return err
	}
	if err := tx.addDependencies(id, on); err != nil {
		return err
	}
	// Only a task that something depends on can be part of a cycle.
	if dependents, err := tx.Dependents(id); err != nil || len(dependents) == 0 {
		return err
	}
	graph := map[task.ID][]task.ID{}
	_, err := all(tx, func(row scanner) (struct{}, error) {
		var from, to task.ID
		err := row.Scan(&from, &to)
		graph[from] = append(graph[from], to)
		return struct{}{}, err
	}, `SELECT task_id, depends_on FROM dependencies`)
	if cycle := task.Cycle(id, graph); err == nil && cycle != nil {
		return fault.Usage.Errorf("the dependencies would form a cycle (%s); leave one of them out", task.Join(cycle, " → "))
	}
	return err
}

func (tx *Tx) addDependencies(id task.ID, on []task.ID) error {
	for _, other := range slices.Compact(slices.Sorted(slices.Values(on))) {
		known, err := one(tx, scalar[bool], `SELECT count(*) FROM tasks WHERE id = ?`, other)
		if err == nil && !known {
			err = fault.Usage.Errorf("cannot depend on task %d: there is no such task; see the ids with: belay task list", other)
		}
		if err == nil {
			err = tx.exec(`INSERT INTO dependencies VALUES (?, ?)`, id, other)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Dependents returns the tasks that depend on id.
func (tx *Tx) Dependents(id task.ID) ([]task.ID, error) {
	return all(tx, scalar[task.ID], `SELECT task_id FROM dependencies WHERE depends_on = ? ORDER BY task_id`, id)
}

// RemoveTask deletes a task that nothing depends on.
func (tx *Tx) RemoveTask(id task.ID) error { return tx.exec(`DELETE FROM tasks WHERE id = ?`, id) }

// Note adds remarks to a task, and an event for each that is new.
func (tx *Tx) Note(id task.ID, notes ...string) error {
	if len(notes) == 0 {
		return nil
	}
	var known int
	t, err := tx.ChangeTask(id, func(t *record.Task) {
		known = len(t.Notes)
		t.Note(notes...)
	})
	if err != nil {
		return err
	}
	for _, note := range t.Notes[known:] {
		if err := tx.Record(journal.TaskNoted, id, journal.Detail{Message: note}); err != nil {
			return err
		}
	}
	return nil
}

// Attention returns the tasks that are running, failed, waiting, or pending after an attempt.
func (tx *Tx) Attention() ([]*record.Task, error) {
	return all(tx, scanTask, selectTasks+`WHERE id IN (SELECT id FROM tasks WHERE status IN ('in_progress', 'failed', 'waiting')
		UNION SELECT id FROM tasks WHERE open UNION SELECT id FROM tasks INDEXED BY tasks_tried WHERE status = 'pending' AND reason != '') ORDER BY id`)
}

// AddDrafts stores drafts, in their order and with their events.
func (tx *Tx) AddDrafts(drafts []tasklist.Draft) (added []*record.Task, err error) {
	// No stored task depends on a draft, so this one check finds any cycle.
	if err := tasklist.Check(drafts); err != nil {
		return nil, err
	}
	for _, d := range drafts {
		t := d.Task()
		if err := tx.AddTask(t); err != nil {
			return nil, err
		}
		added = append(added, t)
	}
	// A draft may depend on a later one, which has its id only now.
	for i, d := range drafts {
		on := slices.Clone(d.After)
		for _, position := range d.DependsOn {
			on = append(on, added[position-1].ID)
		}
		if err = tx.addDependencies(added[i].ID, on); err == nil {
			added[i], err = tx.Task(added[i].ID)
		}
		if err != nil {
			return nil, err
		}
	}
	return added, nil
}
