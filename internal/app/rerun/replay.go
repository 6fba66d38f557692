package rerun

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/replay"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

const replayTimeout = 20 * time.Minute

// Replayed is two answers to one prompt.
type Replayed struct {
	TaskID task.ID `json:"task_id"`
	replay.Result
}

// Replay sends a task's first prompt to a model that has no tools, and scores the words of the two answers.
func (h Handler) Replay(ctx context.Context, id task.ID, asked agent.Config) (Replayed, error) {
	if asked.Model == "" {
		return Replayed{}, fault.Usage.Errorf("name the model to ask with: --model M")
	}
	traced, settings, err := h.recall(ctx, id)
	if err != nil {
		return Replayed{}, err
	}
	if traced.prompt() == "" || traced.task.Result == "" || traced.task.Status == task.InProgress {
		return Replayed{}, fault.Refused.Errorf("task %d has no prompt and answer on record; see it with: belay task provenance %[1]d", id)
	}
	models := slices.DeleteFunc(agent.Reviewers(), func(name string) bool { return name == string(agent.Command) })
	by, err := chooseAgain(settings, traced.Config, asked, models)
	if err != nil {
		return Replayed{}, err
	}
	if !settings.Executor.AllowHost && providers.UsesProgram(by.Provider) {
		return Replayed{}, fault.Usage.Errorf("executor.allow_host is false, and %s would run on the host; ask through an API with: --provider %s",
			by.Provider, agent.Anthropic)
	}
	limited, cancel := context.WithTimeoutCause(ctx, replayTimeout, fmt.Errorf("no answer within %s", replayTimeout))
	defer cancel()
	result, err := replay.Ask(limited, by, traced.prompt(), traced.task.Result)
	result.Answer = settings.Masker().Mask(result.Answer)
	return Replayed{id, result}, errors.Join(err, h.Home.Update(ctx, func(tx *store.Tx) error {
		return bill(tx, store.Spend{TaskID: id, Role: task.Replayer, Provider: by.Provider, Model: result.Model, Usage: result.Usage})
	}))
}
