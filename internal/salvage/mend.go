package salvage

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// MendCheckout makes the files that a checkout has left half written as HEAD has them, and returns their paths.
// It takes only those that hold nobody's work: each is missing, empty, or as one of the two commits has it.
// booted is when the machine started.
func (d Door) MendCheckout(ctx context.Context, cut git.PendingCheckout, booted time.Time) (mended []text.Raw, err error) {
	repo := cut.Repo
	if !repo.Connected() {
		return nil, nil
	}
	if d.State, err = scan.Read(ctx, repo, nil); err != nil {
		return nil, err
	}
	m := mender{PendingCheckout: cut, head: d.State.Head, until: cut.Deadline(), lostPower: cut.Began.Before(booted)}
	if m.lostPower && booted.Before(m.until) {
		m.until = booted
	}
	deltas, err := m.unfinished(ctx)
	if len(deltas) == 0 || err != nil {
		return nil, err
	}
	plan, err := NewPlan(ctx, repo, m.head)
	if err != nil {
		return nil, err
	}
	for _, delta := range deltas {
		entry, dirty := d.State.Find(delta.Path)
		if !dirty {
			continue
		}
		if half, err := m.halfWritten(ctx, entry, delta); err != nil {
			return nil, err
		} else if half {
			plan.Reset(delta.Path)
		}
	}
	if len(plan.Steps) == 0 {
		return nil, nil
	}
	opened, err := d.Open(ctx, plan.Paths())
	if err != nil {
		return nil, err
	}
	return plan.Paths(), opened.Apply(ctx, plan)
}

// mender tells what a checkout has left from what a person has done since.
type mender struct {
	git.PendingCheckout
	head git.OID
	// until is the last moment at which the checkout can have written.
	until     time.Time
	lostPower bool
}

// unfinished lists what the checkout was to change, unless it is known to have finished.
func (m mender) unfinished(ctx context.Context) ([]git.Delta, error) {
	to, err := m.Repo.Resolve(ctx, m.To)
	// Git moves HEAD last, so only a power cut can take files away after that.
	if err != nil || to == "" || m.head != m.From && (m.head != to || !m.lostPower) {
		return nil, err
	}
	const enough = 100
	moves, err := m.Repo.Reflog(ctx, enough)
	if err != nil {
		return nil, err
	}
	arrival := slices.IndexFunc(moves, func(move git.Move) bool { return move.To == to && move.Time >= m.Began.Unix() })
	if arrival > 0 {
		return nil, nil // Somebody has moved HEAD since.
	}
	return m.Repo.Deltas(ctx, m.From, to)
}

func (m mender) halfWritten(ctx context.Context, entry scan.Entry, delta git.Delta) (bool, error) {
	ofEither := func(name git.OID) bool { return name == delta.Old.OID || name == delta.New.OID }
	if entry.Nested != nil || entry.Conflicted() || !ofEither(entry.Index.OID) || m.changedAtAnotherTime(entry) {
		return false, nil
	}
	switch file := entry.File; {
	case file.Kind == scan.Absent || file.Kind == scan.Regular && file.Size == 0:
		return true, nil
	case file.Kind == scan.Symlink:
		target, err := os.Readlink(m.Repo.Path(entry.Path))
		return ofEither(m.Repo.BlobOf([]byte(target))), err
	case file.Kind == scan.Regular:
		name, err := m.Repo.BlobAt(ctx, entry.Path)
		return ofEither(name), err
	}
	return false, nil
}

// changedAtAnotherTime reports whether the file is older or newer than the checkout, or is staged in a newer index.
func (m mender) changedAtAnotherTime(entry scan.Entry) bool {
	if entry.Staged() {
		if index, err := os.Lstat(m.Repo.IndexFile()); err != nil || index.ModTime().After(m.until) {
			return true
		}
	}
	changed := scan.ChangedAt(m.Repo, entry.Path)
	return changed.Before(m.Began) || changed.After(m.until)
}
