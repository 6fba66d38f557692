// Package backends chooses the backend for an executor, and asks all of them about a project.
// It is the only way from the rest of belay to the fleet.
package backends

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fleet"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Open is [sandbox.Open] on the backend that needs.Kind names.
func Open(ctx context.Context, settings *config.Config, needs sandbox.Needs) (*sandbox.Sandbox, error) {
	needs.TeamPolicy = settings.Team.Sandbox
	if IsRemote(needs.Kind) && needs.Checkout != nil {
		client, err := fleet.Dial(ctx, settings.Fleet, needs.Dir)
		if err != nil {
			return nil, err
		}
		needs.Backend = client
	}
	return sandbox.Open(ctx, needs)
}

// Ready is [Open] followed by the backend's probe.
func Ready(ctx context.Context, settings *config.Config, needs sandbox.Needs) (*sandbox.Sandbox, error) {
	s, err := Open(ctx, settings, needs)
	if err != nil {
		return nil, err
	}
	return s, s.Backend.Probe(ctx, s)
}

// IsRemote reports whether an executor's sandboxes run on other machines, and so outlive belay.
func IsRemote(kind task.Executor) bool { return kind == task.Fleet }

// HasRemote reports whether the settings name a remote backend, whether or not tasks use it.
func HasRemote(settings *config.Config) bool { return settings.Fleet.BlobURL != "" }

// Working reports whether an agent may be at work on another machine for the task in a worktree.
func Working(worktree text.Raw) bool {
	return worktree != "" && fleet.Working(sandbox.BoxOf(string(worktree)))
}

// ErrNoWorker is a remote backend that works, and that no worker serves at the moment.
var ErrNoWorker = errors.New("no worker")

// CheckRemote tries the remote backend's servers, and describes its workers. With [ErrNoWorker], the description names the fix.
func CheckRemote(ctx context.Context, dir statedir.Dir, settings *config.Config) (string, error) {
	client, err := fleet.Dial(ctx, settings.Fleet, dir)
	if err != nil {
		return "", err
	}
	workers, workersErr := client.Workers(ctx)
	if err := errors.Join(workersErr, client.CheckStore(ctx)); err != nil {
		return "", err
	}
	var names []string
	for _, worker := range workers {
		if worker.Queue == client.Queue {
			names = append(names, text.Line(worker.Name, 100))
		}
	}
	if len(names) == 0 {
		return client.NoWorker(client.Queue), ErrNoWorker
	}
	return fmt.Sprintf("%s has %s on the queue %s: %s", client.Address(), text.Count(len(names), "worker"), client.Queue, strings.Join(names, ", ")), nil
}

// HasRemoteAt reports whether a remote backend is named for the project at dir, or for any that may be made there.
func HasRemoteAt(dir string) bool {
	path := ""
	if found, err := statedir.Find(dir); err == nil {
		path = found.Config()
	}
	settings, err := config.Load(path, nil)
	return err == nil && HasRemote(settings) // The command itself reports bad settings.
}
