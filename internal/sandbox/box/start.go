package box

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"slices"
	"syscall"

	"github.com/hashicorp/yamux"

	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/text"
)

// Engine isolates a process.
type Engine interface {
	// Launch says how to start belay inside a sandbox, with no network and with
	// mounts in addition to the engine's own. It may keep files in dir.
	Launch(dir string, mounts []policy.Mount) (Launch, error)
}

// Launch is a command whose standard input and output lead to that belay.
type Launch struct {
	Argv []string
	Env  proc.Env
	// StopCommand, if set, ends the sandbox even when the command is gone. It succeeds if there is no sandbox.
	StopCommand []string
}

// running is a sandbox that has been started.
type running struct {
	session *yamux.Session
	kill    context.CancelFunc
	exited  chan struct{}
	// These are set once it has exited.
	exit   proc.Exit
	err    error
	stderr *text.TailBuffer
}

// start records how to end the sandbox, then starts it.
func (b *Box) start(ctx context.Context, engine Engine, mounts []policy.Mount) (*running, error) {
	launch, err := engine.Launch(b.Dir, slices.Concat(b.mounts(), mounts))
	b.StopCommand = launch.StopCommand
	if err == nil && b.StopCommand != nil {
		err = b.Save()
	}
	if err != nil {
		return nil, err
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	r := &running{exited: make(chan struct{}), stderr: &text.TailBuffer{Limit: 4 << 10}}
	if r.session, err = wire.Multiplex(ours, true); err != nil {
		return nil, errors.Join(err, ours.Close(), theirs.Close())
	}
	ctx, r.kill = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer close(r.exited)
		// bubblewrap dies with the thread that started it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		r.exit, r.err = proc.Run(ctx, proc.Command{Argv: launch.Argv, Dir: "/", Env: launch.Env, Stdin: theirs, Stdout: theirs, Stderr: r.stderr})
		r.err = errors.Join(r.err, theirs.Close())
	}()
	return r, nil
}

func socketPair() (ours net.Conn, theirs *os.File, err error) {
	// No other child may inherit an end, and macOS cannot set close-on-exec as it creates them.
	syscall.ForkLock.RLock()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(ends[0])
		syscall.CloseOnExec(ends[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, err
	}
	file, theirs := os.NewFile(uintptr(ends[0]), "sandbox"), os.NewFile(uintptr(ends[1]), "coordinator")
	ours, err = net.FileConn(file)
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return ours, theirs, nil
}

// EarlyExit describes a sandbox that ended without sending Done.
type EarlyExit struct {
	Code int
	// Stderr is the end of what the sandbox printed.
	Stderr string `json:"Said"`
}

func (d *EarlyExit) Error() string {
	if d.Stderr == "" {
		return fmt.Sprintf("the sandbox ended with status %d", d.Code)
	}
	return fmt.Sprintf("the sandbox ended with status %d: %s", d.Code, d.Stderr)
}
