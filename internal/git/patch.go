package git

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"unicode/utf8"
)

// sniffed is how much of a file's new content tells whether it is binary.
const sniffed = 8000

// Patch is the change to one file, as a unified diff.
type Patch struct {
	// Commit is the one that made the change. Only EachCommitPatch sets it.
	Commit OID
	// Path is "" for a change of name or mode alone.
	Path string
	// Blob is the new content, and Old the one before.
	Old, Blob OID
	// Header is the lines before Hunks.
	Header, Hunks []byte
	// Cut says that Hunks is only the start.
	Cut bool
	// added is the start of the new lines.
	added []byte
}

// Binary reports whether the file is binary. It ignores git's attributes, and one stray NUL does not make text binary.
func (p *Patch) Binary() bool {
	start := p.Hunks[:min(len(p.Hunks), sniffed)]
	if len(p.added) == 0 {
		return looksBinary(start)
	}
	// The few lines of a small edit to a binary file may happen to have no NUL.
	return garbled(p.added) && (bytes.IndexByte(p.added, 0) >= 0 || looksBinary(start))
}

func looksBinary(sample []byte) bool { return bytes.IndexByte(sample, 0) >= 0 && garbled(sample) }

func garbled(sample []byte) bool {
	var odd int
	for _, r := range string(sample) {
		if r == utf8.RuneError || r < ' ' && r != '\n' && r != '\r' && r != '\t' {
			odd++
		}
	}
	return odd*10 > len(sample)
}

func patchCommand(revs ...string) call {
	options := []string{"--patch", "--text", "--full-index", "--find-renames", "--unified=5", "--no-textconv", "--no-ext-diff"}
	return diffTree(append(options, revs...)...)
}

// EachPatch passes fn the change to each file between two commits, keeping at
// most limit bytes of each.
func (r *Repo) EachPatch(ctx context.Context, from, to OID, limit int, fn func(*Patch) error) error {
	if from == to {
		return nil
	}
	c := patchCommand(r.orEmptyTree(from), r.orEmptyTree(to), "--")
	return r.stream(ctx, c, func(out *bufio.Reader) error { return readPatches(out, limit, fn) })
}

// EachCommitPatch is EachPatch for each of commits against its only parent.
func (r *Repo) EachCommitPatch(ctx context.Context, commits []OID, limit int, fn func(*Patch) error) error {
	if len(commits) == 0 {
		return nil
	}
	c := patchCommand("--root", "--stdin").input(joined(commits, "\n"))
	return r.stream(ctx, c, func(out *bufio.Reader) error { return readPatches(out, limit, fn) })
}

// readPatches splits git's output into one Patch for each file. Content cannot pass for a header, since git
// starts each line of content with a mark. A long line arrives in several chunks.
func readPatches(out *bufio.Reader, limit int, fn func(*Patch) error) error {
	var commit OID
	var patch *Patch
	flush := func() error {
		if patch == nil {
			return nil
		}
		done := patch
		patch = nil
		return fn(done)
	}
	var mark byte
	for starts := true; ; {
		chunk, err := out.ReadSlice('\n')
		if errors.Is(err, io.EOF) {
			return flush()
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
		if starts {
			mark = chunk[0]
		}
		name, isCommit := OID(""), false
		if starts && len(chunk) <= 65 {
			name, isCommit = ParseOID(string(chunk[:len(chunk)-1]))
		}
		switch {
		case isCommit:
			err = flush()
			commit = name
		case starts && bytes.HasPrefix(chunk, []byte("diff --git ")):
			err = flush()
			patch = &Patch{Commit: commit, Header: bytes.Clone(chunk)}
		case patch != nil:
			patch.add(chunk, mark, limit)
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
		starts = chunk[len(chunk)-1] == '\n'
	}
}

func (p *Patch) add(chunk []byte, mark byte, limit int) {
	if p.Hunks == nil && mark != '@' {
		p.readHeader(strings.TrimRight(string(chunk), "\t\n"))
		p.Header = append(p.Header, chunk...)
		return
	}
	if mark == '+' {
		p.added = append(p.added, chunk[:min(len(chunk), sniffed-len(p.added))]...)
	}
	p.Cut = p.Cut || p.Hunks != nil && len(p.Hunks)+len(chunk) > limit
	if !p.Cut {
		p.Hunks = append(p.Hunks, chunk...)
	}
}

func (p *Patch) readHeader(line string) {
	switch word, rest, _ := strings.Cut(line, " "); word {
	case "index":
		from, to, _ := strings.Cut(strings.Fields(rest + " ?")[0], "..")
		p.Old, p.Blob = printedOID(from), printedOID(to)
	case "---", "+++":
		if rest = Unquote(rest); rest != "/dev/null" {
			_, p.Path, _ = strings.Cut(rest, "/")
		}
	}
}
