package donecheck

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// rememberIgnored adds what git ignores now to the baseline's rules, except where that would hide the task's own work.
func (b *Baseline) rememberIgnored() {
	state := b.found.State
	more := slices.DeleteFunc(slices.Clone(state.Ignored), func(ignored text.Raw) bool {
		return slices.ContainsFunc(state.Entries, func(e scan.Entry) bool { return e.Hidden && scan.Ignored{ignored}.Covers(e.Path) })
	})
	state.RememberIgnored(more)
}

// ignoreNotes tells what the attempt's changes to the ignore rules have shown or hidden.
func (b *Baseline) ignoreNotes(ctx context.Context, now *scan.State) (notes []string, err error) {
	if !b.found.Whole {
		return nil, nil
	}
	note := func(format string, paths []text.Raw) {
		names := make([]string, min(len(paths), MaxListed))
		for i := range names {
			names[i] = b.shown(paths[i])
		}
		if len(names) > 0 {
			notes = append(notes, fmt.Sprintf(format, text.Paths(names, len(paths))))
		}
	}
	note(scan.UncoveredNote("%s"), now.Uncovered)
	committed, err := b.committedIgnored(ctx, now)
	if err != nil {
		return nil, err
	}
	note("the task committed %s, which git ignored when it began; see that before you push", committed)
	hidden, err := b.newlyIgnored(ctx, now)
	note("the task made %s and added a rule to ignore that, so it is not committed", hidden)
	return notes, err
}

// committedIgnored lists the files that were ignored at the baseline, and that HEAD has gained.
func (b *Baseline) committedIgnored(ctx context.Context, now *scan.State) (paths []text.Raw, err error) {
	before := b.found.State
	if len(before.Rules.Ignored) == 0 {
		return nil, nil
	}
	deltas, err := now.Repo.Deltas(ctx, before.Head, now.Head)
	for _, delta := range deltas {
		if delta.Old.Mode == "" && before.Rules.Ignored.Covers(delta.Path) {
			paths = append(paths, delta.Path)
		}
	}
	return paths, err
}

// newlyIgnored lists the attempt's files that only a new line in a .gitignore hides. Caches do not count.
func (b *Baseline) newlyIgnored(ctx context.Context, now *scan.State) (paths []text.Raw, err error) {
	before := b.found.State
	candidates := slices.DeleteFunc(slices.Clone(now.Ignored), func(path text.Raw) bool {
		_, wasDirty := before.Find(path)
		carried := b.found.Carry != nil && slices.Contains(b.found.Carry.Paths, string(path))
		return before.Rules.Ignored.Touches(path) || wasDirty && !carried || slices.ContainsFunc(strings.Split(string(path), "/"), scan.IsCache)
	})
	rules, err := now.Repo.IgnoreRules(ctx, candidates)
	if err != nil {
		return nil, err
	}
	oldLines := map[text.Raw][]string{}
	for _, rule := range rules {
		was, wasDirty := before.Find(rule.File)
		usersOwn := wasDirty && was.File.Same(scan.Fingerprint(now.Repo, rule.File)) || before.Rules.Ignored.Covers(rule.File)
		if path.Base(string(rule.File)) != ".gitignore" || path.IsAbs(string(rule.File)) || usersOwn {
			continue
		}
		if _, read := oldLines[rule.File]; !read {
			if oldLines[rule.File], err = b.committedLines(ctx, rule.File); err != nil {
				return nil, err
			}
		}
		if !slices.Contains(oldLines[rule.File], strings.TrimSpace(rule.Pattern)) {
			paths = append(paths, rule.Path)
		}
	}
	return paths, nil
}

// committedLines reads a file of the commit that the task started from.
func (b *Baseline) committedLines(ctx context.Context, file text.Raw) (lines []string, err error) {
	const largest = 4 << 20
	if b.Head == "" {
		return nil, nil
	}
	content, _, err := b.found.State.Repo.Show(ctx, git.OID(b.Head), string(file), largest)
	for line := range strings.Lines(strings.TrimPrefix(content, "\ufeff")) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines, err
}
