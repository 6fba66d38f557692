package hub

import (
	"io"
	"strings"
	"unicode/utf8"

	"github.com/belay-run/belay/internal/diffview"
)

// maxPatch bounds the text of one answer, and maxFiles its names.
const maxPatch, maxFiles = 1 << 20, 10000

// PatchQuery chooses a part of a diff. Huma reads the fields of an embedded type only if that is exported.
type PatchQuery struct {
	Offset int64 `query:"offset" minimum:"0" doc:"The byte to start at: the offset of a file, or next_offset"`
}

// patch is a part of a diff, and a count of all of it.
type patch struct {
	Text       string      `json:"text"`
	Cut        bool        `json:"cut" doc:"Says that more than this 1 MiB follows"`
	NextOffset int64       `json:"next_offset,omitempty"`
	Files      []patchFile `json:"files" doc:"Also those outside the text, up to 10,000"`
	MoreFiles  int         `json:"more_files"`
}

type patchFile struct {
	Name    string   `json:"name"`
	Added   int      `json:"added"`
	Deleted int      `json:"deleted"`
	Notes   []string `json:"notes"`
	Offset  int64    `json:"offset"`
}

// section keeps what is written to it after skip bytes, up to one byte more than maxPatch.
type section struct {
	skip int64
	kept []byte
}

func (e *section) Write(p []byte) (int, error) {
	rest := p[min(e.skip, int64(len(p))):]
	e.skip -= int64(len(p) - len(rest))
	e.kept = append(e.kept, rest[:min(len(rest), maxPatch+1-len(e.kept))]...)
	return len(p), nil
}

func (q PatchQuery) read(write func(io.Writer) error) (patch, error) {
	part := &section{skip: q.Offset}
	diff, err := diffview.Read(func(w io.Writer) error { return write(io.MultiWriter(w, part)) }, diffview.Window{Files: maxFiles})
	p := patch{Cut: len(part.kept) > maxPatch, Files: []patchFile{}, MoreFiles: len(diff.Names) - len(diff.Files)}
	if p.Cut {
		end := maxPatch
		for end > maxPatch-utf8.UTFMax && !utf8.RuneStart(part.kept[end]) {
			end--
		}
		part.kept, p.NextOffset = part.kept[:end], q.Offset+int64(end)
	}
	p.Text = strings.ToValidUTF8(string(part.kept), "?")
	for _, f := range diff.Files {
		p.Files = append(p.Files, patchFile{f.Name, f.Added, f.Deleted, append([]string{}, f.Notes...), f.Offset})
	}
	return p, err
}
