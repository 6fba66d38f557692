package project

import (
	"cmp"
	"context"
	"os"
	"slices"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/run"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/transcript"
)

// Ending is how far a run came.
type Ending string

// The endings. WasKilled is any that left no record, as a power cut and a full disk do too.
const (
	StillGoing Ending = "running"
	WasKilled  Ending = "killed"
	WasStopped Ending = "stopped"
	WasPaused  Ending = "paused"
	Failed     Ending = "failed"
	Ended      Ending = "ended"
)

// Report is one run's outcome, for people who were not there. Its tasks are as they stand now.
type Report struct {
	Run       task.RunID         `json:"run"`
	State     Ending             `json:"state"`
	Started   time.Time          `json:"started_at"`
	Ended     time.Time          `json:"ended_at,omitzero"`
	Tasks     []Reported         `json:"tasks"`
	Decisions []*record.Decision `json:"decisions"`
	Pause     *task.Pause        `json:"pause"`
	Usage     agent.Usage        `json:"usage"`
	// Error is why the run failed, or "".
	Error string `json:"error"`
	// Next is the command that goes on with what the latest run left, if that failed, or was stopped or cut off.
	Next string `json:"next"`
	// Undelivered says why each notice that failed did.
	Undelivered []string `json:"undelivered"`
}

// maxLog is how many of a task's commits a report lists.
const maxLog = 20

// Reported is one task of a report.
type Reported struct {
	Row
	// Then is how the run left the task, if that has changed since.
	Then string `json:"then"`
	// Check is the run's last result of the check command, or "".
	Check     string       `json:"check"`
	Diagnosis string       `json:"diagnosis"`
	Verdict   *gate.Review `json:"verdict"`
	Notes     []string     `json:"notes"`
	// Log is its newest commits.
	Log []git.Commit `json:"log"`
}

// Report describes a run or, for 0, the latest. That of belay run also lists the tasks that it left undone.
func (p *Project) Report(ctx context.Context, id task.RunID) (*Report, error) {
	settings, err := p.Config(ctx)
	if err != nil {
		return nil, err
	}
	last, err := store.Read(ctx, p.home.Store, (*store.Tx).LastRun)
	if err != nil || last.ID == 0 {
		return nil, cmp.Or(err, fault.Refused.Errorf("there has been no run yet; start one with: belay run"))
	}
	history, err := store.Read(ctx, p.home.Store, func(tx *store.Tx) (store.History, error) { return tx.History(cmp.Or(id, last.ID)) })
	if err != nil {
		return nil, err
	}
	_, running, err := p.home.Dir.Runner()
	if err != nil {
		return nil, err
	}
	outcome := run.Outcome{ID: history.ID}
	for _, e := range history.Events {
		if e.TaskID != nil {
			outcome.Touched = append(outcome.Touched, *e.TaskID)
		}
	}
	summary, err := p.summarize(ctx, outcome, 0)
	if err != nil {
		return nil, err
	}
	repo, err := p.home.Dir.Repo(ctx)
	if err != nil {
		return nil, err
	}
	latest := history.ID == last.ID
	whole := latest && !oneOff(history, summary.tasks)
	foreign := func(id task.ID) bool { return !whole && !slices.Contains(outcome.Touched, id) }
	r := &Report{
		Run: history.ID, State: ending(history, running && latest), Started: history.Started, Ended: history.Ended, Tasks: []Reported{}, Usage: history.Usage, Error: history.Error,
		Decisions: slices.DeleteFunc(summary.Decisions, func(d *record.Decision) bool { return foreign(d.TaskID) }),
	}
	if latest {
		r.Pause = history.Pause
	}
	mask := transcript.NewMasker(os.Environ(), settings.Secrets()...).Mask
	r.Undelivered = []string{}
	for _, e := range history.Events {
		if e.Type == journal.NotifyFailed {
			r.Undelivered = append(r.Undelivered, mask(e.Detail.Message))
		}
	}
	for i, t := range summary.tasks {
		if foreign(t.ID) {
			continue
		}
		one := Reported{Row: summary.Tasks[i], Diagnosis: mask(t.Diagnosis), Verdict: t.Review, Notes: append([]string{}, t.Notes...), Log: []git.Commit{}}
		one.Title = mask(one.Title)
		one.readEvents(t, history.Events)
		if w := t.Work; repo != nil && w.Commits > 0 {
			log, err := repo.Commits(ctx, git.Range{Tips: []git.OID{w.Head}, Not: []git.OID{w.Base, t.Since(), t.Place.Seen, t.Place.Remote}})
			if err != nil {
				return nil, err
			}
			for _, commit := range log {
				if len(one.Log) < maxLog && w.Owns(commit.OID) && !slices.Contains(t.Place.Made, commit.OID) {
					one.Log = append(one.Log, git.Commit{OID: commit.OID, Subject: mask(commit.Subject)})
				}
			}
		}
		r.Tasks = append(r.Tasks, one)
	}
	if latest && !running && (r.State == WasKilled || r.State == WasStopped || r.State == Failed) {
		r.Next = p.goOn(r, whole)
	}
	return r, nil
}

// goOn is the command that takes up what a run has left, or "". whole says that the run was for the project's list.
func (p *Project) goOn(r *Report, whole bool) string {
	i := slices.IndexFunc(r.Tasks, func(t Reported) bool {
		return t.Status == task.InProgress || t.Status == task.Pending && t.Next != ""
	})
	switch {
	// A run that was cut off after its last task may still owe a push or a pull request.
	case whole && (i >= 0 || r.State != WasStopped):
		return p.Command() + " run"
	case i >= 0:
		return p.Command() + " run --task " + r.Tasks[i].ID.String()
	}
	return ""
}

// oneOff reports a run of belay do or wrap, which is for its own task alone. Only
// these give a task settings of its own, and they make its first attempt.
func oneOff(h store.History, tasks []*record.Task) bool {
	return slices.ContainsFunc(h.Events, func(e journal.Event) bool {
		return e.Type == journal.TaskStarted && e.TaskID != nil && slices.ContainsFunc(tasks, func(t *record.Task) bool {
			return t.ID == *e.TaskID && (t.Wraps != nil || t.OneOff && e.Detail.Attempt == 1)
		})
	})
}

func ending(h store.History, running bool) Ending {
	if h.Error != "" {
		return Failed
	}
	for _, e := range slices.Backward(h.Events) {
		switch {
		case e.Type == journal.SessionPaused:
			return WasPaused
		case e.Type != journal.SessionEnded:
		case e.Detail.Cut == journal.Killed:
			return WasKilled
		case e.Detail.Cut == journal.Stopped:
			return WasStopped
		default:
			return Ended
		}
	}
	if running {
		return StillGoing
	}
	return WasKilled
}

func (r *Reported) readEvents(t *record.Task, events []journal.Event) {
	ends := map[journal.Type]task.Status{journal.TaskDone: task.Done, journal.TaskFailed: task.Failed, journal.TaskSkipped: task.Skipped, journal.TaskAborted: task.Pending}
	for _, e := range events {
		switch status, ended := ends[e.Type]; {
		case e.TaskID == nil || *e.TaskID != t.ID:
		case e.Type == journal.TaskStarted:
			r.Then, r.Check = "", ""
		case e.Type == journal.TaskChecked:
			r.Check = e.Detail.Check
		case ended && (status != t.Status || e.Detail.Reason != t.Reason):
			r.Then = (&record.Task{Status: status, Reason: e.Detail.Reason}).Outcome()
		case ended:
			r.Then = ""
		}
	}
}
