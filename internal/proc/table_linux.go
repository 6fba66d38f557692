package proc

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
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
