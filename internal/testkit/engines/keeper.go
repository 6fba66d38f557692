package engines

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// keep runs a shell script whose stdin reaches its end when this process does,
// which lets it clean up after a panic or a timeout too. It shares this
// process's stderr, so go test waits for it. A Ctrl-C does not reach it.
func (e Engine) keep(script string, args ...string) error {
	// The writing end is a bare descriptor, since the garbage collector closes an os.File.
	var ends [2]int
	syscall.ForkLock.RLock()
	err := syscall.Pipe(ends[:])
	if err == nil {
		syscall.CloseOnExec(ends[0])
		syscall.CloseOnExec(ends[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return err
	}
	lifeline := os.NewFile(uintptr(ends[0]), "lifeline")
	cmd := exec.Command("sh", append([]string{"-c", script, "keeper"}, args...)...)
	cmd.Dir, cmd.Env = "/", append(os.Environ(), e.Env...)
	cmd.Stdin, cmd.Stderr = lifeline, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return errors.Join(cmd.Start(), lifeline.Close())
}

// privateDir is not under TMPDIR, which may be a test's own or too long for a socket's path.
func privateDir(engine string) (string, error) { return os.MkdirTemp("/tmp", "belay-"+engine+"-") }
