package hub

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
)

// maxPatch and maxLines bound the lines of a diff, and maxFiles its names.
const maxPatch, maxLines, maxFiles = 1 << 20, 5000, 10000

// patch is the start of a diff, and a count of all of it.
type patch struct {
	Text      string      `json:"text"`
	Cut       bool        `json:"cut" doc:"Says that there is more than 1 MiB"`
	Files     []patchFile `json:"files" doc:"Also those after the cut, up to 10,000"`
	MoreFiles int         `json:"more_files"`
	// remarks are belay's own, of what has no patch.
	remarks []string
}

type patchFile struct {
	Name    string `json:"name"`
	Added   int    `json:"added"`
	Deleted int    `json:"deleted"`
	// parsed has no hunks where they were too long to keep.
	parsed  *gitdiff.File
	tooLong bool
}

// patchReader takes git's patch apart as it is written, so that one of any size fits in memory.
// A file's hunks are kept whole or not at all: a lock file does not crowd out the code after it.
type patchReader struct {
	patch
	start, line []byte
	// These are of the file that is being read.
	file          patchFile
	header, hunks []byte
	lines         int
	// These are what the files before it have used.
	keptBytes, keptLines int
	err                  error
}

func readPatch(write func(io.Writer) error) (patch, error) {
	r := patchReader{patch: patch{Files: []patchFile{}}}
	err := write(&r)
	r.endFile()
	r.Text = strings.ToValidUTF8(string(r.start), "?")
	return r.patch, cmp.Or(err, r.err)
}

// fill adds to data as much as keeps it within maxPatch.
func fill(data, more []byte) []byte {
	return append(data, more[:min(len(more), maxPatch-len(data))]...)
}

func (r *patchReader) Write(p []byte) (int, error) {
	r.Cut = r.Cut || len(r.start)+len(p) > maxPatch
	r.start = fill(r.start, p)
	for chunk := range bytes.Lines(p) {
		r.line = fill(r.line, chunk)
		if chunk[len(chunk)-1] == '\n' {
			r.take(r.line)
			r.line = r.line[:0]
		}
	}
	return len(p), nil
}

// take relies on git, which starts each line of a file's content with a mark.
func (r *patchReader) take(line []byte) {
	if bytes.HasPrefix(line, []byte("diff --git ")) {
		r.endFile()
	} else if remark, ok := bytes.CutPrefix(line, []byte("# ")); ok {
		r.remarks = append(r.remarks, string(remark))
		return
	}
	if r.lines == 0 && line[0] != '@' {
		r.header = fill(r.header, line)
		return
	}
	r.lines++
	switch line[0] {
	case '+':
		r.file.Added++
	case '-':
		r.file.Deleted++
	}
	r.hunks = fill(r.hunks, line)
}

func (r *patchReader) endFile() {
	file, header, hunks, lines := r.file, r.header, r.hunks, r.lines
	r.file, r.header, r.hunks, r.lines = patchFile{}, nil, nil, 0
	if len(header) == 0 {
		return
	} else if len(r.Files) == maxFiles {
		r.MoreFiles++
		return
	}
	if file.tooLong = r.keptBytes+len(hunks) >= maxPatch || r.keptLines+lines > maxLines; file.tooLong {
		hunks, lines = nil, 0
	}
	r.keptBytes, r.keptLines = r.keptBytes+len(hunks), r.keptLines+lines
	parsed, _, err := gitdiff.Parse(bytes.NewReader(append(header, hunks...)))
	if err != nil || len(parsed) != 1 {
		r.err = cmp.Or(r.err, err, fmt.Errorf("this is not the patch of one file: %.200q", header))
		return
	}
	file.Name, file.parsed = cmp.Or(parsed[0].NewName, parsed[0].OldName), parsed[0]
	r.Files = append(r.Files, file)
}
