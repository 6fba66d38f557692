package scan_test

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/testkit/gittest"
)

func TestAFirstScanRepeatsTheLastOnlyIfNothingHasHappened(t *testing.T) {
	r, trace := gittest.New(t), filepath.Join(t.TempDir(), "trace")
	r.Sh("mkdir d; echo one >d/a; git add d; git commit -qm first; git commit -q --allow-empty -m second; mkdir -p loose/empty; echo one >loose/u")
	t.Setenv("GIT_TRACE2", trace)
	ctx := scan.WithMemory(t.Context())
	repo, err := git.Open(ctx, r.Dir)
	if err != nil {
		t.Fatal(err)
	}
	asksGit := func(read func(context.Context, *git.Repo, *scan.Rules) (*scan.State, error)) bool {
		r.Sh(": >" + trace)
		if _, err := read(ctx, repo, nil); err != nil {
			t.Fatal(err)
		}
		return r.Sh("grep -c ' start .*--show-stash' "+trace+" || true") != "0"
	}
	// On a busy machine, the last scan may be too old by the time of the next.
	repeats := func() bool { return asksGit(scan.Read) && !asksGit(scan.First) }
	for _, change := range []string{
		"echo two >d/a", "chmod +x d/a", "git add d/a", "git reset -q --soft HEAD~", "git symbolic-ref HEAD refs/heads/other; git update-ref HEAD main",
		"git update-ref --create-reflog refs/stash HEAD", "git config core.autocrlf input", "sleep 2.1",
		"echo two >loose/u", "echo one >loose/empty/new", "mv loose moved", "mkdir -p .git/info; echo u >.git/info/exclude", "echo new >.gitignore",
	} {
		for tries := 0; !repeats(); tries++ {
			if tries == 20 {
				t.Fatalf("before %s, no scan was repeated", change)
			}
		}
		r.Sh(change)
		if !asksGit(scan.First) {
			t.Errorf("after %s, the last scan was repeated", change)
		}
	}
}

// A monitor misses such an edit.
func TestTheScanThatEndsATaskSeesAnEditThroughAHardLink(t *testing.T) {
	r := gittest.New(t)
	r.Sh("echo one >a; git add a; git commit -qm first")
	ctx := scan.WithMemory(t.Context())
	repo, err := git.Open(ctx, r.Dir)
	for i := 0; i < 3 && err == nil; i++ {
		_, err = scan.Read(ctx, repo, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	r.Sh("ln a .git/link; echo edited >.git/link")
	if state, err := scan.Read(ctx, repo, nil); err != nil || len(state.Entries) != 1 {
		t.Errorf("the scan is %+v, %v; want the edit", state, err)
	}
}

func TestAQuietMonitorLeavesOnlyIgnoredDirectoriesToHoldARepository(t *testing.T) {
	r := gittest.New(t)
	r.Sh("mkdir -p d/build plain; echo build/ >.gitignore; touch d/build/out plain/a; git add .; git commit -qm first")
	ctx := scan.WithMemory(t.Context())
	repo, err := git.Open(ctx, r.Dir)
	if err != nil {
		t.Fatal(err)
	}
	mayHold := scanUntilRuledOut(ctx, t, repo, "plain")
	for _, dir := range []string{"d", "d/build", "d/build/below"} {
		if !mayHold(dir) {
			t.Errorf("%s was ruled out", dir)
		}
	}
	r.Sh("mkdir plain/.git")
	if !scan.MayHoldRepository(ctx, string(repo.Top))("plain") {
		t.Error("plain was ruled out after it had changed")
	}
}

func TestAMonitorNoticesThatAnotherTreeHasTakenThePlaceOfItsOwn(t *testing.T) {
	r := gittest.New(t)
	r.Sh("git init -q a/tree; cd a/tree; mkdir plain; touch plain/a; git add .; git commit -qm first; cd ../..; cp -a a b; git init -q b/tree/plain")
	ctx := scan.WithMemory(t.Context())
	repo, err := git.Open(ctx, filepath.Join(r.Dir, "a/tree"))
	if err != nil {
		t.Fatal(err)
	}
	scanUntilRuledOut(ctx, t, repo, "plain")
	r.Sh("mv a old; mv b a")
	if !scan.MayHoldRepository(ctx, string(repo.Top))("plain") {
		t.Error("plain was ruled out in a tree that was never scanned")
	}
}

// scanUntilRuledOut scans more than once, since on a busy machine a scan may be too old by the time of the question.
func scanUntilRuledOut(ctx context.Context, t *testing.T, repo *git.Repo, dir string) (mayHold func(string) bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); mayHold == nil || mayHold(dir); mayHold = scan.MayHoldRepository(ctx, string(repo.Top)) {
		if _, err := scan.Read(ctx, repo, nil); err != nil || time.Now().After(deadline) {
			t.Fatalf("no scan ruled %s out; error %v", dir, err)
		}
	}
	return mayHold
}
