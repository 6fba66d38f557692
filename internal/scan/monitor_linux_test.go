package scan_test

import (
	"errors"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/belay-run/belay/internal/testkit/gittest"
)

// This is why no scan relies on a file system monitor.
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
