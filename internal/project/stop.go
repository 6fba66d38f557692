package project

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/fleet"
	"github.com/belay-run/belay/internal/proc"
)

// stopPoll is how often Stop looks whether the run has ended.
const stopPoll = 25 * time.Millisecond

// Stopped is what became of a request to stop.
type Stopped struct {
	// PID is 0 if no run was going.
	PID int `json:"pid"`
	// Ended is false while its tasks finish.
	Ended bool `json:"ended"`
	// OnFleet counts the agents and commands that a killed run had left at work there.
	OnFleet int `json:"on_fleet,omitempty"`
}

// Stop ends the project's run as Ctrl-C would, and waits for that. With
// afterTask it only asks the run to start no other task.
func (p *Project) Stop(ctx context.Context, afterTask bool) (Stopped, error) {
	if err := byPerson(p.home.Dir); err != nil {
		return Stopped{}, err
	}
	var asked int
	for ; ctx.Err() == nil; time.Sleep(stopPoll) {
		pid, running, err := p.home.Dir.Runner()
		switch {
		case err == nil && !running && asked == 0 && !afterTask && fleet.Used(p.home.Dir):
			stopped, err := p.stopFleet(ctx)
			return Stopped{Ended: err == nil, OnFleet: stopped}, err
		case err != nil || !running || asked != 0 && pid != asked:
			return Stopped{PID: asked, Ended: err == nil}, err
		// A hub holds the lock itself while it recovers a run.
		case pid == 0 || pid == os.Getpid() || asked != 0:
		case afterTask:
			return Stopped{PID: pid}, p.home.Dir.AskStop(pid)
		default:
			asked = pid
			if err := proc.Terminate(pid); err != nil {
				return Stopped{PID: pid}, err
			}
		}
	}
	return Stopped{PID: asked}, context.Cause(ctx)
}

// RunLog creates the file that a detached run writes to.
func (p *Project) RunLog() (*os.File, error) {
	if err := byPerson(p.home.Dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(p.home.Dir.Artifacts(), 0o700); err != nil {
		return nil, err
	}
	// Two runs may be asked for at once, and the one that is refused deletes its log.
	dir, name := filepath.Split(p.home.Dir.Log("run", time.Now()))
	return os.CreateTemp(dir, strings.TrimSuffix(name, ".log")+"-*.log")
}
