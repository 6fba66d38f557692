package decision

import (
	"bytes"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// editsInTheWay lists the paths where plan would overwrite an edit that is not
// in known. A file that is as HEAD has it is no edit, though git calls it one
// once a killed command has changed the index and not yet the file.
func editsInTheWay(ctx context.Context, plan salvage.Plan, now *scan.State, known []scan.Entry) ([]text.Raw, error) {
	var suspects []scan.Entry
	var blobs []git.OID
	for _, path := range plan.Clashes(now, known) {
		entry, _ := now.Find(path)
		sameMode := (entry.File.Perm&0o100 != 0) == (entry.Head.Mode == git.ModeExecutable)
		if entry.File.Kind == scan.Regular && salvage.IsFile(entry.Head) && sameMode && entry.File.Size <= salvage.MaxCompared {
			suspects, blobs = append(suspects, entry), append(blobs, entry.Head.OID)
		}
	}
	known = slices.Clone(known)
	err := now.Repo.EachObject(ctx, blobs, func(i int, _ int64, blob io.Reader) error {
		entry := suspects[i]
		committed, err := io.ReadAll(io.LimitReader(blob, salvage.MaxCompared+1))
		if onDisk, readErr := scan.ReadFile(now.Repo.Path(entry.Path), salvage.MaxCompared); readErr != nil || !bytes.Equal(onDisk, committed) {
			return err
		}
		at, found := slices.BinarySearchFunc(known, entry, byPath)
		if !found {
			known = slices.Insert(known, at, scan.Entry{Change: git.Change{Path: entry.Path}})
		}
		known[at].File = entry.File
		return err
	})
	return plan.Clashes(now, known), err
}

// withCheckOutput adds the check command's latest changes to known, sorted.
func withCheckOutput(known, checkOutput []scan.Entry) []scan.Entry {
	all := slices.Concat(checkOutput, known)
	slices.Reverse(all)
	slices.SortStableFunc(all, byPath)
	return slices.CompactFunc(all, func(a, b scan.Entry) bool { return a.Path == b.Path })
}

func byPath(a, b scan.Entry) int { return strings.Compare(string(a.Path), string(b.Path)) }
