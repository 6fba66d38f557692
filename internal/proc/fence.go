package proc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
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

// MayWrite refuses a path outside ctx's fence, as the kernel would. It is for the writes that belay itself makes for an agent.
func MayWrite(ctx context.Context, path string) error {
	fence := fenceOf(ctx)
	if fence == nil || fence.Covers(path) {
		return nil
	}
	refusal := &fs.PathError{Op: "open", Path: path, Err: fs.ErrPermission}
	_, err := fmt.Fprintln(fence.watcher(), refusal)
	return errors.Join(refusal, err)
}

// Covers reports whether an absolute path leads to something that may be written.
func (f *Fence) Covers(path string) bool {
	path = Resolve(path)
	return slices.ContainsFunc(f.Writable, func(writable string) bool {
		resolved, err := filepath.EvalSymlinks(writable)
		return err == nil && writable != "" && Within(path, resolved)
	})
}

// Within reports whether path is dir or lies below it.
func Within(path, dir string) bool {
	rest, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rest)
}

// Resolve follows the symbolic links in an absolute path, whose end need not exist.
func Resolve(path string) string {
	const maxLinks = 40
	for range maxLinks {
		resolved, err := filepath.EvalSymlinks(path)
		if !errors.Is(err, fs.ErrNotExist) {
			return cmp.Or(resolved, path)
		}
		target, err := os.Readlink(path)
		dir := filepath.Dir(path)
		if err != nil {
			return filepath.Join(Resolve(dir), filepath.Base(path))
		}
		if path = target; !filepath.IsAbs(target) {
			path = filepath.Join(Resolve(dir), target)
		}
	}
	return path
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
