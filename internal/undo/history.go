package undo

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
)

// History is the spans that a vault has, in the order in which they ended.
type History []*Span

// ReadHistory reads every span.
func ReadHistory(v *vault.Vault) (history History, err error) {
	entries, err := os.ReadDir(v.File(historyDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if id, ok := strings.CutSuffix(entry.Name(), ".json"); ok && !strings.HasPrefix(id, ".") {
			span, loadErr := Load(v, SpanID(id))
			if err = errors.Join(err, loadErr); span != nil {
				history = append(history, span)
			}
		}
	}
	slices.SortStableFunc(history, func(a, b *Span) int { return a.Last().Compare(b.Last()) })
	return history, err
}

// Last is the latest time that is known of the span.
func (s *Span) Last() time.Time { return cmp.Or(s.Ended, s.Began) }

// Undone returns the spans that are taken back. An undo that was itself taken back does not count.
func (h History) Undone() map[SpanID]bool {
	undone := map[SpanID]bool{}
	for _, span := range slices.Backward(h) {
		for _, id := range span.Takes {
			undone[id] = undone[id] || !undone[span.ID]
		}
	}
	return undone
}

// Where returns the spans for which keep is true.
func (h History) Where(keep func(*Span) bool) History {
	return slices.DeleteFunc(slices.Clone(h), func(span *Span) bool { return !keep(span) })
}

// Runs groups the work of agents, oldest first: the attempts of each run together, and each turn alone.
func (h History) Runs() (runs []History) {
	type key struct {
		project text.Raw
		since   git.Ref
		run     task.RunID
	}
	at := map[key]int{}
	for _, span := range h.Where(func(span *Span) bool { return !span.isBelays() }) {
		k := key{span.Project, span.Since.Ref, span.Run}
		if i, known := at[k]; known && span.Run != 0 {
			runs[i] = append(runs[i], span)
			continue
		}
		at[k] = len(runs)
		runs = append(runs, History{span})
	}
	return runs
}

// Tasks lists the spans' tasks, sorted.
func (h History) Tasks() (ids []task.ID) {
	for _, span := range h {
		if span.Task != 0 {
			ids = append(ids, span.Task)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(ids)))
}

// Overlaps reports whether two spans were at work in the same tree at once, so that their changes cannot be told apart.
func (s *Span) Overlaps(other *Span) bool {
	return s != other && s.Run == other.Run && s.Project == other.Project && s.owns(s.Tree) && other.owns(s.Tree) &&
		s.Began.Before(other.Last()) && other.Began.Before(s.Last())
}

// joined returns the history with one span in the place of those that overlap.
func (h History) joined() (all History) {
	for _, span := range h {
		whole := *span
		for len(all) > 0 && all[len(all)-1].Overlaps(&whole) {
			if earlier := all[len(all)-1]; earlier.Began.Before(whole.Began) {
				whole.Began, whole.Before = earlier.Began, earlier.Before
			}
			all = all[:len(all)-1]
		}
		all = append(all, &whole)
	}
	return all
}
