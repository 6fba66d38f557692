package soak

import (
	"testing"

	"github.com/belay-run/belay/internal/testkit/suite"
)

// TestKillsThatOnceBrokeAPromise keeps what the sweep has found.
func TestKillsThatOnceBrokeAPromise(t *testing.T) {
	suite.FullOnly(t)
	t.Parallel()
	for name, text := range map[string]string{
		"a merged task's branch is deleted":        "ungated,0,place-vacated:1+0s",
		"work is set aside on one branch":          "set-aside,1,snapshot-branched:1+0s",
		"a feature without a store is made again":  "feature,0,feature-worktree-added:1+0s",
		"a feature without settings is made again": "feature,0,feature-store-made:1+0s",
		"a bumped submodule follows the merge":     "submodule,0,merge-fast-forwarded:1+0s",
		"a merged lockfile is installed":           "lockfile,0,merge-checked-out:1+0s",
		"saved work reaches the remote":            "saved-pushed,0,outcome-recorded:1+0s",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if !parseTrial(t, text).run(t) {
				t.Error("belay never got there")
			}
		})
	}
}

// Ended half way, git would leave some of the task's files in the user's tree, in the way of the next merge.
func TestRecoveryLetsAMergeFinishWritingFiles(t *testing.T) {
	suite.FullOnly(t)
	t.Parallel()
	for name, then := range map[string]string{
		"quick": "cat",
		// Git would show its progress, and nobody reads that any more.
		"slow": "sleep 2.5; cat",
		// The merge cannot finish, so its files are put back.
		"git-dies-too": "cat; test -e \"$STAGE/seen\" || { touch \"$STAGE/seen\"; exit; }; test -e \"$STAGE/died\" || { touch \"$STAGE/died\"; kill -9 $PPID; }",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t, scenario{
				name: name + "-merge", ends: "done", merges: true,
				setUp: `tasks 'It forgets'; echo '**/task-1/* filter=slow' >.git/info/attributes; git config filter.slow.smudge '` + once(killsBelay) + `; ` + then + `'`,
			})
			s.play([]step{belay("run -j 2").exiting(killed), belay("run -j 2")})
			s.verify()
		})
	}
}

// A set-up that ran on would write into the worktree that is made in place of its own.
func TestFeatureMadeAgainEndsTheKilledSetUp(t *testing.T) {
	suite.FullOnly(t)
	t.Parallel()
	s := newScene(t, scenario{name: "killed-set-up", setUp: `belay config set workspace.setup '` + once(`kill -9 $PPID; sleep 600`) + `'`})
	s.play([]step{belay("feature new search").exiting(killed), belay("feature new search")})
	if left, err := s.processes(); len(left) > 0 || err != nil {
		t.Errorf("processes are left: %v, %v", left, err)
	}
}

// A fetch that left a commit without its files would never be repeated, and no merge with that commit could succeed.
func TestFetchThatIsCutOffLeavesNothing(t *testing.T) {
	suite.FullOnly(t)
	t.Parallel()
	s := newScene(t, scenario{
		name: "cut-fetch", ends: "done", merges: true, pushed: true,
		setUp: `belay require-committed pushed; teammate theirs; tasks 'It works'
			echo '` + once(`"$@" | head -c -30; exit`) + `; exec "$@"' >"$STAGE/pack"; git config --global uploadpack.packObjectsHook 'sh $STAGE/pack'`,
	})
	s.play([]step{belay("run -j 2")})
	s.sh(`test -e "$STAGE/failed"`)
	s.verify()
}
