package donecheck

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// Options adds requirements to [Check].
type Options struct {
	// Pushed requires the attempt's commits to be on the branch's upstream.
	// Without an upstream the report has a note instead.
	Pushed bool
	// PushTarget has Pushed check the branch that git push would update, where that
	// is not the upstream: it obeys pushRemote, remote.pushDefault and push.default.
	// Where git would refuse an upstream of another name, the branch's own name counts.
	PushTarget bool
	// Held names the commits of pushes that wait for a review. What they
	// contain is pending rather than unpushed. Only full commit names count.
	Held []string
	// HeldOn, if set, adds to Held once Check knows the branch ("" if HEAD is detached) and its commit.
	HeldOn func(branch, head string) ([]string, error)
	// HeldAside names the commits of held pushes to other branches. What they contain is not stray.
	HeldAside []string
	// NoPush is a reason not to check the push after all. It becomes a note.
	NoPush string
	// Branch, if set, is the one that the attempt is to work on. To end on
	// another that has commits of its own is then outstanding.
	Branch string
	// Home, if set, is a directory where people work too. If an attempt with a baseline from
	// [TakeWhole] has changed nothing in its own working tree, what has changed there is outstanding.
	Home string
}

func (o Options) held(rep *Report) (commits []git.OID, err error) {
	var more []string
	if o.HeldOn != nil {
		more, err = o.HeldOn(rep.Branch, rep.Head)
	}
	return fullNames(slices.Concat(o.Held, more)), err
}

func fullNames(names []string) (commits []git.OID) {
	for _, name := range names {
		if commit, ok := git.ParseOID(strings.ToLower(name)); ok {
			commits = append(commits, commit)
		}
	}
	return commits
}

// Check compares the repository with b and reports what the attempt has left.
func Check(ctx context.Context, b *Baseline, opts Options) (*Report, error) {
	if b == nil || b.found.State == nil {
		return nil, errors.New("donecheck: the baseline did not come from Take")
	}
	rep, err := check(ctx, b, opts)
	if err != nil {
		return nil, fmt.Errorf("donecheck: %w", err)
	}
	return rep, nil
}

func check(ctx context.Context, b *Baseline, opts Options) (*Report, error) {
	before := b.found.State
	now, err := scan.Read(ctx, before.Repo, &before.Rules)
	if err != nil {
		return nil, err
	}
	rep := &Report{Branch: string(now.Branch), Head: string(now.Head), Notes: slices.Clone(b.found.Notes), state: now}
	rep.noteUnread(now, "")
	if before.Cut || now.Cut {
		rep.Notes = append(rep.Notes, "git status lists too many paths: only the first were checked")
	}
	b.blamePaths(rep)
	if now.Operation != before.Operation || b.carried().Operation == now.Operation {
		rep.Operation = string(now.Operation)
	}

	held, err := opts.held(rep)
	if err != nil {
		return nil, err
	}
	var own history
	var ignoreNotes []string
	var upstream git.RemoteBranch
	err = git.Together(func() (err error) {
		own, err = b.blameCommits(ctx, rep, opts, held)
		return err
	}, func() (err error) {
		switch {
		case !opts.Pushed || opts.NoPush != "":
		case opts.PushTarget:
			upstream, err = pushTarget(ctx, now)
		default:
			upstream, err = now.Repo.Upstream(ctx, string(now.Branch))
		}
		return err
	}, func() (err error) {
		ignoreNotes, err = b.ignoreNotes(ctx, now)
		return err
	})
	if err != nil {
		return nil, err
	}
	rep.Notes = append(rep.Notes, ignoreNotes...)
	rep.Uncovered = len(now.Uncovered)
	rep.Moved = now.Branch == before.Branch && rep.Head != b.Head
	switch {
	case !opts.Pushed:
		return rep, nil
	case opts.NoPush != "":
		rep.Notes = append(rep.Notes, "the push was not checked: "+opts.NoPush)
		return rep, nil
	}
	return rep, blameUnpushed(ctx, rep, own, upstream, held)
}

// pushTarget returns where git push sends the branch. It asks the remote only if there is no remote-tracking ref,
// as in a single-branch clone. A remote that does not answer counts as not having the branch.
func pushTarget(ctx context.Context, now *scan.State) (git.RemoteBranch, error) {
	target, err := now.Repo.PushTarget(ctx, string(now.Branch))
	if err != nil || target.Remote == "" || target.Tracking != "" {
		return target, err
	}
	config, err := now.Repo.Config(ctx)
	urls := config.PushURLs(target.Remote)
	if err != nil || len(urls) == 0 {
		return target, err
	}
	listing, _ := now.Repo.ListRemote(ctx, urls[0])
	known, err := now.Repo.Existing(ctx, fullNames([]string{string(listing.At(target.RemoteRef))}))
	if len(known) > 0 {
		target.OID = known[0]
	}
	target.Tracking = git.Remotes + git.Ref(git.URL(target.Remote).Shown()+"/"+target.RemoteRef.Short())
	return target, err
}

// history is a range with its commits.
type history struct {
	git.Range
	commits []git.Commit
	// others are in the range, and not the attempt's.
	others map[git.OID]bool
}

func (h history) dropOthers() history {
	h.commits = slices.DeleteFunc(h.commits, func(c git.Commit) bool { return h.others[c.OID] })
	return h
}

// without returns h less the commits that tips reach. It runs git only if that can change the result.
func (h history) without(ctx context.Context, repo *git.Repo, tips ...git.OID) (_ history, err error) {
	if len(h.commits) > 0 && slices.ContainsFunc(tips, func(tip git.OID) bool { return !slices.Contains(h.Not, tip) }) {
		h.Not = slices.Concat(h.Not, tips)
		h.commits, err = repo.Commits(ctx, h.Range)
	}
	return h.dropOthers(), err
}

// blameCommits finds the attempt's stashes and strays, and returns its commits on HEAD.
func (b *Baseline) blameCommits(ctx context.Context, rep *Report, opts Options, held []git.OID) (own history, err error) {
	now := rep.state
	var moves moves
	// Most attempts make a few commits and pull none, so those are listed while the reflog is read.
	const few = 100
	own.Range = git.Range{Tips: []git.OID{now.Head}, Not: []git.OID{git.OID(b.Head)}, Limit: few}
	err = git.Together(func() (err error) {
		moves, err = b.readMoves(ctx, now)
		return err
	}, func() (err error) {
		own.commits, err = now.Repo.Commits(ctx, own.Range)
		return err
	})
	if err != nil {
		return own, err
	}
	b.blameStashes(rep, moves)
	if err := b.blameElsewhere(ctx, rep, &moves, opts.Home); err != nil {
		return own, err
	}
	rep.made, rep.arrivals = moves.made, moves.arrivals
	if err := b.blameStrays(ctx, rep, moves, slices.Concat(held, fullNames(opts.HeldAside))); err != nil {
		return own, err
	}
	if err := b.blameBranch(ctx, rep, opts.Branch); err != nil {
		return own, err
	}
	own.Limit = 0
	own.Not = append(own.Not, moves.arrivals...)
	if len(moves.arrivals) > 0 || len(own.commits) == few {
		if own.commits, err = now.Repo.Commits(ctx, own.Range); err != nil {
			return own, err
		}
	}
	if own, err = b.sortByAuthor(ctx, rep, own, moves); err != nil {
		return own, err
	}
	rep.Commits, rep.CommitCount = listed(own.commits), len(own.commits)
	return own, nil
}

// noteUnread names what could not be read in the repository at dir, and below.
func (r *Report) noteUnread(state *scan.State, dir string) {
	for _, unread := range state.Unread {
		if dir != "" {
			unread = "in " + text.Path(dir) + ": " + unread
		}
		r.Notes = append(r.Notes, "not checked: "+unread)
	}
	for _, entry := range state.Entries {
		if entry.Nested != nil {
			r.noteUnread(entry.Nested, dir+strings.TrimSuffix(string(entry.Path), "/")+"/")
		}
	}
}

func (b *Baseline) blamePaths(rep *Report) {
	if b.found.Carry == nil && rep.state.EntriesDigest() == b.found.State.EntriesDigest() {
		return
	}
	var carried map[string]bool
	if b.found.Carry != nil {
		carried = set(b.found.Carry.Paths)
	}
	mixed := set(b.carried().Mixed)
	excused := map[text.Raw]scan.Entry{}
	for _, entry := range b.found.Excused {
		excused[entry.Path] = entry
	}
	for _, entry := range rep.state.Entries {
		inside := b.found.Whole || strings.HasPrefix(string(entry.Path), b.Prefix)
		before, wasDirty := b.found.State.Find(entry.Path)
		wasCarried := carried[string(entry.Path)]
		other, isExcused := excused[entry.Path]
		if b.isLog(entry) || !inside || isExcused && (entry.Code == "??" || untouched(other, entry)) {
			continue
		}
		// If the baseline's listing was cut short, only a file's time tells whether it is new.
		unknown := !wasDirty && b.found.State.Cut && entry.File.Modified < b.Taken.UnixNano()
		if !wasCarried && (unknown || wasDirty && untouched(before, entry)) {
			continue
		}
		rep.blamed = append(rep.blamed, entry.Path)
		isMixed := mixed[entry.Path] || wasDirty && !wasCarried
		if isMixed {
			rep.mixed = append(rep.mixed, entry.Path)
		}
		rep.UncommittedCount++
		if rep.UncommittedCount > MaxListed {
			continue
		}
		path := b.shown(entry.Path)
		rep.Uncommitted = append(rep.Uncommitted, Change{path, entry.Code})
		if entry.Hidden {
			rep.Hidden = append(rep.Hidden, path)
		}
		if entry.WasIgnored {
			rep.WereIgnored = append(rep.WereIgnored, path)
		}
		if isMixed {
			rep.Mixed = append(rep.Mixed, path)
		}
	}
}

// untouched reports whether a dirty path still holds only its owner's work:
// the file is the same, and nothing new is staged. Unstaging, as a stash and
// its pop do, leaves the attempt nothing to commit.
func untouched(before, now scan.Entry) bool {
	sameIndex := before.Index == now.Index && before.Stages == now.Stages && before.IntentToAdd() == now.IntentToAdd()
	return before.File.Same(now.File) && (sameIndex || !now.Staged())
}

func blameUnpushed(ctx context.Context, rep *Report, own history, upstream git.RemoteBranch, held []git.OID) error {
	switch {
	case rep.Branch == "":
		rep.Notes = append(rep.Notes, "HEAD is detached and has no upstream: the push was not checked")
		return nil
	case upstream.Tracking == "":
		rep.Notes = append(rep.Notes, fmt.Sprintf("branch %s has no upstream: the push was not checked", rep.Branch))
		return nil
	}
	rep.Upstream, rep.Remote, rep.RemoteBranch = upstream.Tracking.Short(), upstream.Remote, upstream.RemoteRef.Short()
	missing, err := own.without(ctx, rep.state.Repo, upstream.OID)
	if err != nil {
		return err
	}
	unpushed, err := missing.without(ctx, rep.state.Repo, held...)
	if err != nil {
		return err
	}
	rep.Unpushed, rep.UnpushedCount = listed(unpushed.commits), len(unpushed.commits)
	rep.Pending = len(missing.commits) - len(unpushed.commits)
	return nil
}
