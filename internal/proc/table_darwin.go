package proc

import "golang.org/x/sys/unix"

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
