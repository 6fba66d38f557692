package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// The agent commits 20 files and pushes. A round is one task with the gate on,
// less the same task with it off.
// The reviewer is a command that approves at once.
func BenchmarkGateWithAnInstantReviewer(b *testing.B) {
	r := large(b)
	b.Setenv("PATH", filepath.Dir(belay(b))+string(os.PathListSeparator)+os.Getenv("PATH"))
	first := r.Git("rev-parse", "HEAD")
	b.Cleanup(func() { r.Git("push", "--quiet", "--force", "origin", first+":main") })
	b.Setenv("AGENT", `for file in pkg[01]?/part0/file00.txt; do echo "task $BELAY_TASK_ID" >>$file; done
		git commit -qam work; git push -q; echo TASK_DONE`)
	b.Setenv("REVIEWER", `echo '{"verdict": "approve", "summary": "Instant.", "findings": []}'`)
	r.Sh(`belay init --command "$AGENT"; belay require-committed pushed; belay review gate --command "$REVIEWER"`)

	ratio(b, r, 1, func(n int, watch *stopwatch) {
		var without stopwatch
		for flag, watch := range map[string]*stopwatch{"--enable": watch, "--disable": &without} {
			r.Sh(fmt.Sprintf("belay review gate %s; belay task add 'Round %d'", flag, n))
			settle(b, r)
			watch.time(func() { r.Sh("belay run") })
			if r.Git("-C", r.Dir+".git", "rev-parse", "main") != r.Git("rev-parse", "HEAD") {
				b.Fatalf("with %s, the commit did not reach the remote", flag)
			}
		}
		watch.total -= without.total
	})
	if reviews := r.Sh("belay events | grep -c 'review: approved'"); reviews != fmt.Sprint(1+rounds) {
		b.Fatalf("%s tasks were reviewed, want %d", reviews, 1+rounds)
	}
}
