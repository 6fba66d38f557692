package hub

import (
	"fmt"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/app/rerun"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
)

const (
	// maxWaiting bounds the reproductions that run or wait for their quota.
	maxWaiting        = 32
	reproductionLimit = 45 * time.Minute
)

type reproduceRequest struct {
	SkipTests bool `json:"skip_tests,omitempty"`
}

type oneReproduction struct {
	ID int `path:"id" minimum:"1"`
}

// reproduction names one that is under way.
type reproduction struct {
	project string
	id      task.ID
}

func (h *Hub) addReproductionRoutes() {
	route(h, "GET /api/tasks/{id}/provenance", access.ProjectRead, "Show what a task's result came from",
		func(v *visit, in *oneTask) (*rerun.Traced, error) {
			return v.project.Reruns.Provenance(v.ctx, in.ID)
		})
	route(h, "GET /api/tasks/{id}/reproductions", access.ProjectRead, "List a task's verdicts", func(v *visit, in *oneTask) ([]record.Reproduction, error) {
		return list(v.project.Reruns.Reproductions(v.ctx, in.ID))
	})
	route(h, "GET /api/reproductions/{id}", access.ProjectRead, "Show a verdict", func(v *visit, in *oneReproduction) (record.Reproduction, error) {
		return v.project.Reruns.Reproduction(v.ctx, in.ID)
	})
	route(h, "GET /api/reproductions/{id}/transcript", access.ProjectRead, "Read the end of a reproduction's transcript",
		func(v *visit, in *oneReproduction) (said transcript, err error) {
			r, err := v.project.Reruns.Reproduction(v.ctx, in.ID)
			if err == nil {
				said.Text, err = v.project.Reruns.Transcript(r, maxTranscript)
			}
			return said, err
		})
	route(h, "POST /api/tasks/{id}/reproduce", access.RunStart, "Reproduce a task in a sandbox, and wait for the verdict", h.reproduce)
}

// reproduce outlives its caller, and ends with the hub.
func (h *Hub) reproduce(v *visit, in *onTask[*reproduceRequest]) (*rerun.Reproduced, error) {
	if _, err := v.taskAsSeen(in.ID); err != nil {
		return nil, err
	}
	defer h.waiting.Add(-1)
	if h.waiting.Add(1) > maxWaiting {
		return nil, huma.NewError(http.StatusTooManyRequests, fmt.Sprintf("%d reproductions are running or waiting; try again when one has ended", maxWaiting))
	}
	one := reproduction{v.project.Root(), in.ID}
	if _, already := h.reproducing.LoadOrStore(one, true); already {
		return nil, fault.Refused.Errorf("task %d is being reproduced already", in.ID)
	}
	defer h.reproducing.Delete(one)
	return v.project.Reruns.Reproduce(h.life, in.ID, rerun.Again{
		Runs: 1, Timeout: reproductionLimit, SkipTests: in.Body != nil && in.Body.SkipTests, Progress: func(task.ID, string) {},
	})
}
