// Package diffs turns the changes that tasks have made into commits, patches and counts of lines.
package diffs

import (
	"context"
	"io"
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
)

// Span is one diff, between two commits.
type Span struct{ From, To git.OID }

// Commits lists those of a change, newest first, without belay's own merges.
func Commits(ctx context.Context, repo *git.Repo, c record.Change) ([]git.Commit, error) {
	if c.Head == "" {
		return nil, nil
	}
	commits, err := repo.Commits(ctx, git.Between(c.Base, c.Head))
	return slices.DeleteFunc(commits, func(commit git.Commit) bool { return !owns(c, commit.OID) || slices.Contains(c.Made, commit.OID) }), err
}

func owns(c record.Change, commit git.OID) bool {
	return c.Own == nil || slices.Contains(c.Own, commit)
}

// Spans returns the diffs that make up changes, in their order. It joins those that follow each other without a gap.
func Spans(ctx context.Context, repo *git.Repo, changes ...record.Change) (joined []Span, err error) {
	for _, c := range changes {
		spans, err := spansOf(ctx, repo, c)
		if err != nil {
			return nil, err
		}
		for _, span := range spans {
			if last := len(joined) - 1; last >= 0 && joined[last].To == span.From {
				joined[last].To = span.To
			} else {
				joined = append(joined, span)
			}
		}
	}
	return joined, nil
}

// spansOf returns one span or, where other people's commits lie between those of the change, one for each of its commits.
func spansOf(ctx context.Context, repo *git.Repo, c record.Change) (spans []Span, err error) {
	whole := []Span{{c.Base, c.Head}}
	if c.Head == "" {
		return nil, nil
	} else if c.Own == nil && c.Remote == "" {
		return whole, nil
	}
	all, err := repo.Graph(ctx, git.Between(c.Base, c.Head))
	if err != nil {
		return nil, err
	}
	own, err := repo.Graph(ctx, git.Range{Tips: []git.OID{c.Head}, Not: []git.OID{c.Base, c.Remote}})
	if err != nil {
		return nil, err
	}
	// Once the remote has the task's commits too, it no longer tells them from a teammate's.
	if len(own) == 0 {
		own = slices.Clone(all)
	}
	own = slices.DeleteFunc(own, func(n git.Node) bool { return !owns(c, n.OID) && !slices.Contains(c.Made, n.OID) })
	if len(own) == len(all) {
		return whole, nil
	} else if len(own) == 0 {
		return nil, nil
	}
	fork, err := repo.Fork(ctx, own)
	if err != nil {
		return nil, err
	}
	since, err := repo.Commits(ctx, git.Between(fork, own[0].OID))
	if err != nil || len(since) == len(own) {
		return []Span{{fork, own[0].OID}}, err
	}
	for _, node := range slices.Backward(own) {
		if len(node.Parents) <= 1 {
			spans = append(spans, Span{append(node.Parents, "")[0], node.OID})
		}
	}
	return spans, nil
}

// Write writes the patch of changes.
func Write(ctx context.Context, w io.Writer, repo *git.Repo, changes ...record.Change) error {
	spans, err := Spans(ctx, repo, changes...)
	if err != nil {
		return err
	}
	for _, span := range spans {
		if err := repo.WriteDiff(ctx, w, span.From, span.To, "", nil); err != nil {
			return err
		}
	}
	return nil
}

// InOrder returns changes with each one right after the one that it builds on, and otherwise as they are.
func InOrder(changes []record.Change) (ordered []record.Change) {
	byBase, heads := map[git.OID][]record.Change{}, map[git.OID]bool{}
	changes = slices.DeleteFunc(slices.Clone(changes), func(c record.Change) bool { return c.Head == "" })
	for _, c := range changes {
		byBase[c.Base], heads[c.Head] = append(byBase[c.Base], c), true
	}
	var follow func(base git.OID)
	follow = func(base git.OID) {
		next := byBase[base]
		delete(byBase, base)
		for _, c := range next {
			ordered = append(ordered, c)
			follow(c.Head)
		}
	}
	for _, c := range changes {
		if !heads[c.Base] || c.Base == c.Head {
			follow(c.Base)
		}
	}
	return ordered
}
