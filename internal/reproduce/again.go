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
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
	"github.com/belay-run/belay/internal/work"
)

// clone returns a new sandboxed clone that starts at the base and is given the snapshot of s.
func (r *reproduction) clone(name string, s side, refs []git.Tip, also ...git.OID) *sandbox.Clone {
	terms := wire.Terms{Prefix: text.Raw(r.prefix), Base: r.start.Head, MaxFile: r.Settings.Salvage.MaxFile}
	c := r.sandbox.Throwaway(filepath.Join(r.dir, name), sandbox.ReproduceCache, terms, box.Load{
		From:     r.scratch,
		Checkout: r.Checkout,
		Base:     r.start.Head,
		Snapshot: s.snapshot,
		Branch:   r.Origin.Branch,
		Refs:     refs,
		Also:     also,
		LFS:      r.scratch.LFS(nil),
	})
	if r.sandbox.Backend.Remote() {
		// On a remote backend each command gets a new clone, which has only what was imported from the one before.
		c.Into = r.scratch
		c.OnOutput = func(context.Context, box.CheckedOutput) error { return nil }
	}
	return c
}

// exec runs a command in c, and returns the end of what it printed. what names the command in messages.
func (r *reproduction) exec(ctx context.Context, c *sandbox.Clone, what string, command executor.Command) (executor.Exit, string, error) {
	r.Progress(what + ": " + text.Line(command.Line, 200))
	r.Log.Begin(transcript.Heading{Step: transcript.Step(what), Title: command.Line})
	output := &text.TailBuffer{Limit: work.CheckOutput}
	command.TaskID = r.Task.ID
	command.Attempt = max(r.Origin.Attempt, 1)
	command.Timeout = cmp.Or(command.Timeout, r.Settings.CheckTimeout)
	exit, err := c.Exec(ctx, command, io.MultiWriter(r.Log, output))
	if err == nil && c.Failure != "" && exit.TimedOut == 0 {
		err = undecidedf("the sandbox failed during the %s: %s", what, c.Failure)
	}
	return exit, strings.ToValidUTF8(r.Masker.Mask(output.String()), "?"), err
}

// install runs the set-up command that s needs. whose names s in messages.
func (r *reproduction) install(ctx context.Context, c *sandbox.Clone, s side, whose string) error {
	line := r.setup(s)
	if line == "" {
		return nil
	}
	command := executor.Command{Line: line, Setup: true, Timeout: r.Settings.Workspace.SetupTimeout}
	exit, output, err := r.exec(ctx, c, "set-up of "+whose, command)
	if err != nil || exit.Passed() {
		return err
	}
	return r.missingDependencies(c, whose, fmt.Sprintf("the set-up (%s) %s: %s", text.Line(line, 200), exit, outputTail(output)))
}

// missingDependencies is the inconclusive result for a side whose dependencies could not be installed.
func (r *reproduction) missingDependencies(c *sandbox.Clone, whose, why string) error {
	if refusal := c.Refusal(); refusal != nil {
		why += "; " + refusal.Error()
	}
	return undecidedf("the dependencies of %s cannot be had: %s", whose, why)
}

// outputTail returns the end of a command's output as one line.
func outputTail(output string) string { return text.Line(text.Tail(output, 400), 400) }

// refsAtBase returns the other refs that the original's prompt may name.
// All point at the base, so that none leads the agent to the original's result.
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

// runAgain gives the agent the original's starting tree and prompt, with the usual hand-backs and fix rounds.
func (r *reproduction) runAgain(ctx context.Context) error {
	refs, err := r.refsAtBase(ctx)
	if err != nil {
		return err
	}
	c := r.clone("agent", r.start, refs)
	// latest is the clone's most recent snapshot, whichever command made it.
	var latest salvage.Manifest
	c.Into = r.scratch
	c.OnOutput = func(_ context.Context, a box.CheckedOutput) error {
		latest = a.Manifest
		return nil
	}
	if err := r.installAndCopyCache(ctx, c, r.start, "the base"); err != nil {
		return err
	}
	r.afterSetup = latest
	spec := work.Spec{
		TaskID:   r.Task.ID,
		Attempt:  max(r.Origin.Attempt, 1),
		Role:     task.Coder,
		Brief:    r.Prompt,
		Verbatim: true,
		Grace:    r.Settings.ExitGrace,
		Rules:    work.Rules{Committed: r.Origin.Committed, Pushed: r.Origin.Pushed},
		// No checkpoint comes due before the timeout: a reproduction that is killed is not resumed.
		Saving: work.Saving{Every: r.Timeout, MaxFile: r.Settings.Salvage.MaxFile},
	}
	messages := r.Origin.Told
	for fixes := 0; ; {
		result, err := r.runAgent(ctx, c, spec, messages)
		if err != nil {
			return err
		}
		// What the check command writes next is not part of the agent's result.
		afterAgent := latest
		spec.So, spec.FollowUp = result.So, ""
		interrupts := len(messages) > 0 && messages[0].After > 0
		if result.Reason == "" && result.Signal != task.SignalSkipped && !interrupts {
			if spec.FollowUp, err = r.check(ctx, c, result.So.Turns, fixes); err != nil {
				return err
			}
		}
		switch {
		case spec.FollowUp != "":
			fixes++
		case len(messages) == 0 || result.Reason == task.ProviderUnavailable || result.Reason == task.WriteBackRefused:
			return r.readReplay(ctx, result, afterAgent)
		default:
			if err := r.tell(&spec, messages[0], result.Reason == task.Interrupted); err != nil {
				return err
			}
			messages, fixes = messages[1:], 0
		}
	}
}

// runAgent runs WORK once, until the next of messages is due, and notes the hosts that the sandbox kept the agent from.
func (r *reproduction) runAgent(ctx context.Context, c *sandbox.Clone, spec work.Spec, messages []record.Told) (work.Result, error) {
	if !r.sandbox.Backend.Remote() {
		r.Progress("the agent is at work")
	}
	turn, prompted, release := r.untilDue(ctx, messages)
	defer release()
	result, err := c.Work(turn, spec, listener{r.Log, r, prompted})
	if err != nil {
		return result, err
	}
	if ctx.Err() != nil {
		return result, context.Cause(ctx)
	}
	if refusal := c.Refusal(); refusal != nil {
		r.warn("%v", refusal)
	}
	if r.lackedPackages(c) {
		r.packagesErr = r.missingDependencies(c, "the reproduction", "its agent asked for packages")
	}
	return result, nil
}

// check runs the check command, and returns the prompt for a fix round, or "" if there is to be none.
func (r *reproduction) check(ctx context.Context, c *sandbox.Clone, turn, fixes int) (string, error) {
	if r.Settings.Check == "" {
		return "", nil
	}
	exit, output, err := r.exec(ctx, c, "check", executor.Command{Line: r.Settings.Check, Turn: turn})
	switch {
	case err != nil || exit.Passed():
		return "", err
	case r.lackedPackages(c):
		return "", r.missingDependencies(c, "the reproduction", "the check "+exit.String())
	case fixes == work.MaxCheckFixes:
		r.warn("in the reproduction the check %s after %d fix rounds", exit, fixes)
		return "", nil
	}
	return work.CheckFailure{Command: r.Settings.Check, How: exit.String(), Output: output}.Prompt()
}

// readReplay records how the agent ended, and sets r.replay from its snapshot m.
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
	r.ReplayCommit = m.Head
	r.replay, err = r.sideOf(ctx, m, own)
	if err != nil {
		return err
	}
	err = r.leaveOutSetup(ctx)
	r.ReplayTree = r.replay.tree
	return err
}

// listener logs the agent's output, adds up its usage and reports its hand-backs.
type listener struct {
	io.Writer
	r        *reproduction
	prompted func()
}

func (listener) Activity(string)                {}
func (listener) Began(string) error             { return nil }
func (listener) Saved([]salvage.Snapshot) error { return nil }

func (l listener) Prompting(turn int, prompt string) error {
	l.prompted()
	l.r.Log.Prompt(transcript.Turn, turn, prompt, string(l.r.Agent.Provider))
	return nil
}

func (l listener) TurnEnded(reply agent.Reply) error {
	l.r.Usage = l.r.Usage.Plus(reply.Usage)
	l.r.Model = cmp.Or(reply.Model, l.r.Model)
	return nil
}

func (l listener) HandingBack(_ task.Reason, why string, _ work.Result) error {
	l.r.Progress("handed back: " + text.Line(why, 200))
	return nil
}
