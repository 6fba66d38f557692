package run

import (
	"context"
	"fmt"

	"github.com/belay-run/belay/internal/task"
)

// noteProposedDependencies warns of those whose work went into a pull request
// and is not here. It cannot wait for them: a squash merge leaves no trace of their commits.
func (a *attempt) noteProposedDependencies(ctx context.Context) error {
	for _, id := range a.task.DependsOn {
		other, err := a.Task(ctx, id)
		if err != nil {
			return err
		}
		place := other.Place
		elsewhere := place.Target != a.place.Target && place.ForPullRequest != "" || place.Merge == nil || !place.Merge.Done
		if a.row.Baseline == nil || other.Status != task.Done || other.Work.Commits == 0 || !place.Isolation.Merges() || !elsewhere {
			continue
		}
		if has, err := a.repo.Contains(ctx, a.row.Baseline.Scan().Head, other.Work.Head); err != nil {
			return err
		} else if !has {
			a.note(fmt.Sprintf("it depends on task %d, whose commits went into a pull request and are not on this branch; unless that is merged and pulled, it works without them", id))
		}
	}
	return nil
}
