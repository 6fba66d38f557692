package guest

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/gate/hold"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// sendLast sends the tree as it is, unless WORK has just done so, and lists the ignored files that no snapshot holds.
func (g *guest) sendLast(ctx context.Context) error {
	baseline, err := storedBaseline()
	if err != nil {
		return err
	}
	if !g.done.OutputSent {
		reading, err := work.Read(ctx, g.dir(), baseline, donecheck.Options{})
		if err != nil {
			return err
		}
		reading.Trees[0].Since = &g.Terms.Base
		saved, err := reading.Save(ctx, work.Saving{Under: salvage.Checkpoints}.Next(), "from a sandbox", g.Terms.MaxFile, nil)
		if err != nil {
			return err
		}
		if err := g.send(ctx, saved[0]); err != nil {
			return err
		}
		g.done.OutputSent = true
	}
	if baseline == nil {
		return nil
	}
	ignored, err := g.repo.Ignored(ctx)
	g.done.IgnoredPaths = salvage.Scrub{Ignored: ignored, Since: baseline.Taken, Caches: g.Terms.Caches}.Keepsakes(g.repo)
	return err
}

// send sends a snapshot and the held pushes, after the objects that the coordinator lacks for them.
func (g *guest) send(ctx context.Context, snapshot salvage.Snapshot) error {
	branch, err := g.repo.Branch(ctx)
	if err != nil {
		return err
	}
	output := &wire.Output{Snapshot: snapshot.Commit, Detached: branch == ""}
	if output.Pushes, err = g.pushes(ctx); err != nil {
		return err
	}
	if g.Terms.Portable {
		if output.GitState, err = g.readGitState(ctx); err != nil {
			return err
		}
	}
	tips := []git.OID{snapshot.Commit}
	for _, push := range output.Pushes {
		if push.Repo == "" {
			tips = append(tips, push.OID)
		}
	}
	tips = slices.DeleteFunc(tips, func(tip git.OID) bool { return tip == "" || slices.Contains(g.outside, tip) })
	if len(tips) > 0 {
		if err := wire.Send(g.conn, wire.Message{Bundle: true}, func(w io.Writer) error { return g.repo.Bundle(ctx, w, tips, g.outside) }); err != nil {
			return err
		}
		g.outside = append(g.outside, tips...)
	}
	if err := g.sendLFS(); err != nil {
		return err
	}
	return g.say(wire.Message{Output: output})
}

func (g *guest) sendLFS() error {
	for _, c := range g.Input.Repos {
		store := git.LFSStore(filepath.Join(wire.Work, string(c.Path), ".git", "lfs", "objects"))
		for _, id := range store.List() {
			file := wire.LFSFile{Store: c.Store, ID: id}
			if g.sent[file] || c.Store.LFS(wire.Inbound).Has(id) {
				continue
			}
			content, err := os.Open(store.Path(id))
			if err != nil {
				return err
			}
			err = wire.Send(g.conn, wire.Message{LFS: &file}, wire.CopyFrom(content))
			if err := errors.Join(err, content.Close()); err != nil {
				return err
			}
			g.sent[file] = true
		}
	}
	return nil
}

// pushes lists the held pushes, each at the commit that it would send now.
func (g *guest) pushes(ctx context.Context) (pushes []wire.Push, err error) {
	held, err := g.hold().Pushes()
	for _, h := range held {
		push := wire.Push{Remote: h.Remote, Update: h.Update, Batch: h.Batch, Atomic: h.Atomic}
		push.Repo = text.Raw(strings.TrimPrefix(strings.TrimPrefix(string(h.Repo.Top), wire.Work), "/"))
		if push.OID, err = hold.Current(ctx, h); err != nil {
			return nil, err
		}
		if push.OID == "" && h.OID != "" {
			continue // Its branch or tag is gone.
		}
		if push.Repo == "" {
			branch, err := h.Repo.Branch(ctx)
			if err != nil {
				return nil, err
			}
			push.OfHead = h.Follows == git.BranchRef(branch)
		}
		pushes = append(pushes, push)
	}
	return pushes, err
}
