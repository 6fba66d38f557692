package proc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// drainGrace bounds the wait for output from a process that escaped its family.
const drainGrace = time.Second

// Supervise runs an agent or a project command, and leaves none of its processes running. Those that
// outlive it get the linger time to finish, then TERM, then KILL. When ctx ends they are ended at once,
// and the error is ctx's cause.
func Supervise(ctx context.Context, c Command, linger time.Duration) (Exit, error) {
	if ctx.Err() != nil {
		return Exit{}, context.Cause(ctx)
	}
	tag := NewTag()
	guard, err := startWatchdog(ctx, tag)
	if err != nil {
		return Exit{}, err
	}
	defer guard.dismiss()
	cmd := exec.CommandContext(context.WithoutCancel(ctx), c.Argv[0], c.Argv[1:]...)
	c.configure(WithTag(ctx, tag), cmd)
	fence := fenceOf(ctx)
	pipes := plumbing{fence: fence}
	if err := pipes.connect(cmd, c); err != nil {
		return Exit{}, errors.Join(err, pipes.release(), pipes.drain())
	}
	if err := fence.start(cmd); err != nil {
		return Exit{}, errors.Join(fmt.Errorf("start %s: %w", c.Argv[0], err), pipes.release(), pipes.drain())
	}
	guard.watch(cmd.Process.Pid)
	releaseErr := pipes.release()

	waited := make(chan error, 1)
	go func() { waited <- cmd.Wait() }()
	members := newFamily(tag)
	members.sessions[cmd.Process.Pid] = true
	var waitErr, endErr, stopped error
	var ended int
	select {
	case waitErr = <-waited:
		ended, endErr = members.end(ctx, linger)
	case <-ctx.Done():
		stopped = context.Cause(ctx)
		if _, endErr = members.end(ctx, 0); endErr != nil {
			endErr = errors.Join(endErr, signal(-cmd.Process.Pid, syscall.SIGKILL))
		}
		waitErr = <-waited
	}
	exit, err := exitOf(cmd, waitErr)
	exit.Ended = ended
	return exit, errors.Join(stopped, err, releaseErr, endErr, pipes.drain())
}

// plumbing copies a process's streams through pipes of its own, because
// exec.Cmd.Wait would block for as long as any descendant holds one open.
type plumbing struct {
	fence        *Fence
	theirs, ours []*os.File
	copies       errgroup.Group
}

func (p *plumbing) connect(cmd *exec.Cmd, c Command) (err error) {
	if c.Stdin != nil {
		if cmd.Stdin, err = p.feed(c.Stdin); err != nil {
			return err
		}
	}
	if cmd.Stdout, err = p.collect(c.Stdout); err != nil {
		return err
	}
	if c.Stderr == c.Stdout {
		cmd.Stderr = cmd.Stdout
		return nil
	}
	cmd.Stderr, err = p.collect(c.Stderr)
	return err
}

func (p *plumbing) feed(from io.Reader) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p.add(r, w, func() (int64, error) { return io.Copy(w, from) })
	return r, nil
}

func (p *plumbing) collect(to io.Writer) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	if to == nil {
		to = io.Discard
	}
	watcher := p.fence.watcher()
	p.add(w, r, func() (int64, error) {
		// The copy is taken on the reading side, so that io.Copy still finds a ReadFrom of to.
		n, err := io.Copy(to, io.TeeReader(r, watcher))
		if errors.Is(err, os.ErrDeadlineExceeded) {
			err = copyBuffered(io.MultiWriter(watcher, to), r)
		}
		return n, err
	})
	return w, nil
}

// copyBuffered copies what a pipe holds now, without waiting for more. The read deadline
// may have passed only because the writer was slow, with the agent's answer still in the pipe.
func copyBuffered(to io.Writer, pipe *os.File) error {
	const largestPipe = 1 << 20
	conn, err := pipe.SyscallConn()
	if err != nil {
		return err
	}
	rest := make([]byte, largestPipe)
	var n int
	var readErr error
	if err := conn.Control(func(fd uintptr) { n, readErr = syscall.Read(int(fd), rest) }); err != nil {
		return err
	}
	if errors.Is(readErr, syscall.EAGAIN) {
		return nil
	}
	if n <= 0 {
		return readErr
	}
	_, err = to.Write(rest[:n])
	return err
}

func (p *plumbing) add(theirs, ours *os.File, copyAll func() (int64, error)) {
	p.theirs = append(p.theirs, theirs)
	p.ours = append(p.ours, ours)
	p.copies.Go(func() error {
		_, err := copyAll()
		// A process need not read its input.
		if errors.Is(err, syscall.EPIPE) || errors.Is(err, os.ErrDeadlineExceeded) {
			err = nil
		}
		return errors.Join(err, ours.Close())
	})
}

// release closes this process's copies of the child's ends of the pipes.
func (p *plumbing) release() (err error) {
	for _, f := range p.theirs {
		err = errors.Join(err, f.Close())
	}
	return err
}

// drain waits for the copies to finish, for at most drainGrace.
func (p *plumbing) drain() error {
	for _, f := range p.ours {
		_ = f.SetDeadline(time.Now().Add(drainGrace)) // Fails only once the copy has finished and closed f.
	}
	return p.copies.Wait()
}
