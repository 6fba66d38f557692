// Package diffview takes git's patch apart for a page. It keeps the names of its files and one window of their lines, so a patch can have any size.
package diffview

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/belay-run/belay/internal/seen"
	"github.com/belay-run/belay/internal/syntax"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// A longer line than maxRow goes on in the next row. A row takes one unit of a window's room, and one more for each rowUnit bytes.
const maxRow, rowUnit = 8 << 10, 128

// Window is the part of a patch to keep: some files, and of each the rows from FirstRow on, as far as there is room.
type Window struct {
	FirstFile, Files int
	FirstRow         int
	// Room is that for all the files together, and RoomPerFile that for one.
	Room, RoomPerFile int
}

// Diff is one window of a patch.
type Diff struct {
	Files []*File
	// Names has all the patch's files, also those outside the window.
	Names          []string
	Added, Deleted int
	// Remarks are belay's own, about what has no patch.
	Remarks []string
}

// File is what a patch does to one file.
type File struct {
	// Index is its place among the patch's files, and Offset the byte at which it starts.
	Index  int
	Offset int64
	Name   string
	// Version changes with its content on either side, since git's header names both.
	Version        seen.Version
	Notes          []string
	Added, Deleted int
	// Rows are the part of the file's diff that was asked for. Left counts the rows after them, and Next is the first of those.
	Rows       []Row
	Next, Left int
	// Findings are those on the file that none of Rows has.
	Findings []task.Finding
}

// Kind says what a row shows.
type Kind string

// The kinds of row. A Note is git's remark on the line before it.
const (
	Added   Kind = "add"
	Deleted Kind = "del"
	Same    Kind = "same"
	Hunk    Kind = "hunk"
	Note    Kind = "eof"
)

// Row is one line, or a part of a long one.
type Row struct {
	Kind Kind
	// Old and New are its numbers on each side. They are 0 on a side that lacks it, and in the later parts of a line.
	Old, New int
	// CR says that the line ends in a carriage return, which Text leaves out.
	CR       bool
	Text     string
	Spans    []syntax.Span
	Findings []task.Finding
}

// Read returns one window of the patch that write writes. After an error, that is as far as it came.
func Read(write func(io.Writer) error, window Window) (*Diff, error) {
	r := &reader{Window: window}
	err := write(r)
	if len(r.line) > 0 {
		r.take(r.line)
	}
	r.endFile()
	return &r.diff, cmp.Or(err, r.err)
}

// reader gets a patch in pieces of any size.
type reader struct {
	Window
	diff   Diff
	offset int64
	err    error
	// line is what has come of a line and is not taken yet. midLine says that the start of that line is.
	line    []byte
	midLine bool

	// These are of the file that is being read.
	file     *File
	header   []byte
	rows     int
	fileRoom int
	kind     Kind
	old, new int
}

func (r *reader) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		r.line = append(r.line, piece...)
		// A header's line is taken whole. The longest has two quoted paths.
		for r.rows > 0 && len(r.line) > maxRow && (r.midLine || r.line[0] != 'd') {
			end := maxRow
			for end > maxRow-utf8.UTFMax && !utf8.RuneStart(r.line[end]) {
				end--
			}
			r.take(r.line[:end])
			r.line = r.line[end:]
		}
		if bytes.HasSuffix(r.line, []byte("\n")) {
			r.take(r.line)
			r.line = r.line[:0]
		}
	}
	return len(p), nil
}

// take relies on git, which starts each line of a file's content with a mark.
func (r *reader) take(part []byte) {
	switch {
	case r.midLine:
		r.addRow(Row{Kind: r.kind}, part)
	case bytes.HasPrefix(part, []byte("diff --git ")):
		r.endFile()
		r.file, r.header = &File{Index: len(r.diff.Names), Offset: r.offset}, bytes.Clone(part)
		r.rows, r.fileRoom = 0, r.RoomPerFile
	case part[0] == '#' || part[0] == '[' || r.file == nil:
		r.diff.Remarks = append(r.diff.Remarks, strings.Trim(string(part), "#[] \n"))
	case r.rows == 0 && part[0] != '@':
		r.header = append(r.header, part...)
	default:
		r.takeLine(part)
	}
	r.offset, r.midLine = r.offset+int64(len(part)), !bytes.HasSuffix(part, []byte("\n"))
}

var hunkHeader = text.Pattern(`^@@ -(\d+)\S* \+(\d+)`)

func (r *reader) takeLine(line []byte) {
	row, content := Row{Kind: Note}, line[1:]
	switch line[0] {
	case '@':
		row.Kind, content = Hunk, line
		if starts := hunkHeader().FindSubmatch(line); starts != nil {
			r.old, _ = strconv.Atoi(string(starts[1])) // The pattern takes only digits.
			r.new, _ = strconv.Atoi(string(starts[2]))
		}
	case '+':
		row = Row{Kind: Added, New: r.new}
		r.new++
		r.file.Added++
	case '-':
		row = Row{Kind: Deleted, Old: r.old}
		r.old++
		r.file.Deleted++
	case ' ':
		row = Row{Kind: Same, Old: r.old, New: r.new}
		r.old++
		r.new++
	}
	r.kind = row.Kind
	r.addRow(row, content)
}

func (r *reader) addRow(row Row, content []byte) {
	r.rows++
	if !r.wantsFile() || r.rows <= r.FirstRow {
		return
	}
	if r.Room <= 0 || r.fileRoom <= 0 {
		r.file.Left++
		return
	}
	if line, ends := bytes.CutSuffix(content, []byte("\n")); ends {
		content, row.CR = bytes.CutSuffix(line, []byte("\r"))
	}
	row.Text = text.Safe(strings.ReplaceAll(strings.ToValidUTF8(string(content), "\uFFFD"), "\r", "␍"))
	size := 1 + len(content)/rowUnit
	r.Room, r.fileRoom = r.Room-size, r.fileRoom-size
	r.file.Rows = append(r.file.Rows, row)
}

func (r *reader) wantsFile() bool {
	return r.file.Index >= r.FirstFile && r.file.Index-r.FirstFile < r.Files
}

func (r *reader) endFile() {
	f := r.file
	if f == nil {
		return
	}
	parsed, _, err := gitdiff.Parse(bytes.NewReader(r.header))
	if err != nil || len(parsed) != 1 {
		r.err = cmp.Or(r.err, err, fmt.Errorf("this is not the patch of one file: %.200q", r.header))
		parsed = []*gitdiff.File{{NewName: text.Line(string(r.header), 200)}}
	}
	f.Name, f.Notes, f.Next = cmp.Or(parsed[0].NewName, parsed[0].OldName), notesOn(parsed[0]), r.rows-f.Left
	if r.wantsFile() {
		f.Version = seen.Of(string(r.header))
		r.diff.Files = append(r.diff.Files, f)
	}
	r.diff.Names = append(r.diff.Names, f.Name)
	r.diff.Added, r.diff.Deleted, r.file = r.diff.Added+f.Added, r.diff.Deleted+f.Deleted, nil
}

// notesOn says what has happened to a file besides its lines.
func notesOn(file *gitdiff.File) (notes []string) {
	note := func(holds bool, note string) {
		if holds {
			notes = append(notes, note)
		}
	}
	kinds := map[fs.FileMode]string{0o100755: "executable", 0o120000: "symbolic link", 0o160000: "submodule"}
	changesMode := file.OldMode != 0 && file.NewMode != 0 && file.OldMode != file.NewMode
	kind := kinds[cmp.Or(file.NewMode, file.OldMode)]
	note(file.IsNew, "new")
	note(file.IsDelete, "deleted")
	note(file.IsRename, "was "+text.Safe(file.OldName))
	note(file.IsBinary, "binary")
	note(changesMode, fmt.Sprintf("mode %o → %o", uint32(file.OldMode), uint32(file.NewMode)))
	note(!changesMode && kind != "", kind)
	return notes
}
