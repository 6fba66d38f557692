package proc

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	detachedVariable = "BELAY_DETACHED"
	// readyFD is the first of a child's extra files.
	readyFD = 3
)

// Detached is a copy of belay that runs in the background.
type Detached struct {
	PID int
	// Exit is set if the process ended before it reported that it was ready.
	Exit *Exit
}

// Detach starts belay again with args, in a new session and writing to log.
// It waits until the new process reports that it is ready, or ends.
func Detach(ctx context.Context, args []string, stdin io.Reader, log *os.File) (Detached, error) {
	self, err := os.Executable()
	if err != nil {
		return Detached{}, err
	}
	ours, theirs, err := os.Pipe()
	if err != nil {
		return Detached{}, err
	}
	cmd := exec.Command(self, args...)
	cmd.Env = append(os.Environ(), detachedVariable+"=1")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, log, log
	cmd.ExtraFiles = []*os.File{theirs}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := errors.Join(cmd.Start(), theirs.Close()); err != nil {
		return Detached{}, errors.Join(err, ours.Close())
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })() // It fails only for a process that has ended.
	said, err := io.ReadAll(io.LimitReader(ours, 1))
	err = errors.Join(err, ours.Close())
	if len(said) > 0 || err != nil {
		// Reap the child, so that a long-lived parent has no zombie. The outcome is in the log and the journal.
		go func() { _ = cmd.Wait() }()
		return Detached{PID: cmd.Process.Pid}, err
	}
	exit, err := exitOf(cmd, cmd.Wait())
	return Detached{cmd.Process.Pid, &exit}, err
}

// AsDetached returns nil unless Detach started this process. Otherwise it returns the function
// that tells the parent that this process is ready. Call AsDetached before starting any other process.
func AsDetached() (underWay func()) {
	if os.Getenv(detachedVariable) == "" || os.Unsetenv(detachedVariable) != nil {
		return nil
	}
	syscall.CloseOnExec(readyFD)
	return sync.OnceFunc(func() {
		// These fail only if the parent has gone, and then nobody needs the answer.
		_, _ = syscall.Write(readyFD, []byte{1})
		_ = syscall.Close(readyFD)
	})
}

// Terminate asks a process to end.
func Terminate(pid int) error { return signal(pid, syscall.SIGTERM) }

// Replace replaces this process with program, as exec does. It returns only if that fails.
func Replace(program string, args []string, detached bool, env ...string) error {
	if detached {
		// Keep the pipe open, so that the new program can report that it is ready.
		if _, err := unix.FcntlInt(readyFD, unix.F_SETFD, 0); err != nil {
			return err
		}
		env = append(env, detachedVariable+"=1")
	}
	return syscall.Exec(program, append([]string{program}, args...), append(os.Environ(), env...))
}
