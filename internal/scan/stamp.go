package scan

import (
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Stamp changes whenever a file does. Unlike the modification time alone, no program can set it back.
// The zero Stamp is that of a file that is missing, or that may still change without that showing.
type Stamp struct {
	device, inode     uint64
	size              int64
	modified, changed int64
	// settled says that any later change will show.
	settled bool
}

// StampOf returns the stamp of the file at path.
func StampOf(path string) Stamp {
	if stamp := stampNow(path); stamp.settled {
		return stamp
	}
	return Stamp{}
}

// stampNow is [StampOf] for a file that need not have settled.
func stampNow(path string) Stamp {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil {
		return Stamp{}
	}
	return stampIn(&stat)
}

func stampIn(stat *unix.Stat_t) Stamp {
	s := Stamp{device: uint64(stat.Dev), inode: stat.Ino, size: stat.Size, modified: stat.Mtim.Nano(), changed: stat.Ctim.Nano()} //nolint:unconvert // It is narrower on macOS.
	s.settled = Settled(time.Unix(0, s.changed))
	return s
}

// IsZero reports whether the stamp tells nothing of the file's content.
func (s Stamp) IsZero() bool { return !s.settled }

// same compares two stamps that need not have settled.
func (s Stamp) same(other Stamp) bool {
	s.settled = other.settled
	return s == other
}

// settledBy reports whether the file had settled at an earlier moment of this process, even if the clock has been set since.
func (s Stamp) settledBy(moment time.Time) bool {
	return s.settled && Settled(time.Unix(0, s.changed).Add(time.Since(moment)))
}

const stampFormat = "%x.%x.%x.%x.%x"

// MarshalText lets a stamp be a key in JSON.
func (s Stamp) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, stampFormat, s.device, s.inode, s.size, s.modified, s.changed), nil
}

// UnmarshalText reads what MarshalText wrote.
func (s *Stamp) UnmarshalText(data []byte) error {
	_, err := fmt.Sscanf(string(data), stampFormat, &s.device, &s.inode, &s.size, &s.modified, &s.changed)
	s.settled = err == nil
	return err
}

// Settled reports whether the file system's clock has surely ticked since it gave a file this time.
// A time that lies ahead, since the clock was set back, has not settled.
func Settled(changed time.Time) bool { return clock().Sub(changed) > tickOf(changed) }

// clock is a variable so that a test can set it back.
var clock = time.Now

// tickOf is the longest that the clock which gave this time can stand still.
func tickOf(changed time.Time) time.Duration {
	if changed.Nanosecond()%int(10*time.Millisecond) == 0 {
		return 2 * time.Second // This file system may count in whole seconds, or in twos.
	}
	return 30 * time.Millisecond
}

// hashes remembers the hashes of the files that this process has read.
var hashes = struct {
	sync.RWMutex
	of map[Stamp]string
}{of: map[Stamp]string{}}

const maxRememberedHashes = 200_000

// knownHash returns "" unless this process has read a file with the stamp.
func knownHash(stamp Stamp) string {
	hashes.RLock()
	defer hashes.RUnlock()
	return hashes.of[stamp]
}

// hashOnce is hashFile, but reads a file only if it has changed since the last time. The stamp is from before the call.
func hashOnce(path string, stamp Stamp) string {
	hash := knownHash(stamp)
	if hash != "" {
		return hash
	}
	hash = hashFile(path)
	if !stamp.settled {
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
