// Package sandbox runs WORK and EXEC in isolation, on a private clone, through a [Backend]. What
// comes back is checked, and then imported into a repository that no sandbox can write.
package sandbox

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/sandbox/bwrap"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/userdir"
	"github.com/belay-run/belay/internal/worktree"
)

// Needs says what a sandbox is for.
type Needs struct {
	Dir      statedir.Dir
	Checkout *git.Repo
	// Kind is Host to let the policy choose.
	Kind task.Executor
	// Agent has no provider where only commands will run.
	Agent    agent.Config
	Commands []string
	// TeamPolicy holds where the project has no sandbox.yaml.
	TeamPolicy string
	// Backend starts the sandbox. It is [Local] unless given.
	Backend Backend
	Caller  Caller
	// Given is set on a worker, whose Dir and Checkout are its cache.
	Given *Recipe
}

// Sandbox is an engine with a project's policy.
type Sandbox struct {
	Needs
	Policy policy.Policy
	// Digest and ImageID are those of the image, if there is one.
	Digest, ImageID string
	// AgentVersion is known after Probe.
	AgentVersion string

	engine  box.Engine
	gateway agent.Gateway
	mounts  []policy.Mount
	// request has the fields that are the same for every start.
	request    wire.Request
	registries []policy.Host
	// unresolved are the programs that Probe did not find, and that the clone's virtual environment may have.
	unresolved []string
}

// Open reads the policy, and refuses what cannot be honoured. It starts nothing.
func Open(ctx context.Context, needs Needs) (s *Sandbox, err error) {
	if needs.Checkout == nil {
		return nil, fault.Usage.Errorf("a sandbox works on a clone, so it needs a git repository; make this one with: git init")
	}
	s = &Sandbox{Needs: needs, request: wire.Request{Format: wire.Format, Files: map[string]string{}}}
	if needs.Given != nil {
		s.Policy = needs.Given.Policy
	} else if s.Policy, err = policy.LoadOr(needs.Dir.Sandbox(), needs.TeamPolicy); err != nil {
		return nil, err
	}
	if s.Kind == task.Host {
		s.Kind = DefaultKind(s.Policy)
	}
	if s.Backend == nil {
		s.Backend = Local{}
	}
	return s, s.Backend.Open(ctx, s)
}

// OpenRemote is the part of [Backend.Open] that a remote backend can do on this machine.
func (s *Sandbox) OpenRemote(ctx context.Context) error {
	s.registries, _ = registries(s.Dir.Root)
	s.request.Agent = s.Agent.Portable()
	if err := s.checkMounts(s.hidden()); err != nil {
		return err
	}
	return s.setGitIdentity(ctx)
}

// hidden names the directories of this machine that a sandbox must not see.
func (s *Sandbox) hidden() bwrap.Hidden {
	home, _ := filepath.EvalSymlinks(os.Getenv("HOME")) // One that does not exist has nothing to hide.
	private := []string{string(s.Checkout.Top), string(s.Checkout.CommonDir), s.Dir.Family()}
	if state, err := userdir.Path(); err == nil {
		private = append(private, state) // The vaults have the user's ignored files.
	}
	return bwrap.Hidden{Home: cmp.Or(home, "/nonexistent"), Private: private}
}

// DefaultKind returns the isolating executor to use when none is named.
func DefaultKind(p policy.Policy) task.Executor {
	if p.Image != "" || runtime.GOOS != "linux" {
		return task.Container
	}
	return task.Sandbox
}

// Ready is Open and Probe.
func Ready(ctx context.Context, needs Needs) (*Sandbox, error) {
	s, err := Open(ctx, needs)
	if err != nil {
		return nil, err
	}
	return s, s.Backend.Probe(ctx, s)
}

// Setup returns the configured set-up command or, since a sandbox lacks what the user has
// installed, the one that the project's files call for.
func Setup(configured string, has func(name string) bool) string {
	proposed := worktree.SetupFor(has)
	if has("package.json") && !slices.ContainsFunc([]string{"package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock"}, has) {
		proposed = strings.TrimSuffix("npm install --no-package-lock && "+proposed, " && ")
	}
	return cmp.Or(configured, proposed)
}

// In returns a function that reports whether dir has a file, for Setup.
func In(dir string) func(name string) bool {
	return func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	}
}

// checkMounts resolves the policy's mounts, and refuses those that would break the isolation.
func (s *Sandbox) checkMounts(hidden bwrap.Hidden) error {
	for _, m := range s.Policy.Mounts {
		source, err := filepath.EvalSymlinks(m.Source)
		if err != nil && s.Backend.Remote() {
			continue // The workers may have it.
		}
		holds := func(dir string) bool { return policy.Within(dir, source) }
		inside := func(dir string) bool { return policy.Within(source, dir) }
		var why string
		switch {
		case err != nil:
			why = "it does not exist"
		case holds(hidden.Home):
			why = "that would show your whole home"
		case slices.ContainsFunc(hidden.Private, holds), inside(string(s.Checkout.CommonDir)), inside(statedir.Dir{Root: s.Dir.Family()}.Path()):
			why = "the project, its git directory and .belay/ stay outside"
		case m.Writable && slices.ContainsFunc(hidden.Private, inside):
			why = "nothing in the project can be writable"
		case wire.Reserved(m.Target) && !besideClone(m.Target):
			why = m.Target + " is the sandbox's own"
		default:
			s.mounts = append(s.mounts, policy.Mount{Source: source, Target: m.Target, Writable: m.Writable})
			continue
		}
		return fault.Usage.Errorf("%s cannot be mounted: %s; correct the mounts in %s", m.Source, why, policy.File)
	}
	return nil
}

// besideClone reports whether a path inside is in a sibling directory of the clone that belay does not use.
func besideClone(path string) bool {
	own := []string{wire.Work, wire.Home, wire.State, wire.Cache, wire.Inbound, filepath.Dir(wire.Binary), certificatesDir}
	return path != wire.Root && policy.Within(path, wire.Root) && !slices.ContainsFunc(own, func(dir string) bool { return policy.Within(path, dir) })
}

// Setting is where a task ran, for its provenance.
func (s *Sandbox) Setting() record.Setting {
	return record.Setting{Executor: s.Kind, Image: s.Policy.Image, ImageDigest: s.Digest, ImageID: s.ImageID, SpecHash: s.Policy.Hash()}
}

// Model returns the agent's config as it applies inside, where the user's own agent settings fill in what belay's leave open.
func (s *Sandbox) Model() agent.Config { return s.request.Agent }
