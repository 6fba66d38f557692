// Package app is what belay's use cases share. Each package below it has the handler
// for one group of them, and none imports another. Package project wires them together.
package app

import (
	"context"
	"os"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/engine"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/seen"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/work"
)

// Base is one actor's access to one project. Every handler embeds it.
type Base struct {
	// Home records events in the actor's name.
	Home  *home.Home
	Actor access.Actor
	Request
}

// Request is what a caller adds to one change, so that it does only what was meant. The zero value adds nothing.
type Request struct {
	// Seen is the version of the task, the run or the settings that the caller was shown.
	Seen seen.Version
	// Key is the same each time that a request is sent again. A task is added, or told, only once for it.
	Key string
}

// New returns the access of actor to h.
func New(h *home.Home, actor access.Actor) Base { return Base{Home: h.As(actor), Actor: actor} }

// MayChange refuses an agent that would change the project that it works for. It must not publish, approve itself or mark itself done.
func MayChange(dir statedir.Dir) error {
	if own := os.Getenv(work.ProjectVariable); own != "" && (statedir.Dir{Root: own}).Family() == dir.Family() {
		return fault.Refused.Errorf("inside a task, only commands that read and belay salvage now work on its own project")
	}
	return nil
}

// ConfigForChange returns the settings, unless [MayChange] refuses.
func (b Base) ConfigForChange(ctx context.Context) (*config.Config, error) {
	if err := MayChange(b.Home.Dir); err != nil {
		return nil, err
	}
	return b.Home.Config(ctx)
}

// BeginChange comes before a change to tasks or to saved work. It recovers a killed run first, and returns the settings.
func (b Base) BeginChange(ctx context.Context) (*config.Config, error) {
	settings, err := b.ConfigForChange(ctx)
	if err != nil {
		return nil, err
	}
	return settings, engine.Recover(ctx, b.Home, settings)
}

// ChangeTask runs change in one transaction with the event that tells of it. It refuses a task that is running.
// change gets the task as it is stored, and returns it as it has become.
func (b Base) ChangeTask(ctx context.Context, id task.ID, kind journal.Type, message string, change TaskChange) (*record.Task, error) {
	changed, err := b.ChangeTasks(ctx, []task.ID{id}, kind, message, change)
	if err != nil {
		return nil, err
	}
	return changed[0], nil
}

// ChangeTasks is [Base.ChangeTask] for all of ids, or for none.
func (b Base) ChangeTasks(ctx context.Context, ids []task.ID, kind journal.Type, message string, change TaskChange) ([]*record.Task, error) {
	if _, err := b.BeginChange(ctx); err != nil {
		return nil, err
	}
	changed := make([]*record.Task, len(ids))
	return changed, b.Home.Update(ctx, func(tx *store.Tx) error {
		for i, id := range ids {
			t, err := tx.Task(id)
			if err != nil {
				return err
			}
			if err := t.StillAt(b.Seen); err != nil {
				return err
			}
			if t.Status == task.InProgress {
				return fault.Refused.Errorf("task %d is running; wait for it, or stop it with: belay task stop %[1]d", id)
			}
			if changed[i], err = change(tx, t); err != nil {
				return err
			}
			// Any change but an edit deals with what the last run has paused for.
			if kind != journal.TaskEdited {
				if err := tx.EndPause(id); err != nil {
					return err
				}
			}
			if err := tx.Record(kind, id, journal.Detail{Message: message}); err != nil {
				return err
			}
		}
		return nil
	})
}

// TaskChange is the body of [Base.ChangeTask].
type TaskChange func(*store.Tx, *record.Task) (*record.Task, error)

// State is what a project is doing.
type State string

// The states.
const (
	Idle    State = "idle"
	Running State = "running"
	Paused  State = "paused"
)

// StateOf returns the state of a project whose latest run is last, and the process id of the run if that is going.
func StateOf(dir statedir.Dir, last store.Run) (state State, pid int, err error) {
	pid, running, err := dir.Runner()
	if running {
		return Running, pid, err
	} else if last.Pause != nil {
		return Paused, 0, err
	}
	return Idle, 0, err
}

// RunVersion changes when a run starts.
func RunVersion(last store.Run) seen.Version { return seen.Of("run", last.ID) }

// SettingsVersion changes with any of the settings.
func SettingsVersion(settings *config.Config) seen.Version { return seen.Of(settings.Values()) }

// ProposedBranch is the settings key that is set while a run's pull request is unfinished. Its value is "BRANCH BASE".
const ProposedBranch = "run.pull_request"
