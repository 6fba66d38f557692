package git

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// Resolve returns the commit that rev names, or "" if it names none.
func (r *Repo) Resolve(ctx context.Context, rev string) (OID, error) {
	return r.ResolveObject(ctx, rev+"^{commit}")
}

// ResolveObject returns the object that rev names, or "" if it names none.
func (r *Repo) ResolveObject(ctx context.Context, rev string) (OID, error) {
	if commit := r.readCommitAt(Ref(strings.TrimSuffix(rev, "^{commit}"))); commit != "" {
		return commit, nil
	}
	out, err := r.lookup(ctx, command("rev-parse", "--quiet", "--verify", "--end-of-options", rev))
	return OID(out), err
}

// Branch returns the checked-out branch, or "" when HEAD is detached.
func (r *Repo) Branch(ctx context.Context) (string, error) {
	return r.line(ctx, command("branch", "--show-current"))
}

// Range is the commits that Tips reach and Not does not. Empty and unknown names are skipped.
type Range struct {
	Tips, Not []OID
	// NotRemotes also leaves out what any remote-tracking ref reaches, and
	// NotBranches what any local branch reaches.
	NotRemotes, NotBranches bool
	// Limit, if set, keeps only the newest commits.
	Limit int
}

// Between is the commits that tip has and base lacks.
func Between(base, tip OID) Range { return Range{Tips: []OID{tip}, Not: []OID{base}} }

// call builds a command that reads the range. ok is false if it is surely empty.
func (g Range) call(args ...string) (c call, ok bool) {
	var revs strings.Builder
	excluded := map[OID]bool{"": true}
	for _, name := range g.Not {
		if !excluded[name] {
			revs.WriteString("^" + string(name) + "\n")
		}
		excluded[name] = true
	}
	for _, name := range g.Tips {
		if !excluded[name] {
			ok = true
			revs.WriteString(string(name) + "\n")
		}
	}
	if g.Limit > 0 {
		args = append(args, "--max-count="+strconv.Itoa(g.Limit))
	}
	args = append(args, "--ignore-missing", "--stdin", "--not")
	if g.NotRemotes {
		// A pushed recovery ref is a backup, not a delivery.
		args = append(args, "--exclude=*/belay/recovered/*", "--remotes")
	}
	if g.NotBranches {
		args = append(args, "--branches")
	}
	return command(args...).input(revs.String()), ok
}

// Commits lists a range, children before parents.
func (r *Repo) Commits(ctx context.Context, g Range) ([]Commit, error) {
	c, ok := g.call("rev-list", "--topo-order", "--no-commit-header", "--format=%H %<(200,trunc)%s")
	if !ok {
		return nil, nil
	}
	out, err := r.output(ctx, c)
	return parseCommits(out), err
}

func parseCommits(out string) (commits []Commit) {
	for _, line := range records(out, "\n") {
		name, subject, _ := strings.Cut(line, " ")
		commits = append(commits, Commit{OID(name), strings.TrimRight(subject, " ")})
	}
	return commits
}

// Contains reports whether commit is tip or one of its ancestors. A commit
// that the repository lacks is contained in nothing.
func (r *Repo) Contains(ctx context.Context, tip, commit OID) (bool, error) {
	if tip == "" || commit == "" || tip == commit {
		return tip == commit || commit == "", nil
	}
	err := r.run(ctx, command("merge-base", "--is-ancestor", string(commit), string(tip)))
	if exitedWith(err, 1) || exitedWith(err, 128) && (r.missing(ctx, string(tip)) || r.missing(ctx, string(commit))) {
		return false, nil
	}
	return err == nil, err
}

// MergeBase returns where two commits fork, or "" if they share no history.
func (r *Repo) MergeBase(ctx context.Context, a, b OID) (OID, error) {
	if a == "" || b == "" {
		return "", nil
	}
	out, err := r.lookup(ctx, command("merge-base", string(a), string(b)))
	return OID(out), err
}

// Unapplied lists the commits of tip that have no equivalent patch in onto, as git cherry does.
func (r *Repo) Unapplied(ctx context.Context, onto, tip OID) ([]OID, error) {
	revs := string(tip)
	if onto != "" {
		revs = string(onto) + "..." + revs
	}
	out, err := r.output(ctx, command("rev-list", "--cherry-pick", "--right-only", revs, "--"))
	return text.Convert[OID](records(out, "\n")), err
}

// Move is one entry of HEAD's reflog.
type Move struct {
	To      OID    `json:"to"`
	Time    int64  `json:"time"`
	Message string `json:"message"`
}

// Reflog returns the newest moves of this working tree's HEAD, newest first.
// There are none while HEAD is unborn.
func (r *Repo) Reflog(ctx context.Context, limit int) ([]Move, error) {
	out, err := r.output(ctx, command("log", "--walk-reflogs", "--date=unix", "--format=%H %gd %gs",
		"--max-count="+strconv.Itoa(limit), "HEAD", "--"))
	if err != nil && r.missing(ctx, "HEAD") {
		return nil, nil
	}
	return parseReflog(out), err
}

// missing reports whether rev certainly names no commit.
func (r *Repo) missing(ctx context.Context, rev string) bool {
	commit, err := r.Resolve(ctx, rev)
	return err == nil && commit == ""
}

func parseReflog(out string) (moves []Move) {
	for _, line := range records(out, "\n") {
		if f := strings.SplitN(line, " ", 3); len(f) == 3 {
			seconds, _ := strconv.ParseInt(strings.Trim(f[1], "HEAD@{}"), 10, 64)
			moves = append(moves, Move{OID(f[0]), seconds, strings.ToValidUTF8(f[2], "?")})
		}
	}
	return moves
}

// Stash is one entry of the stash, which all worktrees share.
type Stash struct {
	Commit
	// On is the commit that was checked out when it was made.
	On OID `json:"on"`
}

// Stashes lists the stash, newest first.
func (r *Repo) Stashes(ctx context.Context) ([]Stash, error) {
	out, err := r.output(ctx, command("log", "--walk-reflogs", "--format=%H%x00%P%x00%s", "--ignore-missing", "refs/stash", "--"))
	var stashes []Stash
	for _, line := range records(out, "\n") {
		if f := strings.Split(line, "\x00"); len(f) == 3 {
			parent, _, _ := strings.Cut(f[1], " ")
			stashes = append(stashes, Stash{Commit{OID(f[0]), f[2]}, OID(parent)})
		}
	}
	return stashes, err
}

// Head returns the commit and the branch that are checked out. The branch is
// "" when HEAD is detached, and both are before the first commit.
func (r *Repo) Head(ctx context.Context) (Tip, error) {
	out, err := r.output(ctx, command("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--"))
	lines := records(out, "\n")
	if err != nil || len(lines) < 2 {
		if r.missing(ctx, "HEAD") {
			return Tip{}, nil
		}
		return Tip{}, cmp.Or(err, errors.New("git rev-parse did not name HEAD"))
	}
	return Tip{Ref(strings.TrimPrefix(lines[1], "HEAD")), OID(lines[0])}, nil
}

// HeadAmong is [Repo.Head] for a caller that has just listed the refs. Mostly it starts no git.
func (r *Repo) HeadAmong(ctx context.Context, refs map[Ref]OID) (Tip, error) {
	line, _ := os.ReadFile(r.private("HEAD")) // Without it, git is asked.
	if branch := Ref(strings.TrimPrefix(strings.TrimSpace(string(line)), "ref: ")); refs[branch] != "" {
		return Tip{branch, refs[branch]}, nil
	}
	return r.Head(ctx)
}

// Copies lists the commits of head that make the same change as one from base to tip, as after an amended message or a rebase.
func (r *Repo) Copies(ctx context.Context, base, tip, head OID) (copies []OID, err error) {
	args := []string{"rev-list", "--cherry-mark", "--right-only", string(tip + "..." + head)}
	if base != "" {
		args = append(args, "^"+string(base))
	}
	out, err := r.output(ctx, command(append(args, "--")...))
	for _, line := range records(out, "\n") {
		if name, same := strings.CutPrefix(line, "="); same {
			copies = append(copies, OID(name))
		}
	}
	return copies, err
}

// Stamp identifies a commit by what a rebase keeps: its author, author date and subject.
type Stamp string

// Stamps returns the stamp of each commit in a range.
func (r *Repo) Stamps(ctx context.Context, g Range) (map[OID]Stamp, error) {
	stamps := map[OID]Stamp{}
	c, ok := g.call("rev-list", "--no-commit-header", "--format=%H %at %ae %<(200,trunc)%s")
	if !ok {
		return stamps, nil
	}
	out, err := r.output(ctx, c)
	for _, line := range records(out, "\n") {
		name, kept, _ := strings.Cut(line, " ")
		stamps[OID(name)] = Stamp(fmt.Sprintf("%x", sha256.Sum256([]byte(kept)))[:16])
	}
	return stamps, err
}
