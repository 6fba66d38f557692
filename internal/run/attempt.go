package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
	"github.com/belay-run/belay/internal/work"
)

// attempt is one try at a task.
type attempt struct {
	*runner
	settings *config.Config
	masker   transcript.Masker
	// task is as the attempt found it, until finish replaces it.
	task *task.Task
	row  *store.Attempt
	log  *transcript.File
	spec work.Spec
	// result is that of the latest WORK, with the pipeline's verdict on it.
	result work.Result
	notes  []string
	// agentTime is how much of the task's timeout is used.
	agentTime time.Duration
	// handedBack is the uncommitted work at each hand-back.
	handedBack []work.Result
	// unsure are paths that changed while no run was watching.
	unsure []text.Raw
	// prefix leads from the top of the repository to the project.
	prefix string
	// leftWork is the decision that the attempt's end opened, if any.
	leftWork *task.Decision
	gate     gating
	// reviewModel is the model that reviewed, where the reviewer says.
	reviewModel string
}

func (r *runner) newAttempt(settings *config.Config, t *task.Task, row *store.Attempt) *attempt {
	return &attempt{runner: r, settings: settings, masker: transcript.NewMasker(os.Environ(), settings.Secrets()...), task: t, row: row}
}

// attempt takes a task through the pipeline once. It returns nil if somebody
// changed the task before it could start.
func (r *runner) attempt(ctx context.Context, id task.ID, settings *config.Config) (a *attempt, err error) {
	err = r.WithTree(ctx, func() error {
		a, err = r.begin(ctx, id, settings)
		return err
	})
	if kind := fault.KindOf(err); kind == fault.Refused || kind == fault.NotFound {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("task %d was not started: %w", id, err)
	}
	crash.At(crash.AttemptRecorded)
	if !slices.Contains(r.outcome.Touched, id) {
		r.outcome.Touched = append(r.outcome.Touched, id)
	}
	if a.log, err = transcript.Create(r.Dir.Transcript(id, a.row.Number), a.masker); err == nil {
		err = a.pursue(proc.WithTag(ctx, a.row.Tag))
		if logErr := a.log.Close(); logErr != nil {
			a.note(logErr.Error())
		}
	}
	if err != nil && ctx.Err() != nil {
		a.interrupt(ctx, context.Cause(ctx).Error())
	} else if err != nil {
		// What the tree holds is unknown, so the attempt stays open for recovery.
		return nil, fmt.Errorf("task %d: %w\nits work is still in the tree; go on with: belay run", id, err)
	}
	a.noteLock()
	a.result.Carry.KeepExcused(a.row.Baseline)
	return a, a.finish(context.WithoutCancel(ctx))
}

// begin stores the baseline and saves the user's edits before any turn.
func (r *runner) begin(ctx context.Context, id task.ID, settings *config.Config) (*attempt, error) {
	t, err := r.Task(ctx, id)
	if err != nil {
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
	a.progress("")
	if err := a.survey(ctx); err != nil {
		return nil, err
	}
	if err := a.openGate(ctx); err != nil {
		return nil, err
	}
	crash.At(crash.StartSaved)
	if err := a.prepareSpec(ctx); err != nil {
		return nil, err
	}
	return a, r.Update(ctx, func(tx *store.Tx) error {
		_, err := tx.ChangeTask(id, func(t *task.Task) error {
			if b := a.row.Baseline; b != nil && !t.Work.Open {
				t.Work = task.Work{Base: git.OID(b.Head), Branch: string(b.Scan().Branch), Saved: t.Work.Saved, Aside: t.Work.Aside, Carry: t.Work.Carry}
			}
			t.Attempts, t.Work.Open = a.row.Number, a.row.Baseline != nil
			a.gate.writeTo(t)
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
		return errors.Join(tx.SaveAttempt(a.row), tx.Record(task.TaskStarted, id, a.detail(message)),
			tx.Supersede(id, "the next attempt takes the work over"), a.flushNotes(tx))
	})
}

// survey takes the baseline and the starting snapshots.
func (a *attempt) survey(ctx context.Context) error {
	if err := a.Dir.Protect(ctx, a.repo); err != nil {
		return err
	}
	var reading work.Reading
	baseline, err := donecheck.Take(ctx, a.Dir.Root, a.Carry(a.task))
	if errors.Is(err, donecheck.ErrNotRepository) {
		a.note("the directory is not a git repository: the task's work was not checked")
		reading, err = work.Read(ctx, a.Dir.Root, nil, donecheck.Options{})
	} else if err == nil {
		var leftovers []string
		leftovers, err = store.Read(ctx, a.Store, (*store.Tx).CheckLeftovers)
		a.row.Baseline, _ = baseline.Logging(ownOutput()...).Excusing(leftovers)
		a.prefix = baseline.Prefix
		a.noteExpiredCarry()
		reading.Trees = []salvage.Request{{State: baseline.Scan(), Loose: salvage.AllStashes(baseline.Scan())}}
	}
	if err != nil || a.row.Reopened {
		return err
	}
	subject := fmt.Sprintf("task %d, before attempt %d", a.task.ID, a.row.Number)
	if a.row.Starts, err = reading.Save(ctx, salvage.Starts+git.Ref(a.row.Key()), subject, a.settings.Salvage.MaxFile, nil); err != nil {
		return fmt.Errorf("the tree could not be saved first: %w", err)
	}
	for _, start := range a.row.Starts {
		if len(start.Missing) > 0 {
			a.note("INCOMPLETE: the starting snapshot could not save " + salvage.DescribeGaps(start.Missing))
		}
	}
	return nil
}

func (a *attempt) prepareSpec(ctx context.Context) error {
	rules := work.Rules{Committed: a.settings.Committed && a.repo != nil, Pushed: a.settings.Requirement() == config.RequirePushed}
	brief := work.Brief{Goal: a.settings.Goal, Instructions: a.settings.Instructions, Task: a.task, Rules: rules, Check: a.settings.Check}
	if b := a.row.Baseline; b != nil {
		carried := a.carried()
		for _, entry := range b.Scan().Entries {
			list := &brief.Others
			if slices.Contains(a.task.Work.Unsure, entry.Path) {
				list = &brief.Unsure
			} else if carried[entry.Path] {
				list = &brief.Carried
			}
			if path, inside := strings.CutPrefix(string(entry.Path), b.Prefix); inside && len(*list) < donecheck.MaxListed {
				*list = append(*list, path)
			}
		}
	}
	if a.gate.Gate != nil && !strings.Contains(a.task.Diagnosis, a.gate.Asked) {
		brief.Asked = a.gate.Asked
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
		TaskID: a.task.ID, Attempt: a.row.Number, Role: task.Coder, Project: a.Dir.Root, Dir: a.Dir.Root,
		Agent: a.row.Agent, Brief: prompt, Rules: rules, Grace: a.settings.ExitGrace, Saving: a.saving(), Hold: a.gate.hold,
	}
	a.result = work.Result{Saved: a.row.Starts, So: work.Progress{Conversation: a.row.Conversation}}
	return err
}

func (a *attempt) saving() work.Saving {
	return work.Saving{
		Under: salvage.Checkpoints + git.Ref(a.row.Key()+"/"),
		Every: a.settings.Salvage.CheckpointEvery, MaxFile: a.settings.Salvage.MaxFile,
	}
}

// carried is the paths that were the task's already when the attempt began.
func (a *attempt) carried() map[text.Raw]bool {
	paths := map[text.Raw]bool{}
	if carry := a.Carry(a.task); carry != nil {
		for _, path := range carry.Paths {
			paths[text.Raw(path)] = true
		}
	}
	return paths
}

func (a *attempt) detail(message string) task.Detail {
	return task.Detail{Message: a.masker.Mask(message), Run: a.row.Run, Attempt: a.row.Number}
}

func (a *attempt) note(notes ...string) {
	for _, note := range notes {
		a.notes = append(a.notes, a.masker.Mask(note))
	}
}

func (a *attempt) flushNotes(tx *store.Tx) error {
	notes := a.notes
	a.notes = nil
	return tx.Note(a.task.ID, notes...)
}

func (a *attempt) progress(action string) {
	a.observer.Progress(Progress{a.task.ID, a.task.Title, a.row.Phase, a.row.Started, a.masker.Mask(action), a.outcome.USD})
}
