package guest

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
)

// load makes the clone, or updates it to match the input.
func (g *guest) load(ctx context.Context) error {
	input, made := g.Input, false
	for i, c := range input.Repos {
		branch := ""
		if i == 0 {
			branch = input.Branch
		}
		repo, isNew, err := open(ctx, c, branch, input.Snapshot != "")
		if i > 0 && errors.Is(err, git.ErrNotRepository) {
			continue // The agent has removed that submodule.
		} else if err != nil {
			return err
		}
		if i == 0 {
			if err := vault.KeepInside(repo); err != nil {
				return err
			}
			g.repo, made = repo, isNew
			g.outside = []git.OID{c.Head}
			for _, tip := range c.Refs {
				g.outside = append(g.outside, tip.OID)
			}
		}
		set := followRefs
		if isNew {
			set = firstRefs
		}
		if err := set(ctx, repo, c.Refs); err != nil {
			return err
		}
	}
	if input.Snapshot != "" && (!made || input.Snapshot != input.Repos[0].Head) {
		g.outside = append(g.outside, input.Snapshot)
		want, err := salvage.Read(ctx, g.repo, input.Snapshot)
		if err == nil {
			err = g.withoutBlame(ctx, func() error { return g.become(ctx, want, input.Branch, "belay: follow the coordinator") })
		}
		if err != nil {
			return err
		}
	}
	return os.MkdirAll(g.dir(), 0o777)
}

// open opens one repository of the clone. If it is missing and mayMake is true, open creates it.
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
	hooks := os.DirFS(c.Store.In(wire.Inbound, "hooks"))
	if err := os.CopyFS(filepath.Join(top, ".git", "hooks"), hooks); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, false, err
	}
	if err := repo.Configure(c.Config); err != nil {
		return nil, false, err
	}
	if err := writeNew(repo.ExcludeFile(), string(c.Exclude), 0o666); err != nil {
		return nil, false, err
	}
	if err := repo.MoveHead(ctx, branch, c.Head, "clone: from the project"); err != nil {
		return nil, false, err
	}
	return repo, true, repo.Fill(ctx)
}

// unlock removes git's locks. No process outlives its sandbox, so each is stale.
func unlock(repo *git.Repo) error {
	locks, err := repo.Locks()
	for _, lock := range locks {
		err = errors.Join(err, os.RemoveAll(lock))
	}
	return err
}

// firstRefs gives a new clone its refs. They may be thousands, so all but the branches, which need a reflog, are packed.
func firstRefs(ctx context.Context, repo *git.Repo, refs []git.Tip) error {
	var branches, packed []git.Tip
	for _, tip := range refs {
		if tip.Ref.Under(git.Branches) {
			branches = append(branches, tip)
		} else {
			packed = append(packed, tip)
		}
	}
	if err := repo.StartWithRefs(packed); err != nil {
		return err
	}
	return repo.SetRefs(ctx, branches)
}

// followRefs sets the refs that differ, except the branch that is checked out, whose files would not follow.
func followRefs(ctx context.Context, repo *git.Repo, refs []git.Tip) error {
	if len(refs) == 0 {
		return nil
	}
	branch, err := repo.Branch(ctx)
	if err != nil {
		return err
	}
	present, err := repo.Refs(ctx)
	if err != nil {
		return err
	}
	has := map[git.Tip]bool{}
	for _, tip := range present {
		has[tip] = true
	}
	return repo.SetRefs(ctx, slices.DeleteFunc(slices.Clone(refs), func(tip git.Tip) bool { return has[tip] || tip.Ref == git.BranchRef(branch) }))
}

// become makes the tree match want. Nothing is lost, since the coordinator has a snapshot of all that is here.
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
	// The host's worktree has only the files of an unfinished rebase, so clearing them there means aborting the rebase here.
	if _, err := opened.GiveUp(ctx); err != nil || now.Operation.Resets() && want.Head == now.Head && len(want.Items) == 0 {
		return err
	}
	return opened.Become(ctx, want, branch, why)
}

// baselineFile has the clone as the agent first found it. Only one task ever
// works there, so one baseline serves all of its attempts.
const baselineFile = wire.State + "/baseline.json"

// storedBaseline returns nil before the first WORK.
func storedBaseline() (b *donecheck.Baseline, err error) {
	data, err := os.ReadFile(baselineFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	err = json.Unmarshal(data, &b)
	return b, err
}

func storeBaseline(b *donecheck.Baseline) error {
	data, err := json.Marshal(b)
	if err != nil {
		return err
	}
	return renameio.WriteFile(baselineFile, data, 0o600)
}

func (g *guest) baseline(ctx context.Context) (*donecheck.Baseline, error) {
	b, err := storedBaseline()
	if b != nil || err != nil {
		return b, err
	}
	carry := &donecheck.Carry{Top: wire.Work, Head: string(g.Terms.Base), Paths: text.Convert[string](g.Terms.Carried)}
	if b, err = donecheck.TakeWhole(ctx, g.dir(), carry); err != nil {
		return nil, err
	}
	return b, storeBaseline(b)
}

// withoutBlame calls do, and keeps its changes from being blamed on the agent.
func (g *guest) withoutBlame(ctx context.Context, do func() error) error {
	b, err := storedBaseline()
	if err != nil {
		return err
	} else if b == nil {
		return do()
	}
	before, err := donecheck.Check(ctx, b, donecheck.Options{})
	if err != nil {
		return err
	}
	doErr := do()
	if b, _, err = b.Excuse(ctx, before); err == nil {
		err = storeBaseline(b)
	}
	return errors.Join(doErr, err)
}
