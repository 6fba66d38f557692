package bench

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/testkit/gittest"
)

// noise is an endless stream that does not compress.
func noise() io.Reader { return rand.NewChaCha8([32]byte{}) }

// A round is a run of one task in each of two repositories, of which one has the large files.
// The first round, which saves them, does not count.
// That round is reported as ms/first-run. The files are one untracked and one ignored, of 48 MiB of
// random bytes each, beside 200 tracked ones. The figure is the ratio of the medians of 15 rounds.
func BenchmarkTaskBesideUnchangedLargeFiles(b *testing.B) {
	const size = 48 << 20 // Within the limits, so both are saved.
	plain, laden := generated(b), generated(b)
	laden.Sh("mkdir -p .git/info; echo /ignored.bin >>.git/info/exclude")
	names, source := []string{"untracked.bin", "ignored.bin"}, noise()
	for _, name := range names {
		data := make([]byte, size)
		_, err := io.ReadFull(source, data)
		must(b, err)
		must(b, os.WriteFile(filepath.Join(laden.Dir, name), data, 0o644))
	}
	without, with := inTurns(b, plain, laden, commit20, "belay run", rounds)
	for _, name := range names {
		requireSaved(b, laden, laden.Git("hash-object", name))
	}
	atMost(b, float64(with)/float64(without), 1.2, "times")
}

// A round is the time from the start of belay init to that of the first run's agent, in each of two
// repositories with the same tree. Every round starts with no project and no vault.
// Both have 200 files. One has a single commit, and the other 1,024 commits of 1 MiB of random bytes each, in
// one pack on the vault's file system. The figure is the difference of their medians over 15 rounds.
func BenchmarkFirstRunWith1GBOfHistory(b *testing.B) {
	b.Setenv("PATH", filepath.Dir(belay(b))+string(os.PathListSeparator)+os.Getenv("PATH"))
	short, long := generated(b), generated(b)
	blob := addHistory(b, long, 1<<30)
	if short.Git("rev-parse", "HEAD^{tree}") != long.Git("rev-parse", "HEAD^{tree}") {
		b.Fatal("the trees differ")
	}
	times := map[*gittest.Repo][]time.Duration{}
	for range 1 + rounds {
		for _, r := range []*gittest.Repo{short, long} {
			b.Setenv("XDG_STATE_HOME", b.TempDir())
			r.Sh("rm -rf .belay .git/belay")
			times[r] = append(times[r], untilTheAgentStarts(b, r))
		}
	}
	long.Sh("rm -rf .git/objects/pack")
	requireSaved(b, long, blob)
	without := median(times[short][1:])
	b.ReportMetric(without.Seconds()*1000, "ms/start")
	b.ReportMetric(float64(median(times[long][1:]))/float64(without), "times")
	atMost(b, (median(times[long][1:]) - without).Seconds(), 2, "s-added")
}

func untilTheAgentStarts(b *testing.B, r *gittest.Repo) time.Duration {
	b.Helper()
	began := time.Now()
	r.Sh(`belay init --command 'touch .git/started; echo TASK_DONE'; belay task add First; belay run`)
	started, err := os.Stat(filepath.Join(r.Dir, ".git/started"))
	must(b, err)
	return started.ModTime().Sub(began)
}

// addHistory gives main commits that rewrite one file until they weigh size, and one that deletes it. It returns one of the blobs.
func addHistory(b *testing.B, r *gittest.Repo, size int) string {
	b.Helper()
	const each = 1 << 20
	const commit = "commit refs/heads/main\ncommitter tester <tester@example.invalid> 1000000000 +0000\ndata 5\nmore\n"
	// Without compression or deltas, git only has to hash and write.
	importer := exec.Command("git", "-c", "pack.compression=0", "fast-import", "--quiet", "--depth=0", "--big-file-threshold=1k")
	var complaints strings.Builder
	importer.Dir, importer.Stderr = r.Dir, &complaints
	pipe, err := importer.StdinPipe()
	must(b, err)
	must(b, importer.Start())
	say := func(format string, args ...any) {
		_, err := fmt.Fprintf(pipe, format, args...)
		must(b, err)
	}
	source := noise()
	say("reset refs/heads/main\nfrom %s\n", r.Git("rev-parse", "HEAD"))
	for range size / each {
		say("%sM 100644 inline data.bin\ndata %d\n", commit, each)
		_, err := io.CopyN(pipe, source, each)
		must(b, err)
	}
	say("%sD data.bin\n", commit)
	must(b, pipe.Close())
	if err := importer.Wait(); err != nil {
		b.Fatalf("git fast-import: %v\n%s", err, &complaints)
	}
	return r.Git("rev-parse", "HEAD~:data.bin")
}

// requireSaved fails unless the vault of r has the object.
func requireSaved(b *testing.B, r *gittest.Repo, object string) {
	b.Helper()
	r.Git("--git-dir=.git/belay/vault", "cat-file", "-e", object)
}
