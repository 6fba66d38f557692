package proc_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/proc"
)

// init lets the test binary stand in for a program with threads. Only here is Go sure to be on the first thread.
func init() {
	switch {
	case len(os.Args) == 3 && os.Args[1] == "exec-from-a-thread":
		runtime.LockOSThread()
		go execAgain()
		select {}
	case len(os.Args) == 2 && os.Args[1] == "end-the-first-thread":
		time.AfterFunc(time.Minute, func() { os.Exit(0) })
		_, _, errno := syscall.Syscall(syscall.SYS_EXIT, 0, 0, 0)
		panic(errno)
	}
}

// execAgain counts its argument down, and then runs the last step of the test's script.
func execAgain() {
	left, _ := strconv.Atoi(os.Args[2])
	if left == 0 {
		panic(syscall.Exec("/bin/sh", []string{"sh", "step", "0"}, os.Environ()))
	}
	// The tag comes after this variable, so a read that is cut short loses it.
	env := append([]string{"LONG=" + strings.Repeat("x", 100_000)}, os.Environ()...)
	panic(syscall.Exec(os.Args[0], []string{os.Args[0], os.Args[1], strconv.Itoa(left - 1)}, env))
}

// runTagged runs a script in which $SELF is the test binary.
func (s scene) runTagged(script string) proc.Tag {
	s.Helper()
	self, err := os.Executable()
	if err != nil {
		s.Fatal(err)
	}
	c, tag := s.command(script), proc.NewTag()
	c.Env = c.Env.With("SELF=" + self)
	if _, err := proc.Run(proc.WithTag(s.Context(), tag), c); err != nil {
		s.Fatal(err)
	}
	return tag
}

func TestAProcessIsEndedAfterItsFirstThreadHas(t *testing.T) {
	s := newScene(t)
	tag := s.runTagged(`"$SELF" end-the-first-thread & until grep -q ') Z' /proc/$!/stat; do sleep 0.01; done`)
	if n, err := proc.End(t.Context(), tag, 0); n != 1 || err != nil {
		t.Errorf("ended %d processes, error %v", n, err)
	}
}

func TestAProcessIsFoundWhileItChanges(t *testing.T) {
	for name, next := range map[string]string{
		"it replaces its program":              `exec sh step $(($1 - 1))`,
		"a second thread replaces its program": `exec "$SELF" exec-from-a-thread $1`,
		"it starts a child and exits":          `sh step $(($1 - 1)) &`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			script := "test $1 = 0 && touch last && exec sleep 600\n" + next
			if err := os.WriteFile(filepath.Join(s.dir, "step"), []byte(script), 0o600); err != nil {
				t.Fatal(err)
			}
			tag := s.runTagged("sh step 100 &")
			for !s.has("last") && !t.Failed() {
				if n, err := proc.Count(tag); n == 0 || err != nil {
					t.Errorf("found %d processes, error %v", n, err)
				}
			}
			if n, err := proc.End(t.Context(), tag, 0); n == 0 || err != nil {
				t.Errorf("ended %d processes, error %v", n, err)
			}
		})
	}
}
