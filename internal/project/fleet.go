package project

import (
	"context"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/sandbox/backends"
	"github.com/belay-run/belay/internal/statedir"
)

// UsesFleet reports whether a blob store is named for the project at dir, or for any that may be made there.
func UsesFleet(dir string) bool {
	path := ""
	if found, err := statedir.Find(dir); err == nil {
		path = found.Config()
	}
	settings, err := config.Load(path, nil)
	return err == nil && settings.Fleet.BlobURL != "" // The command itself reports bad settings.
}

// AddFleet completes a status, if the project has a fleet.
func (p *Project) AddFleet(ctx context.Context, s *Status) {
	s.Fleet = p.fleet.List(ctx, p.home.Dir, s.Settings, s.Attention)
}

func onFleet(t *record.Task) bool { return backends.Working(t.Place.Worktree) }

// refuseFleet keeps a project from being removed while it has work, or an agent, on the fleet.
func (p *Project) refuseFleet(ctx context.Context, worktrees []string, how Leave) error {
	const ways = "take it in with: belay run, after belay task skip ID for a task that is not to go on; or give it up with --force"
	if how.Force {
		return nil
	}
	out, err := backends.HoldsWork(ctx, p.home.Dir, p.Config, worktrees)
	if err != nil && !out {
		return fault.Refused.Errorf("belay cannot tell whether the project has work on the fleet (%w); mend that, or go on with --force", err)
	}
	if out {
		return fault.Refused.Errorf("the project has work on the fleet; %s", ways)
	}
	return nil
}
