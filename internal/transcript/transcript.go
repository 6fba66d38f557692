// Package transcript records what an agent was told and did, within a bound
// and with credentials masked.
package transcript

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/belay-run/belay/internal/text"
)

// A transcript keeps its first headBytes and its last tailBytes.
const (
	headBytes = 4 << 20
	tailBytes = 4 << 20
)

// File is a transcript being written. Its start reaches the disk line by line,
// and its end when it is closed. It is safe for concurrent use.
type File struct {
	masker Masker
	mu     sync.Mutex
	file   *os.File
	room   int
	// line buffers an unfinished line, since a credential can be split between writes.
	line []byte
	tail text.TailBuffer
	// marked is how many bytes of headingMark the current line consists of so far.
	marked int
	err    error
}

// Create opens the transcript at path for adding to.
func Create(path string, masker Masker) (*File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	return &File{masker: masker, file: file, room: headBytes, tail: text.TailBuffer{Limit: tailBytes}}, nil
}

// Write adds text, which cannot begin a section. It never fails, so that a full disk does not break an agent's pipe.
// Close reports what went wrong.
func (f *File) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.write(f.quote(p))
	return len(p), nil
}

func (f *File) write(p []byte) {
	if f.room == 0 {
		_, _ = f.tail.Write(p) // It cannot fail.
		return
	}
	head := p[:min(len(p), f.room)]
	f.room -= len(head)
	if end := bytes.LastIndexByte(head, '\n') + 1; end > 0 {
		f.emit(f.masker.Mask(string(f.line) + string(head[:end])))
		f.line = append(f.line[:0], head[end:]...)
	} else {
		f.line = append(f.line, head...)
	}
	if f.room == 0 {
		_, _ = f.tail.Write(append(f.line, p[len(head):]...)) // It cannot fail.
		f.line = nil
	}
}

func (f *File) emit(s string) {
	if f.err == nil {
		_, f.err = f.file.WriteString(s)
	}
}

// Close writes the end of the transcript. If the file was deleted meanwhile,
// it is put back.
func (f *File) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	rest := f.masker.Mask(string(f.line) + f.tail.String())
	if dropped := f.tail.Dropped(); dropped > 0 {
		// The cut may fall inside a credential, whose remainder nothing would match.
		const longestSecret = 4096
		cut := min(longestSecret, strings.IndexByte(rest+"\n", '\n'))
		rest = rest[cut:]
		if strings.HasPrefix(rest, headingMark) {
			// This was the middle of a line.
			rest = " " + rest
		}
		f.emit(fmt.Sprintf("[... %d bytes left out ...]\n", dropped+int64(cut)))
	}
	f.emit(rest)
	if err := errors.Join(f.err, f.putBack(), f.file.Close()); err != nil {
		return fmt.Errorf("write the transcript: %w", err)
	}
	return nil
}

func (f *File) putBack() error {
	path := f.file.Name()
	if _, err := os.Stat(path); !os.IsNotExist(err) {
		return err
	}
	data, err := io.ReadAll(io.NewSectionReader(f.file, 0, 1<<62))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}
