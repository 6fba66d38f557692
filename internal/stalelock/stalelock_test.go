package stalelock_test

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/stalelock"
	"github.com/belay-run/belay/internal/testkit/gittest"
)

func TestMain(m *testing.M) { gittest.Main(m) }

func start(t *testing.T) (*gittest.Repo, *git.Repo) {
	if runtime.GOOS != "linux" {
		t.Skip("elsewhere, the git of any other test could hold a lock")
	}
	t.Parallel()
	r := gittest.New(t)
	r.Sh("echo one >a; git add a; git commit -qm first")
	repo, err := git.Open(t.Context(), r.Dir)
	if err != nil {
		t.Fatal(err)
	}
	return r, repo
}

func TestOnlyGitsLocksOfTheLastBootAreRemoved(t *testing.T) {
	r, repo := start(t)
	gits := []string{"HEAD.lock", "index.lock", "modules/a/logs/index.lock", "packed-refs.new", "refs/remotes/origin/objects/x.lock", "worktrees/w/index.lock"}
	others := "annex/index.lock gitui.lock modules/a/logs/objects/index.lock modules/a/logs/HEAD refs/remotes/origin/HEAD"
	r.Sh("cd .git; for f in " + strings.Join(gits, " ") + " " + others + "; do mkdir -p $(dirname $f); touch -t 200101010000 $f; done; touch config.lock")
	removed, err := stalelock.RemoveBefore(repo, time.Now().Add(-time.Hour))
	for i, name := range gits {
		gits[i] = filepath.Join(r.Dir, ".git", name)
	}
	if err != nil || !slices.Equal(removed, gits) {
		t.Errorf("removed %q, %v; want %q", removed, err, gits)
	}
	r.Sh("cd .git; ls config.lock " + others + "; test ! -e index.lock")
}

func TestAnAttemptAnswersOnlyForItsOwnAndTheSharedLocks(t *testing.T) {
	r, _ := start(t)
	r.Sh("git worktree add -q ../own; git worktree add -q ../other; cd .git; touch index.lock worktrees/own/index.lock worktrees/other/index.lock refs/heads/x.lock")
	own, err := git.Open(t.Context(), filepath.Join(r.Dir, "../own"))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := stalelock.RemoveSince(t.Context(), own, time.Now().Add(-time.Minute)); err != nil {
		t.Fatal(err)
	}
	if left := r.Sh("cd .git; find . -name '*.lock' | sort"); left != "./index.lock\n./worktrees/other/index.lock" {
		t.Errorf("these locks are left:\n%s", left)
	}
}

func TestALockStaysWhileAProcessCouldHoldIt(t *testing.T) {
	// Each script says when the lock is there, and ends with its input.
	for name, tt := range map[string]struct {
		script string
		stays  bool
	}{
		"a commit waits for its message": {`echo two >a; GIT_EDITOR='echo; read -r line; false' git commit -qa`, true},
		"git was started elsewhere":      {`echo two >a; top=$PWD; cd /; GIT_DIR=$top/.git GIT_EDITOR='echo; read -r line; false' git commit -qa`, true},
		"git works in a moved worktree": {`git worktree add -q ../was; mv ../was ../moved; touch .git/index.lock; cd ../moved; echo two >a
			env -u OLDPWD GIT_EDITOR='echo; read -r line; false' git commit -qa`, true},
		"a library has it open":       {`exec 3>.git/index.lock; cd /; echo; read -r line`, true},
		"git was killed":              {`echo two >a; GIT_EDITOR='kill -9 $PPID; true' git commit -qa; echo; read -r line`, false},
		"an editor's git only reads":  {`touch .git/index.lock; echo; git -c a.b=c cat-file --batch`, false},
		"it is older than the moment": {`touch -t 202001010000 .git/index.lock; echo; read -r line`, true},
	} {
		t.Run(name, func(t *testing.T) {
			r, repo := start(t)
			cmd := exec.Command("sh", "-c", tt.script)
			cmd.Dir = r.Dir
			input, _ := cmd.StdinPipe()
			output, _ := cmd.StdoutPipe()
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { t.Log(input.Close(), cmd.Wait()) })
			if _, err := output.Read(make([]byte, 1)); err != nil {
				t.Fatal(err)
			}
			r.Sh("test -e .git/index.lock")
			removed, err := stalelock.RemoveSince(t.Context(), repo, time.Now().Add(-time.Minute))
			if stays := r.Sh("ls .git/index.lock 2>/dev/null || true") != ""; err != nil || stays != tt.stays || stays == (len(removed) > 0) {
				t.Errorf("the lock stays: %t, want %t; removed %q, %v", stays, tt.stays, removed, err)
			}
		})
	}
}
