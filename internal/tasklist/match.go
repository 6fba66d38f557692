package tasklist

import (
	"slices"
	"strconv"

	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Past is what a project has imported before.
type Past struct {
	// Tasks all have an ImportedFrom, and are in the order of their ids.
	Tasks []*record.Task
	// Gone has the files of those tasks that are no longer where they were. Stdin is always gone.
	Gone map[text.Raw]bool
}

// listName names one list of tasks: a file, or one tag of it.
type listName struct {
	file text.Raw
	tag  string
}

func listOf(t *record.Task) listName { return listName{t.ImportedFrom.File, t.ImportedFrom.Tag} }

// relatives returns the tasks that came from this list: under its name, or before it was moved or copied.
// Sharing a few titles is not enough, as many lists end with the same chores.
func (p Past) relatives(name listName, entries []entry) []*record.Task {
	lists := map[listName][]*record.Task{}
	for _, t := range p.Tasks {
		lists[listOf(t)] = append(lists[listOf(t)], t)
	}
	related := map[listName]bool{name: true}
	for other, tasks := range lists {
		m := matchByName(entries, tasks)
		shared := len(m.taken)
		keepsHalf := 2*shared >= len(tasks)
		addsLess := shared > m.unmatchedOpen()
		if shared > 0 && (keepsHalf && addsLess || p.Gone[other.file] && (keepsHalf || addsLess)) {
			related[other] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(p.Tasks), func(t *record.Task) bool { return !related[listOf(t)] })
}

// matching pairs entries with the tasks that they became, one to one.
type matching struct {
	entries []entry
	tasks   []*record.Task
	// taskOf is by the index of an entry.
	taskOf map[int]*record.Task
	taken  map[task.ID]bool
}

// traits are what an entry and a task are compared by.
type traits struct{ id, title, description string }

// matchByName pairs what is certain to be the same, the closest likeness first.
func matchByName(entries []entry, tasks []*record.Task) matching {
	m := matching{entries: entries, tasks: tasks, taskOf: map[int]*record.Task{}, taken: map[task.ID]bool{}}
	hasID := func(e *entry) bool { return e.id != "" }
	// A tracker's id with a prefix, such as seed-12, means the same in any file.
	hasUniqueID := func(e *entry) bool { return e.author == tracker && e.id != "" && !isNumber(e.id) }
	// Two issues of a tracker stay two, even if they have one title.
	mayBeRenumbered := func(e *entry) bool { return e.author != tracker || e.id == "" }
	m.pair(hasID, func(t traits) traits { return traits{id: t.id, title: t.title} })
	m.pair(hasUniqueID, onlyID)
	m.pair(mayBeRenumbered, func(t traits) traits { return traits{title: t.title, description: t.description} })
	m.pair(mayBeRenumbered, func(t traits) traits { return traits{title: t.title} })
	return m
}

// match also pairs the entries whose title was changed, by their ids.
func match(entries []entry, tasks []*record.Task) matching {
	m := matchByName(entries, tasks)
	m.pair(func(e *entry) bool { return e.author == tracker && e.id != "" }, onlyID)
	m.tasks = slices.DeleteFunc(slices.Clone(tasks), func(t *record.Task) bool { return t.ImportedFrom.Dropped })
	if m.keepsIDs() {
		m.pair(func(e *entry) bool { return e.id != "" }, onlyID)
	}
	return m
}

func onlyID(t traits) traits { return traits{id: t.id} }

func isNumber(id string) bool {
	_, err := strconv.Atoi(id)
	return err == nil
}

// pair matches the eligible entries and the tasks that are still free, where their chosen traits are equal.
func (m matching) pair(eligible func(*entry) bool, chosen func(traits) traits) {
	free := map[traits][]*record.Task{}
	for _, t := range m.tasks {
		if !m.taken[t.ID] {
			key := chosen(traits{normalize(t.ImportedFrom.ID), normalize(t.ImportedFrom.Title), t.Description})
			free[key] = append(free[key], t)
		}
	}
	// Unfinished entries choose first: a finished one may never have been imported.
	for _, finished := range []bool{false, true} {
		for i := range m.entries {
			e := &m.entries[i]
			if e.finished != finished || m.taskOf[i] != nil || !eligible(e) {
				continue
			}
			key := chosen(traits{normalize(e.id), normalize(e.name()), e.Description})
			if candidates := free[key]; len(candidates) > 0 {
				m.taskOf[i] = candidates[0]
				m.taken[candidates[0].ID] = true
				free[key] = candidates[1:]
			}
		}
	}
}

// keepsIDs reports whether at least half of the ids in use still name the same tasks.
// They do not once the file is renumbered, or holds another plan that also starts at 1.
func (m matching) keepsIDs() bool {
	taskWith := map[string]*record.Task{}
	for _, t := range m.tasks {
		taskWith[normalize(t.ImportedFrom.ID)] = t
	}
	same, other := 0, 0
	for i, e := range m.entries {
		t := taskWith[normalize(e.id)]
		switch {
		case t == nil || e.id == "":
		case t == m.taskOf[i]:
			same++
		default:
			other++
		}
	}
	return same >= other
}

// unmatchedOpen counts the unfinished entries that have no task.
func (m matching) unmatchedOpen() (n int) {
	for i, e := range m.entries {
		if !e.finished && m.taskOf[i] == nil {
			n++
		}
	}
	return n
}
