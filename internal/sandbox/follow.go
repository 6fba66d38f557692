package sandbox

import (
	"context"
	"strings"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/scan"
)

// follow makes the worktree what a shipment is. Order: put the snapshot on a
// ref, save the worktree, change it, record that the two agree.
func (m *Mirror) follow(ctx context.Context, a box.Arrival) error {
	if a.Snapshot == m.landed.Snapshot && a.Detached == m.landed.Detached {
		return nil
	}
	now, err := scan.Read(ctx, m.Worktree, nil)
	if err != nil {
		return err
	}
	target, err := m.Worktree.Resolve(ctx, string(git.BranchRef(m.Targets[0])))
	if err != nil {
		return err
	}
	if err := m.guard(ctx, a.Manifest, now.Head, target); err != nil {
		return err
	}
	// The set-up ships before its attempt is on record, and no janitor would know that ref.
	if m.clone.Box.Dirty {
		if _, err := salvage.Keep(ctx, salvage.Snapshot{Repo: m.Worktree, Commit: a.Snapshot}, m.Saving.Next()); err != nil {
			return err
		}
	}
	opened, err := m.open(ctx, now, a.Manifest.Head)
	if err != nil {
		return err
	}
	// The reflog says whose commits they are, as it does on the host.
	why, branch := "commit: written back from the sandbox", m.Branch
	if caughtUp, err := m.Worktree.Contains(ctx, target, a.Manifest.Head); err != nil {
		return err
	} else if caughtUp {
		why = "reset: following the sandbox"
	}
	if a.Detached {
		branch = ""
	}
	m.landed.Snapshot = ""
	if err := opened.Become(ctx, a.Manifest, branch, why); err != nil {
		return err
	}
	crash.At(crash.WrittenBack)
	if now, err = scan.Read(ctx, m.Worktree, nil); err == nil {
		m.landed, m.clone.Box.Seen = a.Shipment, digest(*now)
	}
	return err
}

// open saves the worktree: on a recovery ref, if somebody has changed it since the clone last agreed.
func (m *Mirror) open(ctx context.Context, now *scan.State, head git.OID) (*salvage.Opened, error) {
	door := m.Door()
	if door.State = now; digest(*now) == m.clone.Box.Seen {
		door.On = git.Ref(strings.Replace(string(m.Saving.Next()), string(m.Saving.Under), strings.TrimSuffix(string(m.Saving.Under), "/")+"-mirror/", 1))
	} else if kept, err := m.Worktree.Contains(ctx, head, now.Head); err != nil {
		return nil, err
	} else if !kept {
		// Its branch is about to move, and keeps nothing.
		detached := *now
		detached.Branch, door.State = "", &detached
	}
	return door.OpenAll(ctx)
}
