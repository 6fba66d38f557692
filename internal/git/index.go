package git

import (
	"bytes"
	"encoding/binary"
	"os"
	"slices"
)

// The layout of an index, from gitformat-index(5).
const (
	indexHeader    = 12
	entryMode      = 24
	entryStat      = 40
	gitlinkMode    = 0o160000
	assumeValidBit = 0x8000
	extendedBit    = 0x4000
)

// Tracked is the content of a plain index: one that is a single file, and in which no entry has a flag.
type Tracked struct {
	// Paths are sorted.
	Paths      [][]byte
	Submodules map[string]bool
}

// IndexFile is the working tree's index.
func (r *Repo) IndexFile() string { return r.private("index") }

// Tracked reads the index, and returns nil unless it is a plain one. Having git list a large index costs a third of a status.
func (r *Repo) Tracked() *Tracked {
	index, err := os.ReadFile(r.IndexFile())
	if err != nil || len(index) < indexHeader || !bytes.HasPrefix(index, []byte("DIRC\x00\x00\x00")) || index[7] > 4 {
		return nil
	}
	flagsAt, count := entryStat+len(r.zero())/2, int(binary.BigEndian.Uint32(index[8:]))
	tracked := &Tracked{Paths: make([][]byte, 0, min(count, len(index)/flagsAt)), Submodules: map[string]bool{}}
	rest := index[indexHeader:]
	var path []byte
	for range count {
		if len(rest) < flagsAt+2 || binary.BigEndian.Uint16(rest[flagsAt:])&(assumeValidBit|extendedBit) != 0 {
			return nil
		}
		var size int
		if index[7] == 4 {
			path, size = compressedPath(rest, flagsAt+2, path)
		} else {
			path, size = paddedPath(rest, flagsAt+2)
		}
		if len(path) == 0 || size > len(rest) {
			return nil
		}
		if binary.BigEndian.Uint32(rest[entryMode:]) == gitlinkMode {
			tracked.Submodules[string(path)] = true
		}
		tracked.Paths = append(tracked.Paths, path)
		rest = rest[size:]
	}
	if !allOptional(rest, len(r.zero())/2) {
		return nil
	}
	return tracked
}

// allOptional reports whether the extensions at the end of an index leave the meaning of its entries alone.
// The name of such an extension begins with a capital. That of a split index, whose entries are in a second file, does not.
func allOptional(extensions []byte, checksum int) bool {
	const header = 8
	for len(extensions) >= header+checksum {
		size := header + int(binary.BigEndian.Uint32(extensions[4:]))
		if extensions[0] < 'A' || extensions[0] > 'Z' || size > len(extensions) {
			return false
		}
		extensions = extensions[size:]
	}
	return len(extensions) == checksum
}

// paddedPath returns the path that begins at an offset of an entry, and the entry's size.
func paddedPath(entry []byte, at int) (path []byte, size int) {
	length := max(bytes.IndexByte(entry[at:], 0), 0)
	return entry[at : at+length], (at + length + 8) &^ 7
}

// compressedPath is paddedPath for version 4, where an entry says how many bytes to cut from the previous path, and what to add.
func compressedPath(entry []byte, at int, previous []byte) (path []byte, size int) {
	cut := -1
	for more := true; more && at < len(entry) && cut <= len(previous); at++ {
		cut = (cut+1)<<7 | int(entry[at]&0x7f)
		more = entry[at]&0x80 != 0
	}
	length := bytes.IndexByte(entry[at:], 0)
	if length < 0 || cut > len(previous) {
		return nil, 0
	}
	return slices.Concat(previous[:len(previous)-cut], entry[at:at+length]), at + length + 1
}
