package undo

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/repostate"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
)

// states reads the states on each side of the span. after is nil if the span is open, or did not leave the repository that it found.
func (s *Span) states(ctx context.Context, v *vault.Vault) (before, after *repostate.State, err error) {
	if before, err = repostate.Read(ctx, v, s.Before); err != nil || s.After.OID == "" {
		return before, nil, err
	}
	if after, err = repostate.Read(ctx, v, s.After); err != nil || after.Identity != before.Identity {
		return before, nil, err
	}
	return before, after, nil
}

// spareLater is for a span that has no state after it. Its commits went with the repository, so any
// new ones are the user's, and so are the files that were written after its end.
func (s *Span) spareLater(ctx context.Context, v *vault.Vault, before, now *repostate.State) error {
	if s.Ended.IsZero() {
		return nil
	}
	later, err := v.Commits(ctx, git.Range{Tips: now.Tips(), Not: before.Tips()})
	s.Stopped, s.Foreign = cmp.Or(s.Stopped, s.Ended), git.Names(later)
	return errors.Join(err, s.FindLate(ctx, v, before, now))
}

// rebuild brings back a repository that one of the spans has removed, replaced or broken.
func (o Operation) rebuild(ctx context.Context, trash salvage.Trash) ([]Change, error) {
	v, last := o.Vault, o.Spans[len(o.Spans)-1]
	before, after, err := last.states(ctx, v)
	if err != nil || before.IsOf(v.Source) && (after != nil || v.Source.Works(ctx)) {
		return []Change{}, err
	} else if after != nil {
		return nil, fault.Refused.Errorf("nothing was changed, because .git was removed or replaced later; " +
			"see how to bring the old one back with: belay vault restore --help")
	}
	// A repository that git cannot read has no commits to lose.
	if refs, _ := v.Source.Describe(ctx, git.Branches); !o.Force && !before.IsOf(v.Source) && !last.Ended.IsZero() {
		if i := slices.IndexFunc(refs, func(ref git.Described) bool { return ref.Time.After(last.Ended) }); i >= 0 {
			return nil, fault.Refused.Errorf("%w, because you have since committed on %s in the new repository; "+
				"with --force, belay moves that one aside", ErrConflict, text.Path(refs[i].Ref.Short()))
		}
	}
	changes := []Change{{Restore, GitDir, v.Source.CommonDir}}
	if o.DryRun {
		return changes, nil
	}
	// A later checkpoint has the verdicts that were given meanwhile.
	if latest, err := repostate.Latest(v); err != nil {
		return nil, err
	} else if latest != nil && latest.Identity == before.Identity {
		put(before.GitFiles, repostate.LedgerFile, latest.GitFiles[repostate.LedgerFile])
	}
	if err := before.Rebuild(ctx, v, before.Top, trash, func(*vault.Vault) error { return nil }); err != nil || o.Rebuilt == nil {
		return changes, err
	}
	return changes, o.Rebuilt()
}
