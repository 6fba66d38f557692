package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/repostate"
	"github.com/belay-run/belay/internal/text"
)

// withoutCommits returns where a branch that is at tip goes, so that it lacks what move has brought.
// It goes back if that loses nothing and rewrites nothing that is pushed. Otherwise it gets a revert commit.
func (p *planner) withoutCommits(ctx context.Context, move git.RefMove, tip git.OID) (git.OID, error) {
	if tip == move.From {
		return tip, nil
	}
	all, err := p.vault.Graph(ctx, git.Between(move.From, move.To))
	if err != nil {
		return "", err
	}
	isNew, err := p.outside(ctx, move, append(remoteTips(p.before), p.span.Upstream))
	if err != nil {
		return "", err
	}
	isLocal, err := p.outside(ctx, move, remoteTips(p.goal))
	if err != nil {
		return "", err
	}
	isOwn := func(commit git.Node) bool { return isNew[commit.OID] && !slices.Contains(p.span.Foreign, commit.OID) }
	// A commit stays if it is the span's and pushed, or if it is somebody else's and only here.
	stays := slices.ContainsFunc(all, func(commit git.Node) bool { return isOwn(commit) != isLocal[commit.OID] })
	if tip == move.To && !stays {
		return move.From, nil
	}
	steps := []git.RefMove{move}
	if own := slices.DeleteFunc(slices.Clone(all), func(commit git.Node) bool { return !isOwn(commit) }); len(own) < len(all) {
		steps = nil
		for _, commit := range own {
			if len(commit.Parents) < 2 {
				steps = append(steps, git.RefMove{From: append(commit.Parents, "")[0], To: commit.OID})
			}
		}
	}
	return p.revert(ctx, move, tip, steps)
}

// takeBackCarried takes the span's commits out of the checked-out branch too, if the user has since merged or squashed them into that.
func (p *planner) takeBackCarried(ctx context.Context) error {
	t, then := p.trees[p.span.Tree], p.after.Worktree(p.span.Tree)
	if t == nil || then == nil || t.Branch == "" || p.onlyLosses || p.span.isBelays() {
		return nil
	}
	move := p.span.Merge
	if p.span.Branch == "" && p.owns(t.Name) {
		move = git.RefMove{Ref: then.Branch, From: cmp.Or(p.before.Worktree(t.Name), then).Head, To: then.Head}
	}
	was, tip := p.after.Refs[t.Branch], p.goal.Refs[t.Branch]
	if move.Ref == t.Branch || move.From == "" || move.To == "" || move.From == move.To || tip == "" || tip == was {
		return nil
	}
	had, hadErr := p.carries(ctx, was, move)
	has, hasErr := p.carries(ctx, tip, move)
	if err := errors.Join(hadErr, hasErr); err != nil || had || !has {
		return err
	}
	move.Ref = t.Branch
	tip, err := p.withoutCommits(ctx, move, tip)
	put(p.goal.Refs, t.Branch, tip)
	return err
}

// carries reports whether tip has the commits of move, or their change.
func (p *planner) carries(ctx context.Context, tip git.OID, move git.RefMove) (bool, error) {
	if contains, err := p.vault.Contains(ctx, tip, move.To); contains || err != nil || tip == "" {
		return contains, err
	}
	return p.vault.HasChange(ctx, tip, move.From, move.To)
}

// outside returns the commits of a move that none of others reaches.
func (p *planner) outside(ctx context.Context, move git.RefMove, others []git.OID) (map[git.OID]bool, error) {
	commits, err := p.vault.Commits(ctx, git.Range{Tips: []git.OID{move.To}, Not: append(others, move.From)})
	found := map[git.OID]bool{}
	for _, commit := range commits {
		found[commit.OID] = true
	}
	return found, err
}

// remoteTips leaves out the pushed copies of saved work, which nobody builds on.
func remoteTips(s *repostate.State) (tips []git.OID) {
	for ref, tip := range s.Refs {
		if ref.Under(git.Remotes) && !strings.Contains(string(ref), "/belay/recovered/") {
			tips = append(tips, tip)
		}
	}
	return tips
}

// revert returns a commit on top of tip that takes back each of steps, which are the span's part of move.
func (p *planner) revert(ctx context.Context, move git.RefMove, tip git.OID, steps []git.RefMove) (git.OID, error) {
	files := tip
	for _, step := range steps {
		result, conflicts, err := p.vault.Reapply(ctx, files, step.To, step.From)
		if err != nil {
			return "", err
		}
		files, p.report.Conflicts = result, append(p.report.Conflicts, conflicts...)
	}
	// History that the span has dropped comes back as a second parent.
	parents := []git.OID{tip}
	dropped, err := p.vault.Commits(ctx, git.Range{Tips: []git.OID{move.From}, Not: []git.OID{move.To, tip}, Limit: 1})
	if err != nil {
		return "", err
	} else if len(dropped) > 0 {
		parents = append(parents, move.From)
	}
	if deltas, err := p.vault.Deltas(ctx, tip, files); err != nil || len(deltas)+len(dropped) == 0 {
		return tip, err
	}
	settings, err := p.vault.Source.Config(ctx)
	if err != nil {
		return "", err
	}
	p.report.Reverted = append(p.report.Reverted, text.Raw(move.Ref.Short()))
	message := fmt.Sprintf("Revert %q\n\nThis takes back %s.", text.Line(p.span.Title, 200), p.span.Name())
	if p.span.Kind == Undo {
		message = "Reapply what belay undo took back"
	}
	return p.vault.Source.CommitInto(ctx, p.vault.Repo, files, message, p.signs && settings.Bool("commit.gpgsign", false), parents...)
}

// Name says what a span was, as in "task 3 of run 2".
func (s *Span) Name() string {
	switch {
	case s.isBelays():
		return "a belay " + string(s.Kind)
	case s.Kind == Turn:
		return "a turn of a conversation"
	}
	return fmt.Sprintf("task %d of run %d", s.Task, s.Run)
}
