package proc

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	ossignal "os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// Attend runs a command on belay's own terminal and in its process group, so
// that keys, job control and the window's size reach it as they would from the
// shell. Signals that only belay gets are passed on.
//
// The command carries no tag, because it runs in the user's session, whose other processes belay must not end.
// It is ended, with its descendants, only if belay dies.
func Attend(ctx context.Context, argv []string, dir string, env Env) (Exit, error) {
	guard, err := startWatchdog(ctx, "")
	if err != nil {
		return Exit{}, err
	}
	defer guard.dismiss()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	signals := make(chan os.Signal, 8)
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2} {
		if !ossignal.Ignored(sig) {
			ossignal.Notify(signals, sig)
		}
	}
	defer ossignal.Stop(signals)
	if err := fenceOf(ctx).start(cmd); err != nil {
		return Exit{}, fmt.Errorf("start %s: %w", argv[0], err)
	}
	guard.watch(cmd.Process.Pid)
	waited := make(chan error, 1)
	go func() { waited <- cmd.Wait() }()
	for {
		select {
		case err := <-waited:
			return exitOf(cmd, err)
		case sig := <-signals:
			// The terminal has sent a typed signal to the whole group already, and some agents quit on a second one.
			if typed := sig == syscall.SIGINT || sig == syscall.SIGQUIT; !typed || !inForeground() {
				_ = cmd.Process.Signal(sig) // It fails only for a process that has ended.
			}
		}
	}
}

func inForeground() bool {
	terminal, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	group, err := unix.IoctlGetInt(terminal, unix.TIOCGPGRP)
	_ = unix.Close(terminal) // Nothing was written.
	return err == nil && group == unix.Getpgrp()
}
