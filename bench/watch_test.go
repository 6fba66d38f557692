package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/testkit/forgetest"
	"github.com/belay-run/belay/internal/testkit/github"
	"github.com/belay-run/belay/internal/testkit/gittest"
)

// BenchmarkQuietRound counts the requests of one round in which nothing has happened to 50 pull requests, on the fake GitHub.
func BenchmarkQuietRound(b *testing.B) {
	const pulls = 50
	f, clone := forgetest.StartGitHub(b), gittest.New(b)
	b.Setenv(f.Token(forgetest.Robot))
	b.Setenv("PATH", filepath.Dir(belay(b))+string(os.PathListSeparator)+os.Getenv("PATH"))
	clone.Sh(fmt.Sprintf(`git remote add origin %s; git pull -q origin main
		belay init --command 'echo work >task-$BELAY_TASK_ID; git add .; git commit -qm Work; echo TASK_DONE'
		belay config set forge.kind github; belay config set forge.url %s`, f.Remote(forgetest.Robot), f.Settings().URL))
	for n := range pulls {
		f.Label(forgetest.Writer, f.OpenIssue(forgetest.Writer, fmt.Sprint("Issue ", n), ""), "belay")
	}
	clone.Sh("belay watch --once")
	if len(f.Pulls()) != pulls {
		b.Fatalf("there are %d pull requests", len(f.Pulls()))
	}
	for _, pull := range f.Pulls() {
		f.SetCheck(pull.Head, forgetest.Check{Name: "tests", State: forge.Passed})
	}
	// A forge's list is not trusted within two seconds of a change.
	time.Sleep(3 * time.Second)
	clone.Sh("belay watch --once")
	for b.Loop() {
		f.Fake.Requests()
		clone.Sh("belay watch --once")
		requests := f.Fake.Requests()
		b.ReportMetric(float64(len(requests)), "requests")
		atMost(b, float64(len(github.Uncached(requests))), 5, "uncached")
	}
}
