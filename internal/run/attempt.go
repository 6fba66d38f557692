package run

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/executor/host"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox"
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
	streak   *streak
	// started gives up the task's place among those that are starting, if it has one.
	started func()
	// dir is where the task works, and repo the working tree that holds it, if any.
	dir   string
	repo  *git.Repo
	place record.Place
	// executor is mirror, where the task works in sandbox.
	executor executor.Executor
	sandbox  *sandbox.Sandbox
	mirror   *sandbox.Mirror
	// origin is the task's provenance.
	origin *record.Provenance
	// fresh says that the worktree has just been set up for the task.
	fresh bool
	// task is as the attempt found it, until finish replaces it.
	task  *record.Task
	row   *store.Attempt
	log   *transcript.File
	brief work.Brief
	spec  work.Spec
	// result is that of the latest WORK, with the pipeline's verdict on it.
	result work.Result
	notes  []string
	// agentTime is how much of the task's timeout is used.
	agentTime time.Duration
	// handedBack is the uncommitted work at each hand-back.
	handedBack []work.Result
	// left is set where recovery finds another branch checked out than the attempt began on.
	left *leftBranch
	// unsure are paths that changed while no run was watching.
	unsure []text.Raw
	// leftWork is the decision that the attempt's end opened, if any.
	leftWork *record.Decision
	gate     gating
	merge    merging
	// way is the command that delivers the work, where a retry would not.
	way string
	// unserved says that the fleet let go of the task, which pauses the run.
	unserved bool
	// landedOn is the branch that the agent switched to and committed on, and pause is set if belay could not switch back.
	landedOn string
	pause    *task.Pause
	// reviewModel is the model that reviewed, where the reviewer says.
	reviewModel string
}

func (r *runner) newAttempt(settings *config.Config, t *record.Task, row *store.Attempt) *attempt {
	return &attempt{
		runner: r, settings: settings, masker: transcript.NewMasker(os.Environ(), settings.Secrets()...), streak: &streak{},
		executor: host.Executor{}, dir: r.Dir.Root, repo: r.checkout, place: t.Place, task: t, row: row,
	}
}

// attempt takes a task through the pipeline once. It returns nil if somebody
// changed the task before it could start.
func (r *runner) attempt(ctx context.Context, j *job, settings *config.Config) (a *attempt, err error) {
	id := j.id
	ctx = git.WithMemory(ctx)
	t, err := r.Task(ctx, id)
	begin := func() error {
		a, err = r.begin(ctx, j, settings)
		return err
	}
	// No other belay can be changing a worktree that is yet to be made.
	if err == nil && j.isolation == task.OwnWorktree && t.Place.Worktree == "" {
		if err = r.starting.Acquire(ctx, 1); err != nil {
			return nil, context.Cause(ctx)
		}
		j.started = sync.OnceFunc(func() { r.starting.Release(1) })
		err = begin()
		j.started()
	} else if err == nil {
		err = r.WithTree(ctx, begin)
	}
	if kind := fault.KindOf(err); (kind == fault.Refused || kind == fault.NotFound) && r.withdrawn(ctx, id) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("task %d was not started: %w", id, err)
	}
	crash.At(crash.AttemptRecorded)
	r.touch(id)
	a.noteStart()
	ctx = a.withoutUntrustedHooks(ctx)
	if a.log, err = transcript.Create(r.Dir.Transcript(id, a.row.Number), a.masker); err == nil {
		err = a.pursue(proc.WithTag(ctx, a.row.Tag))
		a.merge.giveWay()
		if logErr := a.log.Close(); logErr != nil {
			a.note(logErr.Error())
		}
	}
	if err != nil && ctx.Err() != nil {
		a.interrupt(ctx, context.Cause(ctx).Error())
	} else if a.unserved = unserved(err); a.unserved {
		a.interrupt(ctx, err.Error())
	} else if err != nil {
		// What the tree holds is unknown, so the attempt stays open for recovery.
		return nil, fmt.Errorf("task %d: %w\nits work is still in the tree; go on with: belay run", id, err)
	}
	a.noteLock()
	a.returnToStart(context.WithoutCancel(ctx))
	a.result.Carry.KeepExcused(a.row.Baseline)
	return a, a.finish(context.WithoutCancel(ctx))
}

// withdrawn reports whether a task has left the queue. One that has not would be picked again at once.
func (r *runner) withdrawn(ctx context.Context, id task.ID) bool {
	t, err := r.Task(ctx, id)
	return fault.KindOf(err) == fault.NotFound || err == nil && !r.Reopen && t.Status != task.Pending
}

// withoutUntrustedHooks keeps hooks, which a sandboxed agent may have written, from running on the host.
func (a *attempt) withoutUntrustedHooks(ctx context.Context) context.Context {
	if a.isolated() || !a.settings.Executor.AllowHost {
		return git.WithoutHooks(ctx)
	}
	return ctx
}

func (a *attempt) saving() work.Saving {
	return work.Saving{
		Under: salvage.Checkpoints + git.Ref(a.row.Key()+"/"),
		Every: a.settings.Salvage.CheckpointEvery, MaxFile: a.settings.Salvage.MaxFile,
	}
}

// carried is the paths that were the task's already, or its neighbours', when the attempt began.
func (a *attempt) carried() map[text.Raw]bool {
	paths := map[text.Raw]bool{}
	for _, path := range a.row.Neighbours {
		paths[path] = true
	}
	if carry := a.Carry(a.task); carry != nil {
		for _, path := range carry.Paths {
			paths[text.Raw(path)] = true
		}
	}
	return paths
}

func (a *attempt) detail(message string) journal.Detail {
	return journal.Detail{Message: a.masker.Mask(message), Run: a.row.Run, Attempt: a.row.Number}
}

func (a *attempt) note(notes ...string) {
	for _, note := range notes {
		if note = a.masker.Mask(note); !slices.Contains(a.notes, note) {
			a.notes = append(a.notes, note)
		}
	}
}

func (a *attempt) flushNotes(tx *store.Tx) error {
	notes := a.notes
	a.notes = nil
	return tx.Note(a.task.ID, notes...)
}

func (a *attempt) progress(action string) {
	phase := a.row.Phase
	if phase == task.Working && a.row.Role != "" {
		phase += task.Phase(" (" + a.row.Role + ")")
	}
	a.observer.Progress(Progress{a.task.ID, a.task.Title, phase, a.row.Started, a.masker.Mask(action), a.spending()})
}

// writeTo copies where the attempt stands with its workspace and the gate to the stored task.
func (a *attempt) writeTo(t *record.Task) {
	t.Place, t.Gate, t.Review = a.place, a.gate.State, a.gate.review
}

// save also stores the agent's message, which a review after a crash is shown.
func (a *attempt) save(tx *store.Tx) error {
	if err := tx.SaveAttempt(a.row); err != nil || a.gate.State == nil && !a.place.Isolation.Merges() {
		return err
	}
	_, err := tx.ChangeTask(a.task.ID, func(t *record.Task) error {
		a.writeTo(t)
		t.Result = a.summary(maxResult)
		return nil
	})
	return err
}
