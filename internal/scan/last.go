package scan

import (
	"context"
	"slices"
	"time"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
)

// A task's last scan can be the next one's first, if a file system monitor has seen nothing happen in between.
// A monitor misses an edit through a hard link or a memory map, so only a scan of a moment ago is used again, and only by
// [First]. Such an edit then counts as one made a moment later, and the scan that ends the task finds it.

const maxLastAge = 2 * time.Second

// lastScan is what the latest scan found, with all that it follows from.
type lastScan struct {
	found
	began  time.Time
	config git.Config
	// monitor has watched the index and each directory since before the scan read it.
	monitor *monitor
}

// holds reports whether a scan under config would find the same now.
func (l *lastScan) holds(ctx context.Context, repo *git.Repo, config git.Config) (bool, error) {
	if time.Since(l.began) > maxLastAge || !slices.Equal(l.config, config) || !l.monitor.quiet() {
		return false, nil
	}
	head, err := repo.Head(ctx)
	if err != nil {
		return false, err
	}
	stash, err := repo.Refs(ctx, git.StashRef)
	sameHead := head.OID != "" && head.OID == l.Head && head.Ref.Short() == l.Branch
	return sameHead && l.Stashes == (len(stash) > 0), err
}

// MayHoldRepository returns a test of whether a repository can lie at or below a directory, whose path is relative to top.
// A scan is kept only if it has met no repository, and it enters all but the ignored directories. So while its monitor
// is quiet, the test rules out the rest. A monitor sees every new name in a directory, unless a mount brings it.
func MayHoldRepository(ctx context.Context, top string) func(dir string) bool {
	anywhere := func(string) bool { return true }
	all, ok := ctx.Value(memoriesKey{}).(*memories)
	if !ok {
		return anywhere
	}
	all.Lock()
	m := all.of[text.Raw(top)]
	all.Unlock()
	if m == nil {
		return anywhere
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.last == nil || !m.last.monitor.quiet() {
		return anywhere
	}
	ignored := NewIgnored(m.last.Ignored)
	return func(dir string) bool { return ignored.Touches(text.Raw(dir + "/")) }
}

// keepLast keeps a scan until it is too old to be used.
func (m *memory) keepLast(last *lastScan) {
	m.last = last
	time.AfterFunc(maxLastAge, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.last == last {
			m.forgetLast()
		}
	})
}

func (m *memory) forgetLast() {
	if m.last != nil {
		m.last.monitor.stop()
		m.last = nil
	}
}
