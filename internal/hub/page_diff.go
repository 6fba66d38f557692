package hub

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/belay-run/belay/internal/app/saved"
	"github.com/belay-run/belay/internal/diffview"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/seen"
	"github.com/belay-run/belay/internal/task"
)

// A page comes with filesAtOnce files, and with the lines of the first few. It fetches the rest in parts of rowsAtOnce.
const filesAtOnce, rowsAtOnce, rowsPerFile = 300, 2000, 400

// diffSource is one diff that a page can read in parts.
type diffSource struct {
	at place
	// of and id are the parameter of /diff that names it.
	of, id   string
	write    func(io.Writer) error
	findings []task.Finding
	// tells says that the caller can follow up from a line.
	tells bool
}

func taskDiff(v *visit, t *record.Task) diffSource {
	s := diffSource{at: v.place(), of: "task", id: t.ID.String(), write: func(w io.Writer) error { return v.project.Output.WriteDiff(v.ctx, w, t.ID) }}
	s.tells = len(s.at.onTaskOnly(t, task.TellTask)) > 0
	if t.Review != nil {
		s.findings = append(s.findings, t.Review.Findings...)
	}
	for _, flag := range t.Flags {
		s.findings = append(s.findings, task.Finding{Severity: task.Severity(flag.Guard), File: flag.Path, Message: flag.Message})
	}
	return s
}

func runDiff(v *visit, id task.RunID) diffSource {
	return diffSource{at: v.place(), of: "run", id: fmt.Sprint(id), write: func(w io.Writer) error {
		remarks, err := v.project.Output.Remarks(v.ctx, id)
		for _, remark := range remarks {
			_, _ = fmt.Fprintln(w, "#", strings.ReplaceAll(remark, "_", " ")) // A reader of diffs takes every write.
		}
		return errors.Join(err, v.project.Output.WriteRunDiff(v.ctx, w, id))
	}}
}

func decisionDiff(v *visit, d *record.Decision) diffSource {
	return diffSource{at: v.place(), of: "decision", id: fmt.Sprint(d.ID), write: func(w io.Writer) error {
		return v.project.Saved.WriteDecisionDiff(v.ctx, w, d)
	}}
}

func snapshotDiff(v *visit, c *saved.Contents) diffSource {
	return diffSource{at: v.place(), of: "ref", id: string(c.Ref), write: func(w io.Writer) error { return c.WriteDiff(v.ctx, w) }}
}

func reproductionDiff(v *visit, r record.Reproduction) diffSource {
	return diffSource{at: v.place(), of: "reproduction", id: strconv.Itoa(r.ID), write: func(w io.Writer) error {
		_, err := io.WriteString(w, r.Diff)
		return err
	}}
}

// sourceOf returns the diff that a request of /diff names.
func sourceOf(r *http.Request, v *visit) (diffSource, error) {
	var taskID, run, decision, reproduction int
	if err := numbers(r, map[string]*int{"task": &taskID, "run": &run, "decision": &decision, "reproduction": &reproduction}); err != nil {
		return diffSource{}, err
	}
	switch p := v.project; {
	case run != 0:
		return runDiff(v, task.RunID(run)), nil
	case taskID != 0:
		return sourceFrom(v, taskDiff)(p.Tasks.Get(v.ctx, task.ID(taskID)))
	case decision != 0:
		return sourceFrom(v, decisionDiff)(p.Saved.Decision(v.ctx, task.DecisionID(decision)))
	case reproduction != 0:
		return sourceFrom(v, reproductionDiff)(p.Reruns.Reproduction(v.ctx, reproduction))
	default:
		return sourceFrom(v, snapshotDiff)(p.Saved.Contents(v.ctx, r.URL.Query().Get("ref")))
	}
}

// sourceFrom applies diffOf to what a lookup has found, or passes its error on.
func sourceFrom[Found any](v *visit, diffOf func(*visit, Found) diffSource) func(Found, error) (diffSource, error) {
	return func(found Found, err error) (diffSource, error) {
		if err != nil {
			return diffSource{}, err
		}
		return diffOf(v, found), nil
	}
}

// diffView is a part of a diff as a page shows it.
type diffView struct {
	*diffview.Diff
	Files []fileView
	// Problem is why files are missing. A diff that cannot be read leaves the rest of its page standing.
	Problem string
	// First is the index of the first of Files. More is the address of the Left files after them.
	First, Left int
	More        string
}

type fileView struct {
	*diffview.File
	// More is the address of the rows that are left.
	More  string
	Tells bool
}

// files reads the files from first on, with as many of their rows as fit.
func (s diffSource) files(first int) diffView {
	return s.read(diffview.Window{FirstFile: first, Files: filesAtOnce, Room: rowsAtOnce, RoomPerFile: rowsPerFile})
}

func (s diffSource) read(window diffview.Window) diffView {
	diff, err := diffview.Read(s.write, window)
	diff.Highlight()
	diff.Place(s.findings)
	next := window.FirstFile + len(diff.Files)
	view := diffView{Diff: diff, First: window.FirstFile, Left: len(diff.Names) - next}
	view.More = s.at.URL("/diff", s.of, s.id, "first", strconv.Itoa(next), "names", string(seen.Of(diff.Names)))
	if err != nil {
		view.Problem = err.Error()
	}
	for _, f := range diff.Files {
		more := s.at.URL("/diff", s.of, s.id, "first", strconv.Itoa(f.Index), "row", strconv.Itoa(f.Next), "file", string(f.Version))
		view.Files = append(view.Files, fileView{f, more, s.tells})
	}
	return view
}

// diffPart is more files of a diff or, with Rows, more rows of one file.
type diffPart struct {
	diffView
	Rows bool
}

func loadDiffPart(r *http.Request, v *visit) (diffPart, error) {
	var first, row int
	source, err := sourceOf(r, v)
	if err = errors.Join(err, numbers(r, map[string]*int{"first": &first, "row": &row})); err != nil {
		return diffPart{}, err
	}
	file, names := seen.Version(r.URL.Query().Get("file")), seen.Version(r.URL.Query().Get("names"))
	part := diffPart{Rows: file != ""}
	if part.Rows {
		part.diffView = source.read(diffview.Window{FirstFile: first, Files: 1, FirstRow: row, Room: rowsAtOnce, RoomPerFile: rowsAtOnce})
	} else {
		part.diffView = source.files(first)
	}
	// A part is added only to the diff that it was offered in.
	switch {
	case part.Problem != "":
		return part, fmt.Errorf("the diff cannot be read: %s", part.Problem)
	case part.Rows && len(part.Files) > 0:
		return part, file.Check("the diff", part.Files[0].Version)
	case part.Rows:
		return part, file.Check("the diff", "")
	}
	return part, names.Check("the diff", seen.Of(part.Names))
}
