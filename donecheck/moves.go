package donecheck

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

const (
	// reflogMark is how many entries mark the baseline's place in the reflog.
	reflogMark = 4
	// An attempt usually fits in shortReflog entries.
	shortReflog, maxReflog = 64, 10_000
)

var (
	switchMessage = regexp.MustCompile(`^checkout: moving from (\S+) to (.+)$`)
	// "git rebase UPSTREAM BRANCH" changes branch without a switchMessage.
	rebaseMessage = regexp.MustCompile(`^rebase(?: \(\w+\): returning to refs/heads/|: checkout )(\S+)$`)
	editMessage   = regexp.MustCompile(`^[^:]*\((amend|edit|squash|fixup|continue)\)`)
)

// moves is what HEAD did during an attempt.
type moves struct {
	// made is the commits that were made here.
	made []git.OID
	// left is the places that HEAD switched away from.
	left []strayTip
	// arrivals is the commits that HEAD switched to and the task did not make.
	arrivals []git.OID
	visited  map[git.OID]bool
	branches map[text.Raw]bool
	// madeIn maps each commit that was made in a worktree which the attempt added to that worktree.
	madeIn map[git.OID]text.Raw
	// picked says that a rebase replayed a commit, and edited that some commit's content may have been changed.
	picked, edited bool
}

// strayTip is a place where commits may have been left.
type strayTip struct {
	// Branch is "" for a detached HEAD.
	Branch text.Raw `json:"branch,omitempty"`
	Tip    git.OID  `json:"tip"`
}

func (b *Baseline) readMoves(ctx context.Context, now *scan.State) (moves, error) {
	before, carried := b.found.State, b.carried()
	m := moves{
		made: slices.Clone(carried.Made), left: slices.Clone(carried.Strays), visited: set(carried.Made),
		arrivals: slices.Clone(carried.Arrivals), branches: set([]text.Raw{before.Branch, now.Branch}), madeIn: map[git.OID]text.Raw{},
	}
	log, err := b.reflogSince(ctx, now)
	at := before.Head
	// working is the branch last switched to, and the newest commit made there.
	working := strayTip{Branch: before.Branch}
	m.visited[at] = true
	for _, move := range slices.Backward(log) {
		if names := switchMessage.FindStringSubmatch(move.Message); names != nil {
			from := text.Raw(names[1])
			if _, detached := git.ParseOID(names[1]); detached {
				from = ""
			}
			m.branches[from] = true
			// Coming back to a detached commit, or naming it, picks it up again.
			m.left = slices.DeleteFunc(append(m.left, strayTip{from, at}), func(place strayTip) bool {
				return place == strayTip{Tip: move.To}
			})
			if !m.visited[move.To] && !slices.Contains(m.arrivals, move.To) {
				m.arrivals = append(m.arrivals, move.To)
			}
			working = strayTip{Branch: text.Raw(names[2])}
		} else if names := rebaseMessage.FindStringSubmatch(move.Message); names != nil {
			if to := text.Raw(names[1]); to != working.Branch {
				if working.Tip != "" && working.Branch != "" {
					m.left = append(m.left, working)
				}
				working = strayTip{Branch: to}
			}
		} else if move.Made() {
			m.made = append(m.made, move.To)
			working.Tip = move.To
			m.picked = m.picked || strings.Contains(move.Message, "(pick): ")
			m.edited = m.edited || editMessage.MatchString(move.Message)
		}
		at = move.To
		m.visited[at] = true
	}
	return m, err
}

// reflogSince returns the entries newer than the baseline, newest first.
func (b *Baseline) reflogSince(ctx context.Context, now *scan.State) (log []git.Move, err error) {
	if now.Head == "" {
		return nil, nil
	}
	mark := b.found.Reflog
	for _, limit := range []int{shortReflog, maxReflog} {
		if log, err = now.Repo.Reflog(ctx, limit); err != nil {
			return nil, err
		}
		for i := 0; len(mark) > 0 && i+len(mark) <= len(log); i++ {
			if slices.Equal(log[i:i+len(mark)], mark) {
				return log[:i], nil
			}
		}
		if len(log) < limit {
			break
		}
	}
	// The marking entries have expired, or HEAD was unborn and git would not
	// show them, so only the clock is left.
	return slices.DeleteFunc(log, func(m git.Move) bool { return m.Time < b.Taken.Unix() || slices.Contains(mark, m) }), nil
}

// blameStashes finds the attempt's entries in the stash, which all worktrees share. It goes by the branch
// in each entry's subject, since a branch is checked out in only one worktree.
func (b *Baseline) blameStashes(rep *Report, m moves) {
	var own []git.Commit
	for _, stash := range rep.state.Stashes {
		_, rest, _ := strings.Cut(stash.Subject, "n ") // "On main: ..." or "WIP on main: ..."
		branch, _, _ := strings.Cut(rest, ":")
		madeHere := m.branches[text.Raw(branch)] || branch == "(no branch)" && m.branches[""] && m.visited[stash.On]
		isNew := !slices.ContainsFunc(b.found.State.Stashes, func(old git.Stash) bool { return old.OID == stash.OID })
		if madeHere && isNew || slices.Contains(b.carried().Stashes, stash.OID) {
			own = append(own, stash.Commit)
			rep.stashes = append(rep.stashes, stash.OID)
		}
	}
	rep.Stashes, rep.StashCount = listed(own), len(own)
}
