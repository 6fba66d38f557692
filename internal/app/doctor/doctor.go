// Package doctor tries what a run would need, and runs the check command by hand.
package doctor

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/fence"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/preflight"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox/backends"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
)

// Handler runs this package's commands on one project, for one actor.
type Handler struct{ app.Base }

// Unopened returns the findings for a project that failed to open with cause.
func Unopened(ctx context.Context, cause error) []preflight.Finding {
	version, err := git.Version(ctx)
	return []preflight.Finding{preflight.Found("git", preflight.Problem, version, err), preflight.Found("project", preflight.Problem, "", cause)}
}

// Preflight checks all that a run would need. Whatever is wrong is a finding.
func (h Handler) Preflight(ctx context.Context) (findings []preflight.Finding) {
	findings = append(findings, preflight.Found("store", preflight.Problem, h.Home.Dir.Store(), h.Home.Store.Verify(ctx)))
	settings, err := h.Home.Config(ctx)
	if err == nil {
		err = settings.Team.Ready()
	}
	findings = append(findings, preflight.Found("settings", preflight.Problem, h.Home.Dir.Config(), err))
	if err != nil {
		return findings
	}
	repo, err := h.Home.Dir.Repo(ctx)
	if err != nil {
		return append(findings, preflight.Found("repository", preflight.Problem, "", err))
	}
	coder, level := preflight.CoderOnHost, preflight.Warning
	if settings.Executor.Isolates() {
		coder, level = preflight.CoderInSandbox, preflight.Problem
	}
	findings = append(findings, preflight.Project(ctx, h.Home, repo, settings, coder)...)
	if repo != nil || level == preflight.Problem {
		for _, by := range settings.Coders() {
			if !by.OnFallback() || level == preflight.Problem {
				findings = append(findings, preflight.Isolation(ctx, h.Home.Dir, repo, by, level))
			}
		}
	}
	findings = append(findings, checkFence(fence.Try(ctx, h.Home.Dir, settings, false)))
	if backends.HasRemote(settings) && !backends.IsRemote(settings.Executor.Kind) {
		findings = append(findings, preflight.Remote(ctx, h.Home.Dir, settings, preflight.Warning))
	}
	if settings.Check != "" {
		findings = append(findings, h.tryCheck(ctx, settings, repo))
	}
	weight, err := h.weigh(ctx)
	return append(findings, preflight.Found("saved work", preflight.Warning, weight, err))
}

func checkFence(state fence.State) preflight.Finding {
	finding := preflight.Finding{Name: "fence", Level: preflight.Warning, Detail: state.Cause}
	switch state.Gap {
	case "":
		finding.Level, finding.Detail = preflight.OK, "confines writes on the host"
	case fence.SwitchedOff:
		finding.Detail = "fence.enabled is false, so agents on the host can write anywhere"
	default:
	}
	return finding
}

func (h Handler) weigh(ctx context.Context) (string, error) {
	repos, err := h.Home.Repos(ctx)
	if err != nil {
		return "", err
	}
	var count int
	var bytes int64
	var dirs []string
	for _, repo := range repos {
		v, err := vault.Of(ctx, repo)
		if err != nil {
			return "", err
		}
		refs, refsErr := v.Refs(ctx, salvage.Recovered)
		weight, weighErr := v.Weigh()
		if err := errors.Join(refsErr, weighErr); err != nil {
			return "", err
		}
		count += len(refs)
		bytes += weight.Bytes
		dirs = append(dirs, v.Dir())
	}
	if len(dirs) == 0 {
		return "none, since there is no repository", nil
	}
	return fmt.Sprintf("%s; the vault weighs %s, in %s", text.Count(count, "recovery ref"), humanize.IBytes(uint64(bytes)), text.Paths(dirs, len(dirs))), nil
}
