package reproduce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/executor/box"
	"github.com/belay-run/belay/internal/executor/isolated"
	"github.com/belay-run/belay/internal/executor/wire"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
	"github.com/belay-run/belay/internal/work"
)

// clone is a new box at the base, whose tree becomes a side's.
func (r *reproduction) clone(name string, s side, refs []git.Tip, also ...git.OID) *isolated.Clone {
	terms := wire.Terms{Prefix: text.Raw(r.prefix), Base: r.start.Head, MaxFile: r.Settings.Salvage.MaxFile}
	c := r.sandbox.Throwaway(filepath.Join(r.dir, name), isolated.ReproduceCache, terms, box.Load{
		From: r.scratch, Checkout: r.Checkout, Base: r.start.Head, Snapshot: s.snapshot, Branch: r.Origin.Branch,
		Refs: refs, Also: also, LFS: r.scratch.LFS(nil),
	})
	if r.sandbox.OnFleet() != nil {
		// There the next command has a new clone, and finds only what has come back.
		c.Into, c.Arrived = r.scratch, func(context.Context, box.Arrival) error { return nil }
	}
	return c
}

// exec runs a command, and returns the end of what it printed.
func (r *reproduction) exec(ctx context.Context, c *isolated.Clone, what string, command executor.Command) (executor.Exit, string, error) {
	r.Progress(what + ": " + text.Line(command.Line, 200))
	r.Log.Begin(transcript.Heading{Step: transcript.Step(what), Title: command.Line})
	output := &text.TailBuffer{Limit: work.CheckOutput}
	command.TaskID, command.Attempt, command.Timeout = r.Task.ID, max(r.Origin.Attempt, 1), cmp.Or(command.Timeout, r.Settings.CheckTimeout)
	exit, err := c.Exec(ctx, command, io.MultiWriter(r.Log, output))
	if err == nil && c.Broke != "" && exit.TimedOut == 0 {
		err = undecidedf("the sandbox failed during the %s: %s", what, c.Broke)
	}
	return exit, strings.ToValidUTF8(r.Masker.Mask(output.String()), "?"), err
}

// install runs the set-up that a side needs.
func (r *reproduction) install(ctx context.Context, c *isolated.Clone, s side, whose string) error {
	line := r.setup(s)
	if line == "" {
		return nil
	}
	exit, output, err := r.exec(ctx, c, "set-up of "+whose, executor.Command{Line: line, Setup: true, Timeout: r.Settings.Workspace.SetupTimeout})
	if err != nil || exit.Passed() {
		return err
	}
	return r.unobtainable(c, whose, fmt.Sprintf("the set-up (%s) %s: %s", text.Line(line, 200), exit, ending(output)))
}

func (r *reproduction) unobtainable(c *isolated.Clone, whose, why string) error {
	if refusal := c.Refusal(); refusal != nil {
		why += "; " + refusal.Error()
	}
	return undecidedf("the dependencies of %s cannot be had: %s", whose, why)
}

func ending(output string) string { return text.Line(text.Tail(output, 400), 400) }

// refsAtBase are the other names that the original's prompt may use. All are at the base, so that none leads to the answer.
func (r *reproduction) refsAtBase(ctx context.Context) (refs []git.Tip, err error) {
	if target := r.Origin.Target; target != "" {
		refs = append(refs, git.Tip{Ref: git.BranchRef(target), OID: r.start.Head})
	}
	upstream, err := r.Checkout.Upstream(ctx, cmp.Or(r.Origin.Target, r.Origin.Branch))
	if upstream.Tracking.Under(git.Remotes) {
		refs = append(refs, git.Tip{Ref: upstream.Tracking, OID: r.start.Head})
	}
	return refs, err
}

// runAgain gives the agent the original's start and prompt, with hand-backs and check rounds as they come.
func (r *reproduction) runAgain(ctx context.Context) error {
	refs, err := r.refsAtBase(ctx)
	if err != nil {
		return err
	}
	c := r.clone("agent", r.start, refs)
	var last, worked box.Arrival
	c.Into, c.Arrived = r.scratch, func(_ context.Context, a box.Arrival) error {
		last = a
		return nil
	}
	if err := r.installAndPart(ctx, c, r.start, "the base"); err != nil {
		return err
	}
	r.furnished = last.Manifest
	spec := work.Spec{
		TaskID: r.Task.ID, Attempt: max(r.Origin.Attempt, 1), Role: task.Coder, Brief: r.Prompt, Verbatim: true, Grace: r.Settings.ExitGrace,
		Rules: work.Rules{Committed: r.Origin.Committed, Pushed: r.Origin.Pushed},
		// Nothing here has to outlive a kill.
		Saving: work.Saving{Every: r.Timeout, MaxFile: r.Settings.Salvage.MaxFile},
	}
	var result work.Result
	for fixes := 0; fixes == 0 || spec.FollowUp != ""; fixes++ {
		if r.sandbox.OnFleet() == nil {
			r.Progress("the agent is at work")
		}
		if result, err = c.Work(ctx, spec, listener{r.Log, r}); err != nil || ctx.Err() != nil {
			return cmp.Or(err, context.Cause(ctx))
		}
		if worked, spec.So, spec.FollowUp = last, result.So, ""; c.Refusal() != nil {
			r.warn("%v", c.Refusal())
		}
		if r.lackedPackages(c) {
			r.deprived = r.unobtainable(c, "the reproduction", "its agent asked for packages")
		}
		if result.Reason == "" && result.Signal != work.SignalSkipped {
			if spec.FollowUp, err = r.check(ctx, c, result.So.Turns, fixes); err != nil {
				return err
			}
		}
	}
	return r.readReplay(ctx, result, worked.Manifest)
}

// check returns the prompt for a fix round, or "".
func (r *reproduction) check(ctx context.Context, c *isolated.Clone, turn, fixes int) (string, error) {
	if r.Settings.Check == "" {
		return "", nil
	}
	exit, output, err := r.exec(ctx, c, "check", executor.Command{Line: r.Settings.Check, Turn: turn})
	switch {
	case err != nil || exit.Passed():
		return "", err
	case r.lackedPackages(c):
		return "", r.unobtainable(c, "the reproduction", "the check "+exit.String())
	case fixes == work.MaxCheckFixes:
		r.warn("in the reproduction the check %s after %d fix rounds", exit, fixes)
		return "", nil
	}
	return work.CheckFailure{Command: r.Settings.Check, How: exit.String(), Output: output}.Prompt()
}

func (r *reproduction) readReplay(ctx context.Context, result work.Result, m salvage.Manifest) (err error) {
	why := fmt.Sprintf("%s: %s", result.Reason, text.Line(result.Why, 600))
	switch result.Reason {
	case "":
	case task.WriteBackRefused:
		return errors.New(why)
	case task.ProviderUnavailable, task.AgentExited, task.TimedOut, task.Interrupted:
		r.failure = "the agent did not finish (" + strings.TrimSuffix(why, ": ") + ")"
	case task.AgentFailed, task.NeedsInput:
		r.gaveUp = true
		fallthrough
	default:
		r.warn("the reproduction would not have counted as done (%s)", why)
	}
	var own []text.Raw
	if result.Carry != nil {
		own = text.Convert[text.Raw](result.Carry.Paths)
	} else if result.Reason != "" {
		return undecided(cmp.Or(r.failure, why))
	}
	if r.replay, err = r.sideOf(ctx, m, own); err == nil {
		err = r.leaveOutSetup(ctx)
	}
	r.ReplayCommit, r.ReplayTree = m.Head, r.replay.tree
	return err
}

// listener follows the replayed agent.
type listener struct {
	io.Writer
	r *reproduction
}

func (listener) Activity(string)                {}
func (listener) Began(string) error             { return nil }
func (listener) Saved([]salvage.Snapshot) error { return nil }

func (l listener) Prompting(turn int, prompt string) error {
	l.r.Log.Prompt(transcript.Turn, turn, prompt, string(l.r.Agent.Provider))
	return nil
}

func (l listener) TurnEnded(reply agent.Reply) error {
	l.r.Usage, l.r.Model = l.r.Usage.Plus(reply.Usage), cmp.Or(reply.Model, l.r.Model)
	return nil
}

func (l listener) HandingBack(_ task.Reason, why string, _ work.Result) error {
	l.r.Progress("handed back: " + text.Line(why, 200))
	return nil
}
