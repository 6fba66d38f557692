// Package proc starts and ends processes. Every process runs in a session of
// its own, so it has no terminal to prompt on and a Ctrl-C reaches belay alone.
package proc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"syscall"
	"time"
)

// termGrace is how long a process has between TERM and KILL.
const termGrace = 3 * time.Second

// Command is a process to run.
type Command struct {
	Argv           []string
	Dir            string
	Env            Env
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// KeepsTerminal leaves the process in belay's session, so that it can ask for a password.
	KeepsTerminal bool
}

// Exit is how a process ended.
type Exit struct {
	// Code is the exit status, or 128 plus the signal that ended the process.
	Code int
	// Ended counts the processes it left behind that belay had to end.
	Ended int
}

// Shell is the argument list that runs a user's command line.
func Shell(line string) []string { return []string{"sh", "-c", line} }

// Find returns the path of the program name, searching PATH.
func Find(name string) (string, error) { return exec.LookPath(name) }

// Run runs a trusted, short-lived program to its end. When ctx ends, the
// program's process group gets TERM, which lets git remove its lock files.
func Run(ctx context.Context, c Command) (Exit, error) {
	cmd := exec.CommandContext(ctx, c.Argv[0], c.Argv[1:]...)
	c.configure(ctx, cmd)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Stdin, c.Stdout, c.Stderr
	cmd.Cancel = func() error {
		if c.KeepsTerminal {
			return signal(cmd.Process.Pid, syscall.SIGTERM)
		}
		return signal(-cmd.Process.Pid, syscall.SIGTERM)
	}
	cmd.WaitDelay = termGrace
	err := cmd.Run()
	if err != nil && ctx.Err() != nil {
		return Exit{}, context.Cause(ctx)
	}
	// A daemon such as an ssh control master may keep the pipes open.
	if errors.Is(err, exec.ErrWaitDelay) {
		err = nil
	}
	return exitOf(cmd, err)
}

func (c Command) configure(ctx context.Context, cmd *exec.Cmd) {
	cmd.Dir = c.Dir
	cmd.Env = c.Env.With(tagsOf(ctx)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: !c.KeepsTerminal}
}

func exitOf(cmd *exec.Cmd, err error) (Exit, error) {
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		return Exit{}, fmt.Errorf("run %s: %w", cmd.Args[0], err)
	}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return Exit{Code: 128 + int(status.Signal())}, nil
	}
	return Exit{Code: cmd.ProcessState.ExitCode()}, nil
}

// signal sends sig to a process. One that is already gone is no error.
func signal(pid int, sig syscall.Signal) error {
	if err := syscall.Kill(pid, sig); err != nil && !errors.Is(err, syscall.ESRCH) {
		return fmt.Errorf("signal process %d: %w", pid, err)
	}
	return nil
}
