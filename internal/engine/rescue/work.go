package rescue

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// keepWork saves the task's own work, and asks about it where the run will not go on with it.
func (r *Rescued) keepWork(ctx context.Context, start, last salvage.Snapshot) error {
	a, report := r.a, r.a.Result.Report
	if r.end.Status.Finished() {
		_, err := salvage.Keep(ctx, last, salvage.Results+git.Ref(a.Row.Key()))
		return err
	}
	if report != nil && !report.Changed() || report == nil && last.Digest == start.Digest {
		return nil
	}
	var reuseErr, keepErr error
	if !a.Result.Unsaved {
		if last.Digest == start.Digest {
			last, reuseErr = salvage.Reuse(ctx, last, a.Task.Work.Saved)
		}
		last, keepErr = r.keep(ctx, last)
		r.Work = last.Ref
	}
	if report == nil {
		return errors.Join(reuseErr, keepErr)
	}
	for _, place := range report.Elsewhere {
		a.Notef("the task's changes in %s stay there, and no snapshot has them", text.Path(place.Dir))
	}
	// A person is asked even where saving has failed.
	return errors.Join(reuseErr, keepErr, r.askAboutWork(ctx, report, last))
}

// askAboutWork opens the decision on uncommitted work, if the agent has died or will not be retried.
func (r *Rescued) askAboutWork(ctx context.Context, report *donecheck.Report, last salvage.Snapshot) error {
	a := r.a
	how := map[task.Reason]string{task.AgentExited: "exited", task.TimedOut: "timed out", task.AgentFailed: "gave up"}[r.end.Reason]
	if r.exhausted {
		how = "keeps ending its turn"
	}
	if how == "" || report.UncommittedCount == 0 && report.Operation == "" {
		return nil
	}
	paths := text.Convert[text.Raw](a.Result.Carry.Paths)
	now, err := a.Scan(ctx, a.Repo)
	r.LeftWork = &record.Decision{
		TaskID: a.Task.ID, Kind: task.LeftWork, Ref: r.Work,
		Question: fmt.Sprintf("The agent %s with %s. Recover, retry or discard?", how, report.Summary()),
		Subject: record.Subject{
			Repo: a.Repo, Paths: paths, Unattributed: a.StillUnattributed(), Known: entriesAt(now, paths), Operation: git.Operation(report.Operation),
		},
	}
	if r.Work != "" {
		r.LeftWork.Commit = last.Commit
		if len(last.Missing) == 0 {
			r.LeftWork.Digest = last.Digest
		}
	}
	r.decisions = append(r.decisions, r.LeftWork)
	return err
}

// entriesAt returns what stands at paths in state, which may be nil.
func entriesAt(state *scan.State, paths []text.Raw) (entries []scan.Entry) {
	if state == nil {
		return nil
	}
	for _, path := range paths {
		if entry, dirty := state.Find(path); dirty {
			entry.Nested = nil
			entries = append(entries, entry)
		}
	}
	return entries
}
