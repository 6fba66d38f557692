package runs

import (
	"context"
	"math"

	"github.com/dustin/go-humanize/english"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/engine"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/report"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// Follower is the observer of belay do.
type Follower interface {
	engine.Observer
	// HandedTo says that a run which is going has been given the task. Only its events follow.
	HandedTo(run task.RunID, id task.ID)
}

// host returns the run that is to take a task of belay do. Its id is 0 if none is going.
func (h Handler) host(ctx context.Context, asked OneOff) (store.Run, error) {
	live, err := h.LiveRun(ctx)
	switch {
	case err != nil || live.ID == 0:
		return live, err
	case live.Mode == nil:
		return live, inAnotherWorktree("a session or a review is going in this project", "do", "PROMPT")
	case len(asked.RunFlags) > 0:
		return live, fault.Refused.Errorf("run %d is going and would take the task, so %s cannot hold; leave that out, or wait for the run to end",
			live.ID, english.WordSeries(asked.RunFlags, "and"))
	}
	return live, nil
}

// inAnotherWorktree refuses a command that needs the project's directory, for the given reason.
func inAnotherWorktree(why string, command ...string) error {
	const dir = "../beside"
	add := task.Git.With("worktree", "add", dir).To("to work beside it")
	add.Then = new(task.RunIn.With(append([]string{dir}, command...)...))
	return add.Mends(fault.Refused.Errorf("%s", why))
}

// followBeside passes on what the run does with the task, until it is through with that. If ctx ends, it stops the task.
// It returns no summary if the run has ended first, and left the task to be run.
func (h Handler) followBeside(ctx context.Context, id task.ID, run task.RunID, observer Follower) (*report.Summary, error) {
	observer.HandedTo(run, id)
	ending := report.Summary{Run: run, Only: id}
	unstopped := context.WithoutCancel(ctx)
	for seen := int64(0); ; app.Tick(unstopped) {
		if ctx.Err() != nil && !ending.Interrupted {
			ending.Interrupted = true
			if _, err := h.Tasks.Stop(unstopped, id); err != nil && fault.KindOf(err) != fault.Refused {
				return nil, err
			}
		}
		// The run is looked at first, so that nothing which it has recorded before its end is missed.
		live, err := h.LiveRun(unstopped)
		if err != nil {
			return nil, err
		}
		t, events, err := h.news(unstopped, id, seen)
		if err != nil {
			return nil, err
		}
		over := ending.Interrupted || t.Stopped() || t.Status != task.Pending && t.Status != task.InProgress
		for _, e := range events {
			seen = e.Seq
			if e.Type == journal.TaskReleased {
				over, ending.Pause, ending.Stopped = true, e.Detail.Pause, e.Detail.Pause == nil
			} else if e.Type != journal.TaskAdded {
				observer.Event(e)
			}
		}
		if over {
			return h.summarizeBeside(unstopped, ending)
		} else if live.ID != run {
			return nil, nil
		}
	}
}

// news returns a task, and its events after the one that was last seen.
func (h Handler) news(ctx context.Context, id task.ID, seen int64) (t *record.Task, events []journal.Event, err error) {
	err = h.Home.Store.View(ctx, func(tx *store.Tx) (err error) {
		if t, err = tx.Task(id); err == nil {
			events, err = tx.Events(store.EventQuery{Task: id, After: seen, Limit: math.MaxInt32})
		}
		return err
	})
	return t, events, err
}

func (h Handler) summarizeBeside(ctx context.Context, ending report.Summary) (*report.Summary, error) {
	spent, err := store.Read(ctx, h.Home.Store, func(tx *store.Tx) ([]store.Spend, error) { return tx.Ledger(ending.Only) })
	if err != nil {
		return nil, err
	}
	var total agent.Usage
	for _, spend := range spent {
		total = total.Plus(spend.Usage)
	}
	ending.USD = total.USD
	return report.Summarize(ctx, h.Home, ending, []task.ID{ending.Only})
}
