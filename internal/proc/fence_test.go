package proc_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/belay-run/belay/internal/proc"
)

// needFence skips the test on a Linux without Landlock. Every macOS has a fence.
func needFence(t *testing.T) {
	t.Helper()
	if err := proc.TryFence(t.Context()); err != nil && runtime.GOOS == "linux" {
		t.Skip("there is no fence:", err)
	} else if err != nil {
		t.Fatal(err)
	}
}

func fenced(t *testing.T) (dir string, run func(script string) (ok bool, output string)) {
	t.Helper()
	needFence(t)
	dir = t.TempDir()
	sh := func(fence *proc.Fence, script string) (bool, string) {
		var out strings.Builder
		exit, err := proc.Supervise(proc.WithFence(t.Context(), fence), proc.Command{
			Argv: []string{"sh", "-ec", script}, Dir: dir, Env: proc.Environ(), Stdout: &out, Stderr: &out,
		}, 0)
		if err != nil {
			t.Error(err)
		}
		return exit.Code == 0, out.String()
	}
	sh(nil, `mkdir -p in/a in/b out/empty 'odd ") name'; echo kept >out/file; echo open >out/open; ln -s ../out in/link`)
	fence := &proc.Fence{Writable: []string{"", dir + "/in", dir + `/odd ") name`, dir + "/out/open", dir + "/missing"}}
	return dir, func(script string) (bool, string) { return sh(fence, script) }
}

func TestAFenceRefusesWritesOutside(t *testing.T) {
	dir, run := fenced(t)
	for _, script := range []string{
		"echo lost >out/file", "echo more >>out/file", "rm out/file", "rmdir out/empty", "mv out/file in/", "touch out/new", "mkdir out/new",
		"ln -s x out/new", "echo lost >in/link/file", "rm out/open", "mkdir missing", "sh -c 'sh -c \"rm out/file\"'",
		"echo lost >in/x; mv in/x out/file",
	} {
		if ok, _ := run(script); ok {
			t.Errorf("%s got past the fence", script)
		}
	}
	if data, err := os.ReadFile(filepath.Join(dir, "out/file")); string(data) != "kept\n" {
		t.Errorf("the file outside has %q (%v)", data, err)
	}
}

func TestAFenceLeavesTheInsideAlone(t *testing.T) {
	_, run := fenced(t)
	for _, script := range []string{
		"cat out/file", "echo new >out/open", "echo x >in/a/f; ln in/a/f in/b/g; mv in/a/f in/b/; rm -r in/b", "mkfifo in/pipe",
		`echo x >'odd ") name/f'`, "echo x >/dev/null; echo x >/dev/stderr",
	} {
		if ok, output := run(script); !ok {
			t.Errorf("%s failed: %s", script, output)
		}
	}
}

func TestAFenceNeverConfinesBelayItself(t *testing.T) {
	dir, run := fenced(t)
	var all sync.WaitGroup
	for range 16 {
		all.Go(func() {
			run("true")
			for range 50 {
				if err := os.WriteFile(filepath.Join(dir, "out/own"), nil, 0o600); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	all.Wait()
}

func TestAFenceWatchesEachStream(t *testing.T) {
	needFence(t)
	var copies []*strings.Builder
	var stdout strings.Builder
	fence := &proc.Fence{Watch: func() io.Writer {
		copies = append(copies, &strings.Builder{})
		return copies[len(copies)-1]
	}}
	command := proc.Command{Argv: proc.Shell("echo out; echo err >&2"), Env: proc.Environ(), Stdout: &stdout}
	if _, err := proc.Supervise(proc.WithFence(t.Context(), fence), command, 0); err != nil {
		t.Fatal(err)
	}
	if got := stdout.String() + copies[0].String() + copies[1].String(); got != "out\nout\nerr\n" {
		t.Errorf("the output and its copies are %q", got)
	}
}

func TestMayWriteFollowsLinks(t *testing.T) {
	dir := t.TempDir()
	links := errors.Join(os.Mkdir(dir+"/in", 0o700), os.Symlink("..", dir+"/in/up"), os.Symlink("../gone", dir+"/in/dangling"), os.Symlink("in", dir+"/alias"))
	if links != nil {
		t.Fatal(links)
	}
	ctx := proc.WithFence(t.Context(), &proc.Fence{Writable: []string{"", dir + "/alias"}})
	for path, want := range map[string]bool{"in/a/b": true, "alias/a": true, "in/up/in/a": true, "a": false, "inner": false, "in/up/a": false, "in/dangling": false} {
		if err := proc.MayWrite(ctx, filepath.Join(dir, path)); (err == nil) != want {
			t.Errorf("a write to %s gives %v", path, err)
		}
	}
}
