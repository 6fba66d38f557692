package tasklist

import (
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/record"
)

// linker turns what new entries wait for into their DependsOn and After.
type linker struct {
	index
	// taskOf has the task of each entry that was imported before, and positions the place of each new one among the drafts.
	taskOf    map[int]*record.Task
	positions map[int]int
	// relatives came from this file, and imported from any.
	relatives, imported []*record.Task
}

// link sets the dependencies of each new entry. One on a finished entry is already met, and is dropped.
func link(entries []entry, taskOf map[int]*record.Task, relatives, imported []*record.Task) error {
	x, err := newIndex(entries)
	if err != nil {
		return err
	}
	l := linker{index: x, taskOf: taskOf, positions: map[int]int{}, relatives: relatives, imported: imported}
	var added []*entry
	for i, e := range entries {
		if !e.finished && taskOf[i] == nil {
			added = append(added, &entries[i])
			l.positions[i] = len(added)
		}
	}
	for _, e := range added {
		if err := l.linkEntry(e); err != nil {
			return err
		}
	}
	return nil
}

func (l linker) linkEntry(e *entry) error {
	e.DependsOn = []int{}
	for _, other := range e.follows {
		l.waitFor(e, other)
	}
	for _, dependency := range e.dependencies {
		for _, name := range l.names(dependency.text) {
			if err := l.resolve(e, name, dependency.line); err != nil {
				return err
			}
		}
	}
	slices.Sort(e.DependsOn)
	e.DependsOn = slices.Compact(e.DependsOn)
	slices.Sort(e.After)
	e.After = slices.Compact(e.After)
	return nil
}

// waitFor makes e wait for the entry at the index other.
func (l linker) waitFor(e *entry, other int) {
	switch {
	case l.entries[other].finished:
	case l.taskOf[other] != nil:
		e.After = append(e.After, l.taskOf[other].ID)
	default:
		e.DependsOn = append(e.DependsOn, l.positions[other])
	}
}

// names reads a dependency: one name, or several with commas between.
func (l linker) names(dependency string) []string {
	if l.find(dependency) != nil || l.findImported(dependency) != nil {
		return []string{dependency}
	}
	return slices.DeleteFunc(strings.Split(dependency, ","), func(name string) bool { return strings.TrimSpace(name) == "" })
}

// resolve makes e wait for the entry that name means, or else for the task that was imported under it.
func (l linker) resolve(e *entry, name string, line int) error {
	found := l.find(name)
	if len(found) > 1 {
		return errorAt(line, "%s is the title at lines %d and %d; give the one that is meant an id",
			quote(name), l.entries[found[0]].line, l.entries[found[1]].line)
	}
	if len(found) == 1 {
		l.waitFor(e, found[0])
		return nil
	}
	if t := l.findImported(name); t != nil {
		e.After = append(e.After, t.ID)
		return nil
	}
	return e.cannotUse(line, "no task of this file is "+quote(name),
		"depend on an id, a title or, where ids are not numbers, a position from 1",
		"it may be in a file that is not imported yet, and the task does not wait for it")
}

// findImported returns the latest task from this file that has name as its id or title, or else the only one from any file.
func (l linker) findImported(name string) *record.Task {
	name = normalize(name)
	if name == "" {
		return nil
	}
	if found := tasksNamed(name, l.relatives); len(found) > 0 {
		return found[len(found)-1]
	}
	// A bare number means nothing outside its own file.
	if found := tasksNamed(name, l.imported); len(found) == 1 && !isNumber(name) {
		return found[0]
	}
	return nil
}

func tasksNamed(name string, tasks []*record.Task) (found []*record.Task) {
	for _, t := range tasks {
		if normalize(t.ImportedFrom.ID) == name || normalize(t.ImportedFrom.Title) == name {
			found = append(found, t)
		}
	}
	return found
}
