package run

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fleet"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

const fleetReason = "the fleet cannot run the task"

var checkFleet = task.Way{To: "check the fleet", Command: "belay doctor"}

// ExamineFleet tries the blob store and Temporal, and names the workers.
func ExamineFleet(ctx context.Context, dir statedir.Dir, settings *config.Config, level Level) Finding {
	client, err := fleet.Dial(ctx, settings.Fleet, dir)
	if err != nil {
		return Found("fleet", level, "", err)
	}
	workers, err := client.Workers(ctx)
	if err = errors.Join(err, client.CheckStore(ctx)); err != nil {
		return Found("fleet", level, "", err)
	}
	var names []string
	for _, worker := range workers {
		if worker.Queue == client.Queue {
			names = append(names, text.Line(worker.Name, 100))
		}
	}
	if len(names) == 0 {
		return Finding{"fleet", Warning, client.NoWorker(client.Queue)}
	}
	return Found("fleet", level, fmt.Sprintf("%s has %s on the queue %s: %s", client.Address(), text.Count(len(names), "worker"), client.Queue, strings.Join(names, ", ")), nil)
}

// caller derives the ids of the attempt's pieces from its key. The run's id tells a reopened attempt's apart.
func (a *attempt) caller(ctx context.Context) sandbox.Caller {
	ctx = context.WithoutCancel(ctx)
	return sandbox.Caller{
		Name:   fmt.Sprintf("%s.run-%d", strings.ReplaceAll(a.row.Key(), "/", "."), a.row.Run),
		Joined: func(joined sandbox.Joined, work bool) error { return a.joined(ctx, joined, work) },
		Waiting: func(why string) error {
			a.progress("waiting: " + why)
			return errors.Join(a.waits(ctx, why), a.Record(ctx, journal.SessionWaiting, a.task.ID, a.detail("waits: "+why)))
		},
		Resumed: func() error { return a.waits(ctx, "") },
		Stray:   func(snapshot git.OID) error { return a.keepStray(ctx, a.scope(), snapshot) },
	}
}

func (a *attempt) waits(ctx context.Context, why string) error {
	a.place.Waits = a.masker.Mask(why)
	return a.Update(ctx, func(tx *store.Tx) error {
		_, err := tx.ChangeTask(a.task.ID, func(t *record.Task) error {
			t.Place.Waits = a.place.Waits
			return nil
		})
		return err
	})
}

// joined records where the agent is.
func (a *attempt) joined(ctx context.Context, j sandbox.Joined, work bool) error {
	message := "is on the worker " + j.Worker
	switch {
	case j.Resumed:
		message = "goes on from its last checkpoint on the worker " + j.Worker
	case j.Again:
		message = "starts over on the worker " + j.Worker
	}
	if a.log != nil {
		if _, err := fmt.Fprintf(a.log, "\n(%s)\n", strings.TrimPrefix(message, "is ")); err != nil {
			return err
		}
	}
	if a.progress(""); !work {
		return nil
	}
	a.place.Worker = j.Worker
	a.helped(record.TakenOver, j.Resumed)
	return a.Update(ctx, func(tx *store.Tx) error {
		_, err := tx.ChangeTask(a.task.ID, func(t *record.Task) error {
			t.Place.Worker = j.Worker
			return nil
		})
		if p := a.origin; p != nil {
			if p.Worker == "" {
				p.Config, p.Setting, p.AgentVersion = a.sandbox.Model().Portable(), a.sandbox.Setting(), a.sandbox.AgentVersion
			}
			p.Worker, err = j.Worker, errors.Join(err, tx.SetProvenance(a.task.ID, p))
		}
		return errors.Join(err, tx.Record(journal.TaskPlaced, a.task.ID, a.detail(message)))
	})
}

// keepStray puts work whose result did not count on a recovery ref.
func (r *runner) keepStray(ctx context.Context, scope salvage.Scope, snapshot git.OID) error {
	saved, err := salvage.Recover(ctx, salvage.Snapshot{Repo: r.checkout, Commit: snapshot}, scope)
	if err != nil {
		return err
	}
	message := "had work on the fleet that did not count; it is saved to " + string(saved.Ref)
	return r.Record(ctx, journal.WorkSaved, scope.Task, journal.Detail{Message: message, Run: r.outcome.ID, Ref: saved.Ref})
}

// attaches reports whether the attempt's first WORK is the one that a killed run left on the fleet.
func (a *attempt) attaches() bool {
	cleared := a.place.Approved != "" || a.task.Gate != nil && a.task.Gate.Cleared
	return a.task.Reason == task.Interrupted && !a.row.Reopened && !cleared && fleet.Working(sandbox.BoxOf(string(a.place.Worktree)))
}

// unserved reports whether the fleet, and not the task, is why err happened.
func unserved(err error) bool {
	_, is := errors.AsType[sandbox.Unavailable](err)
	return is
}

// sweepFleet ends, salvages and deletes what no unfinished task has on the fleet. No attempt may be starting.
func (r *runner) sweepFleet(ctx context.Context, settings *config.Config) error {
	if r.checkout == nil || settings.Fleet.BlobURL == "" || !fleet.Used(r.Dir) {
		return nil
	}
	client, err := fleet.Dial(ctx, settings.Fleet, r.Dir)
	open, tasksErr := store.Read(ctx, r.Store, (*store.Tx).OpenTasks)
	p, policyErr := policy.Load(r.Dir.Sandbox())
	if err := errors.Join(err, tasksErr, policyErr); err != nil {
		return err
	}
	janitor := fleet.Janitor{Into: r.checkout, MaxWriteBack: p.Limits.MaxWriteBack(), Keep: func(id task.ID, snapshot git.OID) error {
		return r.keepStray(ctx, salvage.Scope{Run: r.outcome.ID, Feature: r.Dir.Feature(), Task: id}, snapshot)
	}}
	for _, t := range open {
		if t.Place.Worktree != "" && !t.Status.Finished() {
			janitor.Boxes = append(janitor.Boxes, sandbox.BoxOf(string(t.Place.Worktree)))
		}
	}
	return client.Sweep(ctx, janitor)
}
