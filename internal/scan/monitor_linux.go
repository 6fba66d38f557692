package scan

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// maxWatches leaves other programs some of the 8,192 watches that older kernels give a user.
const maxWatches = 8000

// monitor tells whether anything has changed in some files and directories. The zero monitor is a stopped one, which is never quiet.
// It asks the kernel's queue itself, since a library would deliver the events only some time later.
type monitor struct {
	running          bool
	inotify, watches int
	// A watch follows a directory that is moved with its parent, so the monitor also checks that top still leads to topInfo.
	top     string
	topInfo fs.FileInfo
}

// start begins to monitor a working tree. It leaves the monitor stopped if the kernel has none to give.
func (m *monitor) start(top string) {
	info, err := os.Stat(top)
	if err != nil {
		return
	}
	inotify, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	*m = monitor{running: err == nil, inotify: inotify, top: top, topInfo: info}
}

// watch adds a file, or a directory with the files in it. If it cannot, it stops the monitor.
func (m *monitor) watch(path string) {
	if !m.running {
		return
	}
	const changes = unix.IN_ALL_EVENTS &^ (unix.IN_ACCESS | unix.IN_OPEN | unix.IN_CLOSE_NOWRITE)
	m.watches++
	if _, err := unix.InotifyAddWatch(m.inotify, path, changes|unix.IN_DONT_FOLLOW); err != nil || m.watches > maxWatches {
		m.stop()
	}
}

// quiet reports whether no change has been seen.
func (m *monitor) quiet() bool {
	if !m.running {
		return false
	}
	if info, err := os.Stat(m.top); err != nil || !os.SameFile(info, m.topInfo) {
		return false
	}
	queued, err := unix.IoctlGetInt(m.inotify, unix.TIOCINQ)
	return err == nil && queued == 0
}

func (m *monitor) stop() {
	if m.running {
		m.running = false
		go unix.Close(m.inotify) //nolint:errcheck // Nothing was written to it. The kernel takes some 10 ms over it.
	}
}
