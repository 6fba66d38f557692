package hub

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/app/features"
	"github.com/belay-run/belay/internal/app/status"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
)

// maxNeeds bounds the rows of the first page, and latestAttempts those of its timeline.
const maxNeeds, latestAttempts = 100, 16

type overview struct {
	*status.Status
	// Needs are the first of AllNeeds, in all the caller's projects. Mixed says that there is more than this project.
	Needs    []needRow
	AllNeeds int
	Mixed    bool
	Working  []*record.Task
	// Mode is the flags of the latest run, which the next one from here has too.
	Mode     string
	Root     string
	Features []features.Feature
	Run      *runView
	CanPush  bool
}

func loadOverview(_ *http.Request, v *visit) (o overview, err error) {
	ctx, p, all := v.ctx, v.project, v.readAll()
	if o.Status = all.statuses[v.name]; o.Status == nil {
		// Reading it again gives the error.
		if o.Status, err = p.Status.Status(ctx); err != nil {
			return o, err
		}
	}
	p.Status.AddWorkers(ctx, o.Status)
	o.Root, o.Features = v.key, all.features[v.name]
	o.AllNeeds, o.Mixed = len(all.needs), len(v.grants) > 1 || len(all.features[v.key]) > 0
	for _, n := range all.needs[:min(len(all.needs), maxNeeds)] {
		o.Needs = append(o.Needs, rowOf(n))
	}
	if o.State == app.Running {
		o.Working = slices.DeleteFunc(slices.Clone(o.Attention), func(t *record.Task) bool { return t.Status != task.InProgress })
	}
	var pushErr, runErr error
	o.CanPush, pushErr = p.Status.CanPush(ctx)
	o.Run, runErr = runOf(v, 0, latestAttempts)
	mode, err := p.Runs.LastMode(ctx)
	o.Mode = strings.Join(mode.Flags(), " ")
	return o, errors.Join(err, pushErr, runErr)
}

// Doing is the project's state, where a run that only waits or is stopping does not pass for one at work.
func (o overview) Doing() string {
	atWork := slices.ContainsFunc(o.Working, func(t *record.Task) bool {
		return !slices.ContainsFunc(o.Waits, func(w status.Wait) bool { return w.Task == t.ID })
	})
	switch {
	case o.Stopping:
		return "stopping"
	case len(o.Waits) > 0 && !atWork:
		return "waiting"
	}
	return string(o.State)
}
