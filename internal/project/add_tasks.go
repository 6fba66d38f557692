package project

import (
	"context"
	"errors"

	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/tasklist"
	"github.com/belay-run/belay/internal/text"
)

// AddTasks adds all of drafts to the queue, in their order, or none of them.
func (p *Project) AddTasks(ctx context.Context, drafts []tasklist.Draft) ([]*task.Task, error) {
	if err := errors.Join(byPerson(p.home.Dir), tasklist.Check(drafts)); err != nil {
		return nil, err
	}
	added := make([]*task.Task, len(drafts))
	err := p.home.Update(ctx, func(tx *store.Tx) (err error) {
		for i, d := range drafts {
			t := d.Task()
			if added[i], err = t, tx.AddTask(t); err != nil {
				return err
			}
			if err := tx.Record(task.TaskAdded, t.ID, task.Detail{Message: "added: " + text.Line(t.Title, 200)}); err != nil {
				return err
			}
		}
		// A draft may depend on a later one, which has its id only now.
		for i, d := range drafts {
			var on []task.ID
			for _, position := range d.DependsOn {
				on = append(on, added[position-1].ID)
			}
			if len(on) > 0 {
				err = tx.SetDependencies(added[i].ID, on)
			}
			if err == nil {
				added[i], err = tx.Task(added[i].ID)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return added, nil
}
