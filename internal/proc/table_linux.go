package proc

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

func processIDs() ([]int, error) { return idsIn("/proc") }

// idsIn lists the processes or the threads in a directory of /proc.
func idsIn(dir string) ([]int, error) {
	entries, err := os.ReadDir(dir)
	var ids []int
	for _, entry := range entries {
		if id, err := strconv.Atoi(entry.Name()); err == nil {
			ids = append(ids, id)
		}
	}
	return ids, err
}

func environment(pid int) []byte { return readStartupFile(pid, "environ") }
func arguments(pid int) []byte   { return readStartupFile(pid, "cmdline") }

// readStartupFile reads /proc/PID/environ or cmdline. It returns nothing for a process that is gone, or if it may not read the file.
// These files also read as empty during an exec. So an empty one is believed only if the same program was loaded before and after the read.
func readStartupFile(pid int, name string) []byte {
	const execTimeout = time.Second
	thread, before := pid, stat(nil)
	for deadline := time.Now().Add(execTimeout); time.Now().Before(deadline); {
		data, _ := readAtOnce(procPath(thread, name)) // The process's stat tells whether a failure will last.
		if len(data) > 0 || unix.Kill(pid, 0) != nil {
			return data
		}
		next, after := threadWithMemory(pid)
		switch {
		case !after.hasMemory() && after.get(threadsField) == "1":
			return nil
		case !after.hasMemory() || !after.loaded():
			time.Sleep(100 * time.Microsecond)
		case next == thread && after.sameProgram(before):
			return nil
		default:
			thread, before = next, after
		}
	}
	return nil
}

// threadWithMemory returns a process's first thread, or another if that one has ended, as it does when another calls exec.
func threadWithMemory(pid int) (int, stat) {
	first := statOf(pid)
	if first.hasMemory() || first.get(threadsField) == "1" {
		return pid, first
	}
	threads, _ := idsIn(procPath(pid, "task")) // The process may have ended.
	for _, thread := range threads {
		if other := statOf(thread); other.hasMemory() {
			return thread, other
		}
	}
	return pid, first
}

// readAtOnce reads a file with one system call, because an exec between two calls would cut a process's file short.
func readAtOnce(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // Nothing was written.
	for size := 8 << 10; ; size *= 4 {
		buffer := make([]byte, size)
		n, err := unix.Pread(int(file.Fd()), buffer, 0)
		if err != nil {
			return nil, err
		} else if n < size {
			return buffer[:n], nil
		}
	}
}

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

func parent(pid int) int {
	ppid, _ := strconv.Atoi(statOf(pid).get(parentField)) // The kernel writes a number.
	return ppid
}

// exited reports whether all of a process's threads have ended. Its state is that of the first thread only.
func exited(pid int) bool {
	s := statOf(pid)
	return s.get(stateField) == "Z" && s.get(threadsField) == "1" || errors.Is(unix.Kill(pid, 0), unix.ESRCH)
}

// Args returns the process's command line, or nothing if it is gone.
func (p Other) Args() []string {
	return strings.FieldsFunc(string(arguments(int(p))), func(r rune) bool { return r == 0 })
}

// MayWorkIn reports whether the process's current directory is in dir, or cannot be read.
func (p Other) MayWorkIn(dir string) bool {
	link := procPath(int(p), "cwd")
	current, err := os.Readlink(link)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	// In a container, the directory has another path.
	info, err := os.Stat(dir)
	return Within(current, dir) || err == nil && leadsTo(link, info)
}

// HasOpen reports whether the process is seen to have the file open.
func (p Other) HasOpen(file fs.FileInfo) bool {
	links, _ := filepath.Glob(procPath(int(p), "fd/*")) // The pattern is well formed.
	return slices.ContainsFunc(links, func(link string) bool {
		target, _ := os.Readlink(link) // It may have been closed since.
		// The name comes first, since a stat could wait for a file server.
		return filepath.Base(target) == file.Name() && leadsTo(link, file)
	})
}

func leadsTo(link string, file fs.FileInfo) bool {
	info, err := os.Stat(link)
	return err == nil && os.SameFile(info, file)
}

// GitFile returns the content of the file .git in the process's current directory, if there is one.
func (p Other) GitFile() string {
	path := procPath(int(p), "cwd/.git")
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	content, _ := os.ReadFile(path) // The process may have ended.
	return string(content)
}

// Booted returns when this machine started.
func Booted() (time.Time, error) {
	var up unix.Timespec
	err := unix.ClockGettime(unix.CLOCK_BOOTTIME, &up)
	return time.Now().Add(-time.Duration(up.Nano())), err
}
