package sandbox

import (
	"context"
	"errors"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/text"
)

// Backend starts sandboxes. [Local] starts them on this machine, and the fleet on others.
// Every backend passes the contract suite in package executortest.
type Backend interface {
	// Open prepares s for its policy and its agent, and refuses what cannot be honoured. It starts nothing.
	Open(ctx context.Context, s *Sandbox) error
	// Probe finds what would stop a task in s. Its error names the fix.
	Probe(ctx context.Context, s *Sandbox) error
	// Run starts c's sandbox once for op, and imports what that made. An error means that nothing ran, or is belay's own.
	Run(ctx context.Context, c *Clone, op box.Op, limit time.Duration) (box.Outcome, error)
	// Collect imports c's tree as it is, and runs nothing else.
	Collect(ctx context.Context, c *Clone) error
	// Remote reports whether each start gets a new clone on another machine, where it outlives belay.
	Remote() bool
	// Working reports whether an agent that an earlier belay started for c may still be at work.
	Working(c *Clone) bool
}

// Unavailable is the error of a backend that did not run a job to its end, for a cause that is not the task's.
type Unavailable struct{ Cause error }

func (u Unavailable) Error() string { return u.Cause.Error() }
func (u Unavailable) Unwrap() error { return u.Cause }

// IsUnavailable reports whether err is an [Unavailable].
func IsUnavailable(err error) bool {
	_, is := errors.AsType[Unavailable](err)
	return is
}

// Caller is who starts a sandbox. A remote backend tells it where its jobs are.
type Caller struct {
	// Name is the prefix of the jobs' ids. Without a name, the jobs hold nobody's work.
	Name string
	// Reproduces says that the jobs belong to a reproduction, which must find nothing that others have left.
	Reproduces bool
	// Joined is called for each worker that takes a job up. work is false if the job is a command.
	Joined func(joined Joined, work bool) error
	// Waiting is told why no worker has the job, and Resumed that such a wait is over.
	Waiting func(why string) error
	Resumed func() error
	// Stray gets the work of a job whose result did not count.
	Stray func(snapshot git.OID) error
}

// Joined is what a worker says of itself as it takes a job up.
type Joined struct {
	Worker       string         `json:"worker"`
	Setting      record.Setting `json:"setting"`
	Agent        agent.Config   `json:"agent"`
	AgentVersion string         `json:"agent_version,omitempty"`
	// Again says that another worker had the job before, and Resumed that this one goes on from its checkpoint.
	Again   bool `json:"again,omitempty"`
	Resumed bool `json:"resumed,omitempty"`
}

// Recipe is what another machine needs to open a sandbox like this one.
type Recipe struct {
	Policy   policy.Policy `json:"policy"`
	Agent    agent.Config  `json:"agent"`
	Commands []string      `json:"commands"`
	// Identity is the git config file that names the user, and Registries are the hosts that packages come from.
	Identity   string        `json:"identity"`
	Registries []policy.Host `json:"registries"`
}

// Recipe describes s for another machine. It holds no credential.
func (s *Sandbox) Recipe() Recipe {
	return Recipe{Policy: s.Policy, Agent: s.Agent.Portable(), Commands: s.Commands, Identity: s.request.Files[identityFile], Registries: s.registries}
}

// Joined records the image and agent that a worker reports, and tells the caller.
func (s *Sandbox) Joined(j Joined, work bool) error {
	if work {
		s.Digest, s.ImageID = text.Line(j.Setting.ImageDigest, 200), text.Line(j.Setting.ImageID, 200)
		s.AgentVersion = text.Line(j.AgentVersion, 200)
		s.request.Agent.Model, s.request.Agent.Effort = text.Line(j.Agent.Model, 200), text.Line(j.Agent.Effort, 200)
	}
	if s.Caller.Joined == nil {
		return nil
	}
	return s.Caller.Joined(j, work)
}
