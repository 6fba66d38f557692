package git

import (
	"bytes"
	"encoding/binary"
	"os"
)

// The layout of an index, from gitformat-index(5).
const (
	indexHeader    = 12
	entryStat      = 40
	assumeValidBit = 0x8000
	extendedBit    = 0x4000
)

// surelyUnflagged reports whether the index is a plain one in which no entry has a flag.
// That is the usual case, and having git list a large index costs a third of a status.
func (r *Repo) surelyUnflagged() bool {
	index, err := os.ReadFile(r.private("index"))
	// Version 4 packs its names, and a split index keeps its entries in another file.
	if err != nil || len(index) < indexHeader || !bytes.HasPrefix(index, []byte("DIRC\x00\x00\x00")) || index[7] > 3 {
		return false
	}
	flagsAt := entryStat + 20
	if r.SHA256 {
		flagsAt = entryStat + 32
	}
	rest := index[indexHeader:]
	for range binary.BigEndian.Uint32(index[8:]) {
		if len(rest) < flagsAt+2 || binary.BigEndian.Uint16(rest[flagsAt:])&(assumeValidBit|extendedBit) != 0 {
			return false
		}
		name := bytes.IndexByte(rest[flagsAt+2:], 0)
		size := (flagsAt + 2 + name + 8) &^ 7
		if name <= 0 || size > len(rest) {
			return false
		}
		rest = rest[size:]
	}
	return !bytes.HasPrefix(rest, []byte("link"))
}
