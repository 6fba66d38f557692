package workspace

import (
	"context"
	"fmt"
	"strings"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/store"
)

// caller has a remote backend report to the attempt. The run's id tells the jobs of a reopened attempt from the earlier ones.
func (s *sandboxed) caller() sandbox.Caller {
	// What a worker has done is recorded even after the run is told to stop.
	a, ctx := s.a, context.Background()
	return sandbox.Caller{
		Name:   fmt.Sprintf("%s.run-%d", strings.ReplaceAll(a.Row.Key(), "/", "."), a.Row.Run),
		Joined: func(j sandbox.Joined, work bool) error { return s.joined(ctx, j, work) },
		Waiting: func(why string) error {
			a.Show("waiting: " + why)
			return a.Home.Update(ctx, s.waits(a.Masker.Mask(why)), a.Event(journal.SessionWaiting, a.Detail("waits: "+why)))
		},
		Resumed: func() error { return a.Home.Update(ctx, s.waits("")) },
		Stray:   func(snapshot git.OID) error { return KeepStray(ctx, a.Run, a.Scope(), snapshot) },
	}
}

// waits returns the write that stores why no worker is at the task.
func (s *sandboxed) waits(why string) func(*store.Tx) error {
	s.a.Place.Waits = why
	return s.a.Change(func(t *record.Task) { t.Place.Waits = why })
}

// joined records which worker has the task's agent.
func (s *sandboxed) joined(ctx context.Context, j sandbox.Joined, work bool) error {
	a, message := s.a, "is on the worker "+j.Worker
	switch {
	case j.Resumed:
		message = "goes on from its last checkpoint on the worker " + j.Worker
	case j.Again:
		message = "starts over on the worker " + j.Worker
	}
	if a.Log != nil {
		if _, err := fmt.Fprintf(a.Log, "\n(%s)\n", strings.TrimPrefix(message, "is ")); err != nil {
			return err
		}
	}
	a.Show("")
	if !work {
		return nil
	}
	if j.Resumed {
		a.Helped(record.TakenOver)
	}
	if a.Origin != nil {
		if a.Origin.Worker == "" {
			s.Describe(ctx, a.Origin)
		}
		a.Origin.Worker = j.Worker
	}
	a.Place.Worker = j.Worker
	setWorker := a.Change(func(t *record.Task) { t.Place.Worker = j.Worker })
	return a.Home.Update(ctx, setWorker, a.WriteOrigin, a.Event(journal.TaskPlaced, a.Detail(message)))
}

// KeepStray puts the work of a remote job whose result did not count on a recovery ref.
func KeepStray(ctx context.Context, run *attempt.Run, scope salvage.Scope, snapshot git.OID) error {
	saved, err := salvage.Recover(ctx, salvage.Snapshot{Repo: run.Checkout, Commit: snapshot}, scope)
	if err != nil {
		return err
	}
	message := "had work on the fleet that did not count; it is saved to " + string(saved.Ref)
	return run.Home.Record(ctx, journal.WorkSaved, scope.Task, journal.Detail{Message: message, Run: run.ID, Ref: saved.Ref})
}
