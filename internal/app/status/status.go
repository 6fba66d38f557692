// Package status reads how a project stands, and what has happened in it. It changes nothing.
package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fence"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/landed"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/report"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox/backends"
	"github.com/belay-run/belay/internal/seen"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/undo"
	"github.com/belay-run/belay/internal/vault"
)

// Handler runs this package's commands on one project, for one actor.
type Handler struct {
	app.Base
	Workers *backends.WorkerCache
}

// Status is a project at a glance, with what needs a person.
type Status struct {
	State       app.State        `json:"state"`
	PID         int              `json:"pid,omitempty"`
	PauseReason task.PauseReason `json:"pause_reason"`
	Pause       *task.Pause      `json:"-"`
	// Stopping says that the run starts no more tasks. Waits are those of the run that are not over.
	Stopping bool   `json:"stopping"`
	Waits    []Wait `json:"waits"`
	// Version changes when a run starts, and SettingsVersion with any setting.
	Version         seen.Version `json:"version"`
	SettingsVersion seen.Version `json:"settings_version"`
	// Error is why the last run failed, or "".
	Error            string              `json:"error"`
	Provider         agent.Provider      `json:"provider"`
	Model            string              `json:"model"`
	RequireCommitted config.Requirement  `json:"require_committed"`
	Check            string              `json:"check"`
	ReviewGate       config.Review       `json:"review_gate"`
	Tasks            map[task.Status]int `json:"tasks"`
	// Fence says whether writes are confined, by the fence or by a sandbox: in the run that is going, or else in the next.
	Fence      bool        `json:"fence"`
	FenceState fence.State `json:"-"`
	// Vault is the bare repository that keeps the saved work, or "" for a project that is no repository.
	Vault string `json:"vault"`
	// Attention lists the tasks that are running, failed, waiting or unfinished, and the done ones whose commits have left their branch.
	Attention []*record.Task `json:"attention"`
	// PullRequests are the open ones, as they were last seen.
	PullRequests []PullRequest `json:"pull_requests"`
	// Unchanged counts those of the done tasks that changed nothing.
	Unchanged int `json:"unchanged"`
	// Look lists the tasks that were done in the last week and deserve a look, and Recent the others that the latest run has done.
	Look          []Done             `json:"look"`
	Recent        []Done             `json:"-"`
	OpenDecisions int                `json:"open_decisions"`
	Decisions     []*record.Decision `json:"decisions"`
	// Saved is the latest saved work of each of those tasks.
	Saved    []salvage.Saved `json:"saved"`
	Warnings []string        `json:"warnings"`
	// Fleet is there after AddWorkers, in a project that has one.
	Fleet *backends.Workers `json:"fleet,omitempty"`
	// Repository says that the project is in a git repository, and Ready that a task can run.
	Repository bool           `json:"repository"`
	Ready      bool           `json:"-"`
	Settings   *config.Config `json:"-"`
	// Plans says that a run would begin by planning tasks for the goal, and HasNext that some task waits for no other.
	Plans   bool `json:"-"`
	HasNext bool `json:"-"`
	// LastRun is 0 before the first.
	LastRun task.RunID `json:"-"`
	// cautions are those of Warnings that no other field tells of.
	cautions []string
}

// Wait is a run's wait for another try, for one task or, with 0, for the whole run.
type Wait struct {
	Task    task.ID   `json:"task"`
	Message string    `json:"message"`
	Until   time.Time `json:"until"`
}

// addWaits goes by the journal, where a wait that is not over is among the latest events.
func (h Handler) addWaits(ctx context.Context, s *Status) error {
	const latest = 200
	s.Waits = []Wait{}
	if s.State != app.Running {
		return nil
	}
	events, err := h.EventPage(ctx, store.EventSearch{Newest: true, Limit: latest})
	for _, e := range events {
		if e.Type == journal.SessionWaiting && e.Detail.Run == s.LastRun && e.Detail.Until.After(time.Now()) {
			s.Waits = append(s.Waits, Wait{*cmp.Or(e.TaskID, new(task.ID)), e.Detail.Message, e.Detail.Until})
		}
	}
	return err
}

// caution adds warnings that no other field of the status tells of.
func (s *Status) caution(warnings ...string) {
	s.Warnings, s.cautions = append(s.Warnings, warnings...), append(s.cautions, warnings...)
}

// PullRequest is one that belay has made.
type PullRequest struct {
	record.PullRequest
	Title string `json:"title"`
	// Waits says why belay watch has not merged it.
	Waits string `json:"waits,omitempty"`
}

func (h Handler) addPullRequests(ctx context.Context, s *Status) error {
	live, err := store.Read(ctx, h.Home.Store, (*store.Tx).LiveProposed)
	s.PullRequests = []PullRequest{}
	for _, p := range live {
		if p.PullRequest != nil {
			s.PullRequests = append(s.PullRequests, PullRequest{*p.PullRequest, p.Title, p.Seen.Waits})
		}
	}
	return err
}

// Done is a done task, with why it deserves a look.
type Done struct {
	ID    task.ID        `json:"id"`
	Title string         `json:"title"`
	Why   []record.Doubt `json:"why"`
	Flags []task.Flag    `json:"flags"`
	Task  *record.Task   `json:"-"`
}

// lookFor is how long a done task that deserves a look stays in the status.
const lookFor = 7 * 24 * time.Hour

// Status reads the project's status. It changes nothing, not even after a kill.
func (h Handler) Status(ctx context.Context) (*Status, error) {
	settings, err := h.settings(ctx)
	if err != nil {
		return nil, err
	}
	s := &Status{
		Provider: settings.Provider, Model: settings.Coder().Model, RequireCommitted: settings.Requirement(),
		Check: settings.Check, ReviewGate: settings.Review, Settings: settings, SettingsVersion: app.SettingsVersion(settings), Look: []Done{},
		Saved: []salvage.Saved{}, Warnings: []string{},
	}
	repo, err := h.Home.Dir.Repo(ctx)
	if err != nil {
		return nil, err
	}
	var on onRecord
	if err := h.Home.Store.View(ctx, func(tx *store.Tx) error { return on.read(tx, s) }); err != nil {
		return nil, err
	}
	last, next := on.last, on.next
	if s.State, s.PID, err = app.StateOf(h.Home.Dir, last); err != nil {
		return nil, err
	}
	running := s.State == app.Running
	s.Stopping, s.Version, s.LastRun = running && h.Home.Dir.StopAsked(s.PID), app.RunVersion(last), last.ID
	s.HasNext, s.Plans = next != nil, settings.Goal != "" && !on.hasList
	s.FenceState = last.Fence
	if !running {
		s.FenceState = fence.Try(ctx, h.Home.Dir, settings, false)
	}
	s.Fence = s.FenceState.Confines()
	s.OpenDecisions, s.Repository = len(s.Decisions), repo != nil
	blocksNext := func(t *record.Task) bool {
		return t.LiesInPlace() && t.ID != next.ID && !t.Parks()
	}
	s.Ready = next != nil && !slices.ContainsFunc(s.Attention, blocksNext)
	if last.Error != "" && !running {
		s.Error = last.Error
		s.Warnings = append(s.Warnings, fmt.Sprintf("run %d failed: %s", last.ID, last.Error))
	}
	switch {
	case running:
	case last.Pause != nil:
		s.Pause, s.PauseReason = last.Pause, last.Pause.Reason
	case slices.ContainsFunc(s.Attention, func(t *record.Task) bool { return backends.Working(t.Place.Worktree) }):
		s.caution("the last run left work on the fleet; " +
			"take it up with: belay run, or end any agent that is still at it with: belay stop")
	case slices.ContainsFunc(s.Attention, func(t *record.Task) bool { return t.Status == task.InProgress && t.Wraps != nil }):
		s.caution("the last session was cut off; its work is kept; go on with: belay wrap -- COMMAND")
	case s.Tasks[task.InProgress] > 0:
		s.caution("the last run was cut off in the middle of a task; its work is kept; go on with: belay run")
	}
	if branch, _, _ := strings.Cut(on.settings[app.ProposedBranch], " "); branch != "" && !running {
		s.caution("the pull request of " + branch + " is unfinished; go on with: belay run --pr")
	}
	if err := settings.Team.Ready(); err != nil {
		s.caution(err.Error())
	}
	h.addVault(ctx, repo, s, next)
	unapproved, err := h.unapprovedOnBranch(ctx, repo, s)
	s.Warnings = append(s.Warnings, unapproved...)
	return s, errors.Join(err, h.addOutages(ctx, s), h.addWaits(ctx, s), h.addSaved(ctx, s), h.addPullRequests(ctx, s))
}

// onRecord is what a status is worked out from, beyond its own fields.
type onRecord struct {
	last     store.Run
	next     *record.Task
	settings map[string]string
	hasList  bool
}

func (on *onRecord) read(tx *store.Tx, s *Status) error {
	var errs [8]error
	on.last, errs[0] = tx.LastRun()
	on.settings, errs[1] = tx.Settings()
	on.next, errs[2] = tx.NextTask(0, nil)
	on.hasList, errs[3] = tx.HasList()
	s.Tasks, errs[4] = tx.CountTasks()
	s.Unchanged, errs[5] = tx.CountUnchanged()
	s.Decisions, errs[6] = tx.OpenDecisions(0)
	s.Attention, errs[7] = tx.Attention()
	return errors.Join(errs[:]...)
}

// addOutages warns of what a run waits for.
func (h Handler) addOutages(ctx context.Context, s *Status) error {
	tryNow := "belay run --try-now"
	if s.State == app.Running {
		tryNow = "belay stop && " + tryNow
	}
	outages, err := store.Read(ctx, h.Home.Store, (*store.Tx).Outages)
	for _, o := range outages {
		s.Warnings = append(s.Warnings, o.String()+"; to try it now: "+tryNow)
	}
	return err
}

// addVault adds what needs the vault. If that cannot be opened, the rest of the status is still of use.
func (h Handler) addVault(ctx context.Context, repo *git.Repo, s *Status, next *record.Task) {
	if repo == nil {
		return
	}
	v, err := vault.Of(ctx, repo)
	if err == nil {
		s.Vault = v.Dir()
		err = h.addDone(ctx, repo, s, next)
	}
	if err != nil {
		s.caution(err.Error())
	} else if cutOff, err := undo.Unfinished(v); cutOff != nil || err != nil {
		s.caution("an undo is unfinished; finish it with: belay undo")
	}
}

// settings are the project's. One that belay do began has no agent but that of its tasks.
func (h Handler) settings(ctx context.Context) (*config.Config, error) {
	settings, err := h.Home.Config(ctx)
	if err != nil || settings.Provider != "" {
		return settings, err
	}
	used, err := app.LastAgent(ctx, h.Home)
	if err != nil {
		return nil, err
	}
	return settings, settings.With(used...)
}

// addDone adds the latest done tasks. next is the task that would run first.
func (h Handler) addDone(ctx context.Context, repo *git.Repo, s *Status, next *record.Task) error {
	const latest = 200
	run, err := store.Read(ctx, h.Home.Store, (*store.Tx).LastWorked)
	if err != nil {
		return err
	}
	done, err := store.Read(ctx, h.Home.Store, func(tx *store.Tx) ([]*record.Task, error) { return tx.LatestDone(latest) })
	if err == nil {
		err = landed.Mark(ctx, repo, done...)
	}
	for _, t := range slices.Backward(done) {
		entry := Done{ID: t.ID, Title: t.Title, Why: t.Doubts(), Flags: t.Flags, Task: t}
		if entry.Why != nil && time.Since(t.UpdatedAt) < lookFor {
			s.Look = append(s.Look, entry)
		} else if len(t.ResultsOf(run)) > 0 && t.LeftBranch == "" {
			s.Recent = append(s.Recent, entry)
		}
		if t.LeftBranch != "" {
			s.Attention = append(s.Attention, t)
			s.Ready = s.Ready && !slices.Contains(next.DependsOn, t.ID)
		}
	}
	return err
}

// AddWorkers completes a status, if the project has a remote backend.
func (h Handler) AddWorkers(ctx context.Context, s *Status) {
	s.Fleet = h.Workers.List(ctx, h.Home.Dir, s.Settings, s.Attention)
}

// Report describes the run id as it ended or, for 0, the latest run with its tasks as they stand now.
func (h Handler) Report(ctx context.Context, id task.RunID) (*report.Report, error) {
	settings, err := h.Home.Config(ctx)
	if err != nil {
		return nil, err
	}
	return report.Of(ctx, h.Home, settings, id)
}

func (h Handler) addSaved(ctx context.Context, s *Status) error {
	if len(s.Attention) == 0 {
		return nil
	}
	namespaces := []git.Ref{salvage.Recovered}
	for _, t := range s.Attention {
		if t.Status == task.InProgress {
			// A feature may have a task of the same id; only the attempt's key is unique.
			last, err := store.Read(ctx, h.Home.Store, func(tx *store.Tx) (*store.Attempt, error) { return tx.LastAttempt(t.ID) })
			if err != nil {
				return err
			}
			if last != nil {
				namespaces = append(namespaces, salvage.Checkpoints+git.Ref(last.Key()+"/"))
			}
		}
	}
	saved, err := h.Home.Saved(ctx, namespaces...)
	for _, t := range s.Attention {
		for _, one := range slices.Backward(saved) {
			if one.Ref == t.Work.Saved && t.Status != task.InProgress || t.Status == task.InProgress && one.TaskID != nil && *one.TaskID == t.ID {
				one.TaskID = &t.ID
				s.Saved = append(s.Saved, one)
				break
			}
		}
	}
	return err
}
