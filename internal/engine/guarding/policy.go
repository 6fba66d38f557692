package guarding

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/gate/guard"
	"github.com/belay-run/belay/internal/gate/guard/secret"
	"github.com/belay-run/belay/internal/gate/guard/suite"
	"github.com/belay-run/belay/internal/gate/hold"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// maxAllowList is the size of the largest file that tells the secret scanner what to let through.
const maxAllowList = 4 << 20

// policyOf gathers what the guards go by. The attempt must have its baseline, and its agent must not have started.
func policyOf(ctx context.Context, a *attempt.Attempt) (p *guard.Policy, err error) {
	p = settingsOf(a)
	if p.Stopped, p.Excused, err = a.Run.Approvals.Stops(a.Task.ID); err != nil || a.Repo == nil {
		return p, err
	}
	if err := addStart(ctx, a, p); err != nil {
		return nil, err
	}
	if p.Secrets.Config, err = readAllowList(ctx, a, p.Own, secret.ConfigFiles); err != nil {
		return nil, err
	}
	if p.Secrets.Ignore, err = readAllowList(ctx, a, p.Own, secret.IgnoreFiles); err != nil || !p.Runs(task.Secret) {
		return p, err
	}
	if err := p.Secrets.Check(); err != nil {
		return nil, fault.Usage.Errorf("%w; correct that file, then run again", err)
	}
	return p, nil
}

func settingsOf(a *attempt.Attempt) *guard.Policy {
	settings := a.Settings.Guards
	return &guard.Policy{
		Off: settings.Off, Allowed: a.Task.Allowed, Repo: a.Repo, Protected: settings.Protected, Base: a.Base(),
		Suite: suite.Conventions{Check: a.Settings.Check, Prefix: a.Prefix(), More: settings.Tests},
	}
}

func addBaseline(a *attempt.Attempt, p *guard.Policy) {
	if baseline := a.Row.Baseline; baseline != nil {
		p.Reflog, p.Private = baseline.Reflog(), slices.DeleteFunc(slices.Clone(baseline.Scan().Rules.Ignored), a.Ignored.Covers)
		// Git no longer ignores what an earlier attempt has committed.
		p.Private = scan.NewIgnored(slices.Concat(p.Private, a.Private))
	}
}

// addStart tells the policy how the attempt has found the repository.
func addStart(ctx context.Context, a *attempt.Attempt, p *guard.Policy) (err error) {
	if a.Row.Baseline == nil {
		// Tasks that share a directory have no baseline.
		if p.Private, err = a.Repo.Ignored(ctx); err != nil {
			return err
		}
		p.Private = scan.NewIgnored(p.Private)
		if p.Base, err = a.Repo.Resolve(ctx, "HEAD"); err != nil {
			return err
		}
		p.Reflog, err = a.Repo.Reflog(ctx, hold.MarkLength)
		return err
	}
	addBaseline(a, p)
	earlier := a.Task.Work
	if !earlier.Open {
		return nil
	}
	left, err := a.Repo.Commits(ctx, git.Between(p.Base, earlier.Head))
	for _, commit := range git.Names(left) {
		if earlier.Commits > 0 && earlier.Owns(commit) {
			p.Own = append(p.Own, commit)
		} else {
			p.Others = append(p.Others, commit)
		}
	}
	return err
}

// readAllowList returns the first of names that the user's checkout has. If the task has changed that file, it is read as the task found it.
func readAllowList(ctx context.Context, a *attempt.Attempt, own []git.OID, names []string) (string, error) {
	for _, name := range names {
		data, err := scan.ReadFile(a.Run.Checkout.Path(text.Raw(name)), maxAllowList)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return "", fmt.Errorf("read %s: %w", name, err)
		}
		changed, err := a.Repo.ChangedBy(ctx, own)
		if err != nil {
			return "", err
		}
		touches := func(commit git.OID) bool { return slices.Contains(changed[commit], text.Raw(name)) }
		if a.Place.Worktree == "" && (a.Carried()[text.Raw(name)] || a.Ignored.Covers(text.Raw(name)) || slices.ContainsFunc(own, touches)) {
			before, _, err := a.Repo.Show(ctx, a.Base(), name, maxAllowList)
			if data = []byte(before); err != nil {
				return "", err
			}
		}
		content, err := text.Decode(data)
		if err != nil {
			return "", fmt.Errorf("read %s: %w", name, err)
		}
		return content, nil
	}
	return "", nil
}
