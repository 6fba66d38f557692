package proc

import (
	"context"
	"io"
	"os/exec"
)

// Fence limits where a process and all its descendants can write. It leaves reading and the network alone.
type Fence struct {
	// Writable are the files and directories that stay open. Those that do not exist are skipped.
	Writable []string
	// Watch, if set, returns a writer for a copy of one of a supervised process's output streams.
	Watch func() io.Writer
}

type fenceKey struct{}

// WithFence puts the commands that Supervise and Attend start under the returned context inside fence. Nil means no fence.
func WithFence(ctx context.Context, fence *Fence) context.Context {
	return context.WithValue(ctx, fenceKey{}, fence)
}

func fenceOf(ctx context.Context) *Fence {
	fence, _ := ctx.Value(fenceKey{}).(*Fence)
	return fence
}

// start starts cmd inside the fence, if there is one.
func (f *Fence) start(cmd *exec.Cmd) error {
	if f == nil {
		return cmd.Start()
	}
	return f.startInside(cmd)
}

// watcher returns the writer that gets a copy of one output stream.
func (f *Fence) watcher() io.Writer {
	if f == nil || f.Watch == nil {
		return io.Discard
	}
	return f.Watch()
}
