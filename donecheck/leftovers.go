package donecheck

import (
	"slices"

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
		if entry, ok := b.found.State.Find(text.Raw(b.Prefix + path)); ok && entry.Code == "??" {
			excused.found.Excused, present = append(excused.found.Excused, entry), append(present, path)
		}
	}
	return &excused, present
}

// Excused lists the paths, relative to Top, that [Baseline.Excuse] and
// [Baseline.Excusing] have taken out of the blame.
func (b *Baseline) Excused() []string {
	paths := make([]string, len(b.found.Excused))
	for i, entry := range b.found.Excused {
		paths[i] = string(entry.Path)
	}
	return paths
}

// Rules returns the settings under which c's paths show, or nil for the
// current ones. It is for belay's own packages.
func (c *Carry) Rules() *scan.Rules {
	if c == nil {
		return nil
	}
	return c.rules()
}
