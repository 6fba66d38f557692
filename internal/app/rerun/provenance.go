// Package rerun shows what a task's result came from, and runs the task or its prompt again.
package rerun

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/reproduce"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
)

// Handler runs this package's commands on one project, for one actor.
type Handler struct{ app.Base }

// Traced is a task's provenance, with what is missing from it.
type Traced struct {
	TaskID task.ID `json:"task_id"`
	record.Provenance
	Prompts []record.Prompt `json:"prompts"`
	// Reproducible says that the task is done, and has a base and a result.
	Reproducible bool     `json:"reproducible"`
	Warnings     []string `json:"warnings"`

	task *record.Task
}

// Provenance returns what a task's result came from.
func (h Handler) Provenance(ctx context.Context, id task.ID) (*Traced, error) {
	return store.Read(ctx, h.Home.Store, func(tx *store.Tx) (traced *Traced, err error) {
		traced = &Traced{TaskID: id, Prompts: []record.Prompt{}}
		if traced.task, err = tx.Task(id); err != nil {
			return nil, err
		}
		stored, err := tx.Provenance(id)
		if stored != nil {
			traced.Provenance = *stored
		}
		if err == nil && traced.Attempt > 0 {
			traced.Prompts, err = tx.Prompts(id, traced.Attempt)
		}
		traced.Uncommitted, traced.Helps = append([]text.Raw{}, traced.Uncommitted...), append([]record.Help{}, traced.Helps...)
		traced.Reproducible = traced.task.Status == task.Done && traced.Complete()
		traced.Warnings = traced.warnings()
		return traced, err
	})
}

// prompt is the coder's first, or "".
func (t *Traced) prompt() string {
	if i := slices.IndexFunc(t.Prompts, func(p record.Prompt) bool { return p.Role == task.Coder }); i >= 0 {
		return t.Prompts[i].Text
	}
	return ""
}

func (t *Traced) warnings() []string {
	warnings := []string{}
	warn := func(so bool, warning string) {
		if so {
			warnings = append(warnings, warning)
		}
	}
	ran, hasModel := t.Attempt > 0, t.Provider != "" && t.Provider != agent.Command
	drivesCLI := hasModel && !t.Provider.HasCommand() && providers.UsesProgram(t.Provider)
	warn(t.BaseSource == "", "no base is on record")
	warn(t.BaseSource == record.FirstParent, "the base is only the commit's first parent, so no verdict is better than INCONCLUSIVE")
	warn(t.Result == "", "no result is on record")
	warn(!ran, "no agent, executor or starting snapshot is on record: a reproduction uses the project's agent and the base as it was committed")
	warn(t.prompt() == "", "no prompt is on record: a reproduction writes one from the task as it is now")
	warn(hasModel && t.Model == "", "no model is on record: a reproduction uses the agent's default, which may have changed")
	warn(drivesCLI && t.AgentVersion == "", "the agent's version is not on record")
	warn(t.Floating(), reproduce.FloatingTag(t.Image))
	for _, help := range t.Helps {
		warn(true, help.Warning())
	}
	return warnings
}

// Transcript returns the last bytes of what the agent of a stored reproduction has said. It is "" once the file is gone.
func (h Handler) Transcript(r record.Reproduction, limit int64) (string, error) {
	// The project may have moved since.
	tail, err := transcript.Tail(filepath.Join(h.Home.Dir.Artifacts(), filepath.Base(r.Transcript)), limit)
	return text.Safe(strings.ToValidUTF8(tail, "?")), err
}
