package hub

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// maxPatch and maxLines bound a diff in the API and on a page.
const maxPatch, maxLines = 1 << 20, 5000

// patch is the start of a diff.
type patch struct {
	Text string `json:"text"`
	Cut  bool   `json:"cut" doc:"Says that there is more than 1 MiB"`
}

// head keeps the first bytes that are written to it.
type head struct {
	data []byte
	cut  bool
}

func (h *head) Write(p []byte) (int, error) {
	room := maxPatch - len(h.data)
	h.data, h.cut = append(h.data, p[:min(room, len(p))]...), h.cut || len(p) > room
	return len(p), nil
}

func readPatch(write func(io.Writer) error) (patch, error) {
	var start head
	err := write(&start)
	return patch{strings.ToValidUTF8(string(start.data), "?"), start.cut}, err
}

// diffView is a patch as a page shows it.
type diffView struct {
	Files []diffFile
	// Raw is the text of a patch that could not be taken apart, and Problem why there is none.
	Raw, Problem string
	Cut          bool
}

type diffFile struct {
	Name, Note     string
	Added, Deleted int64
	Lines          []diffLine
}

type diffLine struct {
	// Kind is add, del, same or hunk.
	Kind, Text string
	Old, New   int64
	Findings   []task.Finding
}

// viewOf puts each finding under its line. A diff that cannot be read leaves the rest of its page standing.
func viewOf(write func(io.Writer) error, findings []task.Finding) diffView {
	p, err := readPatch(write)
	if err != nil {
		return diffView{Problem: err.Error()}
	}
	files, _, err := gitdiff.Parse(strings.NewReader(p.Text))
	view := diffView{Cut: p.Cut}
	if len(files) == 0 || err != nil && !p.Cut {
		view.Raw = text.Safe(p.Text)
		return view
	}
	room := maxLines
	for _, file := range files {
		shown := fileOf(file, findings)
		if len(shown.Lines) > room {
			shown.Lines, view.Cut = shown.Lines[:room], true
		}
		view.Files, room = append(view.Files, shown), room-len(shown.Lines)
	}
	return view
}

func fileOf(file *gitdiff.File, findings []task.Finding) diffFile {
	name := cmp.Or(file.NewName, file.OldName)
	shown := diffFile{Name: text.Safe(name)}
	switch {
	case file.IsBinary:
		shown.Note = "binary"
	case file.IsNew:
		shown.Note = "new"
	case file.IsDelete:
		shown.Note = "deleted"
	case file.IsRename:
		shown.Note = "was " + text.Safe(file.OldName)
	case file.NewMode != 0 && file.NewMode != file.OldMode:
		shown.Note = fmt.Sprintf("mode %o", file.NewMode)
	}
	for _, hunk := range file.TextFragments {
		shown.Added, shown.Deleted = shown.Added+hunk.LinesAdded, shown.Deleted+hunk.LinesDeleted
		shown.Lines = append(shown.Lines, diffLine{Kind: "hunk", Text: text.Safe(hunk.Header())})
		before, after := hunk.OldPosition, hunk.NewPosition
		for _, line := range hunk.Lines {
			one := diffLine{
				Kind: map[gitdiff.LineOp]string{gitdiff.OpAdd: "add", gitdiff.OpDelete: "del", gitdiff.OpContext: "same"}[line.Op],
				Text: text.Safe(strings.TrimRight(line.Line, "\r\n")),
			}
			if line.Old() {
				one.Old, before = before, before+1
			}
			if line.New() {
				one.New, after = after, after+1
			}
			for _, f := range findings {
				if f.Line > 0 && int64(f.Line) == one.New && path.Clean(f.File) == name {
					one.Findings = append(one.Findings, f)
				}
			}
			shown.Lines = append(shown.Lines, one)
		}
	}
	return shown
}
