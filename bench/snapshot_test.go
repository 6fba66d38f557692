package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/work"
)

// reading is the done check that comes before every snapshot.
func reading(b *testing.B, baseline *donecheck.Baseline) work.Reading {
	b.Helper()
	read, err := work.Read(b.Context(), baseline.Dir, baseline, donecheck.Options{})
	must(b, err)
	return read
}

// save takes a snapshot and puts it on a ref, as the end of a turn does.
func save(b *testing.B, read work.Reading) salvage.Snapshot {
	b.Helper()
	saving := work.Saving{Under: git.Ref("refs/belay/bench/")}
	saved, err := read.Save(b.Context(), saving.Next(), "benchmark", 1<<20, nil)
	must(b, err)
	return saved[0]
}

// A snapshot reuses the done check's scan, so a round is the time beyond that scan, writing the ref included.
func BenchmarkSnapshotOf20Files(b *testing.B) {
	r := large(b)
	baseline, err := donecheck.Take(b.Context(), r.Dir, nil)
	must(b, err)
	ratio(b, r, 0.6, func(n int, watch *stopwatch) {
		edit(r, 20, fmt.Sprint("snapshot ", n))
		read := reading(b, baseline)
		var snapshot salvage.Snapshot
		watch.time(func() { snapshot = save(b, read) })
		if saved := strings.Fields(r.Git("vault", "diff-tree", "-r", "--name-only", r.Git("rev-parse", "HEAD"), string(snapshot.Ref))); len(saved) != 20 {
			b.Fatalf("want 20 files saved, got %q", saved)
		}
	})
}

// scans matches the git commands that walk the working tree or the index.
var scans = regexp.MustCompile(`built-in: git (status|add|diff|diff-files|diff-index|ls-files|update-index|stash)\s`)

// A round is the time beyond the done check's scan. Git's trace must also show
// no command that walks the tree or the index.
func BenchmarkSnapshotOfACleanTree(b *testing.B) {
	r := large(b)
	baseline, err := donecheck.Take(b.Context(), r.Dir, nil)
	must(b, err)
	read := reading(b, baseline)
	ratio(b, r, 0.2, func(_ int, watch *stopwatch) {
		watch.time(func() {
			if !save(b, read).Clean {
				b.Fatal("the tree is not clean")
			}
		})
	})

	countScans := func(fn func()) int {
		trace := filepath.Join(b.TempDir(), "trace")
		must(b, os.WriteFile(trace, nil, 0o600))
		b.Setenv("GIT_TRACE", trace)
		fn()
		commands, err := os.ReadFile(trace)
		must(b, err)
		b.Setenv("GIT_TRACE", "0")
		return len(scans.FindAll(commands, -1))
	}
	if countScans(func() { read = reading(b, baseline) }) == 0 {
		b.Fatal("git's trace does not show even the done check's scan")
	}
	atMost(b, float64(countScans(func() { save(b, read) })), 0, "scans")
}
