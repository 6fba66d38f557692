package undo

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/repostate"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// A path that is clean in every state needs no thought, since it follows HEAD. The others are merged three ways:
// the change from the state after the span to that before it is applied to the goal.

func sameFiles(a, b *repostate.Content) bool {
	return (a.Snapshot == b.Snapshot || a.Digest == b.Digest && a.Digest != "") && maps.Equal(a.Ignored, b.Ignored)
}

func (p *planner) takeBackFiles(ctx context.Context) error {
	for _, t := range p.trees {
		if t.Content == nil || t.removed {
			continue
		}
		before, after := p.before.Worktree(t.Name), p.after.Worktree(t.Name)
		if t.unlistedBy == p.span {
			after = &t.start
		}
		reached := before != nil && after != nil && before.Content != nil && after.Content != nil &&
			!p.span.Sandboxed && !slices.Contains(p.span.Fenced, t.Name)
		if !reached {
			before, after = &repostate.Worktree{Content: &repostate.Content{}}, &repostate.Worktree{Content: &repostate.Content{}}
		}
		p.takeBackUnlisted(t, before, after)
		// The uncommitted edits in a task's own tree have a decision of their own.
		onlyIgnored := p.onlyLosses && t.Name == p.span.Tree && p.span.owns(t.Name)
		unchanged := sameFiles(before.Content, after.Content) || onlyIgnored && maps.Equal(before.Ignored, after.Ignored)
		if unchanged && t.base == p.headOf(t) {
			continue
		}
		if err := p.takeBackTree(ctx, t, before, after, onlyIgnored); err != nil {
			return fmt.Errorf("%s: %w", text.Path(string(t.Top)), err)
		}
	}
	return nil
}

// takeBackUnlisted deals with the index's flags, and with ignored directories that were too large to save.
func (p *planner) takeBackUnlisted(t *tree, before, after *repostate.Worktree) {
	for _, path := range differing(before.Flags, after.Flags) {
		if p.owns(t.Name) && t.flags[path] == after.Flags[path] {
			put(t.flags, path, before.Flags[path])
		}
	}
	for _, path := range before.Unlisted {
		if _, gone := os.Lstat(filepath.Join(string(t.Top), string(path))); gone != nil && strings.HasSuffix(string(path), "/") &&
			before.Ignored[path].Kind == scan.Absent && !after.Unlisted.Touches(path) {
			p.report.Remade = append(p.report.Remade, p.shown(t, path))
		}
	}
	for _, path := range differing(before.Ignored, after.Ignored) {
		if before.Ignored[path].Kind != repostate.Directory {
			continue
		}
		if left, _ := os.ReadDir(filepath.Join(string(t.Top), string(path))); len(left) == 0 { // Mostly it is gone.
			p.report.Unsaved = append(p.report.Unsaved, p.shown(t, path))
			p.lost("the ignored directory %s was deleted, and belay has no copy of it", p.shown(t, path))
		}
	}
}

// shown names a path for a person. One outside the span's own working tree is absolute.
func (p *planner) shown(t *tree, path text.Raw) text.Raw {
	if p.span == nil || t.Name == p.span.Tree {
		return path
	}
	return t.Top + "/" + path
}

func (p *planner) load(ctx context.Context, t *tree) (err error) {
	if t.known == nil {
		t.known, _, err = t.start.Items(ctx, p.vault)
		t.items = maps.Clone(t.known)
	}
	return err
}

// fileMerge takes a span back in one working tree.
type fileMerge struct {
	*planner
	tree *tree
	// was and became are the tree on each side of the span, and is the goal so far. next is the goal's new commit.
	was, became, is side
	next            map[text.Raw]git.Object
	onlyIgnored     bool
	lostFiles       map[string][]text.Raw
}

func (p *planner) takeBackTree(ctx context.Context, t *tree, before, after *repostate.Worktree, onlyIgnored bool) error {
	m := &fileMerge{planner: p, tree: t, onlyIgnored: onlyIgnored, lostFiles: map[string][]text.Raw{}}
	was, loose, wasErr := before.Items(ctx, p.vault)
	became, _, becameErr := after.Items(ctx, p.vault)
	if err := errors.Join(wasErr, becameErr, p.load(ctx, t)); err != nil {
		return err
	}
	if p.owns(t.Name) {
		t.loose = append(t.loose, loose...)
	}
	paths := distinct(slices.Concat(slices.Collect(maps.Keys(was)), slices.Collect(maps.Keys(became)), slices.Collect(maps.Keys(t.items))))
	files, next := map[git.OID]map[text.Raw]git.Object{}, p.headOf(t)
	for _, commit := range []git.OID{before.Head, after.Head, t.base, next} {
		if files[commit] == nil {
			var err error
			if files[commit], err = p.vault.FilesAt(ctx, commit, paths); err != nil {
				return err
			}
		}
	}
	m.was, m.became = side{was, files[before.Head], before.Unlisted}, side{became, files[after.Head], after.Unlisted}
	m.is, m.next = side{t.items, files[t.base], t.Unlisted}, files[next]
	for _, path := range paths {
		if err := m.merge(ctx, path); err != nil {
			return err
		}
	}
	t.base = next
	for _, format := range slices.Sorted(maps.Keys(m.lostFiles)) {
		p.lost(format, m.lostFiles[format]...)
	}
	return nil
}

func (m *fileMerge) merge(ctx context.Context, path text.Raw) error {
	was, became, is, next := m.was.at(path), m.became.at(path), m.is.at(path), committed(m.next[path])
	if is.unknown {
		is.file = scan.Fingerprint(m.vault.Source.WorktreeNamed(m.tree.Name, m.tree.Top), path)
		is.clean = is.absent()
	}
	taken, err := m.isTakenBack(ctx, path, was, became, is)
	if err != nil {
		return err
	} else if !taken {
		was, became = next, next
	}
	index := m.mergeIndex(path, was, became, is, next)
	file, err := m.mergeFile(ctx, path, was, became, is, next)
	if err != nil {
		return err
	}
	m.takeBackBranches(path, was, became)
	if file.unsaved() && !file.sameFile(is) {
		m.report.Unsaved = append(m.report.Unsaved, m.shown(m.tree, path))
		file = is
	}
	if item, differs := file.item(path, index, next.head); differs {
		m.tree.items[path] = item
	} else {
		delete(m.tree.items, path)
	}
	return nil
}

// isTakenBack reports whether what became of a path during the span is the span's doing, and is to be taken back.
func (m *fileMerge) isTakenBack(ctx context.Context, path text.Raw, was, became, is version) (bool, error) {
	key := PathKey(m.tree.Name, path)
	_, isLate := slices.BinarySearch(m.span.Late, key)
	// Git still has a clean file that was edited. Only its deletion counts as a loss.
	gitHasIt := was.clean && (became.clean || !became.absent())
	switch {
	case m.tree.Name == m.span.Tree && slices.Contains(m.span.Spared, path), became.unknown && !is.absent(), !m.span.touches(key):
		return false, nil
	case isLate && (!m.owns(m.tree.Name) || was.sameFile(is)):
		return false, nil
	case isLate && m.force:
		m.conflict(m.shown(m.tree, path))
		return true, nil
	case isLate:
		m.report.Kept = append(m.report.Kept, m.shown(m.tree, path))
		return false, nil
	case m.owns(m.tree.Name):
		return true, nil
	case was.absent(), was.sameFile(became), m.onlyIgnored && !was.ignored, gitHasIt:
		return false, nil
	}
	if !became.absent() {
		if kept, err := m.keepsEdit(ctx, path, was, became); kept || err != nil {
			return false, err
		}
	}
	format := "%s was overwritten"
	if became.absent() {
		format = "%s was deleted"
	}
	if was.unsaved() {
		format += ", and belay has no copy of it"
	}
	if was.ignored {
		since, err := m.since()
		if err != nil {
			return false, err
		}
		if w := since.Worktree(m.tree.Name); w != nil && w.Content != nil && w.Ignored[path].Kind == scan.Absent {
			return false, nil // The run has made it.
		}
		format = "the ignored " + format
	}
	m.lostFiles[format] = append(m.lostFiles[format], m.shown(m.tree, path))
	return true, nil
}

// keepsEdit reports whether a file that was changed still has the user's part. Programs rewrite ignored logs and databases all the time.
func (m *fileMerge) keepsEdit(ctx context.Context, path text.Raw, was, became version) (bool, error) {
	if was.nested != nil || was.saved.OID == became.saved.OID && !was.unsaved() || was.ignored && rewritten().MatchString(string(path)) {
		return true, nil
	}
	if !salvage.IsFile(was.saved) || !salvage.IsFile(became.saved) {
		return was.ignored && became.file.Size > 0, nil
	}
	names := []git.OID{was.saved.OID, became.saved.OID}
	if salvage.IsFile(was.head) {
		names = append(names, was.head.OID)
	}
	contents, small, err := salvage.ReadBlobs(ctx, m.vault.Repo, names)
	if err != nil || !small || strings.ContainsRune(contents[0], 0) {
		return was.ignored && became.file.Size > 0, err
	}
	return contents[0] == "" && was.ignored || salvage.HasEdit(contents[1], append(contents, "")[2], contents[0]), nil
}

// rewritten matches the ignored files that programs write anew each time they run.
var rewritten = text.Pattern(`\.(log|pid|tmp|cache|lock|map|lcov|prof|out)$|(^|/)(junit|report|results?|coverage|lcov)[^/]*$|` +
	`(^|/)(out|bin|gen|generated|lib|logs?|public|reports?|site|tmp|var|test-results|[^/]*-report|[^/]*cache)/`)

func (m *fileMerge) mergeIndex(path text.Raw, was, became, is, next version) staged {
	switch {
	case was.unstaged() && became.unstaged() || was.index == became.index && was.head == became.head:
		if is.unstaged() {
			return next.index
		} else if is.head != next.head && is.index != next.index {
			m.conflict(m.shown(m.tree, path))
			return next.index
		}
		return is.index
	case is.index != became.index && is.index != was.index && is.unstaged():
		return next.index // The user has committed it since.
	case is.index != became.index && is.index != was.index:
		m.conflict(m.shown(m.tree, path))
	}
	if was.unstaged() {
		return next.index
	}
	return was.index
}

// mergeFile returns what is to be on disk. In a conflict that is the older version, for --force.
func (m *fileMerge) mergeFile(ctx context.Context, path text.Raw, was, became, is, next version) (version, error) {
	switch {
	case was.unknown:
		return is, nil // The file may have been there all along.
	case was.clean && became.clean:
		// The span's commits are all that may have changed it.
		if is.clean {
			return next, nil
		}
		was, became = next, committed(is.head)
	case was.clean && !is.clean && is.sameFile(became):
		return next, nil
	}
	inUse := is.ignored && became.ignored && (was.absent() || rewritten().MatchString(string(path)))
	// The user has thrown away what the span left uncommitted, or has changed it and committed that.
	dealtWith := is.clean && was.clean && is.head == next.head && (is.absent() || is.head != became.head && !became.absent())
	switch {
	case is.sameFile(became) && (is.clean || !was.sameFile(became)):
		return was, nil
	case was.sameFile(became), is.sameFile(was), inUse, dealtWith:
		return is, nil
	case is.isSetAside(was, became):
		return was, nil
	}
	if salvage.IsFile(was.saved) && salvage.IsFile(became.saved) && salvage.IsFile(is.saved) {
		merged, ok, err := salvage.Merge(ctx, m.vault, is.saved, became.saved, was.saved)
		if err != nil || ok {
			is.saved.OID, is.clean, is.file.Hash = merged.OID, false, ""
			return is, err
		}
	}
	m.conflict(m.shown(m.tree, path))
	return was, nil
}
