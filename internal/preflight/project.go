package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/outage"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/backends"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/workspace"
)

// Coder says who is to do the work.
type Coder int

// An agent in a sandbox is left to [Isolation], and a person's session needs no check.
const (
	CoderOnHost Coder = iota
	CoderInSandbox
	CoderInSession
)

// Project checks git, the agent and the reviewer. repo is nil outside a repository.
func Project(ctx context.Context, h *home.Home, repo *git.Repo, settings *config.Config, coder Coder) []Finding {
	checks := []func() Finding{
		func() Finding {
			version, err := git.Version(ctx)
			return Found("git", Problem, version, err)
		},
	}
	for _, by := range settings.Coders() {
		if coder == CoderOnHost {
			checks = append(checks, func() Finding { return ofCoder(by, Agent(ctx, "agent", by.Coder())) })
		}
	}
	for _, by := range settings.Review.Everyone() {
		if settings.Review.Enabled {
			checks = append(checks, func() Finding { return reviewer(ctx, settings, by) })
		}
	}
	if repo == nil {
		checks = append(checks, NoRepository)
	} else {
		checks = append(checks, gitChecks(ctx, h, repo, settings, coder != CoderInSandbox)...)
	}
	findings := make([]Finding, len(checks))
	var running sync.WaitGroup
	for i, check := range checks {
		running.Go(func() { findings[i] = check() })
	}
	running.Wait()
	waitsForCoder := func(by config.Reviewer) bool {
		return outage.Agent(settings.AgentOf(by)) == outage.Agent(settings.Coder())
	}
	if len(settings.Coders()) > 1 && settings.Review.Enabled && slices.ContainsFunc(settings.Review.Everyone(), waitsForCoder) {
		findings = append(findings, Finding{"fallback", Warning,
			"the project's agent also reviews, so the fallback's work waits for it; name another reviewer with: belay review gate --provider P"})
	}
	return append(findings, strayKeys(settings, coder)...)
}

// ofCoder says so in a finding about the fallback.
func ofCoder(settings *config.Config, finding Finding) Finding {
	if !settings.OnFallback() {
		return finding
	}
	finding.Name = strings.TrimSuffix("fallback "+finding.Name, " agent")
	if finding.Level != OK {
		finding.Detail = "the fallback: " + strings.NewReplacer(
			"config set command", "config set fallback.command", "config set model", "config set fallback.model",
			"belay sandbox image", "belay sandbox image --from YOUR-IMAGE --provider "+string(settings.Coder().Provider),
		).Replace(finding.Detail)
	}
	return finding
}

// strayKeys warns of each key in the environment that overrides a subscription.
func strayKeys(settings *config.Config, coder Coder) (findings []Finding) {
	var agents []agent.Config
	for _, by := range settings.Coders() {
		if coder != CoderInSession {
			agents = append(agents, by.Coder())
		}
	}
	for _, by := range settings.Review.Everyone() {
		if settings.Review.Enabled {
			agents = append(agents, settings.AgentOf(by))
		}
	}
	for _, by := range agents {
		finding := Finding{"billing", Warning, providers.PayerOf(by, proc.Environ()).Overridden}
		if finding.Detail != "" && !slices.Contains(findings, finding) {
			findings = append(findings, finding)
		}
	}
	return findings
}

// Agent checks that an agent can be started. name is that of the finding.
func Agent(ctx context.Context, name string, choice agent.Config) Finding {
	a, err := providers.New(choice)
	if err != nil {
		return Found(name, Problem, "", err)
	}
	var detail string
	// An old version may be why the other check fails, so it comes first.
	err = git.Together(func() error {
		version, _ := providers.Version(ctx, choice, proc.Environ()) // The other check says why a CLI does not start.
		return providers.CheckVersion(choice.Provider, version)
	}, func() (err error) {
		detail, err = a.Check(ctx)
		return err
	})
	return Found(name, Problem, fmt.Sprintf("%s: %s", choice.Provider, detail), err)
}

func reviewer(ctx context.Context, settings *config.Config, by config.Reviewer) Finding {
	name := strings.TrimSpace("reviewer " + by.Name)
	if err := strictReviewer(settings); err != nil {
		return Found(name, Problem, "", err)
	}
	finding := Agent(ctx, name, settings.AgentOf(by))
	if finding.Level != OK {
		finding.Detail = "the " + name + ": " + strings.ReplaceAll(finding.Detail, "belay config set command", "belay review gate --command")
		if settings.Review.Mode == task.Advisory {
			finding.Level = Warning
		}
	}
	return finding
}

func strictReviewer(settings *config.Config) error {
	for _, reviewer := range settings.Review.Everyone() {
		if by := settings.AgentOf(reviewer).Provider; settings.Review.Enabled && !settings.Executor.AllowHost && providers.UsesProgram(by) {
			return fault.Usage.Errorf("executor.allow_host is false, and the reviewer (%s) would run on the host; "+
				"review through an API with: belay review gate --provider %s", by, agent.Anthropic)
		}
	}
	return nil
}

// Isolation starts an empty sandbox of a kind, where Host stands for the usual one.
func Isolation(ctx context.Context, dir statedir.Dir, repo *git.Repo, settings *config.Config, level Level) Finding {
	return ofCoder(settings, isolation(ctx, dir, repo, settings, level))
}

func isolation(ctx context.Context, dir statedir.Dir, repo *git.Repo, settings *config.Config, level Level) Finding {
	s, err := backends.Ready(ctx, settings, workspace.SandboxNeeds(dir, repo, settings.Executor.Kind, settings))
	if err != nil {
		if level == Warning {
			err = fmt.Errorf("sandboxes and belay task reproduce will not work: %w", err)
		}
		return Found("isolation", level, "", err)
	}
	if err := s.PreflightClone(ctx, sandbox.Setup(settings.Workspace.Setup, sandbox.In(dir.Root))); err != nil {
		return Found("isolation", level, "", err)
	}
	if s.Backend.Remote() {
		return Remote(ctx, dir, settings, level)
	}
	detail := fmt.Sprintf("the %s executor works", s.Kind)
	if with := cmp.Or(s.Policy.Image, s.AgentVersion); with != "" {
		detail += ", with " + with
	}
	return Found("isolation", level, detail, nil)
}

// Remote tries the remote backend, and names its workers.
func Remote(ctx context.Context, dir statedir.Dir, settings *config.Config, level Level) Finding {
	detail, err := backends.CheckRemote(ctx, dir, settings)
	if errors.Is(err, backends.ErrNoWorker) {
		return Finding{task.Fleet.String(), Warning, detail}
	}
	return Found(task.Fleet.String(), level, detail, err)
}
