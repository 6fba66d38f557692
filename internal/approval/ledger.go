package approval

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
)

// fileName is the ledger in its directory. It has one JSON entry on each line.
const fileName = "approvals.jsonl"

// Ledger is one project's view of a repository's record of verdicts. Entries are only ever appended.
// It is safe for concurrent use, also by several processes.
type Ledger struct {
	path    string
	project Project

	mu sync.Mutex
	// commits is what the first size bytes of file say.
	commits map[git.OID]standing
	file    fs.FileInfo
	size    int64
}

// Open returns the ledger in dir, as project uses it. Neither dir nor the ledger need exist yet.
func Open(dir string, project Project) *Ledger {
	return &Ledger{path: filepath.Join(dir, fileName), project: project}
}

// Append adds entries in the project's name. One without commits is left out.
func (l *Ledger) Append(ctx context.Context, entries ...Entry) error {
	var lines []byte
	durable := false
	for _, entry := range entries {
		if len(entry.Commits) == 0 {
			continue
		}
		entry.Project = l.project
		if entry.Time.IsZero() {
			entry.Time = time.Now().UTC()
		}
		line, err := json.Marshal(entry)
		if err != nil {
			return err
		}
		lines = append(append(lines, line...), '\n')
		// If a power cut loses a Finished entry, belay only refuses more than it must.
		durable = durable || entry.Kind != Finished
	}
	if len(lines) == 0 {
		return nil
	}
	if err := l.locked(ctx, func() error { return l.write(lines, durable) }); err != nil {
		return fmt.Errorf("record the approval: %w", err)
	}
	return nil
}

// locked runs fn while no other goroutine or process writes to the ledger.
func (l *Ledger) locked(ctx context.Context, fn func() error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := os.MkdirAll(filepath.Dir(l.path), 0o777); err != nil {
		return err
	}
	lock := flock.New(l.path, flock.SetPermissions(0o666))
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return err
	}
	return errors.Join(fn(), lock.Unlock())
}

// write puts lines after the last whole line. Anything beyond that is from a
// writer that died or ran out of disk, and so never acted on its entry.
func (l *Ledger) write(lines []byte, durable bool) (err error) {
	if err := l.read(); err != nil {
		return err
	}
	file, err := os.OpenFile(l.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if err := file.Truncate(l.size); err != nil {
		return err
	}
	if _, err := file.WriteAt(lines, l.size); err != nil || !durable {
		return err
	}
	return file.Sync()
}

// read brings commits up to date with the file.
func (l *Ledger) read() (err error) {
	file, err := os.Open(l.path)
	if errors.Is(err, fs.ErrNotExist) {
		l.commits, l.file, l.size = nil, nil, 0
		return nil
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if !os.SameFile(info, l.file) || info.Size() < l.size {
		l.commits, l.file, l.size = map[git.OID]standing{}, info, 0
	}
	added, err := io.ReadAll(io.NewSectionReader(file, l.size, info.Size()-l.size))
	if err != nil {
		return err
	}
	wholeLines := added[:bytes.LastIndexByte(added, '\n')+1]
	for line := range bytes.Lines(wholeLines) {
		if err := l.apply(line); err != nil {
			return fmt.Errorf("%s is damaged at byte %d (%w), so belay publishes nothing; restore it from a backup, or delete that line", l.path, l.size, err)
		}
		l.size += int64(len(line))
	}
	return nil
}

func (l *Ledger) apply(line []byte) error {
	if len(bytes.TrimSpace(line)) == 0 {
		return nil
	}
	var entry Entry
	if err := json.Unmarshal(line, &entry); err != nil {
		return err
	}
	if !slices.Contains([]Kind{Judged, Finished, Withheld, Stopped, Cleared}, entry.Kind) {
		return fmt.Errorf("this version knows no entry of the kind %q", entry.Kind)
	}
	for _, commit := range entry.Commits {
		l.commits[commit] = l.commits[commit].with(commit, &entry)
	}
	return nil
}

// view calls fn with the standing of every commit that the ledger has now.
func (l *Ledger) view(fn func(map[git.OID]standing)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.read(); err != nil {
		return err
	}
	fn(l.commits)
	return nil
}

// Rejections returns the commits that stand rejected, in this project or in another.
func (l *Ledger) Rejections() (Rejections, error) {
	rejections := Rejections{}
	return rejections, l.view(func(commits map[git.OID]standing) {
		for commit, s := range commits {
			if rejection, ok := s.rejection(l.project); ok {
				rejections[commit] = rejection
			}
		}
	})
}

// Stops returns the commits that a guard keeps back, but for those of the project's task except. excused are those that somebody has let through.
func (l *Ledger) Stops(except task.ID) (stops map[git.OID]task.GuardStop, excused map[git.OID]bool, err error) {
	stops, excused = map[git.OID]task.GuardStop{}, map[git.OID]bool{}
	return stops, excused, l.view(func(commits map[git.OID]standing) {
		for commit, s := range commits {
			if e := s.stopped; e != nil && (e.Task != except || !e.Project.is(l.project)) {
				stops[commit] = task.GuardStop{Task: e.Task, Guard: e.Guard}
			} else if e == nil && s.excused {
				excused[commit] = true
			}
		}
	})
}

// Clear lifts the stops on commits that have passed the guards since.
func (l *Ledger) Clear(ctx context.Context, id task.ID, commits []git.OID) error {
	entry := Entry{Kind: Cleared, Task: id}
	err := l.view(func(known map[git.OID]standing) {
		entry.Commits = slices.DeleteFunc(slices.Clone(commits), func(commit git.OID) bool { return known[commit].stopped == nil })
	})
	if err != nil {
		return err
	}
	return l.Append(ctx, entry)
}

// Excuse lets commits through with whatever the guards have found in them.
func (l *Ledger) Excuse(ctx context.Context, id task.ID, commits []git.OID, by, reason string) error {
	return l.Append(ctx, Entry{Kind: Cleared, Task: id, By: by, Opinion: task.Opinion{Summary: reason}, Commits: commits})
}

// Leave is for a project that is about to be removed. It withholds the commits that the project
// has rejected, along with waiting, and lets any other project's approval release them.
func (l *Ledger) Leave(ctx context.Context, waiting []git.OID) error {
	rejections, err := l.Rejections()
	if err != nil {
		return err
	}
	commits := slices.Clone(waiting)
	for commit, rejection := range rejections {
		if !rejection.Foreign && !rejection.Orphaned {
			commits = append(commits, commit)
		}
	}
	slices.Sort(commits)
	return l.Append(ctx, Entry{Kind: Withheld, Commits: slices.Compact(commits)})
}

// Unfinished returns those of commits that no task has finished with.
func (l *Ledger) Unfinished(commits []git.OID) (unfinished []git.OID, err error) {
	err = l.view(func(known map[git.OID]standing) {
		unfinished = slices.DeleteFunc(slices.Clone(commits), func(commit git.OID) bool { return known[commit].landed != unknown })
	})
	return unfinished, err
}
