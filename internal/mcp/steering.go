package mcp

import (
	"context"

	"github.com/belay-run/belay/internal/app/history"
	"github.com/belay-run/belay/internal/app/runs"
	"github.com/belay-run/belay/internal/app/tasks"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
)

type message struct {
	oneTask
	Text string `json:"text" jsonschema:"the message, of at most 1 MiB"`
}

type stopRequest struct {
	TaskID id `json:"task_id,omitempty" jsonschema:"the one task to stop; without it, the whole run stops"`
}

// stopped has the task that was stopped, or else the run.
type stopped struct {
	Task *record.Task  `json:"task,omitempty"`
	Run  *runs.Stopped `json:"run,omitempty"`
}

type undoRequest struct {
	TaskID id   `json:"task_id,omitempty" jsonschema:"take back only this task"`
	Run    id   `json:"run,omitempty" jsonschema:"take back this run; without a run or a task, the last one"`
	DryRun bool `json:"dry_run,omitempty" jsonschema:"say what would change, and change nothing"`
}

func (s *server) addSteeringTools() {
	p := s.project
	add(s, "tell", steers, "Send a task a message. A running task gets it at once. For a waiting task it is the answer, "+
		"and for a done or failed one a follow-up. A run must be going, or be started, for the task to go on.",
		func(ctx context.Context, in message) (tasks.Receipt, error) {
			return p.Tasks.Tell(ctx, task.ID(in.TaskID), in.Text)
		})
	add(s, "stop", steers, "Stop one task, or the whole run. The work is saved.", s.stop)
	add(s, "undo", clears, "Take back a run or a task: files, index, refs and stashes. belay redo brings it back.", s.undo)
}

func (s *server) stop(ctx context.Context, in stopRequest) (out stopped, err error) {
	if in.TaskID != 0 {
		out.Task, err = s.project.Tasks.Stop(ctx, task.ID(in.TaskID))
		return out, err
	}
	run, err := s.project.Runs.Stop(ctx, false)
	return stopped{Run: &run}, err
}

func (s *server) undo(ctx context.Context, in undoRequest) (*history.Outcome, error) {
	if in.Run != 0 && in.TaskID != 0 {
		return nil, fault.Usage.Errorf("give either run or task_id")
	}
	return s.project.History.Undo(ctx, history.Request{Run: task.RunID(in.Run), Task: task.ID(in.TaskID), DryRun: in.DryRun})
}
