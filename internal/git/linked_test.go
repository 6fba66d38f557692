package git_test

import (
	"testing"
	"time"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/testkit/gittest"
	"github.com/belay-run/belay/internal/text"
)

func TestDetachCleanMovesNoBranchAndLosesNoEdit(t *testing.T) {
	for name, c := range map[string]struct {
		before, holds string
		refused       bool
	}{
		"clean":   {"true", "old", false},
		"touched": {"touch -t 200001010000 file", "old", false},
		"edited":  {"echo mine >file", "mine", true},
	} {
		t.Run(name, func(t *testing.T) {
			r := gittest.New(t)
			r.Write("file", "old\n")
			old := r.Commit("old")
			r.Write("file", "new\n")
			tip := r.Commit("new")
			r.Sh("git switch -qc mine; " + c.before)
			repo, err := git.Open(t.Context(), r.Dir)
			if err != nil {
				t.Fatal(err)
			}
			if err := repo.DetachClean(t.Context(), git.OID(old)); (err != nil) != c.refused {
				t.Errorf("the error is %v", err)
			}
			if got := r.Sh("cat file"); got != c.holds {
				t.Errorf("the file holds %q, want %q", got, c.holds)
			}
			if r.Git("rev-parse", "mine") != tip {
				t.Error("the branch has moved")
			}
			if !c.refused && r.Sh("git status --porcelain; git rev-parse HEAD") != old {
				t.Error("the tree is not that of the commit")
			}
		})
	}
}

func TestFilesAreCheckedOutOnceTheIndexIsFree(t *testing.T) {
	r := gittest.New(t)
	r.Write("file", "kept\n")
	r.Commit("file")
	repo, err := git.Open(t.Context(), r.Dir)
	if err != nil {
		t.Fatal(err)
	}
	r.Sh("rm file; touch .git/index.lock; (sleep 0.3; rm .git/index.lock) >/dev/null 2>&1 &")
	if err := repo.CheckOut(t.Context(), []text.Raw{"file"}); err != nil || r.Sh("cat file") != "kept" {
		t.Errorf("the file did not come back: %v", err)
	}
}

func TestOnlyAWorktreeWhoseAddingWasCutOffIsForgotten(t *testing.T) {
	t.Parallel()
	r := gittest.New(t)
	r.Sh(`git commit -q --allow-empty -m first; for name in empty zeros whole; do git worktree add -q --detach --no-checkout $name; done
		git worktree add -q --detach filled; cd .git/worktrees; : >empty/commondir; : >filled/gitdir; printf '%040d\n' 0 >zeros/HEAD`)
	repo, err := git.Open(t.Context(), r.Dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct {
		booted time.Duration
		want   string
	}{{-time.Minute, "empty filled whole zeros"}, {time.Minute, "filled whole"}} {
		err := repo.ForgetHalfAdded(time.Now().Add(step.booted))
		if got := r.Sh("echo $(ls .git/worktrees)"); err != nil || got != step.want {
			t.Errorf("the entries are %q, %v; want %q", got, err, step.want)
		}
	}
}
