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
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/backends"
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
	Task     *record.Task
	Origin   record.Provenance
	Prompt   string
	// Warnings are those of the provenance.
	Warnings []string

	Agent agent.Config
	// Kind is the sandbox to use. Host stands for the default sandbox: a reproduction never runs on the host.
	Kind      task.Executor
	SkipTests bool
	Timeout   time.Duration

	Masker   transcript.Masker
	Log      *transcript.File
	Progress func(step string)
}

// undecided is an error that explains an inconclusive verdict.
type undecided string

func (u undecided) Error() string { return string(u) }

func undecidedf(format string, args ...any) error { return undecided(fmt.Sprintf(format, args...)) }

// reproduction is a Job in progress, with its result so far.
type reproduction struct {
	Job
	record.Reproduction
	// dir is the temporary directory of this reproduction's slot in the quota.
	dir string
	// scratch is a repository in dir that borrows the project's objects.
	scratch *git.Repo
	// prefix is the project's directory within the repository.
	prefix  string
	sandbox *sandbox.Sandbox
	// start is what the agent is given, original is the first result, and replay is the new one.
	start, original, replay side
	// failure is why the agent did not finish, or "".
	failure string
	// gaveUp is true if the agent declared failure, or asked a question.
	gaveUp bool
	// afterSetup is the agent's clone just after the set-up command.
	afterSetup salvage.Manifest
	// testCache is the copy of the package cache that the tests of both sides use.
	testCache string
	// packagesErr is set if the sandbox kept the agent from a package registry.
	packagesErr error
}

// Run waits for a slot in the quota, and reproduces the task. A failure on the way gives an inconclusive
// verdict, not an error. The error is ctx's cause, or a failure to take or clear the slot.
func Run(ctx context.Context, job Job) (record.Reproduction, error) {
	r := &reproduction{Job: job, Reproduction: record.Reproduction{
		TaskID:         job.Task.ID,
		Title:          job.Task.Title,
		Warnings:       append([]string{}, job.Warnings...),
		Tests:          []record.TestRun{},
		Base:           job.Origin.Base,
		BaseSource:     job.Origin.BaseSource,
		OriginalCommit: job.Origin.Commit,
		Provider:       job.Agent.Provider,
		Model:          job.Agent.Model,
	}}
	slots := job.Settings.Executor.MaxReproductions
	for try := 1; ; try++ {
		err := sandbox.WithSlot(ctx, job.Dir, "reproduce", slots, func(dir string) error {
			r.dir = dir
			r.run(ctx)
			return nil
		})
		if !errors.Is(err, sandbox.ErrNoSlot) || ctx.Err() != nil {
			return r.Reproduction, errors.Join(context.Cause(ctx), err)
		}
		if try == 1 {
			job.Progress(fmt.Sprintf("waiting for another reproduction to end (max_concurrent_reproductions is %d)", slots))
		}
		time.Sleep(slotPoll)
	}
}

// run reaches a verdict within the timeout. Any error makes it an inconclusive one.
func (r *reproduction) run(ctx context.Context) {
	r.StartedAt = time.Now().UTC()
	timedOut := undecidedf("it did not finish within %s; allow more with --timeout", r.Timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, r.Timeout, timedOut)
	defer cancel()
	if err := r.runSteps(ctx); err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		if _, explained := errors.AsType[undecided](err); !explained {
			err = fmt.Errorf("the sandbox could not run: %w", err)
		}
		r.decide(record.Inconclusive, "%v", err)
	}
	r.Reason = r.Masker.Mask(r.Reason)
	r.Diff = r.Masker.Mask(r.Diff)
	r.Seconds = time.Since(r.StartedAt).Round(time.Millisecond).Seconds()
}

// runSteps sets the verdict, and returns an undecided error if that verdict cannot be trusted.
func (r *reproduction) runSteps(ctx context.Context) error {
	for _, step := range []func(context.Context) error{r.readOriginal, r.openSandbox, r.runAgain, r.judge} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if r.Verdict == record.Divergent && r.Origin.Executor == task.Host {
		r.warn("the original ran on the host, with your programs, ignored files and agent settings; " +
			"if the transcript shows one missing, add it to mounts in .belay/sandbox.yaml or to .worktreeinclude")
	}
	switch {
	case r.BaseSource == record.FirstParent:
		return undecidedf("the base is only the commit's first parent, which may hold part of the change; "+
			"from there it would be %s (%s)", r.Verdict, r.Reason)
	case r.Verdict == record.Divergent && r.packagesErr != nil:
		return r.packagesErr
	case r.Verdict == record.Divergent && r.imageMoved():
		return undecidedf("the image %s has moved since the original ran, which may be why %s; "+
			"to use the old one, put into .belay/sandbox.yaml: image: %s", r.Image, r.Reason, r.Origin.ImageID)
	}
	return nil
}

func (r *reproduction) warn(format string, args ...any) {
	r.Reproduction.Warnings = append(r.Reproduction.Warnings, r.Masker.Mask(fmt.Sprintf(format, args...)))
}

// imageMoved reports whether the image has the original's name and another digest.
func (r *reproduction) imageMoved() bool {
	return r.Origin.Image != "" && r.Origin.Image == r.Image && r.Origin.ImageDigest != r.ImageDigest
}

func (r *reproduction) openSandbox(ctx context.Context) (err error) {
	r.Progress("starting the sandbox")
	r.sandbox, err = backends.Ready(ctx, r.Settings, sandbox.Needs{
		Dir:      r.Dir,
		Checkout: r.Checkout,
		Kind:     r.Kind,
		Agent:    r.Agent,
		Commands: []string{r.setup(r.start), r.Settings.Check},
		Caller: sandbox.Caller{Reproduces: true, Joined: r.joined, Waiting: func(why string) error {
			r.Progress("waiting: " + why)
			return nil
		}},
	})
	if err != nil || r.sandbox.Backend.Remote() {
		return err
	}
	r.compareSandbox()
	return nil
}

// joined compares the sandbox once a worker starts the agent. A remote sandbox is not known before that.
func (r *reproduction) joined(j sandbox.Joined, work bool) error {
	if work && !backends.IsRemote(r.Executor) {
		r.Progress("the agent is on the worker " + j.Worker)
		r.compareSandbox()
	}
	return nil
}

// compareSandbox warns of each way in which the sandbox or the agent differs from the original's.
func (r *reproduction) compareSandbox() {
	was := r.Origin
	r.Setting = r.sandbox.Setting()
	r.AgentVersion = r.sandbox.AgentVersion
	r.Model = r.sandbox.Model().Model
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
		original := string(was.Provider) + " " + was.Model + " " + was.Command
		r.warn("this is another agent or model than the original's (%s)", text.Line(original, 200))
	} else if was.AgentVersion != "" && was.AgentVersion != r.AgentVersion {
		r.warn("the agent is %s, and the original's was %s", r.AgentVersion, was.AgentVersion)
	}
}

// FloatingTag is the warning for an image that is not named by its digest.
func FloatingTag(image string) string {
	return "the image " + image + " is named by a tag, which can move, so a difference may be the image's; " +
		"pin a digest in .belay/sandbox.yaml"
}
