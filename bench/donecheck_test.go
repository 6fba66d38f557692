package bench

import (
	"fmt"
	"testing"

	"github.com/belay-run/belay/donecheck"
)

// The attempt commits, does not push, and leaves 20 files, so that Check has
// every question to ask. The floor is 2: a status before and one after.
func BenchmarkTakeAndCheck(b *testing.B) {
	r := large(b)
	ratio(b, r, 2.5, func(n int, watch *stopwatch) {
		var baseline *donecheck.Baseline
		var report *donecheck.Report
		var err error
		watch.time(func() { baseline, err = donecheck.Take(b.Context(), r.Dir, nil) })
		must(b, err)
		r.Git("commit", "--quiet", "--allow-empty", "--message=work")
		edit(r, 20, fmt.Sprint("attempt ", n))
		watch.time(func() { report, err = donecheck.Check(b.Context(), baseline, donecheck.Options{Pushed: true}) })
		must(b, err)
		if report.UncommittedCount != 20 || report.UnpushedCount != 1 {
			b.Fatalf("want 20 paths and 1 commit, got: %s", report.Summary())
		}
	})
}
