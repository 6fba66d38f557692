package statedir

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/proc"
)

// Lock is held by one process at a time, and freed by the system if it dies.
type Lock struct{ file *flock.Flock }

// Unlock frees the lock.
func (l *Lock) Unlock() error { return l.file.Unlock() }

// tryLock returns nil if the lock stays taken for the whole timeout.
func tryLock(ctx context.Context, path string, timeout time.Duration) (*Lock, error) {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	file := flock.New(path)
	locked, err := file.TryLockContext(limited, 5*time.Millisecond)
	switch {
	case locked:
		return &Lock{file}, nil
	case ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded):
		return nil, nil
	}
	return nil, err
}

// LockRun makes this process the project's one run.
func (d Dir) LockRun(ctx context.Context) (*Lock, error) {
	// Runner holds the lock for an instant, which must not refuse a run.
	lock, err := tryLock(ctx, d.Path("run.lock"), 250*time.Millisecond)
	if err != nil {
		return nil, err
	}
	if lock == nil {
		pid, _, err := d.Runner()
		busy := fault.Refused.Errorf("a run is already going in this project (pid %d); watch it with: %s events --follow", pid, d.Command())
		return nil, errors.Join(busy, err)
	}
	if err := os.RemoveAll(d.Path("stop")); err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	if err := os.WriteFile(d.Path("run.lock"), []byte(strconv.Itoa(os.Getpid())+"\n"), 0o600); err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	return lock, nil
}

// LockTree keeps other belay processes from changing the working tree, and
// from starting an attempt in it.
func (d Dir) LockTree(ctx context.Context) (*Lock, error) {
	lock, err := tryLock(ctx, d.Path("tree.lock"), 10*time.Minute)
	if lock == nil && err == nil {
		err = fault.Refused.Errorf("another belay command has been changing the working tree for ten minutes; try again when it has ended")
	}
	return lock, err
}

// LockProposals waits until no other belay command is pushing to a pull request of the project.
func (d Dir) LockProposals(ctx context.Context) (*Lock, error) {
	lock, err := tryLock(ctx, d.Path("proposals.lock"), 10*time.Minute)
	if lock == nil && err == nil {
		err = fault.Refused.Errorf("another belay command has been busy with a pull request for ten minutes; try again when it has ended")
	}
	return lock, err
}

// LockWatch takes the lock that belay watch holds.
func (d Dir) LockWatch(ctx context.Context) (*Lock, error) {
	lock, err := tryLock(ctx, d.Path("watch.lock"), 250*time.Millisecond)
	if lock == nil && err == nil {
		err = fault.Refused.Errorf("belay watch is already going in this project; see what it does with: %s events --follow", d.Command())
	}
	return lock, err
}

// LockSession lets only one belay wrap run in the project, so that a second one cannot remove the task that the first has just made.
func (d Dir) LockSession(ctx context.Context) (*Lock, error) {
	lock, err := tryLock(ctx, d.Path("session.lock"), 250*time.Millisecond)
	if lock == nil && err == nil {
		err = fault.Refused.Errorf("another belay wrap is going in this project; see what it does with: %s events --follow", d.Command())
	}
	return lock, err
}

// LockNewFeature takes the lock that is held while a feature is being made, and whose file is
// removed afterwards. cutOff says that the file was still there, so its last holder did not finish.
func (d Dir) LockNewFeature(ctx context.Context, slug string) (lock *Lock, cutOff bool, err error) {
	path := d.Path("new-feature-" + slug + ".lock")
	_, absent := os.Lstat(path)
	if lock, err = tryLock(ctx, path, 250*time.Millisecond); lock == nil && err == nil {
		err = fault.Refused.Errorf("another belay command is making the feature %s; see it with: %s feature list", slug, d.Command())
	}
	return lock, absent == nil, err
}

// TakeOver gives the processes of the lock's last holder a moment to finish, and ends those
// that do not. It then stores own in the lock file, so that the next holder can do the same.
func (l *Lock) TakeOver(ctx context.Context, own proc.Tag) error {
	last, err := os.ReadFile(l.file.Path())
	if len(last) > 0 {
		_, err = proc.End(ctx, proc.Tag(last), 2*time.Second)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(l.file.Path(), []byte(own), 0o600)
}

// Remove deletes the lock's file and frees the lock.
func (l *Lock) Remove() error { return errors.Join(os.RemoveAll(l.file.Path()), l.Unlock()) }

// Runner reports whether a run is going, and its process id.
func (d Dir) Runner() (pid int, running bool, err error) {
	probe := flock.New(d.Path("run.lock"), flock.SetFlag(os.O_RDONLY))
	free, err := probe.TryRLock()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return 0, false, nil
	case err != nil || free:
		return 0, false, errors.Join(err, probe.Unlock())
	}
	data, err := os.ReadFile(d.Path("run.lock"))
	pid, _ = strconv.Atoi(strings.TrimSpace(string(data))) // It is 0 in the instant before the run writes it.
	return pid, true, err
}

// AskStop asks the run with the given process id to start no more tasks.
func (d Dir) AskStop(pid int) error {
	return os.WriteFile(d.Path("stop"), []byte(strconv.Itoa(pid)), 0o600)
}

// StopAsked reports whether AskStop was called for the run with the given process id.
func (d Dir) StopAsked(pid int) bool {
	asked, _ := os.ReadFile(d.Path("stop")) // Mostly there is none.
	return string(asked) == strconv.Itoa(pid)
}
