package project

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/executor/isolated"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/fleet"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

const (
	// fleetAge is how long Temporal's answer is shown before it is asked again, and fleetPatience how long that may take.
	fleetAge      = 5 * time.Second
	fleetPatience = 2 * time.Second
	// fleetStale is the age at which it is not shown at all.
	fleetStale = time.Minute
)

// Fleet is the workers, and what the project has on them.
type Fleet struct {
	Queue   string   `json:"queue"`
	Workers []Worker `json:"workers"`
	// Problem says why there is no worker for tasks, or why that is not known.
	Problem string `json:"problem"`
}

// Worker is one that has asked for work lately.
type Worker struct {
	Name   string    `json:"name"`
	Queues []string  `json:"queues"`
	Seen   time.Time `json:"seen"`
	// Tasks are those in progress whose agent last ran there.
	Tasks []task.ID `json:"tasks"`
}

// fleetView is Temporal's last answer. A fresh one is not waited for, so that an outage slows few pages.
type fleetView struct {
	mu       sync.Mutex
	settings config.Fleet
	asked    time.Time
	workers  []fleet.Worker
	problem  string
}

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
	settings := s.Settings.Fleet
	if settings.BlobURL == "" {
		return
	}
	v := &p.fleet
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.settings != settings || time.Since(v.asked) > fleetStale {
		v.settings, v.asked = settings, time.Now()
		v.workers, v.problem = p.askFleet(ctx, settings)
	} else if time.Since(v.asked) > fleetAge {
		v.asked = time.Now()
		go func() {
			workers, problem := p.askFleet(ctx, settings)
			v.mu.Lock()
			defer v.mu.Unlock()
			v.workers, v.problem = workers, problem
		}()
	}
	s.Fleet = &Fleet{Queue: settings.Queue, Workers: []Worker{}, Problem: v.problem}
	for _, found := range v.workers {
		name := text.Line(found.Name, 200)
		if i := slices.IndexFunc(s.Fleet.Workers, func(w Worker) bool { return w.Name == name }); i >= 0 {
			s.Fleet.Workers[i].Queues = append(s.Fleet.Workers[i].Queues, found.Queue)
			continue
		}
		worker := Worker{Name: name, Queues: []string{found.Queue}, Seen: found.Seen, Tasks: []task.ID{}}
		for _, t := range s.Attention {
			if t.Status == task.InProgress && t.Place.Worker == name && t.Place.Waits == "" {
				worker.Tasks = append(worker.Tasks, t.ID)
			}
		}
		s.Fleet.Workers = append(s.Fleet.Workers, worker)
	}
}

func (p *Project) askFleet(ctx context.Context, settings config.Fleet) (workers []fleet.Worker, problem string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fleetPatience)
	defer cancel()
	client, err := fleet.Dial(ctx, settings, p.home.Dir)
	if err == nil {
		workers, err = client.Workers(ctx)
	}
	if err != nil {
		return nil, err.Error()
	} else if !slices.ContainsFunc(workers, func(w fleet.Worker) bool { return w.Queue == settings.Queue }) {
		return workers, client.NoWorker(settings.Queue)
	}
	return workers, ""
}

// pieces lists what the project has in its blob store, if it names one.
func (p *Project) pieces(ctx context.Context) (*fleet.Client, []fleet.PieceID, error) {
	settings, err := p.Config(ctx)
	if err != nil || settings.Fleet.BlobURL == "" {
		return nil, nil, err
	}
	client, err := fleet.Dial(ctx, settings.Fleet, p.home.Dir)
	if err != nil {
		return nil, nil, err
	}
	pieces, err := client.Pieces(ctx, nil)
	return client, pieces, err
}

// stopFleet stops what a killed run has left at work there, and counts that. The next run takes the work in.
func (p *Project) stopFleet(ctx context.Context) (stopped int, err error) {
	client, pieces, err := p.pieces(ctx)
	var mu sync.Mutex
	var stops sync.WaitGroup
	for _, id := range pieces {
		stops.Go(func() {
			going, stopErr := client.Stop(ctx, id)
			mu.Lock()
			defer mu.Unlock()
			if err = errors.Join(err, stopErr); going {
				stopped++
			}
		})
	}
	stops.Wait()
	return stopped, err
}

// onFleet reports whether the task's agent may be at work there.
func onFleet(t *task.Task) bool {
	return t.Place.Worktree != "" && t.Place.Executor == task.Fleet && fleet.Working(isolated.BoxOf(string(t.Place.Worktree)))
}

// refuseFleet keeps a project from being removed while it has work, or an agent, on the fleet.
func (p *Project) refuseFleet(ctx context.Context, worktrees []string, how Leave) error {
	const ways = "take it in with: belay run, after belay task skip ID for a task that is not to go on; or give it up with --force"
	if how.Force {
		return nil
	}
	out := slices.ContainsFunc(worktrees, func(worktree string) bool { return fleet.Out(isolated.BoxOf(worktree)) })
	if !out && fleet.Used(p.home.Dir) {
		_, pieces, err := p.pieces(ctx)
		if out = len(pieces) > 0; err != nil {
			return fault.Refused.Errorf("belay cannot tell whether the project has work on the fleet (%w); mend that, or go on with --force", err)
		}
	}
	if out {
		return fault.Refused.Errorf("the project has work on the fleet; %s", ways)
	}
	return nil
}
