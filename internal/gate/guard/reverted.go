package guard

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// maxCompared is how much of a file is compared line by line.
const maxCompared = 4 << 20

// findReverted finds where the task's change takes back a commit that others have made since it began.
func (r *reading) findReverted(ctx context.Context, change []git.Delta) error {
	if r.fork == r.policy.Base || r.policy.Base == "" || !r.policy.Runs(task.LostCommits) {
		return nil
	}
	meanwhile, err := r.Repo.Commits(ctx, git.Between(r.policy.Base, r.fork))
	if err != nil {
		return err
	}
	own, err := r.policy.made(ctx, r.Repo)
	if err != nil {
		return err
	}
	// A revert that names its commit is not silent.
	meanwhile = slices.DeleteFunc(meanwhile, func(c git.Commit) bool {
		return own[c.OID] || slices.ContainsFunc(r.Graph, func(node git.Node) bool { return r.own[node.OID] && strings.Contains(node.Message, string(c.OID)) })
	})
	touches, err := r.Repo.EachAddition(ctx, git.Names(meanwhile), func(git.Addition) error { return nil })
	if err != nil {
		return err
	}
	theirs := map[text.Raw][]git.Touch{}
	for _, t := range touches {
		if t.RenamedFrom != "" {
			t.Old = git.Object{}
		}
		theirs[t.Path] = append(theirs[t.Path], t)
	}
	for _, ours := range change {
		for _, t := range theirs[ours.Path] {
			left, err := r.whatIsLeft(ctx, ours, t.Delta)
			if err != nil {
				return err
			}
			subject := meanwhile[slices.IndexFunc(meanwhile, func(c git.Commit) bool { return c.OID == t.Commit })].Subject
			commit := fmt.Sprintf("commit %s (%s)", t.Commit.Short(), text.Line(subject, 60))
			resolved := false
			if left == replaced {
				if resolved, err = r.resolvedConflict(ctx, ours.Path); err != nil {
					return err
				}
			}
			if resolved {
				r.Flag(task.LostCommits, ours.Path, "the task has resolved a conflict without any of the lines that %s added", commit)
			} else if left != kept {
				r.Stop(task.LostCommits, ours.Path, "the task takes back what %s has changed here since it began", commit)
			}
		}
	}
	return nil
}

// resolvedConflict reports whether the task may have written its own version of path in a merge or a rebase, where it saw the other.
func (r *reading) resolvedConflict(ctx context.Context, path text.Raw) (bool, error) {
	for _, node := range r.Graph {
		if len(node.Parents) > 1 && slices.ContainsFunc(r.touches, func(t git.Touch) bool { return t.Commit == node.OID && t.Path == path }) {
			return true, nil
		}
	}
	const recent = 1000
	moves, err := r.Repo.Reflog(ctx, recent)
	return slices.ContainsFunc(moves, func(m git.Move) bool { return r.own[m.To] && strings.Contains(m.Message, " (continue)") }), err
}

// remainder is what a later change has left of an earlier one.
type remainder int

const (
	kept remainder = iota
	// replaced has none of the lines that the earlier change added, but others that are new. That change removed none.
	replaced
	// reverted has none of them either, and every line that it removed is back.
	reverted
)

func (r *reading) whatIsLeft(ctx context.Context, ours, theirs git.Delta) (remainder, error) {
	if ours.New == theirs.Old && ours.Old == theirs.New {
		return reverted, nil
	}
	var gains []map[string]int
	err := r.eachPair(ctx, []git.Delta{ours, theirs}, maxCompared, func(_ git.Delta, old, now string, _ bool) { gains = append(gains, gained(old, now)) })
	if err != nil || len(gains) < 2 || len(gains[1]) == 0 {
		return kept, err
	}
	for line, n := range gains[1] {
		if n*gains[0][line] >= 0 {
			return kept, nil
		}
	}
	if slices.Min(slices.Collect(maps.Values(gains[1]))) > 0 && slices.Max(slices.Collect(maps.Values(gains[0]))) > 0 {
		return replaced, nil
	}
	return reverted, nil
}

var meaningful = text.Pattern(`[\pL\pN]`)

// gained says how many more times now has each line than old. It leaves out those with only punctuation, which any change may have.
func gained(old, now string) map[string]int {
	counts := map[string]int{}
	for step, content := range map[int]string{-1: old, 1: now} {
		for line := range strings.Lines(content) {
			counts[strings.TrimSpace(line)] += step
		}
	}
	maps.DeleteFunc(counts, func(line string, n int) bool { return n == 0 || !meaningful().MatchString(line) })
	return counts
}
