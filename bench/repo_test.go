package bench

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/testkit/gittest"
)

const largeFiles = 100_000

// fileName spreads the files a hundred to a directory, two levels deep.
func fileName(i int) string {
	return fmt.Sprintf("pkg%02d/part%d/file%02d.txt", i/1000, i/100%10, i%100)
}

// content is about 1 KB, and differs with i and with version.
func content(i int, version string) string {
	return strings.Repeat(fmt.Sprintf("file %06d, %-18s\n", i, version), 32)
}

// large is the repository that the benchmarks share: largeFiles files, clean,
// on main, and level with its upstream. It is put back so when b ends.
func large(b *testing.B) *gittest.Repo {
	b.Helper()
	dir, made := shared(b, "large")
	if !made {
		generate(b, dir, largeFiles)
	}
	r := gittest.At(b, dir)
	b.Cleanup(func() { r.Sh("git checkout -qf -B main origin/main; git clean -qffdx") })
	settle(b, r)
	return r
}

// generate makes a repository of so many files at dir, and its remote beside it.
func generate(b *testing.B, dir string, files int) {
	b.Helper()
	must(b, os.Mkdir(dir, 0o755))
	r := gittest.At(b, dir)
	r.Git("init", "--quiet")

	// One pack is far quicker to write than a loose object for each file.
	var stream bytes.Buffer
	stream.WriteString("commit refs/heads/main\ncommitter tester <tester@example.invalid> 1000000000 +0000\ndata 6\nfirst\n")
	for i := range files {
		data := content(i, "first")
		fmt.Fprintf(&stream, "M 100644 inline %s\ndata %d\n%s\n", fileName(i), len(data), data)
	}
	importer := exec.Command("git", "fast-import", "--quiet")
	importer.Dir, importer.Stdin = dir, &stream
	if out, err := importer.CombinedOutput(); err != nil {
		b.Fatalf("git fast-import: %v\n%s", err, out)
	}
	r.Git("reset", "--quiet", "--hard")
	r.Git("clone", "--quiet", "--bare", ".", dir+".git")
	r.Git("remote", "add", "--fetch", "origin", dir+".git")
	r.Git("branch", "--set-upstream-to=origin/main")
}

// settle makes the index newer than every file. Until it is, each status reads
// the newest files whole, which would flatter every ratio.
func settle(b *testing.B, r *gittest.Repo) {
	b.Helper()
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(1100 * time.Millisecond)))
	r.Git("update-index", "-q", "--refresh", "--force-write-index")
}

// edit rewrites n files of the large repository, each in another directory.
func edit(r *gittest.Repo, n int, version string) {
	for i := range n {
		r.Write(fileName(i*largeFiles/n), content(i, version))
	}
}
