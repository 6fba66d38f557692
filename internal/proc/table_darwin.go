package proc

import (
	"encoding/binary"
	"io/fs"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// zombie is SZOMB in <sys/proc.h>.
const zombie = 5

func processIDs() ([]int, error) {
	table, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	pids := make([]int, len(table))
	for i := range table {
		pids[i] = int(table[i].Proc.P_pid)
	}
	return pids, err
}

// environment is empty for a process that is gone or belongs to another user.
func environment(pid int) []byte {
	argsAndEnv, _ := unix.SysctlRaw("kern.procargs2", pid)
	return argsAndEnv
}

func exited(pid int) bool {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	return err != nil || info.Proc.P_stat == zombie
}

// parent is 0 for a process that is gone.
func parent(pid int) int {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return 0
	}
	return int(info.Eproc.Ppid)
}

// arguments returns the same buffer as environment: macOS keeps a process's arguments and environment together.
func arguments(pid int) []byte { return environment(pid) }

// Args returns the process's command line, or nothing if it is gone or another user's.
func (p Other) Args() []string {
	// The buffer has the number of arguments, the program's path, the arguments and the environment.
	buffer := arguments(int(p))
	if len(buffer) < 4 {
		return nil
	}
	count := int(binary.NativeEndian.Uint32(buffer))
	fields := strings.FieldsFunc(string(buffer[4:]), func(r rune) bool { return r == 0 })
	return fields[min(1, len(fields)):min(1+count, len(fields))]
}

// MayWorkIn is always true, since macOS tells a process's directory only through cgo.
func (Other) MayWorkIn(string) bool { return true }

// GitFile is always empty, for the same reason.
func (Other) GitFile() string { return "" }

// HasOpen is always false, for the same reason.
func (Other) HasOpen(fs.FileInfo) bool { return false }

// Booted returns when this machine started.
func Booted() (time.Time, error) {
	at, err := unix.SysctlTimeval("kern.boottime")
	if err != nil {
		return time.Time{}, err
	}
	return time.Unix(at.Unix()), nil
}
