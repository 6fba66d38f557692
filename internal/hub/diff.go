package hub

import (
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/belay-run/belay/internal/syntax"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// diffView is a patch as a page shows it.
type diffView struct {
	Files   []diffFile
	Remarks []string
	// Problem is why files are missing.
	Problem string
	// TooLong counts the Files without their lines, and Unnamed those beyond Files. Command prints them all.
	TooLong, Unnamed int
	Command          string
}

type diffFile struct {
	Name, Note     string
	Added, Deleted int
	TooLong        bool
	Lines          []diffLine
}

type diffLine struct {
	// Kind is add, del, same or hunk.
	Kind     string
	Spans    []syntax.Span
	Old, New int64
	Findings []task.Finding
}

// viewOf puts each finding under its line. A diff that cannot be read leaves the rest of its page standing.
func viewOf(command string, write func(io.Writer) error, findings []task.Finding) diffView {
	p, err := readPatch(write)
	view, marker := diffView{Command: command, Remarks: p.remarks, Unnamed: p.MoreFiles}, syntax.NewMarker()
	if err != nil {
		view.Problem = err.Error()
	}
	for _, file := range p.Files {
		shown := diffFile{Name: text.Safe(file.Name), Note: noteOf(file.parsed), Added: file.Added, Deleted: file.Deleted, TooLong: file.tooLong}
		for _, hunk := range file.parsed.TextFragments {
			shown.Lines = append(shown.Lines, linesOf(file.Name, hunk, marker, findings)...)
		}
		view.Files = append(view.Files, shown)
		if file.tooLong {
			view.TooLong++
		}
	}
	return view
}

func noteOf(file *gitdiff.File) string {
	switch {
	case file.IsBinary:
		return "binary"
	case file.IsNew:
		return "new"
	case file.IsDelete:
		return "deleted"
	case file.IsRename:
		return "was " + text.Safe(file.OldName)
	case file.NewMode != 0 && file.NewMode != file.OldMode:
		return fmt.Sprintf("mode %o", file.NewMode)
	}
	return ""
}

// linesOf marks the hunk's two sides apart, since a comment or a string may open on only one.
func linesOf(name string, hunk *gitdiff.TextFragment, marker *syntax.Marker, findings []task.Finding) []diffLine {
	side := func(has func(gitdiff.Line) bool) [][]syntax.Span {
		var code []string
		for _, line := range hunk.Lines {
			if has(line) {
				code = append(code, text.Safe(strings.ToValidUTF8(strings.TrimRight(line.Line, "\r\n"), "?")))
			}
		}
		return marker.Mark(name, code)
	}
	after, before := side(gitdiff.Line.New), side(gitdiff.Line.Old)
	lines := []diffLine{{Kind: "hunk", Spans: []syntax.Span{{Text: text.Safe(hunk.Header())}}}}
	var olds, news int64
	for _, line := range hunk.Lines {
		one := diffLine{Kind: map[gitdiff.LineOp]string{gitdiff.OpAdd: "add", gitdiff.OpDelete: "del", gitdiff.OpContext: "same"}[line.Op]}
		if line.Old() {
			one.Old, one.Spans = hunk.OldPosition+olds, before[olds]
			olds++
		}
		if line.New() {
			one.New, one.Spans = hunk.NewPosition+news, after[news]
			news++
		}
		for _, f := range findings {
			if f.Line > 0 && int64(f.Line) == one.New && path.Clean(f.File) == name {
				one.Findings = append(one.Findings, f)
			}
		}
		lines = append(lines, one)
	}
	return lines
}
