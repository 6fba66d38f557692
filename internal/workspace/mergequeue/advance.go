package mergequeue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
)

// lockTimeout is how long an editor's lock on the index gets to go away.
const lockTimeout = 3 * time.Second

// ErrMoved reports that the branch is no longer where it was when the merge began.
var ErrMoved = errors.New("the branch has moved")

var errLocked = errors.New("the branch is locked")

// Advance moves a branch forward.
type Advance struct {
	// Project is the project's working tree, and Source the one that has the task's commits.
	Project, Source *git.Repo
	Branch          string
	From, To        git.OID
	// Grant must be for To.
	Grant approval.Grant
}

// Do advances the branch, and updates the files of the working tree that has it checked out. If that would
// overwrite an uncommitted or ignored file, nothing changes. The notes say what the user has left to do.
func (a Advance) Do(ctx context.Context) (notes []string, err error) {
	if !a.Grant.Covers(a.To) {
		return nil, errors.New("nothing on record allows that merge")
	}
	deltas, err := a.Project.Deltas(ctx, a.From, a.To)
	if err != nil {
		return nil, err
	}
	if err := lend(ctx, a.Source, a.Project, deltas); err != nil {
		return nil, err
	}
	checkout, head, err := a.checkedOutIn(ctx)
	if err != nil {
		return nil, err
	}
	if checkout == nil {
		err = a.Project.MoveRef(ctx, git.BranchRef(a.Branch), a.From, a.To, "belay: merge")
	} else {
		notes, err = shielding(ctx, checkout, deltas, func() error { return a.fastForward(ctx, checkout, head, deltas) })
	}
	// Judge by where the branch is now, since the user may have switched or committed meanwhile.
	at, resolveErr := a.Project.Resolve(ctx, string(git.BranchRef(a.Branch)))
	switch {
	case resolveErr != nil:
		return nil, errors.Join(err, resolveErr)
	case at == a.From && err == nil:
		return nil, fmt.Errorf("another branch was checked out while %s was being advanced", a.Branch)
	case at == a.From:
		return nil, err
	case at != a.To:
		return nil, ErrMoved
	}
	crash.At(crash.FastForwarded)
	return append(notes, Follow(ctx, a.Project, checkout, deltas)...), nil
}

// shielding runs change, which applies deltas to checkout. If they alter a .gitignore, the files
// that are no longer ignored go on the shield, so that they stay the user's, and a note names them.
func shielding(ctx context.Context, checkout *git.Repo, deltas []git.Delta, change func() error) (notes []string, err error) {
	altersRules := func(d git.Delta) bool { return d.Old.Mode != "" && filepath.Base(string(d.Path)) == ".gitignore" }
	if !slices.ContainsFunc(deltas, altersRules) {
		return nil, change()
	}
	if err := scan.ShieldIgnored(ctx, checkout); err != nil {
		return nil, err
	}
	changeErr := change()
	state, err := scan.Read(ctx, checkout, nil)
	if err == nil {
		err = state.NarrowShield(ctx)
	}
	if err != nil {
		notes = append(notes, "the merge changes the ignore rules, and belay could not tell what that uncovers: "+err.Error())
	} else if len(state.Uncovered) > 0 {
		notes = append(notes, scan.UncoveredNote(text.Names(state.Uncovered)))
	}
	return notes, changeErr
}

// Finish moves the submodules after an advance that was cut off once the branch had moved.
func (a Advance) Finish(ctx context.Context) (notes []string, err error) {
	deltas, err := a.Project.Deltas(ctx, a.From, a.To)
	if err != nil {
		return nil, err
	}
	checkout, _, err := a.checkedOutIn(ctx)
	if err != nil {
		return nil, err
	}
	return Follow(ctx, a.Project, checkout, deltas), nil
}

// checkedOutIn returns the working tree that has the branch checked out, if any, and its HEAD.
func (a Advance) checkedOutIn(ctx context.Context) (checkout *git.Repo, head git.Tip, err error) {
	if head, err = a.Project.Head(ctx); err != nil || head.Ref == git.BranchRef(a.Branch) {
		return a.Project, head, err
	}
	if op, err := a.Project.Operation(ctx); err != nil {
		return nil, head, err
	} else if head.Ref == "" && op != "" {
		return nil, head, fmt.Errorf("a %s is unfinished in %s", op, a.Project.Top)
	}
	all, err := a.Project.Worktrees(ctx)
	if i := slices.IndexFunc(all, func(w git.Worktree) bool { return w.Branch == git.BranchRef(a.Branch) }); i >= 0 {
		checkout, err = git.Open(ctx, string(all[i].Path))
		head = git.Tip{Ref: all[i].Branch, OID: all[i].Head}
	}
	return checkout, head, err
}

func (a Advance) fastForward(ctx context.Context, checkout *git.Repo, head git.Tip, deltas []git.Delta) error {
	// Git would silently bring back a file that the user has deleted and the task changes.
	for _, d := range deltas {
		if _, err := os.Lstat(checkout.Path(d.Path)); d.Old.Mode != "" && d.New.Mode != "" && errors.Is(err, fs.ErrNotExist) {
			if config, err := checkout.Config(ctx); err != nil || !config.Bool("core.sparsecheckout", false) {
				return errors.Join(err, fmt.Errorf("you have deleted %s, which the task changes", text.Path(string(d.Path))))
			}
			break
		}
	}
	for deadline := time.Now().Add(lockTimeout); ; {
		err := a.unchanged(checkout, head)
		if err == nil {
			// Once it has begun to change files, git is not cut short.
			err = checkout.FastForward(context.WithoutCancel(ctx), a.Branch, a.To)
		}
		if !git.Busy(err) && !errors.Is(err, errLocked) || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(lockTimeout / 60)
		if head, err = checkout.Head(ctx); err != nil {
			return err
		}
	}
}

// unchanged makes two checks that git merge does not: HEAD is still the branch at From, and the branch is not locked.
// Git would notice the lock only after it had changed the files.
func (a Advance) unchanged(checkout *git.Repo, head git.Tip) error {
	lock := filepath.Join(string(checkout.CommonDir), string(git.BranchRef(a.Branch))+".lock")
	if _, err := os.Lstat(lock); err == nil {
		return fmt.Errorf("%w: %s", errLocked, git.StillHeld(lock))
	}
	if head != (git.Tip{Ref: git.BranchRef(a.Branch), OID: a.From}) {
		return ErrMoved
	}
	return nil
}

// lend copies the submodule commits that deltas refer to into the project's submodules, before the branch refers to them.
func lend(ctx context.Context, source, project *git.Repo, deltas []git.Delta) error {
	for _, d := range deltas {
		if d.New.Mode != git.ModeGitlink || source.Top == project.Top {
			continue
		}
		from, err := scan.OpenNested(ctx, source, d.Path)
		if err != nil {
			continue // The task had no copy of it, so it made no commit there.
		}
		local, err := from.Commits(ctx, git.Range{Tips: []git.OID{d.New.OID}, NotRemotes: true, Limit: 1})
		if err != nil {
			return err
		}
		if err := lendOne(ctx, from, project, d, len(local) > 0); err != nil {
			return fmt.Errorf("the submodule %s: %w", text.Path(string(d.Path)), err)
		}
	}
	return nil
}

func lendOne(ctx context.Context, from, project *git.Repo, d git.Delta, unpushed bool) error {
	to, err := scan.OpenNested(ctx, project, d.Path)
	if err != nil && unpushed {
		return errors.New("the task's commit in it is on no remote, and your checkout has no copy to take it; " +
			"get one with: git submodule update --init")
	}
	present, existsErr := from.Existing(ctx, []git.OID{d.New.OID})
	if err != nil || existsErr != nil || len(present) == 0 {
		return existsErr
	}
	if err := to.Borrow(ctx, from, d.New.OID); err != nil {
		return err
	}
	if err := to.CreateRef(ctx, vault.Merged+git.Ref(d.New.OID.Short()), d.New.OID); err != nil {
		return err
	}
	before, err := to.Resolve(ctx, "HEAD")
	if err != nil {
		return err
	}
	inner, err := to.Deltas(ctx, before, d.New.OID)
	if err != nil {
		return err
	}
	return lend(ctx, from, to, inner)
}

// Follow moves each submodule of checkout from its old commit in deltas to the new one, fetched from project's copy.
// If a submodule stayed behind, the user's next commit -a would undo the change.
func Follow(ctx context.Context, project, checkout *git.Repo, deltas []git.Delta) (notes []string) {
	for _, d := range deltas {
		isSubmodule := d.Old.Mode == git.ModeGitlink && d.New.Mode == git.ModeGitlink
		if checkout == nil || !isSubmodule || scan.Fingerprint(checkout, d.Path).Kind != scan.Repository {
			continue
		}
		var head git.OID
		var inner []git.Delta
		repo, err := scan.OpenNested(ctx, checkout, d.Path)
		if err == nil {
			head, err = repo.Resolve(ctx, "HEAD")
		}
		source, sourceErr := scan.OpenNested(ctx, project, d.Path)
		if err == nil && sourceErr == nil && source.Top != repo.Top {
			err = repo.Borrow(ctx, source, d.New.OID)
		}
		if err == nil && head == d.Old.OID {
			if inner, err = repo.Deltas(ctx, head, d.New.OID); err == nil {
				err = repo.Detach(ctx, d.New.OID)
			}
		}
		if err == nil {
			notes = append(notes, Follow(ctx, cmp.Or(source, repo), repo, inner)...)
		}
		if err != nil || head != d.Old.OID && head != d.New.OID {
			path := text.Path(checkout.Path(d.Path))
			notes = append(notes, "the submodule "+path+" stays where it was; move it with: git submodule update")
		}
	}
	return notes
}
