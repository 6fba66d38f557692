package salvage_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/testkit/suite"
)

func TestASearchAfterAScanFindsWhatAFullOneDoes(t *testing.T) {
	t.Parallel()
	places := []string{"d", "d/e", "d.x", "build", "build/deep/er", "d/build/x", "loose", "loose/empty", "new/er"}
	// $p is one of places. The last change restores the directory's modification time.
	changes := []string{
		`git init -q $p`, `git init -q ../outside; mv ../outside $p`, `git worktree add -qf --detach $p`, `mkdir -p $p`, `echo /$p/ >>.gitignore`, `true`,
		`touch -r $p ../was; git init -q $p; touch -r ../was $p`,
	}
	for seed := range uint64(suite.Pick(2, 12)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			p := newProject(t, committed+"echo build/ >.gitignore; mkdir -p build d/build loose/empty; touch build/out d/build/out loose/u")
			remembering, random := scan.WithMemory(t.Context()), rand.New(rand.NewPCG(seed, 0))
			repo, err := git.Open(remembering, p.dir)
			check(t, err)
			rescan := func() {
				// Only the second scan is monitored.
				for range 2 {
					_, err := scan.Read(remembering, repo, nil)
					check(t, err)
				}
			}
			below := func(ctx context.Context) (tops []string) {
				repos, _, err := salvage.Below(ctx, string(repo.Top), true, math.MaxInt)
				check(t, err)
				for _, found := range repos {
					tops = append(tops, string(found.Top))
				}
				return tops
			}
			for range 12 {
				change := fmt.Sprintf("p=%s; %s", places[random.IntN(len(places))], changes[random.IntN(len(changes))])
				p.sh("find . -mindepth 2 -name .git -prune -exec rm -rf {} +; sleep 0.04")
				rescan()
				p.sh("(" + change + ") 2>&1 || true")
				for _, when := range []string{"before", "after"} {
					if got, want := below(remembering), below(t.Context()); !slices.Equal(got, want) {
						t.Fatalf("%s: %s the next scan, the search finds %q, want %q", change, when, got, want)
					}
					rescan()
				}
			}
		})
	}
}
