package hub

import (
	"cmp"
	"fmt"
	"io"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/api"
	"github.com/belay-run/belay/internal/app/runs"
	"github.com/belay-run/belay/internal/app/tasks"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

const maxTranscript = 256 << 10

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
	Search string      `query:"q" doc:"A part of the title, or an id"`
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

type telling struct {
	Message string `json:"message"`
	Run     bool   `json:"run,omitempty" doc:"Start a run for the task, unless one is going"`
}

// told is a receipt, with what happens next in words.
type told struct {
	tasks.Receipt
	Message string `json:"message"`
}

type disowning struct {
	Paths []string `json:"paths" minItems:"1" doc:"Files or directories, from the project's directory"`
}

type transcript struct {
	Text string `json:"text" doc:"Its last 256 KiB"`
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
	route(h, "GET /api/tasks/{id}/diff", access.ProjectRead, "Read what a task changed", func(v *visit, in *struct {
		ID task.ID `path:"id" minimum:"1"`
		PatchQuery
	}) (patch, error) {
		return in.read(func(w io.Writer) error { return v.project.Output.WriteDiff(v.ctx, w, in.ID) })
	})
	route(h, "POST /api/tasks/{id}/tell", access.TaskChange, "Answer, steer or follow up a task", tell)
	route(h, "POST /api/tasks/{id}/stop", access.RunStop, "Stop one task, and let the run go on", func(v *visit, in *oneTask) (*record.Task, error) {
		ctx, cancel := h.untilStopped()
		defer cancel()
		return v.project.Tasks.Stop(ctx, in.ID)
	})
	route(h, "GET /api/tasks/{id}/uncommitted", access.ProjectRead, "List the uncommitted paths that can be disowned",
		func(v *visit, in *oneTask) ([]text.Raw, error) {
			t, err := v.project.Tasks.Get(v.ctx, in.ID)
			if err != nil {
				return nil, err
			}
			return list(v.project.Tasks.Blamed(v.ctx, t))
		})
	route(h, "POST /api/tasks/{id}/disown", access.TaskChange, "Claim uncommitted paths as a person's",
		func(v *visit, in *onTask[disowning]) (tasks.Disowned, error) {
			return v.project.Tasks.Disown(v.ctx, in.ID, in.Body.Paths)
		})
}

func tell(v *visit, in *onTask[telling]) (told, error) {
	receipt, err := v.project.Tasks.Tell(v.ctx, in.ID, in.Body.Message)
	answer := told{Receipt: receipt, Message: fmt.Sprintf("The next run takes task %d up with your message.", in.ID)}
	switch {
	case err != nil:
	case receipt.Delivery == tasks.AtOnce:
		answer.Message = "The agent gets your message within seconds."
	case receipt.Running:
		answer.Message = fmt.Sprintf("Task %d is in the queue with your message, and a run is going.", in.ID)
	case in.Body.Run && receipt.Status == task.Pending:
		answer.Message = fmt.Sprintf("A run has started for task %d.", in.ID)
		// The version that the request names is the task's, and has passed.
		if _, err := v.project.As(v.actor()).Runs.StartRun(v.ctx, runs.Launch{Task: in.ID}); err != nil {
			answer.Message = "Your message is stored, but no run has started: " + errorInPageWords(api.Message(err))
		}
	}
	return answer, err
}
