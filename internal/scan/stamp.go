package scan

import (
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Stamp changes whenever a file does. It is "" for a file that may still change without that showing.
type Stamp string

// StampOf returns the stamp of the file at path. Unlike the modification time, no program can set its ctime back.
func StampOf(path string) Stamp {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil || !Settled(time.Unix(stat.Ctim.Unix())) {
		return ""
	}
	return Stamp(fmt.Sprintf("%x.%x.%x.%x.%x", stat.Dev, stat.Ino, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()))
}

// Settled reports whether the file system's clock has surely ticked since it gave a file this time.
func Settled(changed time.Time) bool {
	tick := 30 * time.Millisecond
	if changed.Nanosecond()%int(10*time.Millisecond) == 0 {
		tick = 2 * time.Second // This file system may count in whole seconds, or in twos.
	}
	return time.Since(changed) > tick
}

// hashes remembers the hashes of the files that this process has read.
var hashes = struct {
	sync.Mutex
	of map[Stamp]string
}{of: map[Stamp]string{}}

const maxRememberedHashes = 200_000

// hashOnce is hashFile, but reads a file only if it has changed since the last time.
func hashOnce(path string) string {
	stamp := StampOf(path)
	hashes.Lock()
	hash := hashes.of[stamp]
	hashes.Unlock()
	if hash != "" {
		return hash
	}
	if hash = hashFile(path); stamp == "" {
		return hash
	}
	hashes.Lock()
	defer hashes.Unlock()
	if len(hashes.of) == maxRememberedHashes {
		clear(hashes.of)
	}
	hashes.of[stamp] = hash
	return hash
}
