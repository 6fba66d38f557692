package hub

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/api"
	"github.com/belay-run/belay/internal/app/rerun"
	"github.com/belay-run/belay/internal/app/runs"
	"github.com/belay-run/belay/internal/app/tasks"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

const (
	maxTranscript = 256 << 10
	// maxWaiting bounds the reproductions that run or wait for their quota.
	maxWaiting        = 32
	reproductionLimit = 45 * time.Minute
)

type oneTask struct {
	ID task.ID `path:"id" minimum:"1"`
}

// onTask is a request about one task, with a body.
type onTask[Body any] struct {
	ID   task.ID `path:"id" minimum:"1"`
	Body Body
}

type taskQuery struct {
	Status task.Status `query:"status" enum:"pending,in_progress,done,failed,waiting,skipped,undone"`
	Search string      `query:"q" doc:"A part of the title"`
	After  task.ID     `query:"after" minimum:"0" doc:"The last id of the page before"`
	Limit  int         `query:"limit" default:"1000" minimum:"1" maximum:"1000"`
}

// taskEdit has no check command: that would let an operator run anything.
type taskEdit struct {
	Title       *string    `json:"title,omitempty"`
	Description *string    `json:"description,omitempty"`
	Priority    *int       `json:"priority,omitempty"`
	DependsOn   *[]task.ID `json:"depends_on,omitempty"`
}

func (e taskEdit) edit() tasks.Edit {
	return tasks.Edit{Title: e.Title, Description: e.Description, Priority: e.Priority, DependsOn: e.DependsOn}
}

type resetRequest struct {
	Note string `json:"note,omitempty" doc:"What the next attempt is told"`
}

type approval struct {
	Reason string `json:"reason" pattern:"\\S" maxLength:"2000"`
}

type reproduceRequest struct {
	SkipTests bool `json:"skip_tests,omitempty"`
}

type transcript struct {
	Text string `json:"text" doc:"Its last 256 KiB"`
}

// reproduction names one that is under way.
type reproduction struct {
	project string
	id      task.ID
}

func (h *Hub) addTaskRoutes() {
	route(h, "GET /api/tasks", access.ProjectRead, "List tasks, by id", func(v *visit, in *taskQuery) ([]tasks.Listed, error) {
		return v.project.Tasks.Page(v.ctx, store.TaskQuery{Status: in.Status, Search: in.Search, From: in.After, Limit: in.Limit})
	})
	route(h, "POST /api/tasks", access.TaskChange, "Add a task", func(v *visit, in *struct{ Body taskEdit }) (*record.Task, error) {
		return v.project.Tasks.Add(v.ctx, in.Body.edit())
	})
	route(h, "GET /api/tasks/{id}", access.ProjectRead, "Show a task", func(v *visit, in *oneTask) (*record.Task, error) {
		return v.project.Tasks.Get(v.ctx, in.ID)
	})
	route(h, "PATCH /api/tasks/{id}", access.TaskChange, "Change a task", func(v *visit, in *onTask[taskEdit]) (*record.Task, error) {
		return v.project.Tasks.Edit(v.ctx, in.ID, in.Body.edit())
	})
	route(h, "POST /api/tasks/{id}/reset", access.TaskChange, "Put a task back in the queue",
		func(v *visit, in *onTask[*resetRequest]) (*record.Task, error) {
			return v.project.Tasks.Reset(v.ctx, in.ID, cmp.Or(in.Body, &resetRequest{}).Note)
		})
	route(h, "POST /api/tasks/{id}/skip", access.TaskChange, "Give a task up", func(v *visit, in *oneTask) (*record.Task, error) {
		return v.project.Tasks.Skip(v.ctx, in.ID)
	})
	route(h, "POST /api/tasks/{id}/set-aside", access.TaskChange, "Move a task's unfinished work to a branch",
		func(v *visit, in *oneTask) (api.Done, error) {
			return api.DoneOf(v.project.Saved.SetAside(v.ctx, in.ID, false))
		})
	route(h, "GET /api/tasks/{id}/transcript", access.ProjectRead, "Read the end of an attempt's transcript", func(v *visit, in *struct {
		ID      task.ID `path:"id" minimum:"1"`
		Attempt int     `query:"attempt" minimum:"0" doc:"Without one, the latest"`
	}) (transcript, error) {
		tail, err := v.project.Output.Transcript(v.ctx, in.ID, in.Attempt, maxTranscript)
		return transcript{tail}, err
	})
	route(h, "GET /api/tasks/{id}/diff", access.ProjectRead, "Read what a task changed", func(v *visit, in *oneTask) (patch, error) {
		return readPatch(func(w io.Writer) error { return v.project.Output.WriteDiff(v.ctx, w, in.ID) })
	})
	route(h, "POST /api/tasks/{id}/review/retry", access.RunStart, "Repeat a task's review or delivery", func(v *visit, in *oneTask) (runs.Launched, error) {
		return v.project.Runs.StartRetry(v.ctx, in.ID)
	})
	route(h, "POST /api/tasks/{id}/review/approve", access.ReviewOverrule, "Overrule a task's review",
		func(v *visit, in *onTask[approval]) (runs.Launched, error) {
			return v.project.Runs.StartApproval(v.ctx, in.ID, text.Safe(in.Body.Reason))
		})
	route(h, "GET /api/tasks/{id}/provenance", access.ProjectRead, "Show what a task's result came from",
		func(v *visit, in *oneTask) (*rerun.Traced, error) {
			return v.project.Reruns.Provenance(v.ctx, in.ID)
		})
	route(h, "GET /api/tasks/{id}/reproductions", access.ProjectRead, "List a task's verdicts", func(v *visit, in *oneTask) ([]record.Reproduction, error) {
		return list(v.project.Reruns.Reproductions(v.ctx, in.ID))
	})
	route(h, "GET /api/reproductions/{id}", access.ProjectRead, "Show a verdict", func(v *visit, in *struct {
		ID int `path:"id" minimum:"1"`
	}) (record.Reproduction, error) {
		return v.project.Reruns.Reproduction(v.ctx, in.ID)
	})
	route(h, "POST /api/tasks/{id}/reproduce", access.RunStart, "Reproduce a task in a sandbox, and wait for the verdict", h.reproduce)
}

// reproduce outlives its caller, and ends with the hub.
func (h *Hub) reproduce(v *visit, in *onTask[*reproduceRequest]) (*rerun.Reproduced, error) {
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
