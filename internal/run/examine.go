package run

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
)

// Level is how much a finding matters.
type Level string

// A run starts despite a Warning, and not with a Problem.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Problem Level = "problem"
)

// Finding is the result of one check. Unless it is OK, its detail names the fix.
type Finding struct {
	Name   string `json:"name"`
	Level  Level  `json:"level"`
	Detail string `json:"detail"`
}

// Found is a finding that is OK with detail, or else of level with err.
func Found(name string, level Level, detail string, err error) Finding {
	if err != nil {
		return Finding{name, level, transcript.Masker{}.Mask(err.Error())}
	}
	return Finding{name, OK, detail}
}

// NoRepository is the finding for a project that is no repository.
func NoRepository() Finding {
	return Finding{"repository", Warning, "this directory is not a git repository, so nothing is checked; make it one with: git init"}
}

// Coder says who is to do the work.
type Coder int

// An agent in a sandbox is left to ExamineIsolation, and a person's session needs no check.
const (
	CoderOnHost Coder = iota
	CoderInSandbox
	CoderInSession
)

// Examine checks, without prompting and without calling a model, what would
// otherwise fail in the middle of the night. repo is nil outside a repository.
func Examine(ctx context.Context, h *home.Home, repo *git.Repo, settings *config.Config, coder Coder) []Finding {
	checks := []func() Finding{
		func() Finding {
			version, err := git.Version(ctx)
			return Found("git", Problem, version, err)
		},
	}
	if coder == CoderOnHost {
		checks = append(checks, func() Finding { return examineAgent(ctx, "agent", settings.Coder()) })
	}
	if review := settings.Review; review.Enabled {
		checks = append(checks, func() Finding {
			if err := strictReviewer(settings); err != nil {
				return Found("reviewer", Problem, "", err)
			}
			finding := examineAgent(ctx, "reviewer", settings.Reviewer())
			if finding.Level != OK {
				finding.Detail = "the reviewer: " + strings.ReplaceAll(finding.Detail, "belay config set command", "belay review gate --command")
				if review.Mode == task.Advisory {
					finding.Level = Warning
				}
			}
			return finding
		})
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
	return findings
}

func examineAgent(ctx context.Context, name string, choice agent.Config) Finding {
	var detail string
	a, err := providers.New(choice)
	if err == nil {
		detail, err = a.Check(ctx)
	}
	return Found(name, Problem, fmt.Sprintf("%s: %s", choice.Provider, detail), err)
}

func gitChecks(ctx context.Context, h *home.Home, repo *git.Repo, settings *config.Config, onHost bool) []func() Finding {
	// An agent that need not commit can still work where it cannot.
	level := Warning
	if settings.Committed {
		level = Problem
	}
	checks := []func() Finding{
		func() Finding { return Found("repository", Problem, string(repo.Top), repo.CheckWritable()) },
		func() Finding {
			identity, err := repo.CheckIdentity(ctx)
			return Found("identity", level, identity, withFix(err, "set one with: git config --global user.name NAME; git config --global user.email EMAIL"))
		},
		func() Finding {
			gitConfig, err := repo.Config(ctx)
			if err != nil || !gitConfig.Bool("commit.gpgsign", false) {
				return Found("signing", level, "commits are not signed", err)
			}
			if err = repo.CheckSigning(ctx); err != nil {
				err = fmt.Errorf("signing a commit fails without a prompt (%w)", err)
			}
			if err == nil && !onHost {
				return Finding{"signing", Warning, "a sandbox has no key, so its commits are not signed; belay's merge commits are"}
			}
			return Found("signing", level, "commits are signed", withFix(err, "unlock the key in its agent, or run: git config commit.gpgsign false"))
		},
	}
	// An editor holds the lock for moments, so it is no reason not to start.
	if lock := indexLock(repo); lock != "" {
		checks = append(checks, func() Finding {
			return Finding{"lock", Warning, lockedOut(lock) + "; if no git is running, remove it with: rm " + text.ShellWord(lock)}
		})
	}
	if settings.Requirement() == config.RequirePushed {
		checks = append(checks, func() Finding { return examineRemote(ctx, h, repo) })
	}
	return checks
}

func examineRemote(ctx context.Context, h *home.Home, repo *git.Repo) Finding {
	branch, owner, err := currentBranch(ctx, h, repo)
	if err != nil {
		return Found("remote", Problem, "", err)
	}
	subject, ref := "HEAD", "HEAD"
	if owner != nil {
		// A task's own branch is never pushed.
		branch = owner.Place.Home()
		subject, ref = branch, text.ShellLine([]string{branch})
	}
	upstream, err := repo.PushTarget(ctx, branch)
	if err == nil && upstream.Remote == "" {
		gitConfig, err := repo.Config(ctx)
		if err != nil {
			return Found("remote", Problem, "", err)
		}
		fix := "git remote add origin URL; git push -u origin " + ref
		if remote := gitConfig.DefaultRemote(branch); remote != "" {
			fix = "git push -u " + remote + " " + ref
		}
		return Finding{"remote", Warning, subject + " has no upstream, so pushes are not checked; give it one with: " + fix}
	}
	if err == nil {
		if err = repo.CheckPush(ctx, upstream); err != nil {
			err = fmt.Errorf("the remote %s takes no push without a prompt (%w)", upstream.Remote, err)
		}
	}
	return Found("remote", Problem, git.URL(upstream.Remote).Shown()+"/"+upstream.RemoteRef.Short()+" takes pushes", withFix(err, "repair that, or run: belay require-committed committed"))
}

func withFix(err error, fix string) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w; %s", err, fix)
}
