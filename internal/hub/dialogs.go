package hub

import (
	"encoding/json"
	"net/http"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/app/history"
	"github.com/belay-run/belay/internal/app/status"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/outgoing"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/seen"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/undo"
)

// A page fetches a dialog when it is opened and throws it away when it is closed, so none holds an old value or a cancelled edit.
func (h *Hub) addDialogs() {
	nothing := func(*http.Request, *visit) (none, error) { return none{}, nil }
	part(h, "/dialogs/add", "add", access.TaskChange, nothing)
	part(h, "/dialogs/token", "token", access.TokensChange, nothing)
	part(h, "/dialogs/restore", "restore", access.DecisionChange, func(r *http.Request, _ *visit) (string, error) { return r.URL.Query().Get("ref"), nil })
	part(h, "/dialogs/run", "run", access.RunStart, func(_ *http.Request, v *visit) (*status.Status, error) { return v.project.Status.Status(v.ctx) })
	for _, name := range []string{"agent", "executor", "gate", "reviewer"} {
		part(h, "/dialogs/"+name, name, access.SettingsChange, loadSettings)
	}
	part(h, "/dialogs/undo", "undo", access.HistoryUndo, func(r *http.Request, v *visit) (undoDialog, error) {
		run, err := number("run", r.URL.Query().Get("run"))
		if err != nil {
			return undoDialog{}, err
		}
		return preview(v, undo.Undo, undoRequest{Run: task.RunID(run)})
	})
	part(h, "/dialogs/redo", "undo", access.HistoryUndo, func(_ *http.Request, v *visit) (undoDialog, error) {
		return preview(v, undo.Redo, undoRequest{})
	})
	part(h, "/tasks/{id}/dialogs/edit", "edit", access.TaskChange, taskOf)
	part(h, "/tasks/{id}/dialogs/tell", "tell", access.TaskChange, ofTask(loadTell))
	part(h, "/tasks/{id}/dialogs/disown", "disown", access.TaskChange, ofTask(loadDisown))
	part(h, "/tasks/{id}/dialogs/approve", "approve", access.ReviewOverrule, ofTask(loadApprove))
	part(h, "/tasks/{id}/dialogs/undo", "undo", access.HistoryUndo, ofTask(func(v *visit, t *record.Task) (undoDialog, error) {
		return preview(v, undo.Undo, undoRequest{Task: t.ID})
	}))
}

// ofTask gives load the task in the address.
func ofTask[Data any](load func(*visit, *record.Task) (Data, error)) loader[Data] {
	return func(r *http.Request, v *visit) (data Data, err error) {
		t, err := taskOf(r, v)
		if err != nil {
			return data, err
		}
		return load(v, t)
	}
}

type settingsDialog struct {
	*config.Config
	Version seen.Version
}

func loadSettings(_ *http.Request, v *visit) (settingsDialog, error) {
	now, err := v.project.Config(v.ctx)
	if err != nil {
		return settingsDialog{}, err
	}
	return settingsDialog{now, app.SettingsVersion(now)}, nil
}

type tellDialog struct {
	*record.Task
	Label string
	// Idle says that no run is going.
	Idle bool
}

func loadTell(v *visit, t *record.Task) (tellDialog, error) {
	run, err := v.project.Tasks.LiveRun(v.ctx)
	return tellDialog{t, tellLabel(t), run.ID == 0}, err
}

type disownDialog struct {
	*record.Task
	Paths []text.Raw
}

func loadDisown(v *visit, t *record.Task) (disownDialog, error) {
	paths, err := v.project.Tasks.Blamed(v.ctx, t)
	return disownDialog{t, paths}, err
}

type approveDialog struct {
	*record.Task
	Outgoing *outgoing.List
}

func loadApprove(v *visit, t *record.Task) (approveDialog, error) {
	list, err := v.project.Runs.Outgoing(v.ctx, t.ID)
	if err != nil {
		return approveDialog{}, err
	}
	// The findings in the dialog must be those on the commits in it.
	now, err := v.project.Tasks.Get(v.ctx, t.ID)
	if err != nil {
		return approveDialog{}, err
	}
	return approveDialog{t, list}, now.StillAt(t.Version)
}

type undoDialog struct {
	*history.Outcome
	// Asked is the route to post Body to.
	Asked undo.Kind
	Body  string
}

// preview is a dry run. Where later changes conflict, it is that of the forced operation, which saves them first.
func preview(v *visit, kind undo.Kind, r undoRequest) (undoDialog, error) {
	r.DryRun = true
	dry, err := takeBack(v, kind, r)
	if err == nil && len(dry.Conflicts) > 0 {
		r.Force = true
		dry, err = takeBack(v, kind, r)
	}
	if err != nil {
		return undoDialog{}, err
	}
	r.DryRun = false
	body, err := json.Marshal(r)
	return undoDialog{dry.Outcome, kind, string(body)}, err
}
