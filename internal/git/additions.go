package git

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// A long run of added lines comes in pieces of about pieceSize bytes. Each repeats the end of the one before.
const pieceSize, pieceOverlap = 256 << 10, 8 << 10

// Touch is what one commit does to one path. Old is what the commit's first parent has.
type Touch struct {
	Commit OID
	Delta
	// RenamedFrom is the path that Old had, if that is another.
	RenamedFrom text.Raw
}

// Addition is consecutive lines of text that a commit adds to a file.
type Addition struct {
	Commit OID
	Path   text.Raw
	// Line is the number of the first one.
	Line int
	Text string
}

// EachAddition passes fn the text that commits add, in bounded memory, and returns all that they touch.
// A merge adds only what none of its parents has.
func (r *Repo) EachAddition(ctx context.Context, commits []OID, fn func(Addition) error) ([]Touch, error) {
	if len(commits) == 0 {
		return nil, nil
	}
	c := diffTree("--root", "--stdin", "-c", "--raw", "--no-abbrev", "--patch", "--unified=0", "--text", "--find-renames", "--no-textconv", "--no-ext-diff")
	reader := &additionReader{fn: fn}
	err := r.stream(ctx, c.input(joined(commits, "\n")).withTimeout(longTimeout), reader.read)
	return reader.touches, err
}

// additionReader parses git's output. Content cannot pass for a header, since each of its lines starts with a mark.
type additionReader struct {
	fn      func(Addition) error
	touches []Touch
	// at is where run begins, and next is the number of the file's next line.
	at   Addition
	run  []byte
	next int
	// marks is how many columns of marks each line of the hunk has. It is 0 outside a hunk.
	marks int
}

func (a *additionReader) read(out *bufio.Reader) error {
	for starts, adding := true, false; ; {
		chunk, err := out.ReadSlice('\n')
		if errors.Is(err, io.EOF) {
			return a.flush()
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
		content := chunk
		if starts {
			if adding, err = a.beginLine(chunk); err != nil {
				return err
			}
			content = chunk[min(a.marks, len(chunk)):]
		}
		if adding {
			if err := a.add(content); err != nil {
				return err
			}
		}
		starts = chunk[len(chunk)-1] == '\n'
	}
}

// beginLine reads the start of a line, and reports whether that is an added one.
func (a *additionReader) beginLine(start []byte) (added bool, err error) {
	if a.marks > 0 && len(start) > a.marks && strings.IndexByte(`+- \`, start[0]) >= 0 {
		marks := start[:a.marks]
		if start[0] == '\\' || bytes.IndexByte(marks, '-') >= 0 {
			return false, nil
		}
		if len(a.run) == 0 {
			a.at.Line = a.next
		}
		a.next++
		if bytes.IndexByte(marks, ' ') >= 0 {
			return false, a.flush()
		}
		return true, nil
	}
	if err := a.flush(); err != nil {
		return false, err
	}
	a.marks = 0
	return false, a.readHeader(strings.TrimRight(string(start), "\t\n"))
}

func (a *additionReader) readHeader(line string) (err error) {
	word, rest, _ := strings.Cut(line, " ")
	if commit, ok := ParseOID(line); ok {
		a.at.Commit = commit
	} else if word == "+++" {
		a.at.Path = text.Raw(strings.TrimPrefix(Unquote(rest), "b/"))
	} else if strings.HasPrefix(word, "@@") {
		_, numbers, _ := strings.Cut(rest, "+")
		a.marks = len(word) - 1
		a.next, err = strconv.Atoi(numbers[:max(strings.IndexAny(numbers, ", "), 0)])
	} else if strings.HasPrefix(word, ":") {
		err = a.readTouch(line)
	}
	return err
}

// readTouch reads a line of the raw format: a colon for each parent, the modes, the objects, a status, and one or two paths.
func (a *additionReader) readTouch(line string) error {
	parts := strings.Split(line, "\t")
	parents := strings.LastIndexByte(parts[0], ':') + 1
	f := strings.Fields(parts[0][parents:])
	if len(parts) < 2 || len(f) != 2*parents+3 {
		return fmt.Errorf("git diff-tree printed %q", text.Line(line, 200))
	}
	touch := Touch{Commit: a.at.Commit, Delta: Delta{
		Path: text.Raw(Unquote(parts[len(parts)-1])), Old: object(f[0], f[parents+1]), New: object(f[parents], f[2*parents+1]),
	}}
	if len(parts) == 3 {
		touch.RenamedFrom = text.Raw(Unquote(parts[1]))
	}
	a.touches = append(a.touches, touch)
	return nil
}

func (a *additionReader) add(content []byte) error {
	if a.run = append(a.run, content...); len(a.run) < pieceSize {
		return nil
	}
	full := a.run
	if err := a.flush(); err != nil {
		return err
	}
	passed := len(full) - pieceOverlap
	a.at.Line += bytes.Count(full[:passed], []byte("\n"))
	a.run = append(a.run, full[passed:]...)
	return nil
}

func (a *additionReader) flush() error {
	run := a.run
	a.run = run[:0]
	if looksBinary(run[:min(len(run), sniffed)]) && looksBinary(run[max(len(run)-sniffed, 0):]) {
		// Without its zeros, UTF-16 reads as text.
		narrow := bytes.ReplaceAll(run, []byte{0}, nil)
		if 3*len(narrow) < len(run) || garbled(narrow[:min(len(narrow), sniffed)]) {
			return nil
		}
		run = narrow
	}
	if len(run) == 0 {
		return nil
	}
	addition := a.at
	addition.Text = string(run)
	return a.fn(addition)
}
