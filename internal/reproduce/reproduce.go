// Package reproduce runs a done task again in a sandbox, and compares the two
// results by tree and by tests. It only reads the project's repository: every
// object that it makes is in a scratch one.
package reproduce

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/executor/isolated"
	"github.com/belay-run/belay/internal/fleet"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
)

// slotPoll is how often a reproduction that waits for the quota looks again.
const slotPoll = 250 * time.Millisecond

// Job is one reproduction.
type Job struct {
	Dir      statedir.Dir
	Checkout *git.Repo
	Settings *config.Config
	Task     *task.Task
	Origin   task.Provenance
	Prompt   string
	// Warnings are those of the provenance.
	Warnings []string

	Agent agent.Config
	// Kind is Host for the usual one. It is never the host.
	Kind      task.Executor
	SkipTests bool
	Timeout   time.Duration

	Masker   transcript.Masker
	Log      *transcript.File
	Progress func(step string)
}

// undecided is why no verdict can be reached.
type undecided string

func (u undecided) Error() string { return string(u) }

func undecidedf(format string, args ...any) error { return undecided(fmt.Sprintf(format, args...)) }

type reproduction struct {
	Job
	task.Reproduction
	// dir is the slot, and scratch a repository in it that reads the project's objects.
	dir     string
	scratch *git.Repo
	prefix  string
	sandbox *isolated.Sandbox
	// start is the tree that the agent gets.
	start, original, replay side
	// failure is set if the replayed agent did not finish.
	failure string
	// gaveUp says that it declared failure, or asked a question.
	gaveUp bool
	// furnished is the tree after the base's set-up, and testCache what the tests of both sides have for a cache.
	furnished salvage.Manifest
	testCache string
	// deprived is set if it asked a registry in vain.
	deprived error
}

// Run waits for a place in the quota, and reaches a verdict. Whatever goes wrong
// is an inconclusive one; the error is ctx's cause, or that the slot could not be had or cleared.
func Run(ctx context.Context, job Job) (task.Reproduction, error) {
	r := &reproduction{Job: job, Reproduction: task.Reproduction{
		TaskID: job.Task.ID, Title: job.Task.Title, Warnings: append([]string{}, job.Warnings...), Tests: []task.TestRun{},
		Base: job.Origin.Base, BaseSource: job.Origin.BaseSource, OriginalCommit: job.Origin.Commit,
		Provider: job.Agent.Provider, Model: job.Agent.Model,
	}}
	for waited := false; ; waited = true {
		err := isolated.WithSlot(ctx, job.Dir, "reproduce", job.Settings.Executor.MaxReproductions, func(dir string) error {
			r.dir = dir
			r.conclude(ctx)
			return nil
		})
		if !errors.Is(err, isolated.ErrNoSlot) || ctx.Err() != nil {
			return r.Reproduction, errors.Join(context.Cause(ctx), err)
		}
		if !waited {
			job.Progress(fmt.Sprintf("waiting for another reproduction to end (max_concurrent_reproductions is %d)", job.Settings.Executor.MaxReproductions))
		}
		time.Sleep(slotPoll)
	}
}

func (r *reproduction) conclude(ctx context.Context) {
	r.StartedAt = time.Now().UTC()
	ctx, cancel := context.WithTimeoutCause(ctx, r.Timeout, undecidedf("it did not finish within %s; allow more with --timeout", r.Timeout))
	defer cancel()
	err := r.reach(ctx)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if _, explained := errors.AsType[undecided](err); err != nil && !explained {
		err = fmt.Errorf("the sandbox could not run: %w", err)
	}
	if err != nil {
		r.Verdict, r.Reason = task.Inconclusive, err.Error()
	}
	r.Reason, r.Diff, r.Seconds = r.Masker.Mask(r.Reason), r.Masker.Mask(r.Diff), time.Since(r.StartedAt).Round(time.Millisecond).Seconds()
}

func (r *reproduction) reach(ctx context.Context) error {
	for _, step := range []func(context.Context) error{r.readOriginal, r.openSandbox, r.runAgain, r.judge} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if r.Verdict == task.Divergent && r.Origin.Executor == task.Host {
		r.warn("the original ran on the host, with your programs, ignored files and agent settings; if the transcript shows one missing, add it to mounts in .belay/sandbox.yaml or to .worktreeinclude")
	}
	switch {
	case r.BaseSource == task.FirstParent:
		return undecidedf("the base is only the commit's first parent, which may hold part of the change; from there it would be %s (%s)", r.Verdict, r.Reason)
	case r.Verdict == task.Divergent && r.deprived != nil:
		return r.deprived
	case r.Verdict == task.Divergent && r.imageMoved():
		return undecidedf("the image %s has moved since the original ran, which may be why %s; to use the old one, put into .belay/sandbox.yaml: image: %s", r.Image, r.Reason, r.Origin.ImageID)
	}
	return nil
}

func (r *reproduction) warn(format string, args ...any) {
	r.Reproduction.Warnings = append(r.Reproduction.Warnings, r.Masker.Mask(fmt.Sprintf(format, args...)))
}

func (r *reproduction) imageMoved() bool {
	return r.Origin.Image != "" && r.Origin.Image == r.Image && r.Origin.ImageDigest != r.ImageDigest
}

func (r *reproduction) openSandbox(ctx context.Context) (err error) {
	r.Progress("starting the sandbox")
	r.sandbox, err = isolated.Ready(ctx, isolated.Needs{
		Dir: r.Dir, Checkout: r.Checkout, Kind: r.Kind, Agent: r.Agent, Commands: []string{r.setup(r.start), r.Settings.Check}, Fleet: r.Settings.Fleet,
		Caller: fleet.Caller{Reproduces: true, Joined: r.joined, Waiting: func(why string) error {
			r.Progress("waiting: " + why)
			return nil
		}},
	})
	if err != nil {
		return err
	} else if client := r.sandbox.OnFleet(); client != nil {
		_, err = client.Workers(ctx)
		return err
	}
	r.compareSandbox()
	return nil
}

// joined learns of the sandbox from the first worker that runs the agent.
func (r *reproduction) joined(j fleet.Joined, work bool) error {
	if work && r.Executor != task.Fleet {
		r.Progress("the agent is on the worker " + j.Worker)
		r.compareSandbox()
	}
	return nil
}

// compareSandbox warns of each way in which it is not the original's.
func (r *reproduction) compareSandbox() {
	was := r.Origin
	r.Setting, r.AgentVersion, r.Model = r.sandbox.Setting(), r.sandbox.AgentVersion, r.sandbox.Model().Model
	switch {
	case r.imageMoved():
		r.warn("the image %s stood for %s in the original and stands for %s now", r.Image, was.ImageDigest, r.ImageDigest)
	case was.Executor != task.Host && was.SpecHash != r.SpecHash:
		r.warn(".belay/sandbox.yaml has changed since the original ran")
	case was.Executor != task.Host && was.Executor != r.Executor:
		r.warn("the original ran on the %s executor, and this on the %s", was.Executor, r.Executor)
	}
	if r.Floating() && !was.Floating() {
		r.warn("%s", FloatingTag(r.Image))
	}
	if was.Provider != r.Agent.Provider || was.Model != r.Agent.Model || was.Command != r.Agent.Command {
		r.warn("this is another agent or model than the original's (%s)", text.Line(string(was.Provider)+" "+was.Model+" "+was.Command, 200))
	} else if was.AgentVersion != "" && was.AgentVersion != r.AgentVersion {
		r.warn("the agent is %s, and the original's was %s", r.AgentVersion, was.AgentVersion)
	}
}

// FloatingTag is the warning for an image that is not named by its digest.
func FloatingTag(image string) string {
	return "the image " + image + " is named by a tag, which can move, so a difference may be the image's; pin a digest in .belay/sandbox.yaml"
}
