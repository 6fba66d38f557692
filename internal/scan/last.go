package scan

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/belay-run/belay/internal/git"
)

// A task's last scan can be the next one's first, if a file system monitor has seen nothing happen in between.
// A monitor misses an edit through a hard link or a memory map, so only a scan of a moment ago is used again, and only by
// [First]. Such an edit then counts as one made a moment later, and the scan that ends the task finds it.

const (
	maxLastAge = 2 * time.Second
	// maxMonitored leaves other programs some of the 8,192 watches that older kernels give a user.
	maxMonitored = 8000
)

// lastStatus is the latest status of the tracked files, with all that it follows from.
type lastStatus struct {
	git.Status
	began  time.Time
	config git.Config
	// monitored are the index and the directories. Each directory comes before those in it.
	monitored []string
	monitor   *monitor
}

// trackedStatus returns the status of the tracked files. It must come just after a walk.
func (m *memory) trackedStatus(ctx context.Context, repo *git.Repo, first bool) (git.Status, error) {
	config, err := repo.Config(ctx)
	if err != nil {
		return git.Status{}, err
	}
	now := &lastStatus{began: time.Now(), config: config}
	if m.allListed && len(m.tracked.Submodules) == 0 && len(m.directories) <= maxMonitored {
		now.monitored = append(slices.Sorted(maps.Keys(m.directories)), repo.IndexFile())
	}
	if first && m.last != nil {
		if holds, err := m.last.holds(ctx, repo, now); holds || err != nil {
			return m.last.Status, err
		}
	}
	m.forgetLast()
	now.monitor = startMonitor(now.monitored)
	now.Status, err = repo.Status(ctx, git.StatusRequest{TrackedOnly: true})
	if now.monitor != nil {
		m.keepLast(now)
	}
	if err != nil {
		m.forgetLast()
	}
	return now.Status, err
}

// holds reports whether git would give the same status now.
func (l *lastStatus) holds(ctx context.Context, repo *git.Repo, now *lastStatus) (bool, error) {
	if now.began.Sub(l.began) > maxLastAge || !slices.Equal(l.config, now.config) || !slices.Equal(l.monitored, now.monitored) || !l.monitor.quiet() {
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

// keepLast keeps a status until it is too old to be used.
func (m *memory) keepLast(last *lastStatus) {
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
		go m.last.monitor.stop() // The kernel takes some 10 ms over it.
		m.last = nil
	}
}
