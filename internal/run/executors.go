package run

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/backends"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/task"
)

// placeRun settles where new tasks run: by the flag, else by the settings.
func (r *runner) placeRun(settings *config.Config) error {
	if !r.ExecutorGiven {
		r.Executor = settings.Executor.Kind
	}
	if r.Executor == task.Host && !r.ExecutorGiven && !settings.Executor.AllowHost {
		p, err := policy.Load(r.Dir.Sandbox())
		if r.Executor = sandbox.Usual(p); err != nil {
			return err
		}
	}
	if r.Executor != task.Host && !r.Reopen {
		if r.Isolation == task.OwnBranch || r.Isolation == task.SharedTree {
			return fault.Usage.Errorf("the %s executor works in a clone, never in this directory; leave out --git and --shared-tree, or add --executor host", r.Executor)
		}
		r.Isolation = task.OwnWorktree
	}
	return r.checkStrict(settings)
}

// checkStrict refuses what would run on the host, where that is not allowed.
func (r *runner) checkStrict(settings *config.Config) error {
	if r.Executor == task.Host && !settings.Executor.AllowHost {
		return fault.Usage.Errorf("executor.allow_host is false, so nothing runs on the host; use --executor sandbox, container or fleet")
	}
	return strictReviewer(settings)
}

func strictReviewer(settings *config.Config) error {
	if by := settings.Reviewer().Provider; settings.Review.Enabled && !settings.Executor.AllowHost && providers.UsesProgram(by) {
		return fault.Usage.Errorf("executor.allow_host is false, and the reviewer (%s) would run on the host; review through an API with: belay review gate --provider %s", by, agent.Anthropic)
	}
	return nil
}

func sandboxNeeds(dir statedir.Dir, repo *git.Repo, kind task.Executor, settings *config.Config) sandbox.Needs {
	return sandbox.Needs{
		Dir: dir, Checkout: repo, Kind: kind, Agent: settings.Coder(),
		Commands: []string{sandbox.Setup(settings.Workspace.Setup, sandbox.In(dir.Root)), settings.Check},
	}
}

// ExamineIsolation starts an empty sandbox of a kind, where Host stands for the usual one.
func ExamineIsolation(ctx context.Context, dir statedir.Dir, repo *git.Repo, kind task.Executor, settings *config.Config, level Level) Finding {
	s, err := backends.Ready(ctx, settings, sandboxNeeds(dir, repo, kind, settings))
	if err != nil {
		if level == Warning {
			err = fmt.Errorf("sandboxes and belay task reproduce will not work: %w", err)
		}
		return Found("isolation", level, "", err)
	}
	if err := s.ForeseeClone(ctx, sandbox.Setup(settings.Workspace.Setup, sandbox.In(dir.Root))); err != nil {
		return Found("isolation", level, "", err)
	}
	if kind == task.Fleet {
		return ExamineFleet(ctx, dir, settings, level)
	}
	return Found("isolation", level, strings.TrimSuffix(fmt.Sprintf("the %s executor works, with %s", s.Kind, cmp.Or(s.Policy.Image, s.AgentVersion)), ", with "), nil)
}

// examineSandbox leaves the project's own programs to each task, whose branch need not be HEAD.
func (r *runner) examineSandbox(ctx context.Context, settings *config.Config) Finding {
	_, err := backends.Ready(ctx, settings, sandboxNeeds(r.Dir, r.checkout, r.Executor, settings))
	if err == nil && r.Executor == task.Fleet {
		return ExamineFleet(ctx, r.Dir, settings, Problem)
	}
	return Found("isolation", Problem, "", err)
}
