package proc

import (
	"bytes"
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

func processIDs() ([]int, error) {
	entries, err := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

func environment(pid int) []byte { return startedWith(pid, "environ", envStartField) }
func arguments(pid int) []byte   { return startedWith(pid, "cmdline", argStartField) }

// startedWith reads /proc/PID/environ or cmdline. It is empty for a process that is gone, or if another user owns the file.
// These files also read as empty during an exec, so an empty one is read again unless the process's stat agrees.
func startedWith(pid int, name string, start statField) []byte {
	const execTimeout = time.Second
	for deadline := time.Now().Add(execTimeout); ; time.Sleep(100 * time.Microsecond) {
		data, err := readAtOnce(procPath(pid, name))
		if len(data) > 0 || err != nil || statOf(pid).hasNothingAt(start) || time.Now().After(deadline) {
			return data
		}
	}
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

// statField is the number that proc(5) gives to a field of /proc/PID/stat.
type statField int

const (
	stateField     statField = 3
	parentField    statField = 4
	memoryField    statField = 23
	codeStartField statField = 26
	// Each of these two is followed by the field that says where the same range ends.
	argStartField statField = 48
	envStartField statField = 50
)

// stat holds the fields of /proc/PID/stat from the state on. It has none for a process that is gone.
type stat []string

func statOf(pid int) stat {
	line, _ := os.ReadFile(procPath(pid, "stat")) // The process may have ended.
	// The state follows the command's name, which may hold any character.
	return strings.Fields(string(line[bytes.LastIndexByte(line, ')')+1:]))
}

// get returns "0" for a field that is missing.
func (s stat) get(field statField) string {
	if i := int(field - stateField); i < len(s) {
		return s[i]
	}
	return "0"
}

// hasNothingAt reports whether the process's arguments, or its environment, are empty for good.
// An exec says where the code starts only after it has laid out both.
func (s stat) hasNothingAt(start statField) bool {
	loaded := s.get(codeStartField) != "0"
	return s.get(memoryField) == "0" || loaded && s.get(start) == s.get(start+1)
}

func parent(pid int) int {
	ppid, _ := strconv.Atoi(statOf(pid).get(parentField)) // The kernel writes a number.
	return ppid
}

func exited(pid int) bool {
	s := statOf(pid)
	return len(s) == 0 || s.get(stateField) == "Z"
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
