package backends

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fleet"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

const (
	// askAgainAfter is how long an answer is shown before it is asked for again, and askTimeout how long that may take.
	askAgainAfter = 5 * time.Second
	askTimeout    = 2 * time.Second
	// maxAge is the age at which an answer is not shown at all.
	maxAge = time.Minute
)

// Workers is the machines that serve a project's remote backend.
type Workers struct {
	Queue   string   `json:"queue"`
	Workers []Worker `json:"workers"`
	// Problem says why there is no worker for tasks, or why that is not known.
	Problem string `json:"problem"`
}

// Worker is a machine that has asked for work lately.
type Worker struct {
	Name   string    `json:"name"`
	Queues []string  `json:"queues"`
	Seen   time.Time `json:"seen"`
	// Tasks are those in progress whose agent last ran there.
	Tasks []task.ID `json:"tasks"`
}

// WorkerCache keeps the last list of workers. It does not wait for a fresh one, so that an outage slows few pages.
type WorkerCache struct {
	mu       sync.Mutex
	settings config.Fleet
	asked    time.Time
	workers  []fleet.Worker
	problem  string
}

// List returns the project's workers, each with those of tasks that it runs. It returns nil without a remote backend.
func (c *WorkerCache) List(ctx context.Context, dir statedir.Dir, settings *config.Config, tasks []*record.Task) *Workers {
	if !HasRemote(settings) {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refresh(ctx, dir, settings.Fleet)
	list := &Workers{Queue: settings.Fleet.Queue, Workers: []Worker{}, Problem: c.problem}
	for _, found := range c.workers {
		name := text.Line(found.Name, 200)
		if i := slices.IndexFunc(list.Workers, func(w Worker) bool { return w.Name == name }); i >= 0 {
			list.Workers[i].Queues = append(list.Workers[i].Queues, found.Queue)
			continue
		}
		worker := Worker{Name: name, Queues: []string{found.Queue}, Seen: found.Seen, Tasks: []task.ID{}}
		for _, t := range tasks {
			if t.Status == task.InProgress && t.Place.Worker == name && t.Place.Waits == "" {
				worker.Tasks = append(worker.Tasks, t.ID)
			}
		}
		list.Workers = append(list.Workers, worker)
	}
	return list
}

func (c *WorkerCache) refresh(ctx context.Context, dir statedir.Dir, settings config.Fleet) {
	switch age := time.Since(c.asked); {
	case c.settings != settings || age > maxAge:
		c.settings, c.asked = settings, time.Now()
		c.workers, c.problem = askWorkers(ctx, dir, settings)
	case age > askAgainAfter:
		c.asked = time.Now()
		go func() {
			workers, problem := askWorkers(ctx, dir, settings)
			c.mu.Lock()
			defer c.mu.Unlock()
			c.workers, c.problem = workers, problem
		}()
	}
}

func askWorkers(ctx context.Context, dir statedir.Dir, settings config.Fleet) (workers []fleet.Worker, problem string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), askTimeout)
	defer cancel()
	client, err := fleet.Dial(ctx, settings, dir)
	if err != nil {
		return nil, err.Error()
	}
	if workers, err = client.Workers(ctx); err != nil {
		return nil, err.Error()
	}
	if !slices.ContainsFunc(workers, func(w fleet.Worker) bool { return w.Queue == settings.Queue }) {
		return workers, client.NoWorker(settings.Queue)
	}
	return workers, ""
}
