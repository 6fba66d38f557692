// Package report says how a run went, task by task. What it says as a run ends is stored, and never changed.
package report

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/landed"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Summary is how a run ended. Its JSON is what the store keeps, and package api has the form that people get.
type Summary struct {
	Run task.RunID `json:"run"`
	// Only is the task that the run was for, or 0 if it was for the project's list.
	Only      task.ID            `json:"only,omitempty"`
	Tasks     []Row              `json:"tasks"`
	Decisions []*record.Decision `json:"decisions"`
	Pause     *task.Pause        `json:"pause"`
	// Interrupted says that a signal ended the run, and Stopped that belay stop --after-task did.
	Interrupted bool          `json:"-"`
	Stopped     bool          `json:"-"`
	USD         *float64      `json:"-"`
	PullRequest *forge.Opened `json:"-"`
	// Branch is that of an unfinished task, if the run has left it checked out.
	Branch string `json:"-"`
}

// Row is one task that the run worked on, or that is not finished.
type Row struct {
	ID      task.ID     `json:"id"`
	Title   string      `json:"title"`
	Status  task.Status `json:"status"`
	Reason  task.Reason `json:"reason,omitempty"`
	Outcome string      `json:"outcome"`
	// Commits counts its own, and Pushed those of them that a remote has, as far as this repository knows.
	Commits int `json:"commits,omitempty"`
	Pushed  int `json:"pushed,omitempty"`
	// Unchecked says that the task shared its directory, so its commits are not known.
	Unchecked bool           `json:"unchecked,omitempty"`
	Review    *gate.Review   `json:"review,omitempty"`
	Flags     []task.Flag    `json:"flags,omitempty"`
	Doubts    []record.Doubt `json:"doubts,omitempty"`
	Left      string         `json:"left,omitempty"`
	Next      task.Remedy    `json:"next,omitzero"`
	Diagnosis string         `json:"diagnosis,omitempty"`
	Notes     []string       `json:"notes,omitempty"`
	// Summary is what the agent has said of the run's work on it, and Question what it waits to have answered.
	Summary  string `json:"summary,omitempty"`
	Question string `json:"question,omitempty"`
	// ProposedOn is the branch of its pull request, if it has one.
	ProposedOn string `json:"proposed_on,omitempty"`
	// Changes are those that the run has made for it.
	Changes []record.Change `json:"changes,omitempty"`
	// Beside says that belay do has handed it to the run, and answers for it. Stopped says that a person has stopped it.
	Beside  bool `json:"beside,omitempty"`
	Stopped bool `json:"stopped,omitempty"`
	// Result is the agent's last message, where the run was for this task alone.
	Result string `json:"-"`
	Span   Span   `json:"span,omitzero"`
}

// Span says where to find a task's commits: among those that Head has and none of Not has.
type Span struct {
	Head git.OID   `json:"head,omitempty"`
	Not  []git.OID `json:"not,omitempty"`
	// Own lists the task's, where not all of those are. Made are the merges that belay made for it.
	Own  []git.OID `json:"own,omitempty"`
	Made []git.OID `json:"made,omitempty"`
	// Others are commits of its target that were merged into its branch.
	Others []git.OID `json:"others,omitempty"`
}

func (s Span) owns(commit git.OID) bool { return s.Own == nil || slices.Contains(s.Own, commit) }

// AllWell reports whether every task that the run covers is finished, or is pending because a person stopped it or the run.
func (s *Summary) AllWell() bool {
	return !slices.ContainsFunc(s.Tasks, func(row Row) bool {
		return !row.Beside && !row.Status.Finished() && !row.Stopped && (!s.Stopped || row.Status != task.Pending)
	})
}

// Waits reports whether a task waits for a person.
func (s *Summary) Waits() bool {
	return slices.ContainsFunc(s.Tasks, func(row Row) bool { return row.Status == task.Waiting && !row.Beside })
}

// Tally counts the tasks of each status, as in "2 done, 1 failed". It is "" without tasks.
func Tally(rows []Row) string {
	counts, unchanged := map[task.Status]int{}, 0
	for _, row := range rows {
		if row.Status == task.Done && row.Reason == task.NoChanges {
			unchanged++
		} else {
			counts[row.Status]++
		}
	}
	var parts []string
	for _, status := range []task.Status{task.Done, task.Waiting, task.Failed, task.Skipped, task.InProgress, task.Pending, task.Undone} {
		if counts[status] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[status], strings.ReplaceAll(string(status), "_", " ")))
		}
		if status == task.Done && unchanged > 0 {
			parts = append(parts, fmt.Sprintf("%d changed nothing", unchanged))
		}
	}
	return strings.Join(parts, ", ")
}

// Write stores the summary as the outcome of its run. A nil summary stores nothing.
func (s *Summary) Write(tx *store.Tx) error {
	if s == nil {
		return nil
	}
	outcome, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return tx.AddOutcome(s.Run, outcome)
}

// Summarize completes s with the tasks as they stand now: those in touched, and the unfinished ones that the run was for.
func Summarize(ctx context.Context, h *home.Home, s Summary, touched []task.ID) (*Summary, error) {
	wasTouched := map[task.ID]bool{}
	for _, id := range touched {
		wasTouched[id] = true
	}
	tasks, err := s.readTasks(ctx, h, func(t *record.Task) bool {
		return wasTouched[t.ID] || !t.Status.Finished() && t.Status != task.Undone && (s.Only == 0 || t.ID == s.Only)
	})
	if err != nil {
		return nil, err
	}
	repo, err := h.Dir.Repo(ctx)
	// A pause may be for the very repository that cannot be opened.
	if fault.KindOf(err) == fault.Usage && s.Pause != nil {
		return &s, nil //nolint:nilerr // The pause says it.
	} else if err != nil || repo == nil {
		return &s, err
	}
	for _, t := range tasks {
		if t.Work.Open && t.Place.Isolation == task.OwnBranch && s.Branch == "" {
			if branch, err := repo.Branch(ctx); err != nil {
				return &s, err
			} else if branch == t.Place.Branch {
				s.Branch = branch
			}
		}
	}
	return &s, errors.Join(s.addLostCommits(ctx, h, repo, tasks), s.CountPushed(ctx, repo))
}

// addLostCommits marks the rows of tasks whose commits have left their branch, and of those that wait for them.
func (s *Summary) addLostCommits(ctx context.Context, h *home.Home, repo *git.Repo, tasks []*record.Task) error {
	if s.Pause != nil && s.Pause.Reason == task.RepositoryReplaced {
		return nil
	}
	if err := landed.Mark(ctx, repo, tasks...); err != nil {
		return err
	}
	for i, t := range tasks {
		row := &s.Tasks[i]
		if t.LeftBranch != "" {
			row.Outcome, row.Next = t.Outcome(), t.NextAmong(s.Decisions)
		} else if t.Status == task.Pending && row.Next.Action == task.Run {
			awaited, err := landed.Awaited(ctx, h, repo, t)
			if err != nil {
				return err
			} else if len(awaited) > 0 {
				row.Outcome, row.Next = "waits for "+task.Join(awaited, ", ")+", whose commits are gone", task.ResetTask.For(awaited[0])
			}
		}
	}
	return nil
}

func (s *Summary) readTasks(ctx context.Context, h *home.Home, wanted func(*record.Task) bool) (tasks []*record.Task, err error) {
	err = h.Store.View(ctx, func(tx *store.Tx) (err error) {
		if s.Decisions, err = tx.OpenDecisions(0); err != nil {
			return err
		}
		if tasks, err = tx.Tasks(); err != nil {
			return err
		}
		tasks = slices.DeleteFunc(tasks, func(t *record.Task) bool { return !wanted(t) })
		for _, t := range tasks {
			waits, err := tx.WaitsFor(t.ID)
			if err != nil {
				return err
			}
			s.Tasks = append(s.Tasks, s.row(t, waits))
		}
		return nil
	})
	return tasks, err
}

// row describes t, which waits for the given tasks.
func (s *Summary) row(t *record.Task, waits []task.ID) Row {
	w := t.Work
	row := Row{
		ID: t.ID, Title: t.Title, Status: t.Status, Reason: t.Reason, Outcome: t.Outcome(), Next: t.NextAmong(s.Decisions),
		Commits: w.Commits, Unchecked: t.Place.Isolation == task.SharedTree, Review: t.Review, Flags: t.Flags, Doubts: t.Doubts(),
		Left: w.Left, Diagnosis: t.Diagnosis, Notes: t.Notes, Question: t.Question, ProposedOn: t.ProposedOn,
		Beside: t.Beside == s.Run && t.Beside != 0 && t.ID != s.Only, Stopped: t.Stopped(),
	}
	row.describeWork(t, s.Run)
	if w.Commits > 0 {
		row.Span = Span{Head: w.Head, Not: []git.OID{w.Base, t.Since()}, Own: w.Own, Made: t.Place.Made, Others: []git.OID{t.Place.Seen, t.Place.Remote}}
	}
	if t.ID == s.Only {
		row.Result = t.Result
	}
	if len(waits) > 0 && t.Status == task.Pending {
		row.Outcome, row.Next = "waits for "+task.Join(waits, ", "), task.Remedy{}
	}
	if w.Aside != "" && !t.Status.Finished() && !w.Open {
		row.Left = "set aside on " + w.Aside
	} else if w.Left == "" && w.Open && t.Place.Isolation.Merges() && !t.Place.Merged() {
		row.Left = "on " + t.Place.Branch
	}
	return row
}

// maxSummary is how much of an agent's words a row keeps.
const maxSummary = 4 << 10

// describeWork sets Summary and Changes, from the results of a run and from the task's unfinished work.
func (row *Row) describeWork(t *record.Task, run task.RunID) {
	var said []string
	for _, result := range t.ResultsOf(run) {
		said, row.Changes = append(said, result.Summary), append(row.Changes, result.Change)
	}
	if t.Work.DoneIn == 0 && t.Attempts > 0 {
		row.Changes = append(row.Changes, t.Change())
		if words := task.WithoutSignal(t.Result); t.Question == "" && t.Reason != task.AgentFailed && !strings.Contains(t.Diagnosis, strings.TrimSpace(words)) {
			said = append(said, words)
		}
	}
	row.Summary = strings.TrimSpace(strings.Join(said, "\n\n"))
	if len(row.Summary) > maxSummary {
		row.Summary = text.Head(row.Summary, maxSummary) + "…"
	}
}

// CountPushed brings each row's count of pushed commits up to date.
func (s *Summary) CountPushed(ctx context.Context, repo *git.Repo) error {
	all := git.Range{NotRemotes: true}
	for _, row := range s.Tasks {
		all.Tips = append(all.Tips, row.Span.Head)
	}
	unpushed, err := repo.Commits(ctx, all)
	if err != nil {
		return err
	}
	isUnpushed := map[git.OID]bool{}
	for _, commit := range unpushed {
		isUnpushed[commit.OID] = true
	}
	for i, row := range s.Tasks {
		if !isUnpushed[row.Span.Head] {
			s.Tasks[i].Pushed = row.Commits
			continue
		}
		local, err := repo.Commits(ctx, git.Range{Tips: []git.OID{row.Span.Head}, Not: row.Span.Not, NotRemotes: true})
		if err != nil {
			return err
		}
		local = slices.DeleteFunc(local, func(c git.Commit) bool { return !row.Span.owns(c.OID) })
		s.Tasks[i].Pushed = max(0, row.Commits-len(local))
	}
	return nil
}
