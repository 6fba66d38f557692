package run

import (
	"io/fs"
	"os"
	"slices"

	"github.com/belay-run/belay/internal/text"
)

// ownOutput is where belay's own output goes, which may be a file in the tree.
func ownOutput() (files []fs.FileInfo) {
	for _, f := range []*os.File{os.Stdout, os.Stderr} {
		// A closed one is no file.
		if info, err := f.Stat(); err == nil {
			files = append(files, info)
		}
	}
	return files
}

// noteExpiredCarry tells of leftovers that are no longer blamed on the task.
func (a *attempt) noteExpiredCarry() {
	carried := a.carried()
	paths := slices.DeleteFunc(a.task.Work.Paths(), func(path text.Raw) bool {
		_, dirty := a.row.Baseline.Scan().Find(path)
		return !dirty || carried[path]
	})
	if len(paths) > 0 {
		a.note("the carry has expired, so what an earlier attempt left uncommitted now counts as yours: " + text.Names(paths))
	}
}
