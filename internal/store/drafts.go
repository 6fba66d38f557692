package store

import (
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/tasklist"
)

// AddDrafts stores drafts, in their order and with their events.
func (tx *Tx) AddDrafts(drafts []tasklist.Draft) (added []*record.Task, err error) {
	// Drafts depend only on each other, so this one check finds any cycle.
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
		var on []task.ID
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
