package proc

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Tag marks processes as belay's own. It travels in their environment, so it
// finds descendants that changed session, and it cannot be confused by a reused
// process id.
type Tag string

// NewTag returns a tag that no process carries yet.
func NewTag() Tag { return Tag(rand.Text()) }

func (t Tag) entry() string { return "BELAY_PROC_" + string(t) + "=1" }

type tagsKey struct{}

// WithTag marks every process started under the returned context.
func WithTag(ctx context.Context, t Tag) context.Context {
	return context.WithValue(ctx, tagsKey{}, append(slices.Clone(tagsOf(ctx)), t.entry()))
}

func tagsOf(ctx context.Context) []string {
	entries, _ := ctx.Value(tagsKey{}).([]string)
	return entries
}

// WithFirstTag keeps only the outermost of ctx's tags, so that ending an inner tag spares the processes started under the result.
func WithFirstTag(ctx context.Context) context.Context {
	tags := tagsOf(ctx)
	return context.WithValue(ctx, tagsKey{}, tags[:min(len(tags), 1)])
}

// End waits up to timeout for the processes that carry t to finish, then sends TERM,
// then KILL. It returns how many it had to signal.
func End(ctx context.Context, t Tag, timeout time.Duration) (int, error) {
	return newFamily(t).end(ctx, timeout)
}

// Count is how many processes End would find.
func Count(t Tag) (int, error) {
	pids, err := newFamily(t).members()
	return len(pids), err
}

// family is the processes that carry a tag, those that share a session with one, and the descendants of both.
// Sessions and parents catch a process whose environment was cleared or cannot be read, like a shell's on macOS.
type family struct {
	tag Tag
	// sessions are forgotten once they are empty, since another process can then get the same id.
	sessions map[int]bool
	// known holds the members of the last listing, which stay members after their parent has gone.
	known map[int]bool
}

func newFamily(t Tag) family { return family{t, map[int]bool{}, map[int]bool{}} }

// members lists the family's running processes. A member can start a child and exit while the list is being read,
// so the family counts as empty only once a further listing shows no process that is new, or once
// maxListings of them have shown no member.
func (f family) members() ([]int, error) {
	const maxListings = 100 // A busy machine always has a new process.
	seen, occupied := map[int]bool{os.Getpid(): true}, map[int]bool{}
	defer maps.DeleteFunc(f.sessions, func(session int, _ bool) bool { return !occupied[session] && unix.Kill(-session, 0) != nil })
	for range maxListings {
		pids, err := processIDs()
		if err != nil {
			return nil, fmt.Errorf("list processes: %w", err)
		}
		pids = slices.DeleteFunc(pids, func(pid int) bool { return seen[pid] })
		if members := f.among(pids, occupied); len(members) > 0 || len(pids) == 0 {
			return members, nil
		}
		for _, pid := range pids {
			seen[pid] = true
		}
	}
	return nil, nil
}

// among returns those of pids that are running members. It adds the sessions of all to occupied.
func (f family) among(pids []int, occupied map[int]bool) []int {
	entry := []byte(f.tag.entry())
	sessionOf := make(map[int]int, len(pids))
	for _, pid := range pids {
		session, err := unix.Getsid(pid)
		if err != nil || session == 0 {
			continue
		}
		if !f.sessions[session] && bytes.Contains(environment(pid), entry) {
			// A child that belay has just started may have been in the user's session a moment ago, before it got the tag.
			if session, err = unix.Getsid(pid); err != nil {
				continue
			}
			f.sessions[session] = true
		}
		sessionOf[pid], occupied[session] = session, true
	}
	var members, others []int
	for pid, session := range sessionOf {
		if !f.sessions[session] && !f.known[pid] {
			others = append(others, pid)
		} else if !exited(pid) {
			members = append(members, pid)
		}
	}
	members = withDescendants(members, others)
	clear(f.known)
	for _, pid := range members {
		f.known[pid] = true
	}
	return members
}

// withDescendants adds those of others that descend from members.
func withDescendants(members, others []int) []int {
	if len(members) == 0 {
		return nil
	}
	children := map[int][]int{}
	for _, pid := range others {
		above := parent(pid)
		children[above] = append(children[above], pid)
	}
	for i := 0; i < len(members); i++ {
		members = append(members, slices.DeleteFunc(children[members[i]], exited)...)
	}
	return members
}

func (f family) end(ctx context.Context, timeout time.Duration) (int, error) {
	left, err := f.await(ctx, timeout)
	if err != nil || len(left) == 0 {
		return 0, err
	}
	signalled := len(left)
	if err := signalEach(left, syscall.SIGTERM); err != nil {
		return signalled, err
	}
	if left, err = f.await(context.WithoutCancel(ctx), termGrace); err != nil || len(left) == 0 {
		return signalled, err
	}
	return signalled, f.kill(left)
}

// kill sends KILL again after each listing, because a member may have started another and exited since the last.
func (f family) kill(left []int) error {
	own, err := unix.Getsid(0)
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(2 * termGrace); err == nil && len(left) > 0; left, err = f.members() {
		if time.Now().After(deadline) {
			return fmt.Errorf("processes %v survived KILL", left)
		}
		// A session's id also names the process group of its leader. Killing that group reaches children that started after the listing.
		for session := range f.sessions {
			// Process group 1 cannot be named: to the kernel, -1 means every process.
			if session != own && session != 1 {
				_ = signal(-session, syscall.SIGKILL) // The signal to each member reports what cannot be ended.
			}
		}
		if err := signalEach(left, syscall.SIGKILL); err != nil {
			return err
		}
		time.Sleep(time.Millisecond)
	}
	return err
}

func signalEach(pids []int, sig syscall.Signal) (err error) {
	for _, pid := range pids {
		err = errors.Join(err, signal(pid, sig))
	}
	return err
}

// await returns the members still alive after limit. They are not belay's
// children, so there is nothing to wait on but the process table.
func (f family) await(ctx context.Context, limit time.Duration) ([]int, error) {
	deadline := time.Now().Add(limit)
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		left, err := f.members()
		if err != nil || len(left) == 0 || ctx.Err() != nil || !time.Now().Before(deadline) {
			return left, err
		}
		time.Sleep(pause)
	}
}

// AncestorHas reports whether any ancestor of this process was started with the
// variable set to value, even if a process in between has unset it.
func AncestorHas(name, value string) bool {
	entry := []byte("\x00" + name + "=" + value + "\x00")
	for pid := os.Getppid(); pid > 1; pid = parent(pid) {
		if bytes.Contains(append([]byte{0}, environment(pid)...), entry) {
			return true
		}
	}
	return false
}

// Ancestors returns the command lines of the n processes above this one, nearest first.
func Ancestors(n int) (lines [][]string) {
	for pid := os.Getppid(); pid > 1 && len(lines) < n; pid = parent(pid) {
		lines = append(lines, strings.Split(string(arguments(pid)), "\x00"))
	}
	return lines
}
