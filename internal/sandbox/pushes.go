package sandbox

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// maxPushes bounds the refs that one task's sandbox can have pushed.
const maxPushes = 100

// Pushes returns the clone's held pushes that the policy allows, as pushes from the
// worktree to the project's own remotes. Each other push is dropped with a note.
func (m *Mirror) Pushes(ctx context.Context) (held []gate.HeldPush, err error) {
	pushes := m.clone.Box.Pushes
	if len(pushes) > maxPushes {
		m.Note(fmt.Sprintf("belay dropped the sandbox's pushes: there are more than %d", maxPushes))
		return nil, nil
	}
	for _, push := range pushes {
		why := m.blocked(push)
		if why == "" {
			own, err := m.translate(ctx, push)
			if err != nil {
				return nil, err
			} else if len(own) > 0 {
				held = append(held, own...)
				continue
			}
			why = "the project has no such remote"
		}
		what := strings.TrimSuffix(push.To.Short()+" to "+push.Remote, " to ")
		m.Note(text.Line(fmt.Sprintf("belay dropped the sandbox's push of %s: %s", what, why), 600))
	}
	return held, nil
}

func (m *Mirror) blocked(push wire.Push) (why string) {
	branch, allowed := push.To.Short(), m.clone.Terms.Hold.Branches
	switch {
	case !push.To.Plausible() || !push.OID.Sound() || !push.Lease.Sound():
		return "it is malformed"
	case !push.To.Under(git.Branches):
		return "a sandbox pushes only branches"
	case strings.HasPrefix(branch, "belay/recovered/"):
		return "those branches are for saved work"
	case !policy.Matches(allowed, branch):
		return fmt.Sprintf(`it is not an allowed branch; to allow it, add to %s: branches: ["%s"]`,
			policy.File, strings.Join(append(slices.Clone(allowed), branch), `", "`))
	case (push.Forced || push.OID == "") && slices.Contains(m.Targets, branch):
		return "a sandbox never forces or deletes the run's branch"
	}
	return ""
}

func (m *Mirror) translate(ctx context.Context, push wire.Push) (held []gate.HeldPush, err error) {
	repo := m.Worktree
	if push.Repo != "" {
		if !slices.Contains(m.clone.Box.Stores, push.Repo) || scan.Fingerprint(repo, push.Repo).Kind != scan.Repository {
			return nil, nil
		}
		if repo, err = scan.OpenNested(ctx, repo, push.Repo); err != nil {
			return nil, err
		}
	}
	config, err := repo.Config(ctx)
	for _, url := range config.PushURLs(push.Remote) {
		// A relative path was written for the project's own directory.
		if host, path := url.Split(); host == "" && !filepath.IsAbs(path) && !strings.HasPrefix(path, "file:") && !strings.HasPrefix(path, "~") {
			url = git.URL(filepath.Join(m.clone.Checkout.Path(push.Repo), path))
		}
		h := gate.HeldPush{
			Repo: repo, Remote: push.Remote, URL: url, Update: push.Update, Tracking: config.Tracking(push.Remote, push.To),
			Batch: text.Head(push.Batch, 64), Atomic: push.Atomic,
		}
		h.Forced = h.Forced || h.OID == ""
		if push.OfHead && push.Repo == "" && h.OID != "" {
			h.Follows = git.BranchRef(m.Branch)
		}
		held = append(held, h)
	}
	return held, err
}

// PrePushHook returns two paths inside the sandbox for the worktree's repository at a path: the directory that
// its pre-push hook runs in, and the hook itself, which need not exist. The clone's settings affect neither.
func (m *Mirror) PrePushHook(ctx context.Context, repo *git.Repo, at text.Raw) (dir, hook string, err error) {
	config, err := repo.Config(ctx)
	return path.Join(wire.Work, string(at)), m.clone.Box.Hook(repo, config, at, "pre-push"), err
}
