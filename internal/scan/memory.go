package scan

import (
	"context"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
)

// Half of a status goes to finding the untracked files, and git's own cache for that needs writing to the user's index.
// So a run remembers which paths git has called untracked or ignored. While the ignore rules stay the same and no
// other path appears, git has to look only at the tracked files.

// memory is what the scans of one working tree have learned.
type memory struct {
	mu sync.Mutex
	// rules and ignoreFiles are what verdicts follow from. There are no verdicts before the first full status.
	rules       Rules
	ignoreFiles map[text.Raw]Stamp
	verdicts    map[text.Raw]verdict
	directories directories
	last        *lastScan
	// tracked is the content of the index that has the stamp index.
	tracked *git.Tracked
	index   Stamp
}

// verdict is what git has said of a path that it does not track.
type verdict int

const (
	unknown verdict = iota
	untracked
	ignored
)

// memories has the memory of each working tree, by its top.
type memories struct {
	sync.Mutex
	of map[text.Raw]*memory
}

const maxMemories = 64

type memoriesKey struct{}

// WithMemory returns a context under which a scan learns from the earlier ones.
func WithMemory(ctx context.Context) context.Context {
	return context.WithValue(ctx, memoriesKey{}, &memories{of: map[text.Raw]*memory{}})
}

// memoryOf returns nil if ctx has no memory.
func memoryOf(ctx context.Context, repo *git.Repo) *memory {
	all, ok := ctx.Value(memoriesKey{}).(*memories)
	if !ok {
		return nil
	}
	all.Lock()
	defer all.Unlock()
	if all.of[repo.Top] == nil {
		if len(all.of) == maxMemories {
			clear(all.of)
		}
		all.of[repo.Top] = &memory{directories: directories{}}
	}
	return all.of[repo.Top]
}

// status gives the answer of [fullStatus].
func (m *memory) status(ctx context.Context, repo *git.Repo, rules Rules, sparse, first bool) (found, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.verdicts != nil && rules.Excludes == m.rules.Excludes && rules.IgnoreCase == m.rules.IgnoreCase {
		if recalled, ok, err := m.recall(ctx, repo, first); ok || err != nil {
			return recalled, err
		}
	}
	m.forgetLast()
	began := time.Now()
	full, err := fullStatus(ctx, repo, git.StatusRequest{}, sparse)
	m.verdicts = nil
	if err == nil {
		m.learn(repo, rules, full.Status, began)
	}
	return full, err
}

// recall has git look only at the tracked files, or repeats the last scan. It reports false if git must look at everything.
func (m *memory) recall(ctx context.Context, repo *git.Repo, first bool) (_ found, ok bool, err error) {
	now := &lastScan{began: time.Now(), monitor: &monitor{}}
	if now.config, err = repo.Config(ctx); err != nil {
		return found{}, false, err
	}
	if first && m.last != nil {
		if holds, err := m.last.holds(ctx, repo, now.config); holds || err != nil {
			return m.last.found, true, err
		}
	}
	m.forgetLast()
	// An agent's work follows a first scan, so that one is never repeated.
	if !first {
		now.monitor.start(string(repo.Top))
	}
	m.keepLast(now)
	others, ok := m.listOthers(repo, now.monitor)
	if !ok {
		return found{}, false, nil
	}
	tracked, err := repo.Status(ctx, git.StatusRequest{TrackedOnly: true})
	if err == nil {
		now.found = found{Status: withOthers(tracked, others), flagged: flags{}}
		now.looks, err = lookAtAll(repo, now.Changes)
	}
	if err != nil {
		m.forgetLast()
	}
	// The untracked paths were listed against one index, and git must have read the same one.
	return now.found, m.index.same(stampNow(repo.IndexFile())), err
}

// listOthers lists the untracked and the ignored paths, and has watcher watch all that it reads. It reports false if it cannot be sure of a path.
func (m *memory) listOthers(repo *git.Repo, watcher *monitor) (others git.Status, ok bool) {
	if watcher.watch(repo.IndexFile()); !m.readIndex(repo) {
		return others, false
	}
	if len(m.tracked.Submodules) > 0 {
		watcher.stop() // The walk stays out of a submodule.
	}
	w := walker{memory: m, monitor: watcher, top: string(repo.Top), ahead: m.tracked.Paths, listed: directories{}}
	w.others.Changes = make([]git.Change, 0, len(m.verdicts))
	if !w.walk(nil) {
		return others, false
	}
	m.directories = w.listed
	for name, stamp := range m.ignoreFiles {
		if StampOf(repo.Path(name)) != stamp {
			return others, false
		}
	}
	return w.others, true
}

// readIndex reports whether the index is a plain one.
func (m *memory) readIndex(repo *git.Repo) bool {
	if stamp := stampNow(repo.IndexFile()); !m.index.settled || stamp != m.index {
		m.tracked, m.index = repo.Tracked(), stamp
	}
	return m.tracked != nil
}

// learn keeps the verdicts of a full status, unless an ignore file may have changed since git began.
func (m *memory) learn(repo *git.Repo, rules Rules, status git.Status, began time.Time) {
	if status.Cut || len(status.Warnings) > 0 || !m.readIndex(repo) {
		return
	}
	verdicts := map[text.Raw]verdict{}
	for _, change := range status.Changes {
		if change.Code == "??" {
			verdicts[change.Path] = untracked
		}
	}
	for _, name := range status.Ignored {
		verdicts[name] = ignored
	}
	m.ignoreFiles = map[text.Raw]Stamp{}
	for name := range verdicts {
		if isIgnoreFile(path.Base(string(name))) {
			m.ignoreFiles[name] = StampOf(repo.Path(name))
		}
	}
	for _, name := range m.tracked.Paths {
		if end := name[max(len(name)-len(ignoreFileName), 0):]; end[0] == '.' && isIgnoreFile(string(end)) {
			m.ignoreFiles[text.Raw(name)] = StampOf(repo.Path(text.Raw(name)))
		}
	}
	for _, stamp := range m.ignoreFiles {
		if !stamp.settledBy(began) {
			return
		}
	}
	m.rules, m.verdicts = rules, verdicts
}

const ignoreFileName = ".gitignore"

func isIgnoreFile(name string) bool { return strings.EqualFold(name, ignoreFileName) }

// withOthers completes a status of the tracked files. A path that is both deleted from the index and untracked is listed once.
func withOthers(status, others git.Status) git.Status {
	listed := map[text.Raw]bool{}
	for _, change := range status.Changes {
		listed[change.Path] = true
	}
	rest := slices.DeleteFunc(others.Changes, func(change git.Change) bool { return listed[change.Path] })
	status.Changes, status.Ignored = slices.Clip(slices.Insert(rest, 0, status.Changes...)), others.Ignored
	return status
}
