package preflight

import (
	"context"
	"fmt"

	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/workspace"
	"github.com/belay-run/belay/internal/workspace/obstacle"
)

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
			err = withFix(err, "set one with: git config --global user.name NAME; git config --global user.email EMAIL")
			return Found("identity", level, identity, err)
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
	if lock := obstacle.IndexLock(repo); lock != "" {
		checks = append(checks, func() Finding {
			return Finding{"lock", Warning, obstacle.LockedOut(lock) + "; a run removes it unless a git or an editor may hold it"}
		})
	}
	if settings.Requirement() == config.RequirePushed {
		checks = append(checks, func() Finding { return checkRemote(ctx, h, repo) })
	}
	return checks
}

func checkRemote(ctx context.Context, h *home.Home, repo *git.Repo) Finding {
	branch, owner, err := workspace.CurrentBranch(ctx, h, repo)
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
		return Finding{"remote", Warning, subject + " has no remote, so pushes are not checked; give it one with: git remote add origin URL; git push -u origin " + ref}
	}
	if err == nil {
		if err = repo.CheckPush(ctx, upstream); git.IsUnreachable(err) {
			return Found("remote", Warning, "", fmt.Errorf("the remote %s cannot be reached now (%w); belay's pushes wait for it", git.URL(upstream.Remote).Shown(), err))
		} else if err != nil {
			err = fmt.Errorf("the remote %s takes no push without a prompt (%w)", upstream.Remote, err)
		}
	}
	err = withFix(err, "repair that, or run: belay require-committed committed")
	return Found("remote", Problem, git.URL(upstream.Remote).Shown()+"/"+upstream.RemoteRef.Short()+" takes pushes", err)
}

func withFix(err error, fix string) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w; %s", err, fix)
}

// MayPush returns an [*approval.Refusal] if belay could not push the commits that branch has gained since published.
func MayPush(ctx context.Context, ledger *approval.Ledger, repo *git.Repo, branch git.Ref, published git.OID, settings *config.Config) error {
	tip, err := repo.Resolve(ctx, string(branch))
	if err != nil {
		return err
	}
	commits, err := repo.Commits(ctx, git.Between(published, tip))
	if err != nil {
		return err
	}
	_, err = ledger.Authorize(tip, git.Names(commits), approval.Policy{Gate: settings.Review.Gate(), Origin: approval.ByBelay})
	return err
}
