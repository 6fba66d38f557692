package proc

import (
	"bytes"
	"fmt"
	"os"
)

// parent is 0 for a process that is gone.
func parent(pid int) (ppid int) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0
	}
	// The state and the parent follow the command's name, which may hold anything.
	var state string
	if _, err := fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &ppid); err != nil {
		return 0
	}
	return ppid
}

// arguments is empty for a process that is gone.
func arguments(pid int) []byte {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return line
}
