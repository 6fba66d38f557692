package proc

import (
	"bytes"
	"errors"
	"fmt"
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

// procFile reads a file in /proc/PID. It is empty for a process that is gone, or if another user owns the file.
func procFile(pid int, name string) []byte {
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + name)
	return data
}

func environment(pid int) []byte { return procFile(pid, "environ") }
func arguments(pid int) []byte   { return procFile(pid, "cmdline") }

// stat returns a process's state and parent. Both are zero for a process that is gone.
func stat(pid int) (state string, ppid int) {
	line := procFile(pid, "stat")
	// The two fields follow the command's name, which may hold any character.
	if _, err := fmt.Sscan(string(line[bytes.LastIndexByte(line, ')')+1:]), &state, &ppid); err != nil {
		return "", 0
	}
	return state, ppid
}

func parent(pid int) int {
	_, ppid := stat(pid)
	return ppid
}

func exited(pid int) bool {
	state, _ := stat(pid)
	return state == "" || state == "Z"
}

// Args returns the process's command line, or nothing if it is gone.
func (p Other) Args() []string {
	return strings.FieldsFunc(string(arguments(int(p))), func(r rune) bool { return r == 0 })
}

// MayWorkIn reports whether the process's current directory is in dir, or cannot be read.
func (p Other) MayWorkIn(dir string) bool {
	link := fmt.Sprintf("/proc/%d/cwd", p)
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
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p)) // The pattern is well formed.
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
	path := fmt.Sprintf("/proc/%d/cwd/.git", p)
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
