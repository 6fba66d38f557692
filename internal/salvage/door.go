package salvage

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/disk"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
)

// Door is the one way to overwrite or remove anything in a working tree.
// Order: snapshot, put it on a recovery ref, record that, destroy.
type Door struct {
	// Request describes the tree as it is now.
	Request
	Scope Scope
	// Trash receives what git ignores, where that is in the way.
	Trash Trash
	// Force is the user's permission to destroy what cannot be saved.
	Force bool
	// On, if set, is the ref that keeps the snapshot, instead of a recovery ref.
	On git.Ref
	// HeadKept says that a ref has the commit of a detached HEAD.
	HeadKept bool
	// AlsoSaved are ignored files that the vault has already, so that they need not go to the trash.
	AlsoSaved map[text.Raw]bool
	// Record is called with the snapshot, and with what Force gives up, before anything is touched.
	Record func(saved Snapshot, givenUp []Gap) error
}

// Open saves the tree on a recovery ref, and returns a handle that can change the given paths.
// It refuses, unless Force is set, if something at those paths could not be saved.
func (d Door) Open(ctx context.Context, paths []text.Raw) (*Opened, error) {
	return d.open(ctx, newReach(paths).covers)
}

// OpenAll is Open for the whole tree.
func (d Door) OpenAll(ctx context.Context) (*Opened, error) {
	return d.open(ctx, func(text.Raw) bool { return true })
}

func (d Door) open(ctx context.Context, touches func(text.Raw) bool) (*Opened, error) {
	from, err := vault.Of(ctx, d.State.Repo)
	if err != nil {
		return nil, fmt.Errorf("nothing was changed, because the work could not be saved first: %w", err)
	}
	// Reuse the caller's last snapshot only if it still exists and is complete.
	if last, err := Read(ctx, d.State.Repo, d.Last.Commit); err != nil || len(last.Missing) > 0 {
		d.Last = Snapshot{}
	}
	saved, err := Take(ctx, d.Request)
	// A clean tree holds nothing but HEAD, which a branch keeps.
	switch {
	case err != nil || saved.Clean && (d.State.Branch != "" || d.HeadKept):
	case d.On != "":
		saved, err = Keep(ctx, saved, d.On)
	default:
		saved, err = Recover(ctx, saved, d.Scope)
	}
	if err == nil {
		err = disk.Sync(from.Dir())
	}
	if err != nil {
		return nil, fmt.Errorf("nothing was changed, because the work could not be saved first: %w", err)
	}
	unsaved := slices.DeleteFunc(slices.Clone(saved.Missing), func(gap Gap) bool { return gap.Path != "" && !touches(gap.Path) })
	if len(unsaved) > 0 && !d.Force {
		return nil, fault.Refused.Errorf("nothing was changed, because the snapshot is INCOMPLETE: it could not save %s; "+
			"move that elsewhere, or give it up with --force", DescribeGaps(unsaved))
	}
	crash.At(crash.DoorSaved)
	if err := d.Record(saved, unsaved); err != nil {
		return nil, err
	}
	crash.At(crash.DoorOpened)
	return &Opened{Saved: saved, tree: tree{state: d.State, trash: d.Trash, from: from, alsoSaved: d.AlsoSaved}}, nil
}

// Opened is a working tree that may be changed.
type Opened struct {
	// Saved is the tree as it was.
	Saved Snapshot
	tree  tree
}

// Apply makes each path of plan as the plan says. Applying it again is harmless.
func (o *Opened) Apply(ctx context.Context, plan Plan) error {
	if err := o.tree.apply(ctx, plan); err != nil {
		return err
	}
	return disk.Sync(string(o.tree.state.Repo.Top), string(o.tree.trash))
}

// GiveUp ends an unfinished merge or rebase, and returns the state after that.
func (o *Opened) GiveUp(ctx context.Context) (*scan.State, error) {
	state := o.tree.state
	err := state.Repo.GiveUp(ctx, state.Operation)
	if err == nil {
		o.tree.state, err = scan.Read(ctx, state.Repo, &state.Rules)
	}
	return o.tree.state, err
}

// Return puts HEAD on branch at commit, or detaches it there. The tree must
// have been brought to commit already, and what HEAD leaves must be on a ref.
func (o *Opened) Return(ctx context.Context, branch string, from, commit git.OID) error {
	repo := o.tree.state.Repo
	if branch != "" && from != commit {
		if err := rewind(ctx, repo, git.BranchRef(branch), from, commit); err != nil {
			return err
		}
	}
	if branch != "" && branch == string(o.tree.state.Branch) {
		return nil
	}
	crash.At(crash.BranchReturned)
	return repo.PointHead(ctx, branch, commit)
}

// rewind moves a branch. The git of a killed command may have made the same move meanwhile.
func rewind(ctx context.Context, repo *git.Repo, branch git.Ref, from, to git.OID) error {
	err := repo.MoveRef(ctx, branch, from, to, "belay: set aside")
	if err == nil {
		return nil
	}
	at, resolveErr := repo.Resolve(ctx, string(branch))
	if resolveErr == nil && at == to {
		return nil
	}
	return errors.Join(err, resolveErr)
}
