package guard

import (
	"context"
	"slices"

	"github.com/belay-run/belay/internal/gate/guard/suite"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// maxTestFile and maxTestFiles bound the tests that are read line by line. Any others count as changed.
const maxTestFile, maxTestFiles = 2 << 20, 16 << 20

// compareTests finds what the task has done to the tests, and how to get them back as they were.
func (r *reading) compareTests(ctx context.Context, net []git.Delta) error {
	if !r.policy.Runs(task.Tests) {
		return nil
	}
	concerned := slices.DeleteFunc(slices.Clone(net), func(d git.Delta) bool { return !r.policy.Suite.Concerns(string(d.Path)) })
	var files []suite.File
	deltas, room := map[string]git.Delta{}, maxTestFiles
	err := r.eachPair(ctx, concerned, maxTestFile, func(d git.Delta, old, now string, whole bool) {
		file := suite.File{Path: string(d.Path), Existed: d.Old.Mode != "", Exists: d.New.Mode != "", Unread: !whole || len(old)+len(now) > room}
		if !file.Unread {
			file.Old, file.New = old, now
			room -= len(old) + len(now)
		}
		files, deltas[file.Path] = append(files, file), d
	})
	if err != nil {
		return err
	}
	r.Tests = r.policy.Suite.Compare(files)
	r.OldTests = git.Variant{Commit: r.tip, Contents: map[text.Raw]text.Raw{}}
	for _, path := range r.Tests.Restore {
		r.OldTests.Edits = append(r.OldTests.Edits, git.Edit{Path: text.Raw(path), Object: deltas[path].Old})
	}
	for path, content := range r.Tests.Spliced {
		r.OldTests.Edits = append(r.OldTests.Edits, git.Edit{Path: text.Raw(path), Object: deltas[path].New})
		r.OldTests.Contents[text.Raw(path)] = text.Raw(content)
	}
	return nil
}

// NeedsEvidence reports whether the task may yet be stopped for its tests, once the check has run with the old ones.
func (f *Findings) NeedsEvidence() bool {
	return len(f.Tests.Weakened) > 0 && f.policy.Suite.Check != "" && f.policy.Stops(task.Tests)
}
