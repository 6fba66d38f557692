package diffview

import (
	"path"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/syntax"
	"github.com/belay-run/belay/internal/task"
)

// Highlight gives each row its spans.
func (d *Diff) Highlight() {
	marker := syntax.NewMarker()
	for _, file := range d.Files {
		for rows := file.Rows; len(rows) > 0; {
			end := slices.IndexFunc(rows[1:], func(row Row) bool { return row.Kind == Hunk }) + 1
			if end == 0 {
				end = len(rows)
			}
			// The two sides are marked apart, since a comment or a string may open on only one.
			markSide(marker, file.Name, rows[:end], Deleted)
			markSide(marker, file.Name, rows[:end], Added)
			rows = rows[end:]
		}
	}
}

func markSide(marker *syntax.Marker, name string, hunk []Row, side Kind) {
	var rows []*Row
	var code []string
	for i, row := range hunk {
		if row.Kind == side || row.Kind == Same {
			rows, code = append(rows, &hunk[i]), append(code, row.Text)
		}
	}
	for i, spans := range marker.Mark(name, code) {
		rows[i].Spans = spans
	}
}

// Place puts each finding under its line or, if the window lacks that, at the top of its file.
func (d *Diff) Place(findings []task.Finding) {
	for _, finding := range findings {
		name := resolve(finding.File, d.Names)
		files := slices.DeleteFunc(slices.Clone(d.Files), func(f *File) bool { return f.Name != name })
		if row := rowOf(files, finding.Line); row != nil {
			row.Findings = append(row.Findings, finding)
		} else if len(files) > 0 {
			files[0].Findings = append(files[0].Findings, finding)
		}
	}
}

func rowOf(files []*File, line int) *Row {
	for _, file := range files {
		if i := slices.IndexFunc(file.Rows, func(row Row) bool { return line > 0 && row.New == line }); i >= 0 {
			return &file.Rows[i]
		}
	}
	return nil
}

// resolve returns the one of names that a reviewer means, or "". Reviewers write a path as the patch has it, with a/ or b/
// before it, from the root of the machine, or from a subdirectory.
func resolve(written string, names []string) string {
	written = path.Clean(written)
	var longest string
	var below []string
	for _, name := range names {
		if strings.HasSuffix("/"+written, "/"+name) && len(name) > len(longest) {
			longest = name
		} else if strings.HasSuffix(name, "/"+written) && !slices.Contains(below, name) {
			below = append(below, name)
		}
	}
	lead := strings.TrimSuffix(written, longest)
	switch {
	case longest != "" && (lead == "" || lead == "a/" || lead == "b/" || path.IsAbs(lead)):
		return longest
	case len(below) == 1:
		return below[0]
	}
	return ""
}
