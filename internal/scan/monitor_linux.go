package scan

import "golang.org/x/sys/unix"

// monitor tells whether anything has changed in some files and directories.
// It asks the kernel's queue itself, since a library would deliver the events only some time later.
type monitor struct{ inotify int }

// startMonitor returns nil unless it can watch each of paths.
func startMonitor(paths []string) *monitor {
	if len(paths) == 0 {
		return nil
	}
	inotify, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	m := &monitor{inotify}
	const changes = unix.IN_ALL_EVENTS &^ (unix.IN_ACCESS | unix.IN_OPEN | unix.IN_CLOSE_NOWRITE)
	for _, path := range paths {
		if _, err := unix.InotifyAddWatch(inotify, path, changes|unix.IN_DONT_FOLLOW); err != nil {
			m.stop()
			return nil
		}
	}
	return m
}

// quiet reports whether no change has been seen.
func (m *monitor) quiet() bool {
	queued, err := unix.IoctlGetInt(m.inotify, unix.TIOCINQ)
	return err == nil && queued == 0
}

func (m *monitor) stop() {
	_ = unix.Close(m.inotify) // Nothing was written to it.
}
