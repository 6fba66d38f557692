package report

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/diffs"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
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

// Report is one run's outcome, for people who were not there.
type Report struct {
	store.History
	State     Ending
	Tasks     []Task
	Decisions []*record.Decision
	// Next goes on with what the latest run left, if that failed, or was stopped or cut off.
	Next task.Remedy
	// Undelivered says why each notice that failed did.
	Undelivered []string
}

// maxLog is how many of a task's commits a report lists.
const maxLog = 20

// Task is one task of a report.
type Task struct {
	Row
	// Then is how the run left the task, if the row says otherwise.
	Then string
	// Check is the run's last result of the check command, or "".
	Check string
	// Log is its newest commits.
	Log []git.Commit
	// Files are those that its commits change.
	Files diffs.Stat
}

// Of describes the run id as it ended. For 0 it describes the latest run, with its tasks as they stand now.
func Of(ctx context.Context, h *home.Home, settings *config.Config, id task.RunID) (*Report, error) {
	last, err := store.Read(ctx, h.Store, (*store.Tx).LastRun)
	if err != nil || last.ID == 0 {
		return nil, cmp.Or(err, fault.Refused.Errorf("there has been no run yet; start one with: belay run"))
	}
	history, err := store.Read(ctx, h.Store, func(tx *store.Tx) (store.History, error) { return tx.History(cmp.Or(id, last.ID)) })
	if err != nil {
		return nil, err
	}
	_, running, err := h.Dir.Runner()
	if err != nil {
		return nil, err
	}
	latest := history.ID == last.ID
	summary, err := stored(ctx, h, id)
	// A run has no stored outcome while it goes, or if an earlier version of belay made it.
	if err == nil && summary == nil {
		summary, err = asItStands(ctx, h, history, latest)
	}
	if err != nil {
		return nil, err
	}
	r := &Report{History: history, State: ending(history, running && latest)}
	if latest && !running {
		r.Next = next(summary, r.State)
	}
	return r, r.fill(ctx, h, summary, settings.Masker().Mask)
}

// stored returns nil for a run that has no outcome on record.
func stored(ctx context.Context, h *home.Home, id task.RunID) (s *Summary, err error) {
	outcome, err := store.Read(ctx, h.Store, func(tx *store.Tx) ([]byte, error) { return tx.Outcome(id) })
	if outcome == nil || err != nil {
		return nil, err
	}
	err = json.Unmarshal(outcome, &s)
	return s, err
}

// SummarizeKilled is the summary of a run that has just been recovered.
func SummarizeKilled(ctx context.Context, h *home.Home, id task.RunID, pause *task.Pause) (*Summary, error) {
	history, err := store.Read(ctx, h.Store, func(tx *store.Tx) (store.History, error) { return tx.History(id) })
	if err != nil {
		return nil, err
	}
	history.Pause = pause
	return asItStands(ctx, h, history, true)
}

// asItStands summarizes a run's tasks from the journal. Only the latest run of the project's list also answers for those that it left undone.
func asItStands(ctx context.Context, h *home.Home, history store.History, latest bool) (*Summary, error) {
	s := Summary{Run: history.ID}
	var touched []task.ID
	for _, e := range history.Events {
		if e.TaskID == nil {
			continue
		}
		touched = append(touched, *e.TaskID)
		if e.Type != journal.TaskStarted {
			continue
		}
		// belay do and belay wrap run for their own task alone, and make its first attempt.
		t, err := h.Task(ctx, *e.TaskID)
		if err != nil && fault.KindOf(err) != fault.NotFound {
			return nil, err
		}
		if err == nil && (t.Wraps != nil || t.OneOff && e.Detail.Attempt == 1) {
			s.Only = t.ID
		}
	}
	if latest {
		s.Pause = history.Pause
	} else if s.Only == 0 {
		s.Only = noTask
	}
	return Summarize(ctx, h, s, touched)
}

// noTask is the Only of a summary that has just the tasks which its run touched.
const noTask task.ID = -1

func (r *Report) fill(ctx context.Context, h *home.Home, s *Summary, mask func(string) string) error {
	repo, err := h.Dir.Repo(ctx)
	if err != nil {
		return err
	}
	r.Pause = s.Pause
	r.Decisions = slices.DeleteFunc(s.Decisions, func(d *record.Decision) bool {
		return s.Only != 0 && !slices.ContainsFunc(s.Tasks, func(row Row) bool { return row.ID == d.TaskID })
	})
	eventsOf := map[task.ID][]journal.Event{}
	for _, e := range r.Events {
		if e.TaskID != nil {
			eventsOf[*e.TaskID] = append(eventsOf[*e.TaskID], e)
		}
		if e.Type == journal.NotifyFailed {
			r.Undelivered = append(r.Undelivered, mask(e.Detail.Message))
		}
	}
	for _, row := range s.Tasks {
		t := Task{Row: row}
		t.Title, t.Diagnosis = mask(row.Title), mask(row.Diagnosis)
		t.Summary, t.Question = mask(row.Summary), mask(row.Question)
		t.readEvents(eventsOf[t.ID])
		if repo != nil && row.Commits > 0 {
			if t.Log, err = row.Span.log(ctx, repo, mask); err != nil {
				return err
			}
		}
		r.Tasks = append(r.Tasks, t)
	}
	return r.countFiles(ctx, repo)
}

// countFiles reads the commits from the vault too, since the repository may have lost them.
func (r *Report) countFiles(ctx context.Context, repo *git.Repo) (err error) {
	if repo == nil {
		return nil
	}
	if repo, err = salvage.View(ctx, repo); err != nil {
		return err
	}
	var counting errgroup.Group
	counting.SetLimit(runtime.GOMAXPROCS(0))
	for i := range r.Tasks {
		t := &r.Tasks[i]
		counting.Go(func() error {
			var err error
			if t.Files, err = diffs.Count(func(w io.Writer) error { return diffs.Write(ctx, w, repo, t.Changes...) }); err != nil {
				t.Notes = append(slices.Clip(t.Notes), "its files could not be listed: "+err.Error())
			}
			return context.Cause(ctx)
		})
	}
	return counting.Wait()
}

func (s Span) log(ctx context.Context, repo *git.Repo, mask func(string) string) (log []git.Commit, err error) {
	commits, err := repo.Commits(ctx, git.Range{Tips: []git.OID{s.Head}, Not: slices.Concat(s.Not, s.Others)})
	for _, commit := range commits {
		if len(log) < maxLog && s.owns(commit.OID) && !slices.Contains(s.Made, commit.OID) {
			log = append(log, git.Commit{OID: commit.OID, Subject: mask(commit.Subject)})
		}
	}
	return log, err
}

// next is what takes up the work of a run that did not finish.
func next(s *Summary, state Ending) task.Remedy {
	i := slices.IndexFunc(s.Tasks, func(t Row) bool {
		return t.Status == task.InProgress || t.Status == task.Pending && t.Next.Action != ""
	})
	switch {
	case state != WasKilled && state != WasStopped && state != Failed:
	// A run that was cut off after its last task may still owe a push or a pull request.
	case s.Only == 0 && (i >= 0 || state != WasStopped):
		return task.Run.With()
	case i >= 0:
		return task.RunTask.For(s.Tasks[i].ID)
	}
	return task.Remedy{}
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

// readEvents sets Check and Then, from the task's own events.
func (t *Task) readEvents(events []journal.Event) {
	ends := map[journal.Type]task.Status{
		journal.TaskDone: task.Done, journal.TaskFailed: task.Failed, journal.TaskSkipped: task.Skipped, journal.TaskAborted: task.Pending,
		journal.TaskWaiting: task.Waiting,
	}
	for _, e := range events {
		switch status, ended := ends[e.Type]; {
		case e.Type == journal.TaskStarted:
			t.Then, t.Check = "", ""
		case e.Type == journal.TaskChecked:
			t.Check = e.Detail.Check
		case ended && (status != t.Status || e.Detail.Reason != t.Reason):
			t.Then = task.State{Status: status, Reason: e.Detail.Reason}.Outcome()
		case ended:
			t.Then = ""
		}
	}
}
