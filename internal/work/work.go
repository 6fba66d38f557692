package work

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/disk"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/stalelock"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/trial"
	"github.com/belay-run/belay/internal/vault"
)

// ProjectVariable tells a belay started inside a task which project it is in.
const ProjectVariable = "BELAY_PROJECT"

var errTimedOut = errors.New("the task timed out")

type worker struct {
	Spec
	agent    agent.Agent
	observer Observer
	result   Result
	// holdErr is why the hold could not be set up for the latest turn.
	holdErr error
	// tracing has the agent's git write to the trace.
	tracing proc.Env
}

// Do runs turns until the task is finished or cannot be. However it ends, even
// by ctx, the tree is checked once more. The error is belay's own failure.
func Do(ctx context.Context, spec Spec, observer Observer) (Result, error) {
	coder, err := providers.New(spec.Agent)
	if err != nil {
		return Result{So: spec.So}, err
	}
	if spec.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, spec.Timeout, errTimedOut)
		defer cancel()
	}
	w := &worker{Spec: spec, agent: coder, observer: observer, result: Result{Saved: spec.Saved}}
	err = w.withTrace(ctx, w.run)
	w.result.So = w.So
	return w.result, err
}

// withTrace calls run with a trace in which the agent's git can log where it works, for the done check.
// If belay is killed, the trace stays, and its time tells when the agent stopped.
func (w *worker) withTrace(ctx context.Context, run func(context.Context) error) error {
	if w.Baseline == nil {
		return run(ctx)
	}
	repo := w.Baseline.Scan().Repo
	trace := repo.Trace()
	if err := trace.Start(); err != nil {
		w.note("belay cannot tell which worktrees the agent makes: " + err.Error())
		return run(ctx)
	}
	w.tracing = trace.Env()
	err := run(proc.WithEndStamp(ctx, string(trace)))
	traced, readErr := trace.Read()
	w.So.Switched = w.So.Switched || traced.SwitchedIn(repo.Top)
	w.So.Stashed = w.So.Stashed || traced.StashedIn(repo.Top)
	return errors.Join(err, readErr, trace.Remove())
}

func (w *worker) run(ctx context.Context) error {
	followUp := w.FollowUp
	for {
		reply, turnErr := w.turn(ctx, followUp)
		crash.At(crash.TurnEnded)
		if err := w.inspect(context.WithoutCancel(ctx), turnErr == nil && claimsDone(reply)); err != nil {
			return errors.Join(turnErr, err)
		}
		switch {
		case errors.Is(turnErr, errTimedOut):
			return w.end(task.TimedOut, "the agent did not finish within --task-timeout")
		case turnErr != nil && ctx.Err() != nil:
			return w.end(task.Interrupted, context.Cause(ctx).Error())
		case turnErr != nil:
			return turnErr
		case reply.Failure != nil:
			w.result.Failure = reply.Failure
			return w.end(reasonFor(reply.Failure.Kind), reply.Failure.Message)
		}
		w.result.Message, w.result.Signal = reply.Message, task.ParseSignal(reply.Message)
		w.So.Remember(reply.Message)
		if w.Role == task.Reviewer && w.result.Signal == task.SignalSkipped {
			// The reviewer found nothing to fix. A hand-back would ask it to undo the coder's commits.
			w.result.Signal = task.SignalDone
		}
		v := judge(w.result, w.Rules, w.So)
		if stuck, ok := w.stuck(context.WithoutCancel(ctx), v, reply.Denial); ok {
			w.result.Obstacle = true
			return w.end(stuck.reason, stuck.why)
		}
		if v.gap == none || w.So.HandBacks >= MaxHandBacks {
			w.result.Failure = v.failure
			return w.end(v.reason, v.why)
		}
		w.So.HandBacks++
		w.So.Asked = w.So.Asked || v.gap == question
		if err := w.observer.HandingBack(v.handBackReason(), v.why, w.result); err != nil {
			return err
		}
		crash.At(crash.HandBackRecorded)
		var err error
		if followUp, err = handBack(v.gap, w.result.Report, w.Rules); err != nil {
			return err
		}
	}
}

func (w *worker) end(reason task.Reason, why string) error {
	w.result.Reason, w.result.Why = reason, why
	return nil
}

func reasonFor(kind agent.FailureKind) task.Reason {
	switch {
	case kind.Passes(), kind.NeedsPerson():
		return task.ProviderUnavailable
	case kind == agent.OverBudget:
		return task.CostLimit
	default:
		return task.AgentExited
	}
}

// turn takes one turn, in a new conversation if the old one is gone.
func (w *worker) turn(ctx context.Context, followUp string) (agent.Reply, error) {
	budget, left := w.Less(w.Spent.Plus(w.result.Usage))
	if !left {
		return agent.Reply{Failure: &agent.Failure{Kind: agent.OverBudget, Message: "the budget is spent"}}, nil
	}
	w.So.Turns++
	stop := w.checkpoints(ctx)
	reply, err := w.prompt(ctx, followUp, budget)
	if err == nil && reply.Failure != nil && reply.Failure.Kind == agent.Forgotten {
		w.So.Conversation = agent.Conversation{}
		reply, err = w.prompt(ctx, followUp, budget)
	}
	stop()
	w.So.Conversation = reply.Conversation
	w.result.Usage = w.result.Usage.Plus(reply.Usage)
	if reply.Ended > 0 {
		w.note(fmt.Sprintf("the agent left %s running, which belay ended", text.Count(reply.Ended, "process")))
	}
	return reply, errors.Join(err, w.observer.TurnEnded(reply))
}

func (w *worker) prompt(ctx context.Context, followUp string, budget agent.Budget) (agent.Reply, error) {
	pinned, aboutGate, err := w.arm(ctx)
	if err != nil {
		return agent.Reply{Conversation: w.So.Conversation}, err
	}
	prompt := followUp
	switch {
	case followUp == "":
		prompt = w.Brief + aboutGate
	case w.So.Conversation.ID == "":
		prompt = w.Brief + aboutGate + "\n# Where things stand\n\n" + followUp
	case w.holdErr != nil:
		prompt += aboutGate
	}
	if err := w.observer.Prompting(w.So.Turns, prompt); err != nil {
		return agent.Reply{Conversation: w.So.Conversation}, err
	}
	var beganErr error
	turn := agent.Turn{
		Dir: w.Dir, Prompt: prompt, Resume: w.So.Conversation, Budget: budget, Grace: w.Grace,
		Log: w.observer, Activity: w.observer.Activity,
		Began:  func(id string) { beganErr = errors.Join(beganErr, w.observer.Began(id)) },
		Env:    Environment(w.Project, w.Dir, w.TaskID, w.Attempt, w.So.Turns, w.Role).With(slices.Concat(w.Ports.Env(), w.tracing, pinned)...),
		Pinned: pinned,
	}
	reply, err := w.agent.Turn(ctx, turn)
	return reply, errors.Join(err, beganErr)
}

// Environment returns the environment of an agent or a command that runs for a task.
func Environment(project, dir string, id task.ID, attempt, turn int, role task.Role) proc.Env {
	env := proc.Environ()
	if dir != project {
		env = ownCode(env, project, dir)
	}
	return env.With(git.DurableConfig.Env()).With(variables(project, id, attempt, turn, role)...)
}

func variables(project string, id task.ID, attempt, turn int, role task.Role) proc.Env {
	return proc.Env{
		ProjectVariable + "=" + project, "BELAY_TASK_ID=" + id.String(),
		"BELAY_ATTEMPT=" + strconv.Itoa(attempt), "BELAY_TURN=" + strconv.Itoa(turn), "BELAY_ROLE=" + string(role),
	}
}

// claimsDone reports whether a reply could pass for the end of a finished task.
func claimsDone(reply agent.Reply) bool {
	signal := task.ParseSignal(reply.Message)
	return reply.Failure == nil && (signal == task.SignalDone || signal == "" && !IsQuestion(reply.Message))
}

// inspect runs the done check and snapshots the tree. If the agent claimed to be done,
// the check also looks for work that it left in the project's own directory.
func (w *worker) inspect(ctx context.Context, claimed bool) error {
	opts, err := w.readPushes(ctx)
	if err != nil {
		return err
	}
	if claimed && w.Rules.Committed {
		opts.Home = w.Project
	}
	w.removeLeftLocks(ctx)
	var reading Reading
	err = git.Together(func() (err error) {
		reading, err = Read(ctx, w.Dir, w.Baseline, opts)
		return err
	}, w.syncTurn)
	if err != nil {
		return err
	}
	w.result.Report = reading.Report
	if w.Baseline != nil {
		w.result.Carry = w.Baseline.Next(int(w.TaskID), reading.Report)
		now, _ := reading.Report.Scan()
		w.result.Ignored = trial.Made(w.Baseline.Scan(), now, w.Caches)
	}
	w.save(ctx, reading, fmt.Sprintf("after turn %d", w.So.Turns), w.Saving.MaxFile)
	return nil
}

// removeLeftLocks clears up after a git of the agent's that was killed, so that the next turn can commit.
func (w *worker) removeLeftLocks(ctx context.Context) {
	if w.Baseline == nil {
		return
	}
	removed, err := stalelock.RemoveSince(ctx, w.Baseline.Scan().Repo, w.Baseline.Taken)
	if len(removed) > 0 {
		w.note(stalelock.Note(removed))
	}
	if err != nil {
		w.note("belay could not remove what a killed git has left: " + err.Error())
	}
}

// syncTurn puts the turn's files on the disk, and gives the vault the agent's commits. It runs while the tree is read.
func (w *worker) syncTurn() error {
	if w.Baseline != nil {
		if v := vault.Existing(w.Baseline.Scan().Repo); v != nil {
			_ = v.Sync() // The snapshot tries again, and reports a failure.
		}
	}
	return disk.Sync(w.Dir)
}

func (w *worker) note(note string) {
	if !slices.Contains(w.result.Notes, note) {
		w.result.Notes = append(w.result.Notes, note)
	}
}
