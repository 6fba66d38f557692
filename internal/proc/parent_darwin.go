package proc

import "golang.org/x/sys/unix"

// parent is 0 for a process that is gone.
func parent(pid int) int {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return 0
	}
	return int(info.Eproc.Ppid)
}

// arguments is empty for a process that is gone. The environment follows them.
func arguments(pid int) []byte { return environment(pid) }
