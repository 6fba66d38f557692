package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/decision"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// begin stores the baseline and saves the user's edits before any turn.
func (r *runner) begin(ctx context.Context, j *job, settings *config.Config) (*attempt, error) {
	id := j.id
	t, err := r.Task(ctx, id)
	if err != nil {
		return nil, err
	}
	if err := (decision.Desk{Home: r.Home}).RefuseHalfAside(ctx, t); err != nil {
		return nil, err
	}
	row := &store.Attempt{
		TaskID: id, Number: t.Attempts + 1, Run: r.outcome.ID, Tag: proc.NewTag(),
		Phase: task.Working, Started: time.Now(), Agent: settings.Coder(),
	}
	if r.Reopen {
		if row, err = r.reopen(ctx, t); err != nil {
			return nil, err
		}
	} else if t.Status != task.Pending {
		return nil, fault.Refused.Errorf("task %d is %s", id, t.Outcome())
	}
	a := r.newAttempt(settings, t, row)
	if a.streak, a.started = j.streak, j.started; r.Session != nil {
		a.executor, row.Agent = attended{session: r.Session}, agent.Config{Provider: agent.Command, Command: t.Session()}
	}
	if err := a.checkNotBare(ctx); err != nil {
		return nil, err
	}
	if err := a.chooseExecutor(ctx); err != nil {
		return nil, err
	}
	if err := a.settle(ctx, j.isolation); err != nil {
		return nil, err
	}
	// Once a person has reset the task, its agent works again and the approval is void.
	if !row.Reopened && t.Reason != task.Interrupted {
		a.place.Approved = ""
	}
	a.progress("")
	reading, err := a.survey(ctx)
	if err == nil {
		err = git.Together(func() error { return a.saveStart(ctx, reading) }, func() error { return a.openGate(ctx) })
	}
	if err != nil {
		return nil, err
	}
	a.noteIncompleteStart()
	if err := a.noteProposedDependencies(ctx); err != nil {
		return nil, err
	}
	if err := a.findNeighbours(ctx); err != nil {
		return nil, err
	}
	crash.At(crash.StartSaved)
	if err := a.prepareSpec(ctx); err != nil {
		return nil, err
	}
	if err := a.trace(ctx); err != nil {
		return nil, err
	}
	return a, r.Update(ctx, func(tx *store.Tx) error {
		_, err := tx.ChangeTask(id, func(t *record.Task) error {
			if b := a.row.Baseline; b != nil && !a.task.Work.Open {
				t.Work = record.Work{Base: git.OID(b.Head), Branch: string(b.Scan().Branch), Saved: t.Work.Saved, Aside: t.Work.Aside, Carry: a.task.Work.Carry}
			}
			t.Attempts, t.Work.Open = a.row.Number, a.row.Baseline != nil
			a.writeTo(t)
			return t.Move(task.InProgress, "")
		})
		if err != nil {
			return err
		}
		message := "started: " + text.Line(a.masker.Mask(t.Title), 200)
		if a.row.Reopened {
			message = "is at the review gate again"
		} else if a.row.Number > 1 {
			message = fmt.Sprintf("attempt %d %s", a.row.Number, message)
		}
		return errors.Join(tx.SaveAttempt(a.row), tx.SetProvenance(id, a.origin), r.enlist(tx, id), tx.Record(journal.TaskStarted, id, a.detail(message)),
			tx.Supersede(id, "the next attempt takes the work over"), a.flushNotes(tx))
	})
}

// survey takes the baseline, and returns what the starting snapshots are to hold.
func (a *attempt) survey(ctx context.Context) (reading work.Reading, err error) {
	if a.place.Worktree == "" {
		if err := a.Dir.Protect(ctx, a.repo); err != nil {
			return reading, err
		}
	}
	baseline, err := a.takeBaseline(ctx)
	if baseline == nil && err == nil {
		reading, err = work.Read(ctx, a.dir, nil, donecheck.Options{})
	} else if err == nil {
		var leftovers []string
		leftovers, err = store.Read(ctx, a.Store, (*store.Tx).CheckLeftovers)
		a.row.Baseline, _ = baseline.Logging(ownOutput()...).LoggingLine(a.LogLine).Excusing(leftovers)
		a.noteExpiredCarry()
		if err == nil {
			err = a.disownOthersCommits(ctx)
		}
		if err == nil {
			err = a.shield(ctx, baseline.Scan())
		}
		reading.Trees = []salvage.Request{{State: baseline.Scan(), Loose: a.usersStashes(baseline.Scan())}}
	}
	return reading, err
}

// saveStart takes the starting snapshots. It sets nothing else, since the gate is opened meanwhile.
func (a *attempt) saveStart(ctx context.Context, reading work.Reading) (err error) {
	if a.row.Reopened {
		return nil
	}
	subject := fmt.Sprintf("task %d, before attempt %d", a.task.ID, a.row.Number)
	if a.row.Starts, err = reading.Save(ctx, salvage.Starts+git.Ref(a.row.Key()), subject, a.settings.Salvage.MaxFile, nil); err != nil {
		return fmt.Errorf("the tree could not be saved first: %w", err)
	}
	return nil
}

func (a *attempt) noteIncompleteStart() {
	for _, start := range a.row.Starts {
		if len(start.Missing) > 0 && !a.row.Reopened {
			a.note("INCOMPLETE: the starting snapshot could not save " + salvage.DescribeGaps(start.Missing))
		}
	}
}

// takeBaseline returns nil where the task's work cannot be checked.
func (a *attempt) takeBaseline(ctx context.Context) (*donecheck.Baseline, error) {
	if a.place.Isolation == task.SharedTree {
		a.note("the task shared its directory with others, so its work was not checked; for that, leave out --shared-tree")
		return nil, nil
	}
	carry := a.Carry(a.task)
	if work := a.task.Work; work.Open && a.fresh {
		// The task's first base goes with its branch to another worktree.
		carry = (&donecheck.Baseline{Top: string(a.repo.Top), Head: string(work.Base)}).Next(int(a.task.ID), nil)
	}
	if a.repo != nil && a.repo.Exists() {
		return donecheck.TakeIn(ctx, a.repo, a.dir, carry)
	}
	baseline, err := donecheck.TakeWhole(ctx, a.dir, carry)
	if errors.Is(err, donecheck.ErrNotRepository) && !a.place.Isolation.Merges() {
		a.note("the directory is not a git repository: the task's work was not checked")
		return nil, nil
	}
	return baseline, err
}

// usersStashes leaves out those of the tasks in other worktrees, which come and go.
func (a *attempt) usersStashes(state *scan.State) (stashes []git.OID) {
	for _, stash := range state.Stashes {
		if !strings.Contains(stash.Subject, "n "+task.BranchPrefix) || strings.Contains(stash.Subject, "n "+string(state.Branch)+":") {
			stashes = append(stashes, stash.OID)
		}
	}
	return stashes
}

func (a *attempt) prepareSpec(ctx context.Context) error {
	// Only commits can be merged, and it is belay that pushes them then.
	merges := a.place.Isolation.Merges()
	rules := work.Rules{
		Committed: (a.settings.Committed || merges) && a.row.Baseline != nil,
		Pushed:    a.settings.Requirement() == config.RequirePushed && !merges,
		Branch:    a.place.Branch,
	}
	brief := &a.brief
	*brief = work.Brief{Goal: a.settings.Goal, Instructions: a.settings.Instructions, Task: a.task, Rules: rules, Check: a.settings.Check, Place: a.place}
	if a.MultiAgent {
		brief.Role = task.Coder
	}
	if b := a.row.Baseline; b != nil {
		carried := a.carried()
		for _, entry := range b.Scan().Entries {
			list := &brief.Others
			if _, unsure := slices.BinarySearch(a.task.Work.Unattributed, entry.Path); unsure {
				list = &brief.Unattributed
			} else if carried[entry.Path] {
				list = &brief.Carried
			}
			if len(*list) < donecheck.MaxListed {
				*list = append(*list, git.FromPrefix(b.Prefix, string(entry.Path)))
			}
		}
		gitConfig, err := a.repo.Config(ctx)
		if err != nil {
			return err
		}
		brief.Uncovered, brief.PushTo = len(b.Scan().Uncovered) > 0, gitConfig.PushTarget(string(b.Scan().Branch))
	}
	if a.gate.State != nil && !strings.Contains(a.task.Diagnosis, a.gate.Asked) {
		brief.Asked = a.gate.Asked
	}
	for _, id := range a.task.DependsOn {
		before, err := a.Task(ctx, id)
		if err != nil {
			return err
		}
		brief.Before = append(brief.Before, before)
	}
	prompt, err := brief.Prompt()
	if err != nil {
		return err
	}
	last, err := store.Read(ctx, a.Store, func(tx *store.Tx) (*store.Attempt, error) { return tx.LastAttempt(a.task.ID) })
	// A conversation that was cut off, and not one that went wrong, is worth going on with.
	if last != nil && last.Agent.Provider == a.row.Agent.Provider &&
		slices.Contains([]task.Reason{task.Interrupted, task.ProviderUnavailable, task.CostLimit, task.NeedsInput}, last.Reason) {
		a.row.Conversation = last.Conversation
	}
	a.spec = work.Spec{
		TaskID: a.task.ID, Attempt: a.row.Number, Role: task.Coder, Project: a.Dir.Root, Dir: a.dir,
		Agent: a.row.Agent, Brief: prompt, Rules: rules, Grace: a.settings.ExitGrace, Saving: a.saving(), Hold: a.gate.hold,
	}
	a.result = work.Result{Saved: a.row.Starts, So: work.Progress{Conversation: a.row.Conversation}}
	a.rememberResult()
	return err
}
