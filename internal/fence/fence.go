// Package fence says where agents and the project's commands may write on the host, and explains the writes that were refused.
// Package proc enforces that.
package fence

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/statedir"
)

// Gap is a reason for which writes are not confined.
type Gap string

// With OwnSandbox only the agent is outside the fence. With the others there is no fence.
const (
	SwitchedOff Gap = "switched_off"
	// Waived is for one run: by --no-fence, or by a session that has not asked for the fence.
	Waived      Gap = "waived"
	Unavailable Gap = "unavailable"
	OwnSandbox  Gap = "own_sandbox"
)

// State says whether the fence holds. It does unless there is a Gap.
type State struct {
	Gap Gap `json:"gap,omitempty"`
	// Cause explains Unavailable and OwnSandbox.
	Cause string `json:"cause,omitempty"`
	// Sandboxed says that tasks run in a sandbox, and so need no fence.
	Sandboxed bool `json:"sandboxed,omitempty"`
}

// Confines reports whether a task's writes are confined, by the fence or by a sandbox.
func (s State) Confines() bool { return s.Gap == "" || s.Sandboxed }

// Try finds out whether the fence would hold for a run in dir.
func Try(ctx context.Context, dir statedir.Dir, settings *config.Config, waived bool) State {
	gap, cause := findGap(ctx, dir, settings, waived)
	return State{Gap: gap, Cause: cause, Sandboxed: settings.Executor.Isolates()}
}

func findGap(ctx context.Context, dir statedir.Dir, settings *config.Config, waived bool) (gap Gap, cause string) {
	switch {
	case !settings.Fence.Enabled:
		return SwitchedOff, ""
	case waived:
		return Waived, ""
	}
	if err := proc.TryFence(ctx); err != nil {
		return Unavailable, err.Error()
	}
	if _, file := ownSandbox(dir, settings); file != "" {
		return OwnSandbox, file + " switches on the agent's own sandbox, which cannot start inside the fence"
	}
	return "", ""
}

// ownSandbox returns the coder that sandboxes its own shell, if one does, and the settings file that says so.
func ownSandbox(dir statedir.Dir, settings *config.Config) (agent.Provider, string) {
	for _, coder := range settings.Coders() {
		provider := coder.Coder().Provider
		if file := providers.OwnSandbox(provider, proc.Environ(), dir.Root); file != "" {
			return provider, file
		}
	}
	return "", ""
}

// Fence is fixed as a run starts, so that no agent can widen it for a later turn. A nil one confines nothing.
type Fence struct {
	State
	// exempt is the agent that has a sandbox of its own.
	exempt  agent.Provider
	project string
	allow   []string
	always  []string
	remotes []string
}

// New tries the fence for a project. checkout is nil outside a repository, and gitConfig is its settings.
func New(ctx context.Context, dir statedir.Dir, settings *config.Config, checkout *git.Repo, gitConfig git.Config, waived bool) *Fence {
	f := &Fence{State: Try(ctx, dir, settings, waived), project: dir.Root, allow: settings.Fence.Allow}
	// The belay commands that a task may run open the store.
	f.always = []string{dir.Store(), dir.Store() + "-wal", dir.Store() + "-shm"}
	if f.Gap == OwnSandbox {
		f.exempt, _ = ownSandbox(dir, settings)
	}
	if checkout != nil {
		f.project = string(checkout.Top)
		f.remotes = localRemotes(checkout, gitConfig)
		f.always = append(f.always, signingHome(gitConfig)...)
	}
	return f
}

// Open is [New] for a command that is no run, and so has not read git's settings.
func Open(ctx context.Context, dir statedir.Dir, settings *config.Config, checkout *git.Repo) (f *Fence, err error) {
	var gitConfig git.Config
	if checkout != nil {
		gitConfig, err = checkout.Config(ctx)
	}
	return New(ctx, dir, settings, checkout, gitConfig, false), err
}

// Use is one thing that is to run inside the fence.
type Use struct {
	// Dir is where it runs, and Repo is the working tree that holds Dir, if any.
	Dir  string
	Repo *git.Repo
	// Agent is set for an agent's turns, and ReadOnly for those of a reviewer or a planner.
	Agent    agent.Provider
	ReadOnly bool
	// Pushes says that its pushes are not held, so that it may write to a remote on this machine.
	Pushes bool
	// InCopy says that it works in a temporary copy, and may only read Dir.
	InCopy bool
}

// Raise returns a context whose processes run inside the fence, and what watches their output for refused writes.
func (f *Fence) Raise(ctx context.Context, use Use) (context.Context, *Watch) {
	if !f.confines(use) {
		return ctx, &Watch{}
	}
	env := proc.Environ()
	watch := &Watch{dir: use.Dir, home: proc.Resolve(cmp.Or(env.Get("HOME"), "/")), project: f.project, allow: f.allow}
	watch.fence = &proc.Fence{Writable: f.writable(use, env), Watch: watch.stream}
	return proc.WithFence(ctx, watch.fence), watch
}

func (f *Fence) writable(use Use, env proc.Env) []string {
	workspace := []string{use.Dir}
	if use.Repo != nil {
		workspace = append(workspace, string(use.Repo.Top), string(use.Repo.CommonDir))
	}
	if use.InCopy {
		workspace = nil
	}
	writable := slices.Concat(workspace, f.always, temporary(env), caches(env), agentSettings(use.Agent, env), allowed(f.allow, env))
	if use.Pushes {
		writable = append(writable, f.remotes...)
	}
	return writable
}

// Shields reports whether the fence keeps a use from writing to the files of the working tree at top.
func (f *Fence) Shields(use Use, top string) bool {
	return f.confines(use) && !slices.ContainsFunc(f.writable(use, proc.Environ()), func(path string) bool {
		path = proc.Resolve(path)
		isOwn := proc.Within(path, top+"/.git") || strings.Contains(path, "/"+scan.StateDir+"/")
		return proc.Within(top, path) || proc.Within(path, top) && !isOwn
	})
}

func (f *Fence) confines(use Use) bool {
	switch {
	case f == nil:
		return false
	case use.ReadOnly && use.Agent == agent.Codex:
		return false // Codex makes such a turn read-only with a sandbox of its own.
	case f.Gap == OwnSandbox:
		return use.Agent != f.exempt || use.ReadOnly
	}
	return f.Gap == ""
}
