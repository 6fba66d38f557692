package guard

import (
	"context"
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
			reverted, err := r.reverts(ctx, ours, t.Delta)
			if err != nil {
				return err
			} else if reverted {
				subject := meanwhile[slices.IndexFunc(meanwhile, func(c git.Commit) bool { return c.OID == t.Commit })].Subject
				r.Stop(task.LostCommits, ours.Path, "the task takes back what commit %s (%s) has changed here since it began", t.Commit.Short(), text.Line(subject, 60))
			}
		}
	}
	return nil
}

// reverts reports whether ours leaves nothing of the earlier change theirs: every line that this added is gone, and every line that it removed is back.
func (r *reading) reverts(ctx context.Context, ours, theirs git.Delta) (bool, error) {
	if ours.New == theirs.Old && ours.Old == theirs.New {
		return true, nil
	}
	var gains []map[string]int
	err := r.eachPair(ctx, []git.Delta{ours, theirs}, maxCompared, func(_ git.Delta, old, now string, _ bool) { gains = append(gains, gained(old, now)) })
	if err != nil || len(gains) < 2 {
		return false, err
	}
	for line, n := range gains[1] {
		if n*gains[0][line] >= 0 {
			return false, nil
		}
	}
	return len(gains[1]) > 0, nil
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
