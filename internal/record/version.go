package record

import (
	"github.com/belay-run/belay/internal/seen"
	"github.com/belay-run/belay/internal/task"
)

// version changes with all that a person's action on the task goes by. A running task keeps one for the whole attempt.
func (t *Task) version() seen.Version {
	if t.Status == task.InProgress {
		return seen.Of(t.ID, t.Status, t.Attempts)
	}
	var reviewed int64
	if t.Review != nil {
		reviewed = t.Review.Time.UnixMilli()
	}
	w := t.Work
	return seen.Of(t.ID, t.Status, t.Reason, t.Attempts, t.Title, t.Description, t.Priority, t.DependsOn,
		len(t.Messages), len(t.Results), t.Flags, reviewed, t.Progress.Candidate, w.Open, w.Head, w.Aside, w.Paths())
}

// StillAt refuses a request that was made for another version of the task.
func (t *Task) StillAt(shown seen.Version) error {
	return shown.Check("task "+t.ID.String(), t.Version)
}
