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
	// Commit made the change, where commits were asked for.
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

// Binary judges by the content alone, so that no attribute has a say. A stray
// NUL does not hide a text file.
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
	return diffTree(append([]string{"--patch", "--text", "--full-index", "--find-renames", "--unified=5", "--no-textconv", "--no-ext-diff"}, revs...)...)
}

// EachPatch passes fn the change to each file between two commits, keeping at
// most limit bytes of each.
func (r *Repo) EachPatch(ctx context.Context, from, to OID, limit int, fn func(*Patch) error) error {
	if from == to {
		return nil
	}
	return r.stream(ctx, patchCommand(r.orEmptyTree(from), r.orEmptyTree(to), "--"), func(out *bufio.Reader) error { return readPatches(out, limit, fn) })
}

// EachCommitPatch is EachPatch for each of commits against its only parent.
func (r *Repo) EachCommitPatch(ctx context.Context, commits []OID, limit int, fn func(*Patch) error) error {
	if len(commits) == 0 {
		return nil
	}
	return r.stream(ctx, patchCommand("--root", "--stdin").input(joined(commits, "\n")), func(out *bufio.Reader) error { return readPatches(out, limit, fn) })
}

// readPatches can trust a line's first byte: git puts a mark before all content.
func readPatches(out *bufio.Reader, limit int, fn func(*Patch) error) error {
	var commit OID
	var patch *Patch
	flush := func() error {
		done := patch
		if patch = nil; done == nil {
			return nil
		}
		return fn(done)
	}
	var mark byte
	for starts := true; ; {
		piece, err := out.ReadSlice('\n')
		if errors.Is(err, io.EOF) {
			return flush()
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
		if starts {
			mark = piece[0]
		}
		name, isCommit := OID(""), false
		if starts && len(piece) <= 65 {
			name, isCommit = ParseOID(string(piece[:len(piece)-1]))
		}
		switch {
		case isCommit:
			commit, err = name, flush()
		case starts && bytes.HasPrefix(piece, []byte("diff --git ")):
			err = flush()
			patch = &Patch{Commit: commit, Header: bytes.Clone(piece)}
		case patch != nil:
			patch.add(piece, mark, limit)
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
		starts = piece[len(piece)-1] == '\n'
	}
}

func (p *Patch) add(piece []byte, mark byte, limit int) {
	if p.Hunks == nil && mark != '@' {
		p.readHeader(strings.TrimRight(string(piece), "\t\n"))
		p.Header = append(p.Header, piece...)
		return
	}
	if mark == '+' {
		p.added = append(p.added, piece[:min(len(piece), sniffed-len(p.added))]...)
	}
	if p.Cut = p.Cut || p.Hunks != nil && len(p.Hunks)+len(piece) > limit; !p.Cut {
		p.Hunks = append(p.Hunks, piece...)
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
