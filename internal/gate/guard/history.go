package guard

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/belay-run/belay/internal/gate/guard/secret"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
)

// MaxBlob is the size of the largest file that may be committed.
const MaxBlob = 50_000_000

// readHistory reads each commit for what stays in the history even if a later one removes it.
func (r *reading) readHistory(ctx context.Context) error {
	var nodes git.Graph
	for _, node := range slices.Backward(r.Graph) {
		if r.Published && !r.policy.Excused[node.OID] || r.own[node.OID] {
			nodes = append(nodes, node)
		}
	}
	each := func(offer func(git.Addition) error) (err error) {
		for _, node := range nodes {
			if err := offer(git.Addition{Commit: node.OID, Line: 1, Text: node.Message}); err != nil {
				return err
			}
		}
		r.touches, err = r.Repo.EachAddition(ctx, nodes.Names(), func(a git.Addition) error {
			if r.own[a.Commit] && countMarkers(a.Text) > 0 {
				r.markers[a.Path] = true
			}
			return offer(a)
		})
		return err
	}
	if err := r.findSecrets(ctx, each, r.placeOf); err != nil {
		return err
	}
	r.findStopped(nodes)
	r.findPrivate()
	return r.findLarge(ctx)
}

// findSecrets scans what each offers. placeOf says where a match is, and whether the task has put it there.
func (f *Findings) findSecrets(ctx context.Context, each func(func(git.Addition) error) error, placeOf func(secret.Match) (string, bool)) error {
	if !f.policy.Runs(task.Secret) {
		return each(func(git.Addition) error { return nil })
	}
	const most = 10_000
	var matches []secret.Match
	err := secret.Scan(ctx, f.policy.Secrets, each, func(m secret.Match) {
		// An agent cannot excuse its own line.
		if _, own := placeOf(m); (own || !m.Excused) && (len(matches) < most || !m.Generic && len(matches) < 2*most) {
			matches = append(matches, m)
		}
	})
	slices.SortFunc(matches, func(a, b secret.Match) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Commit, b.Commit), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Rule, b.Rule))
	})
	for _, m := range matches {
		place, own := placeOf(m)
		// Tests are full of made-up passwords.
		if !m.Generic || own && !m.Doubtful && !f.policy.Suite.Concerns(string(m.Path)) {
			f.Stop(task.Secret, m.Path, "%s has a credential (%s)", place, m.Rule)
		} else if own {
			f.Flag(task.Secret, m.Path, "%s may have a credential (%s)", place, m.Rule)
		}
	}
	return err
}

func (r *reading) placeOf(m secret.Match) (place string, own bool) {
	if m.Path == "" {
		return "the message of " + r.name(m.Commit), r.own[m.Commit]
	}
	return fmt.Sprintf("line %d in %s", m.Line, r.name(m.Commit)), r.own[m.Commit]
}

// name is a commit as a finding speaks of it.
func (r *reading) name(commit git.OID) string {
	if r.own[commit] {
		return "commit " + commit.Short()
	}
	return "commit " + commit.Short() + " (not the task's)"
}

// findStopped keeps a push from carrying what a guard has stopped in another task, whatever this one is allowed.
func (r *reading) findStopped(nodes git.Graph) {
	for _, node := range nodes {
		if stop, stopped := r.policy.Stopped[node.OID]; stopped {
			r.add(task.Flag{Guard: stop.Guard, Stops: true, Message: fmt.Sprintf("%s would go out, which this guard stopped in task %d", r.name(node.OID), stop.Task)})
		}
	}
}

func (r *reading) findPrivate() {
	if !r.policy.isOwn(r.Repo) {
		return
	}
	for _, t := range r.touches {
		isNew := t.New.Mode != "" && (t.Old.Mode == "" || t.RenamedFrom != "")
		if isNew && r.own[t.Commit] && r.policy.Private.Covers(t.Path) {
			r.Private = append(r.Private, t.Path)
			r.Stop(task.PrivateFile, t.Path, "%s adds this file, which is the user's and which git ignored", r.name(t.Commit))
		}
	}
}

// findLarge passes over a file that was past the limit already.
func (r *reading) findLarge(ctx context.Context) error {
	if !r.policy.Runs(task.LargeFile) {
		return nil
	}
	var blobs []git.OID
	for _, t := range r.touches {
		if t.New.Mode != "" && t.New.Mode != git.ModeGitlink && r.own[t.Commit] {
			blobs = append(blobs, t.New.OID, cmp.Or(t.Old.OID, t.New.OID))
		}
	}
	sizes, err := r.Repo.Sizes(ctx, blobs)
	for _, t := range r.touches {
		if size := sizes[t.New.OID]; size > MaxBlob && sizes[t.Old.OID] <= MaxBlob && r.own[t.Commit] {
			r.Stop(task.LargeFile, t.Path, "%s stores %s outside Git LFS, and the limit is %s",
				r.name(t.Commit), humanize.Bytes(uint64(size)), humanize.Bytes(MaxBlob))
		}
	}
	return err
}
