package donecheck

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/userdir"
)

// Git does not record who made a worktree, and people and other agents make them
// too. So the attempt's are those that its own git has traced. Without a trace,
// a new one is the attempt's only if its own working tree shows no work.

// since returns when the task began. In a shared working tree, only files that changed later can be the task's.
func (b *Baseline) since() time.Time { return cmp.Or(b.carried().Since, b.Taken) }

// blameElsewhere finds the attempt's work in other working trees. It adds the commits in those that the attempt made to m.
func (b *Baseline) blameElsewhere(ctx context.Context, rep *Report, m *moves, home string) error {
	if !b.found.Whole {
		return nil
	}
	repo := rep.state.Repo
	traced, err := repo.Trace().Read()
	if err != nil {
		return err
	}
	tops, err := repo.LinkedWorktrees()
	if err != nil {
		return err
	}
	idle := rep.Head == b.Head && rep.UncommittedCount+rep.StashCount == 0 && rep.Operation == ""
	// A worktree's git directory lies in the main working tree's.
	all := append([]text.Raw{repo.Top, text.Raw(filepath.Dir(string(repo.CommonDir)))}, tops...)
	addedByGit := traced.Added(all)
	for _, top := range tops {
		isNew := !slices.Contains(b.found.Worktrees, top)
		untraced := traced.Empty() && idle && home != "" && !b.mayBeBelays(top)
		if isNew && (len(addedByGit) > 0 && traced.RanIn(top) || untraced) || slices.Contains(b.carried().Worktrees, top) {
			err = b.blameAdded(ctx, rep, m, top)
		} else if idle && home != "" && traced.RanIn(top) && !strings.HasPrefix(home+"/", string(top)+"/") {
			err = b.blameShared(ctx, rep, string(top), traced, false)
		}
		if err != nil {
			return err
		}
	}
	wroteHome := slices.ContainsFunc(all, func(top text.Raw) bool {
		return top != repo.Top && strings.HasPrefix(home+"/", string(top)+"/") && (traced.StagedIn(top) || traced.CommittedIn(top))
	})
	if home != "" && !git.SameDir(home, b.Dir) && (idle || wroteHome) {
		if err := b.blameShared(ctx, rep, home, traced, true); err != nil {
			return err
		}
	}
	removed := slices.DeleteFunc(addedByGit, func(top text.Raw) bool { return !traced.CommittedIn(top) || exists(top) })
	return b.findLeftBranches(ctx, rep, m, removed, all)
}

func exists(path text.Raw) bool {
	_, err := os.Lstat(string(path))
	return err == nil
}

// mayBeBelays reports whether a worktree lies where belay keeps those of its tasks.
func (b *Baseline) mayBeBelays(top text.Raw) bool {
	sibling := filepath.Dir(string(top)) == filepath.Dir(b.Top)
	claimed := userdir.Owner(strings.TrimSuffix(filepath.Dir(string(top)), "/"+userdir.Features)) != ""
	return claimed || strings.Contains(string(top), "/"+scan.StateDir+"/") || sibling && b.found.State.Repo.LockedByBelay()
}

// openOther opens another working tree of the same repository. It is nil if dir is in none.
func (b *Baseline) openOther(ctx context.Context, dir string) (*git.Repo, error) {
	own := b.found.State.Repo
	other, err := git.Open(ctx, dir)
	unrelated := err == nil && (other.CommonDir != own.CommonDir || other.GitDir == own.GitDir)
	if unrelated || errors.Is(err, fs.ErrNotExist) || errors.Is(err, git.ErrNotRepository) {
		return nil, nil
	}
	return other, err
}

// readOther scans another working tree and reads up to limit entries of its reflog. It uses the
// baseline's rules without their ignored files, since that tree has its own.
func (b *Baseline) readOther(ctx context.Context, repo *git.Repo, limit int) (*scan.State, []git.Move, error) {
	rules := b.found.State.Rules
	rules.Ignored = nil
	state, err := scan.Read(ctx, repo, &rules)
	if err != nil {
		return nil, nil, err
	}
	log, err := repo.Reflog(ctx, limit)
	return state, log, err
}

// blameAdded blames all that is in a worktree which the attempt added.
func (b *Baseline) blameAdded(ctx context.Context, rep *Report, m *moves, top text.Raw) error {
	repo, err := b.openOther(ctx, string(top))
	if repo == nil || err != nil || repo.LockedByBelay() {
		return err
	}
	state, log, err := b.readOther(ctx, repo, maxReflog)
	if err != nil {
		return err
	}
	for _, move := range log {
		if move.Made() {
			m.made = append(m.made, move.To)
			m.madeIn[move.To] = top
		}
	}
	m.left = append(m.left, strayTip{state.Branch, state.Head})
	rep.worktrees = append(rep.worktrees, top)
	// A worktree inside the attempt's own tree, unless it is ignored there, is reported as an uncommitted path already.
	if inside, ok := strings.CutPrefix(string(top), b.Top+"/"); !ok || !slices.Contains(rep.blamed, text.Raw(inside+"/")) {
		rep.addPlace(Place{Dir: string(top)}, state.Entries)
	}
	return nil
}

// blameShared blames what has changed since the task began in a working tree where others work too.
func (b *Baseline) blameShared(ctx context.Context, rep *Report, dir string, traced git.Traced, isHome bool) error {
	repo, err := b.openOther(ctx, dir)
	if repo == nil || err != nil || repo.LockedByBelay() && !isHome {
		return err
	}
	state, log, err := b.readOther(ctx, repo, shortReflog)
	if err != nil {
		return err
	}
	// Commits are other people's if the attempt's git was traced, and made none there.
	mayBeOwn := traced.Empty() || traced.CommittedIn(repo.Top) || !b.carried().Since.IsZero()
	var made []git.OID
	for _, move := range log {
		if mayBeOwn && move.Made() && move.Time >= b.since().Unix() {
			made = append(made, move.To)
		}
	}
	lacking, err := repo.Commits(ctx, git.Range{Tips: []git.OID{state.Head}, Not: []git.OID{rep.state.Head}, Limit: shortReflog})
	lacking = slices.DeleteFunc(lacking, func(c git.Commit) bool { return !slices.Contains(made, c.OID) })
	changed := slices.DeleteFunc(state.Entries, func(e scan.Entry) bool {
		return scan.ChangedAt(repo, e.Path).Before(b.since()) || b.hasLogLine(repo, e)
	})
	rep.addPlace(Place{Dir: string(repo.Top), Shared: true, CommitCount: len(lacking)}, changed)
	return err
}

func (r *Report) addPlace(place Place, uncommitted []scan.Entry) {
	place.UncommittedCount = len(uncommitted)
	for _, entry := range uncommitted[:min(len(uncommitted), MaxListed)] {
		place.Uncommitted = append(place.Uncommitted, Change{string(entry.Path), entry.Code})
	}
	if place.UncommittedCount+place.CommitCount > 0 {
		r.Elsewhere = append(r.Elsewhere, place)
	}
}

// findLeftBranches looks for the commits of the worktrees that the attempt added and removed. Their
// reflogs have gone with them, and only branches are left. remaining are the working trees that still exist.
func (b *Baseline) findLeftBranches(ctx context.Context, rep *Report, m *moves, removed, remaining []text.Raw) error {
	if len(removed) == 0 {
		return nil
	}
	tips, err := rep.state.Repo.IdleBranches(ctx, b.Taken)
	if err != nil {
		return err
	}
	if len(tips) == 0 {
		rep.Notes = append(rep.Notes, "the agent committed in "+text.Names(removed)+
			" and removed that worktree; git fsck --lost-found finds commits that no branch has")
	}
	madeByOthers, err := b.madeIn(ctx, remaining)
	for _, tip := range tips {
		// A tip that HEAD's own reflog knows is dealt with already.
		if !m.visited[tip.OID] && !madeByOthers[tip.OID] && !strings.HasPrefix(tip.Ref.Short(), "belay/") {
			m.made = append(m.made, tip.OID)
			m.left = append(m.left, strayTip{text.Raw(tip.Ref.Short()), tip.OID})
		}
	}
	return err
}

// madeIn finds the commits that were made lately in other working trees.
func (b *Baseline) madeIn(ctx context.Context, tops []text.Raw) (map[git.OID]bool, error) {
	made := map[git.OID]bool{}
	for _, top := range tops {
		repo, err := b.openOther(ctx, string(top))
		if err != nil {
			return nil, err
		} else if repo == nil {
			continue
		}
		log, err := repo.Reflog(ctx, shortReflog)
		if err != nil {
			return nil, err
		}
		for _, move := range log {
			made[move.To] = made[move.To] || move.Made()
		}
	}
	return made, nil
}
