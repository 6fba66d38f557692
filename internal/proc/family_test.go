package proc

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"
)

func TestAFamilyForgetsASessionWhoseIDIsFreeAgain(t *testing.T) {
	f := newFamily(NewTag())
	child := exec.Command("sleep", "600")
	child.Env, child.SysProcAttr = []string{f.tag.entry()}, &syscall.SysProcAttr{Setsid: true}
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	if _, err := f.members(); err != nil || !f.sessions[child.Process.Pid] {
		t.Errorf("while the child runs, the sessions are %v; error %v", f.sessions, err)
	}
	if err := child.Process.Kill(); err != nil || child.Wait() == nil {
		t.Fatalf("the child was not killed: %v", err)
	}
	if _, err := f.members(); err != nil || len(f.sessions) > 0 {
		t.Errorf("after the child, the sessions are %v; error %v", f.sessions, err)
	}
}

func TestKillCatchesUpWithLoopsThatRestartThemselves(t *testing.T) {
	if runtime.GOOS == "darwin" {
		t.Skip("macOS does not show a shell's environment")
	}
	f, dir := newFamily(NewTag()), t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "step"), []byte("test $1 = 0 && exit; sh step $(($1 - 1)) &"), 0o600); err != nil {
		t.Fatal(err)
	}
	start := Command{Argv: Shell("for i in 1 2 3 4; do sh step 20000; done"), Dir: dir, Env: Env{"PATH=" + os.Getenv("PATH")}}
	if _, err := Run(WithTag(t.Context(), f.tag), start); err != nil {
		t.Fatal(err)
	}
	stale, err := f.members()
	if err != nil || len(stale) == 0 {
		t.Fatalf("the members are %v; error %v", stale, err)
	}
	running := func(pid int) bool { return !exited(pid) }
	for deadline := time.Now().Add(time.Minute); slices.ContainsFunc(stale, running) && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	if err := f.kill(stale); err != nil {
		t.Error(err)
	}
	if n, err := Count(f.tag); n != 0 || err != nil {
		t.Errorf("%d processes are left; error %v", n, err)
	}
}
