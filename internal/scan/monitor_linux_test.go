package scan_test

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/testkit/gittest"
)

func TestAFirstScanRepeatsTheLastOnlyIfNothingHasHappened(t *testing.T) {
	r, trace := gittest.New(t), filepath.Join(t.TempDir(), "trace")
	r.Sh("mkdir d; echo one >d/a; git add d; git commit -qm first; git commit -q --allow-empty -m second")
	t.Setenv("GIT_TRACE2", trace)
	ctx := scan.WithMemory(t.Context())
	repo, err := git.Open(ctx, r.Dir)
	if err != nil {
		t.Fatal(err)
	}
	asksGit := func(read func(context.Context, *git.Repo, *scan.Rules) (*scan.State, error)) bool {
		r.Sh(": >" + trace)
		if _, err := read(ctx, repo, nil); err != nil {
			t.Fatal(err)
		}
		return r.Sh("grep -c ' start .*--show-stash' "+trace+" || true") != "0"
	}
	// On a busy machine, the last scan may be too old by the time of the next.
	repeats := func() bool { return asksGit(scan.Read) && !asksGit(scan.First) }
	for _, change := range []string{
		"echo two >d/a", "chmod +x d/a", "git add d/a", "git reset -q --soft HEAD~", "git symbolic-ref HEAD refs/heads/other; git update-ref HEAD main",
		"git update-ref --create-reflog refs/stash HEAD", "git config core.autocrlf input", "sleep 2.1",
	} {
		for tries := 0; !repeats(); tries++ {
			if tries == 20 {
				t.Fatalf("before %s, no scan was repeated", change)
			}
		}
		if r.Sh(change); !asksGit(scan.First) {
			t.Errorf("after %s, the last scan was repeated", change)
		}
	}
}

// This is why only a first scan relies on a file system monitor.
func TestAMonitorMissesAnEditThroughAHardLink(t *testing.T) {
	r := gittest.New(t)
	r.Sh("echo one >a; git add a; git commit -qm first")
	monitor, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := unix.Close(monitor); err != nil {
			t.Error(err)
		}
	})
	const changes = unix.IN_ALL_EVENTS &^ (unix.IN_ACCESS | unix.IN_OPEN | unix.IN_CLOSE_NOWRITE)
	if _, err := unix.InotifyAddWatch(monitor, r.Dir, changes); err != nil {
		t.Fatal(err)
	}
	status := r.Sh("ln a .git/link; echo edited >.git/link; git --no-optional-locks status --porcelain")
	if _, err := unix.Read(monitor, make([]byte, 4096)); !errors.Is(err, unix.EAGAIN) || !strings.HasSuffix(status, "M a") {
		t.Errorf("the monitor says %v, and git %q; want only git to see the edit", err, status)
	}
}
