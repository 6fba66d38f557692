package tasklist

import (
	"cmp"
	"maps"
	"slices"

	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// List is what a file means for a project.
type List struct {
	// Drafts are the unfinished tasks that the project does not have. They pass Check.
	Drafts []Draft
	// Known are the tasks that the project has already, and that are unfinished in the file.
	Known []task.ID
	// Sources has the new source of each earlier task that was moved, renamed or dropped.
	Sources map[task.ID]record.Source
	// Finished counts the tasks that were left out for being ticked or done.
	Finished int
	// Passed has the lines of list items that are neither a task nor part of one.
	Passed      []int
	UnknownKeys []string
	Remarks     []Remark
}

// List compares the file with what the project has imported before. path is the file's [record.Source.File].
func (f *File) List(path text.Raw, past Past) (List, error) {
	list, err := f.list(listName{path, f.tag}, past)
	if err != nil {
		return List{}, named(f.name, err)
	}
	return list, nil
}

func (f *File) list(name listName, past Past) (List, error) {
	entries := slices.Clone(f.entries)
	relatives := past.relatives(name, entries)
	m := match(entries, relatives)
	if err := link(entries, m.taskOf, relatives, past.Tasks); err != nil {
		return List{}, err
	}
	list := List{
		Sources:     newSources(name, m, relatives, past),
		Passed:      f.passed,
		UnknownKeys: slices.Sorted(maps.Keys(f.unknownKeys)),
		Remarks:     slices.Clone(f.remarks),
	}
	var lines []int
	for i := range entries {
		e := &entries[i]
		t := m.taskOf[i]
		switch {
		case e.finished:
			list.Finished++
		case t != nil:
			list.Known = append(list.Known, t.ID)
		default:
			e.Source = new(e.source(name))
			list.Drafts = append(list.Drafts, e.Draft)
			list.Remarks = append(list.Remarks, e.remarks...)
			lines = append(lines, e.line)
		}
		if t != nil {
			list.Remarks = append(list.Remarks, differences(*e, t)...)
		}
	}
	if i, err := firstBad(list.Drafts); err != nil {
		return List{}, lineError{lines[i], err}
	}
	slices.SortStableFunc(list.Remarks, func(a, b Remark) int { return cmp.Compare(a.Line, b.Line) })
	return list, nil
}

func (e *entry) source(name listName) record.Source {
	return record.Source{File: name.file, Tag: name.tag, ID: e.id, Title: e.name()}
}

// differences says where the file no longer agrees with the task that an entry became. An import changes no task.
func differences(e entry, t *record.Task) []Remark {
	e.remarks = nil
	switch {
	case e.finished && !t.Status.Finished():
		e.remark(e.line, "it is finished, and task %d is not; to drop the task: belay task skip %d", t.ID, t.ID)
	case !e.finished && (normalize(e.name()) != normalize(t.ImportedFrom.Title) || e.Description != t.Description):
		e.remark(e.line, "it differs from task %d (%s), which stays as it is", t.ID, quote(t.Title))
	}
	return e.remarks
}

// newSources returns the sources that have changed. The tasks of a file that was only copied stay with the original.
func newSources(name listName, m matching, relatives []*record.Task, past Past) map[task.ID]record.Source {
	seen := map[task.ID]record.Source{}
	for i, t := range m.taskOf {
		seen[t.ID] = m.entries[i].source(name)
	}
	sources := map[task.ID]record.Source{}
	for _, t := range relatives {
		if listOf(t) != name && !past.Gone[t.ImportedFrom.File] {
			continue
		}
		source, found := seen[t.ID]
		if !found {
			source = *t.ImportedFrom
			source.Dropped = true
		}
		if source != *t.ImportedFrom {
			sources[t.ID] = source
		}
	}
	return sources
}
