package git_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/testkit/gittest"
	"github.com/belay-run/belay/internal/testkit/suite"
)

var refNames = []string{"refs/heads/a", "refs/heads/a/b", "refs/heads/a-b", "refs/heads/a.b", "refs/tags/a", "refs/remotes/o/a", "refs/remotes/o/HEAD", "refs/stash"}

// refChanges are shell, in which $r is one of refNames.
var refChanges = []string{
	`git update-ref $r $(git commit-tree -p HEAD -m $RANDOM$$ HEAD^{tree})`, `git update-ref $r HEAD`, `git update-ref $r HEAD`,
	`git update-ref --no-deref -d $r`, `git pack-refs --all`, `git pack-refs --all --no-prune`, `git repack -adq`, `git tag -fam tag a`,
	`git symbolic-ref $r refs/remotes/o/a`, `touch .git/$r.lock`, `find .git -name '*.lock' -delete`,
	`git update-ref refs/bisect/bad HEAD`, `git branch -f é`, `git branch -D é`, `: >.git/refs/tags/broken`, `rm .git/refs/tags/broken`,
}

func TestRefsAreAsGitListsThem(t *testing.T) {
	for seed := range uint64(suite.Pick(2, 20)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			r, random := gittest.New(t), rand.New(rand.NewPCG(seed, 0))
			r.Sh("git commit -q --allow-empty -m first; git worktree add -q --detach linked")
			asked := []*gittest.Repo{r, r.In("linked")}[seed%2]
			repo, err := git.Open(t.Context(), asked.Dir)
			if err != nil {
				t.Fatal(err)
			}
			for range 20 {
				ref := refNames[random.IntN(len(refNames))]
				change := "r=" + ref + "; " + refChanges[random.IntN(len(refChanges))]
				r.Sh("(" + change + ") 2>&1 || true")
				same := func(what, got string, err error, script string) {
					want := asked.Sh("{ " + script + "; } 2>/dev/null || true")
					if want = strings.NewReplacer("[ ", "[", " ]", "]").Replace(want); err != nil || strings.TrimSpace(got) != strings.TrimSpace(want) {
						t.Fatalf("after %s, %s is %q (%v), want %q", change, what, got, err, want)
					}
				}
				for _, prefix := range []string{ref, "refs/heads/", "refs/"} {
					tips, err := repo.Refs(t.Context(), git.Ref(prefix))
					same(prefix, fmt.Sprint(tips), err, "echo [$(git for-each-ref --format='%(if)%(symref)%(then)%(else){%(refname) %(objectname)}%(end)' "+prefix+")]")
				}
				_, symbolic, err := repo.AllRefs(t.Context())
				same("symbolic", fmt.Sprint(symbolic), err, "echo map[$(git for-each-ref --format='%(if)%(symref)%(then)%(refname):%(symref)%(end)')]")
				commit, err := repo.Resolve(t.Context(), ref)
				same("the commit", string(commit), err, "git rev-parse -q --verify "+ref+"^{commit}")
			}
		})
	}
}
