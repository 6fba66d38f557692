package donecheck

import (
	"cmp"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// MaxListed is the longest list in a [Report]. Its counts are never cut.
const MaxListed = 40

// Change is a path that the attempt changed and did not commit.
type Change struct {
	// Path is relative to the task's directory, and starts with "../" outside it.
	// That of an untracked repository ends in a slash.
	Path string
	// Code is the path's two letters in git status --short, such as "??", " M"
	// or "UU". A rename is a deletion and an addition.
	Code string
}

// Commit is a commit of the attempt.
type Commit struct {
	SHA     string
	Subject string
}

// Short abbreviates the commit's name.
func (c Commit) Short() string { return git.OID(c.SHA).Short() }

// Stray is a commit of the attempt that the checked-out branch lacks.
type Stray struct {
	Commit
	// Branch holds it. It is "" for a commit made on a detached HEAD.
	Branch string
	// Worktree is the one that the attempt added and made it in, or "".
	Worktree string
}

// Place is another working tree of the repository, with work in it that the attempt did not bring back.
type Place struct {
	Dir string
	// Uncommitted is the first of UncommittedCount paths, which are relative to Dir.
	Uncommitted      []Change
	UncommittedCount int
	// Shared says that the attempt did not add it, so the work may be a person's.
	// CommitCount then counts the commits made there.
	Shared      bool
	CommitCount int
}

// Report is the result of [Check].
type Report struct {
	// Uncommitted is the first of the UncommittedCount paths that the attempt
	// changed and did not commit.
	Uncommitted      []Change
	UncommittedCount int
	// Hidden names those of Uncommitted that git status does not show, and
	// Mixed those that already held somebody else's edits.
	Hidden, Mixed []string
	// The next four are set only after [TakeWhole], or for [Options.Branch].
	//
	// WereIgnored names those of Uncommitted that are staged, and were ignored at the baseline.
	WereIgnored []string
	// Uncovered counts the untracked files that were ignored at the baseline and no longer are. They are never blamed.
	Uncovered int
	// Elsewhere is the work in other working trees.
	Elsewhere []Place
	// OffBranch says that Branch is not the one in [Options], and has commits that the attempt did not make.
	OffBranch bool
	// Unpushed is the newest of the UnpushedCount commits of the attempt that
	// neither the upstream nor a held push has.
	Unpushed      []Commit
	UnpushedCount int
	// Pending counts the commits that only wait for a held push.
	Pending int
	// Branch is checked out, or is "" on a detached HEAD. Upstream is set, as
	// in "origin/main", if the push was checked.
	Branch   string
	Upstream string
	// Remote and RemoteBranch are the two parts of Upstream.
	Remote, RemoteBranch string
	// Notes name what could not be checked.
	Notes []string

	// Stashes are the stash entries that the attempt made and left.
	Stashes    []Commit
	StashCount int
	// Stray are its commits left on a detached HEAD or on another branch.
	Stray      []Stray
	StrayCount int
	// Operation is the command it started and did not finish, such as "merge"
	// or "rebase".
	Operation string

	// Head is the commit that is checked out. Commits is the newest of the
	// CommitCount commits that it gained since the baseline's Head. After
	// [TakeWhole], those that somebody else made are left out.
	Head        string
	Commits     []Commit
	CommitCount int
	// Moved says that the branch it started on is checked out at another commit
	// than the baseline's Head. A reset does that without gaining one.
	Moved bool

	state     *scan.State
	blamed    []text.Raw
	mixed     []text.Raw
	stashes   []git.OID
	strays    []strayTip
	made      []git.OID
	arrivals  []git.OID
	worktrees []text.Raw
	authors   Authors
}

// Outstanding reports whether anything keeps the attempt from being done.
func (r *Report) Outstanding() bool {
	return r != nil && (r.UnpushedCount > 0 || r.NotCommitted())
}

// NotCommitted reports whether anything is outstanding other than a push.
func (r *Report) NotCommitted() bool {
	return r != nil && (r.UncommittedCount+r.StashCount+r.StrayCount+len(r.Elsewhere) > 0 || r.Operation != "" || r.OffBranch)
}

// Changed reports whether the attempt did anything at all, committed or not.
func (r *Report) Changed() bool { return r.Outstanding() || r != nil && (r.CommitCount > 0 || r.Moved) }

// Summary is one line on what is outstanding, such as "2 uncommitted paths
// (a.go, b.go) and 1 commit not on origin/main", or "" if nothing is.
func (r *Report) Summary() string {
	if r == nil {
		return ""
	}
	var parts []string
	if r.UncommittedCount > 0 {
		parts = append(parts, describePaths(r.Uncommitted, r.UncommittedCount))
	}
	for _, place := range r.Elsewhere {
		if place.UncommittedCount > 0 {
			parts = append(parts, describePaths(place.Uncommitted, place.UncommittedCount)+" in "+text.Path(place.Dir))
		}
		if place.CommitCount > 0 {
			parts = append(parts, text.Count(place.CommitCount, "commit")+" made in "+text.Path(place.Dir))
		}
	}
	if r.OffBranch {
		parts = append(parts, "a switch to the branch "+r.Branch)
	}
	if r.Operation != "" {
		parts = append(parts, "an unfinished "+r.Operation)
	}
	if len(r.Stashes) > 0 {
		parts = append(parts, fmt.Sprintf("%s (%s)", text.Count(r.StashCount, "stash"), text.Line(r.Stashes[0].Subject, 60)))
	}
	if len(r.Stray) > 0 {
		where := "a detached HEAD"
		if r.Stray[0].Branch != "" {
			where = "branch " + r.Stray[0].Branch
		}
		if r.Stray[0].Worktree != "" {
			where += " in " + text.Path(r.Stray[0].Worktree)
		}
		parts = append(parts, text.Count(r.StrayCount, "commit")+" left on "+where)
	}
	if r.UnpushedCount > 0 {
		parts = append(parts, text.Count(r.UnpushedCount, "commit")+" not on "+cmp.Or(r.Upstream, "its upstream"))
	}
	return english.WordSeries(parts, "and")
}

func describePaths(changes []Change, count int) string {
	names := make([]string, len(changes))
	for i, change := range changes {
		names[i] = change.Path
	}
	return fmt.Sprintf("%s (%s)", text.Count(count, "uncommitted path"), text.Paths(names, count))
}

// Scan returns the scan that the report was made from, and the commits of the attempt that HEAD
// may not reach. It is for belay's own packages, which snapshot a tree without scanning it again.
func (r *Report) Scan() (state *scan.State, loose []git.OID) {
	loose = append(append(loose, r.stashes...), r.made...)
	for _, stray := range r.strays {
		loose = append(loose, stray.Tip)
	}
	return r.state, loose
}

func listed(commits []git.Commit) []Commit {
	var list []Commit
	for _, c := range commits[:min(len(commits), MaxListed)] {
		list = append(list, Commit{string(c.OID), c.Subject})
	}
	return list
}
