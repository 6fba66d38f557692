package guarding

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/hold"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/trial"
)

// Objection is what the guards or the check have against the pushes that wait, for a session that makes one. It is "" if they may go to their review.
func (s *Step) Objection(ctx context.Context) (string, error) {
	pushes, err := s.waiting(ctx)
	if err != nil {
		return "", err
	}
	found, unproved := s.policy.NewFindings(), false
	for _, d := range pushes {
		if err := found.ReadPush(ctx, d); err != nil {
			return "", err
		}
		unproved = unproved || found.NeedsEvidence()
	}
	s.a.Flags = found.Flags()
	why, details := hold.Objection(found.Flags(), unproved)
	if why != "" {
		return why + "\n" + details, nil
	}
	return s.checkPushes(ctx, pushes)
}

// checkPushes runs the check on each commit that would go out. It does that in a copy, since the session is at work in the tree.
func (s *Step) checkPushes(ctx context.Context, pushes []*gate.Delivery) (string, error) {
	for _, d := range pushes {
		if s.a.Settings.Check == "" || s.a.Row.Baseline == nil || len(d.Adds) == 0 || d.Repo.CommonDir != s.a.Repo.CommonDir || slices.Contains(s.checked, d.Commit) {
			continue
		}
		loose, err := s.uncommitted(ctx)
		if err != nil {
			return "", err
		}
		failure, err := s.try(ctx, "on the push of "+d.To.Short(), trial.Spec{Variant: git.Variant{Commit: d.Commit}, Without: loose})
		if err != nil {
			return "", err
		} else if failure != nil {
			return fmt.Sprintf("held by belay: the check (%s) %s on this commit; belay sends it at the end of the session if the check passes then\n%s",
				text.Line(failure.Command, 100), failure.How, text.Tail(failure.Output, 4000)), nil
		}
		s.checked = append(s.checked, d.Commit)
	}
	return "", nil
}

// uncommitted lists the untracked and the ignored files that the session has made so far.
func (s *Step) uncommitted(ctx context.Context) (scan.Ignored, error) {
	before := s.a.Row.Baseline.Scan()
	now, err := scan.Read(ctx, s.a.Repo, &before.Rules)
	if err != nil {
		return nil, err
	}
	made := slices.Concat(s.a.Ignored, trial.Made(before, now, s.a.Settings.Workspace.Caches))
	carried := s.a.Carried()
	for _, entry := range now.Entries {
		if _, wasThere := before.Find(entry.Path); !wasThere || carried[entry.Path] {
			made = append(made, entry.Path)
		}
	}
	return scan.NewIgnored(made), nil
}
