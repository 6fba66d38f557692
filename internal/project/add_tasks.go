package project

import (
	"context"
	"errors"

	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/tasklist"
)

// AddTasks adds all of drafts to the queue, in their order, or none of them.
func (p *Project) AddTasks(ctx context.Context, drafts []tasklist.Draft) ([]*record.Task, error) {
	if err := errors.Join(byPerson(p.home.Dir), tasklist.Check(drafts)); err != nil {
		return nil, err
	}
	var added []*record.Task
	err := p.home.Update(ctx, func(tx *store.Tx) (err error) {
		added, err = tx.AddDrafts(drafts)
		return err
	})
	return added, err
}
