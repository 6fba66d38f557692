package donecheck

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// Excusing returns a baseline that never blames the attempt for those of paths
// that are untracked files already, for as long as they stay untracked. It also
// returns them. Use it for the output of a test suite, which changes whenever
// anyone runs the tests. The paths are relative to Dir.
func (b *Baseline) Excusing(paths []string) (*Baseline, []string) {
	excused := *b
	excused.found.Excused = slices.Clone(b.found.Excused)
	var present []string
	for _, path := range paths {
		if entry, ok := b.found.State.Find(text.Raw(git.FromTop(b.Prefix, path))); ok && entry.Code == "??" {
			excused.found.Excused = append(excused.found.Excused, entry)
			present = append(present, path)
		}
	}
	return &excused, present
}

// Logging returns a baseline that never blames the attempt for these files,
// which the caller writes to while it runs. A file counts if it was untracked
// or modified when b was taken.
func (b *Baseline) Logging(files ...fs.FileInfo) *Baseline {
	logging := *b
	logging.found.Logs = slices.Clone(b.found.Logs)
	for _, file := range files {
		if !file.Mode().IsRegular() {
			continue
		}
		for _, entry := range b.found.State.Entries {
			if info, err := os.Lstat(b.found.State.Repo.Path(entry.Path)); err == nil && os.SameFile(info, file) {
				logging.found.Logs = append(logging.found.Logs, entry.Path)
			}
		}
	}
	return &logging
}

// LoggingLine is [Baseline.Logging] for files that the caller writes to through a pipe,
// as with tee. Such a file is recognised by containing line, which the caller has printed.
func (b *Baseline) LoggingLine(line string) *Baseline {
	logging := *b
	logging.found.LogLine = line
	return &logging
}

// isLog reports whether the caller writes to a file of the baseline's own working tree.
func (b *Baseline) isLog(entry scan.Entry) bool {
	before, wasDirty := b.found.State.Find(entry.Path)
	return slices.Contains(b.found.Logs, entry.Path) || wasDirty && !before.File.Same(entry.File) && b.hasLogLine(b.found.State.Repo, entry)
}

// maxLogBytes is how much of the end of a file is searched for the caller's line.
const maxLogBytes = 32 << 20

// hasLogLine reports whether a file contains the caller's line. One that cannot be read does not, and is blamed like any other.
func (b *Baseline) hasLogLine(repo *git.Repo, entry scan.Entry) bool {
	if b.found.LogLine == "" {
		return false
	}
	file, info, err := scan.OpenFile(repo.Path(entry.Path))
	if err != nil {
		return false
	}
	end, err := io.ReadAll(io.NewSectionReader(file, max(0, info.Size()-maxLogBytes), maxLogBytes))
	return errors.Join(err, file.Close()) == nil && bytes.Contains(end, []byte(b.found.LogLine))
}

// Logs lists the paths, relative to Top, that [Baseline.Logging] found.
func (b *Baseline) Logs() []string { return text.Convert[string](b.found.Logs) }

// Excused lists the paths, relative to Top, that [Baseline.Excuse] and
// [Baseline.Excusing] have taken out of the blame.
func (b *Baseline) Excused() []string {
	paths := make([]string, len(b.found.Excused))
	for i, entry := range b.found.Excused {
		paths[i] = string(entry.Path)
	}
	return paths
}

// KeepExcused records in c the changes to tracked files that b excuses. It is
// for belay's own packages.
func (c *Carry) KeepExcused(b *Baseline) {
	if c != nil && c.more != nil && b != nil {
		c.more.Excused = slices.DeleteFunc(slices.Clone(b.found.Excused), func(entry scan.Entry) bool { return entry.Code == "??" })
	}
}

// Excused returns the changes that [Carry.KeepExcused] recorded, oldest first.
func (c *Carry) Excused() []scan.Entry { return c.rest().Excused }
