// Package proctest looks at processes without the help of package proc.
package proctest

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// Alive reports whether the process is running whose id a shell printed as pid.
// A zombie is not: a container's first process may never reap it.
func Alive(t testing.TB, pid string) bool {
	t.Helper()
	id, err := strconv.Atoi(strings.TrimSpace(pid))
	if err != nil {
		t.Fatal(err)
	}
	return Running(id)
}

// Running is Alive for an id.
func Running(id int) bool {
	if stat, err := os.ReadFile("/proc/" + strconv.Itoa(id) + "/stat"); err == nil {
		return !strings.Contains(string(stat), ") Z ")
	}
	return !errors.Is(syscall.Kill(id, 0), syscall.ESRCH)
}
