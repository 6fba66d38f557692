package scan

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
)

// hashedEntries is the digest of the very slice that a scan has made.
type hashedEntries struct {
	entries []Entry
	digest  string
}

// Digest changes whenever the commit, the index or a file changes, as far as [File.Same] can tell.
// Baselines and sandboxes store it, so its formula is fixed.
func (s *State) Digest() string {
	all := fmt.Appendln(nil, s.Head, s.Branch, s.Operation, s.Stashes)
	for _, entry := range s.Entries {
		f := entry.File.timedOnlyIfUnread()
		all = fmt.Appendf(all, "%v {%v %v %v %v %v}\n", entry.Change, f.Kind, f.Perm, f.Size, f.Modified, f.Hash)
	}
	return fmt.Sprintf("%x", sha256.Sum256(all))
}

// Version says whether a tree needs saving again. It is quicker than [State.Digest], and also sees an edit that leaves a large file its size and time.
func (s *State) Version() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendln(nil, s.Head, s.Branch, s.Operation, s.Stashes, s.EntriesDigest())))
}

func (f File) timedOnlyIfUnread() File {
	if f.Hash != "" {
		f.Modified = 0
	}
	return f
}

// EntriesDigest changes whenever the uncommitted changes do. A commit of other files leaves it as it is.
func (s *State) EntriesDigest() string {
	if known := s.hashed.entries; len(known) > 0 && len(known) == len(s.Entries) && &known[0] == &s.Entries[0] {
		return s.hashed.digest
	}
	sum := sha256.New()
	var line []byte
	for i := range s.Entries {
		line = s.Entries[i].appendIdentity(line[:0])
		sum.Write(line)
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// appendIdentity avoids package fmt for an untracked file, since there may be very many.
func (e *Entry) appendIdentity(line []byte) []byte {
	file := e.File.timedOnlyIfUnread()
	for _, word := range []string{string(e.Path), e.Code, string(file.Kind), file.Hash} {
		line = append(append(line, word...), 0)
	}
	for _, number := range []int64{int64(file.Perm), file.Size, file.Modified, file.Changed} {
		line = binary.AppendVarint(line, number)
	}
	if e.Code != "??" {
		line = fmt.Appendln(line, e.Head, e.Index, e.Stages, e.WasIgnored)
	}
	if e.Nested != nil {
		line = append(append(line, e.Nested.EntriesDigest()...), e.NestedRefs...)
	}
	return line
}
