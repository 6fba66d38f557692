package run

import (
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/belay-run/belay/internal/task"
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

// noteNewCommits tells of commits that were made on the task's branch between two attempts.
func (a *attempt) noteNewCommits() {
	w, head := a.task.Work, a.row.Baseline.Scan().Head
	approved := a.place.Approved != "" || a.task.Gate != nil && a.task.Gate.Cleared
	if w.Open && w.Head != "" && w.Head != head && !approved && !a.row.Reopened && a.place.Isolation != task.OwnWorktree && a.Session == nil {
		a.note(fmt.Sprintf("the branch has moved from %s to %s since the last attempt; commits that you made meanwhile count as the task's", w.Head.Short(), head.Short()))
	}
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
