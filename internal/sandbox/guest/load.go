package guest

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/scan"
)

// load makes the clone, or brings it up to the cargo.
func (g *guest) load(ctx context.Context) error {
	cargo, made := g.Cargo, false
	for i, c := range cargo.Repos {
		branch := ""
		if i == 0 {
			branch = cargo.Branch
		}
		repo, isNew, err := open(ctx, c, branch, cargo.Snapshot != "")
		if i > 0 && errors.Is(err, git.ErrNotRepository) {
			continue // The agent has removed that submodule.
		} else if err != nil {
			return err
		}
		if i == 0 {
			g.repo, made, g.outside = repo, isNew, []git.OID{c.Head}
			for _, tip := range c.Refs {
				g.outside = append(g.outside, tip.OID)
			}
		}
		if err := setRefs(ctx, repo, c.Refs, isNew); err != nil {
			return err
		}
	}
	if cargo.Snapshot != "" && (!made || cargo.Snapshot != cargo.Repos[0].Head) {
		g.outside = append(g.outside, cargo.Snapshot)
		want, err := salvage.Read(ctx, g.repo, cargo.Snapshot)
		if err == nil {
			err = g.excusing(ctx, func() error { return g.become(ctx, want, cargo.Branch, "belay: follow the coordinator") })
		}
		if err != nil {
			return err
		}
	}
	return os.MkdirAll(g.dir(), 0o777)
}

// open makes a repository that is not there yet, if it may.
func open(ctx context.Context, c wire.Repo, branch string, mayMake bool) (repo *git.Repo, made bool, err error) {
	top := filepath.Join(wire.Work, string(c.Path))
	if _, err := os.Lstat(filepath.Join(top, ".git")); err == nil {
		if repo, err = git.Open(ctx, top); err == nil {
			err = unlock(repo)
		}
		return repo, false, err
	} else if !mayMake {
		return nil, false, git.ErrNotRepository
	}
	if repo, err = git.Borrower(ctx, top, c.Store.In(wire.Inbound, "objects"), c.SHA256, c.Shallow); err != nil {
		return nil, false, err
	}
	if err := os.CopyFS(filepath.Join(top, ".git", "hooks"), os.DirFS(c.Store.In(wire.Inbound, "hooks"))); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, false, err
	}
	err = errors.Join(repo.Configure(c.Config), writeNew(repo.ExcludeFile(), string(c.Exclude), 0o666),
		repo.MoveHead(ctx, branch, c.Head, "clone: from the project"))
	if err != nil {
		return nil, false, err
	}
	return repo, true, repo.Fill(ctx)
}

// unlock removes git's locks. No process outlives its sandbox, so each is stale.
func unlock(repo *git.Repo) error {
	locks, err := repo.ClearOwnLocks()
	for _, lock := range locks {
		err = errors.Join(err, os.RemoveAll(lock))
	}
	return err
}

// setRefs spares the branch that is checked out, whose files would not follow.
func setRefs(ctx context.Context, repo *git.Repo, refs []git.Tip, isNew bool) error {
	if !isNew && len(refs) > 0 {
		branch, err := repo.Branch(ctx)
		if err != nil {
			return err
		}
		refs = slices.DeleteFunc(slices.Clone(refs), func(tip git.Tip) bool { return tip.Ref == git.BranchRef(branch) })
	}
	return repo.SetRefs(ctx, refs)
}

// become makes the tree what the coordinator's is. That has a snapshot of all that is here.
func (g *guest) become(ctx context.Context, want salvage.Manifest, branch, why string) error {
	now, err := scan.Read(ctx, g.repo, nil)
	if err != nil {
		return err
	}
	door := salvage.Door{
		Request: salvage.Request{State: now, Subject: "before the coordinator's changes", MaxFile: g.Terms.MaxFile},
		Trash:   salvage.NewTrash(wire.State), Record: func(salvage.Snapshot, []salvage.Gap) error { return nil },
	}
	opened, err := door.OpenAll(ctx)
	if err != nil {
		return err
	}
	// Outside there is no unfinished rebase, only its files. To clear those is to give it up.
	if _, err := opened.GiveUp(ctx); err != nil || now.Operation.Resets() && want.Head == now.Head && len(want.Items) == 0 {
		return err
	}
	return opened.Become(ctx, want, branch, why)
}
