package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/testkit/crashtest"
	"github.com/belay-run/belay/internal/testkit/suite"
)

// moves are what the agent may do in a turn. Each commit has a line of its own.
var moves = []string{
	"edit; git commit -qm work", "edit; git commit -qm work", "edit; git commit -qm work",
	"edit; git commit -q --amend -m amended",
	"git reset -q --hard HEAD~",
	"git push", "git push", "git push --force", "git push --tags", "git push origin HEAD:refs/heads/side",
	"git push -f origin HEAD~:refs/heads/earlier", "git push origin :side",
	`git tag "v$(fresh)"`, `git tag -am release "v$(fresh)"; git push --follow-tags`,
	`git switch -qc "b$(fresh)"; edit; git commit -qm aside; git push origin HEAD; git switch -q main`,
}

// randomAgent plays the nth line of $WORK/moves in its nth turn.
const randomAgent = `
	fresh() { echo >>"$WORK/count"; grep -c '' "$WORK/count"; }
	edit() { echo "line-$(fresh)-end" >>a.txt; git add a.txt; }
	set +e; eval "$(sed -n "$(grep -c agent "$WORK/calls")p" "$WORK/moves")" >&2`

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

var verdictSeeds = suite.Pick(2, 60)

func TestVerdictCoversEveryPublishedCommit(t *testing.T) {
	t.Parallel()
	published := make(chan int, verdictSeeds)
	t.Cleanup(func() {
		seeds, total := len(published), 0
		for range seeds {
			total += <-published
		}
		if t.Logf("%d commits were published", total); seeds == verdictSeeds && total < seeds {
			t.Errorf("%d seeds published only %d commits, which shows little", seeds, total)
		}
	})
	for seed := range uint64(verdictSeeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			var turns, answers []string
			for range 60 {
				turn := []string{moves[0]}
				for range 1 + r.IntN(5) {
					turn = append(turn, pick(r, moves...))
				}
				turns = append(turns, strings.Join(turn[r.IntN(2):], "; "))
				const approves = `cat "$WORK/review.$n" >>"$WORK/approved"; approve`
				answers = append(answers, pick(r, approves, approves, approves, "reject", "reject", "outage", "echo LGTM"))
			}
			s := newTrial(t, pick(r, "fix", "block"), randomAgent, answers...)
			s.check(os.WriteFile(s.path("moves"), []byte(strings.Join(turns, "\n")+"\n"), 0o644))
			start := strings.TrimSpace(s.sh("touch ../approved; git rev-parse HEAD"))
			s.sh("belay require-committed " + pick(r, "off", "committed"))
			var story strings.Builder
			for range 5 {
				step := pick(r, "belay task reset 1", "belay task reset 1", "belay task add More", "belay review retry 1",
					"belay task skip 1; belay task add More", "git commit -q --amend --allow-empty -m mine; belay review retry 1",
					crashtest.DieAt(pick(r, crash.ReviewEnded, crash.VerdictRecorded, crash.Pushed))+" belay run")
				step += "; belay run --keep-going --max-failures 1"
				story.WriteString("$ " + step + "\n" + s.sh("set +e; exec 2>&1; "+step+"; true"))
			}
			if strings.Contains(story.String(), "panic") || strings.Contains(story.String(), "its work is still in the tree") {
				t.Errorf("belay itself failed:\n%s", &story)
			}
			published <- s.onlyApprovedSince(start, story.String())
		})
	}
}

// onlyApprovedSince counts the commits that the remote has stored, on a ref or
// not. An approved review must have named each, and shown the lines that it adds.
func (s trial) onlyApprovedSince(start, story string) (commits int) {
	s.Helper()
	approved := s.sh("cat ../approved")
	for object := range strings.Lines(s.sh("git -C ../remote.git cat-file --batch-all-objects --batch-check='%(objecttype) %(objectname)'")) {
		commit, ok := strings.CutPrefix(strings.TrimSpace(object), "commit ")
		if !ok || commit == start {
			continue
		}
		commits++
		lines := s.sh("git -C ../remote.git show --format= " + commit + " | sed -n 's/^+line/line/p'")
		for _, want := range append(strings.Fields(lines), commit[:12]) {
			if !strings.Contains(approved, want) {
				s.Fatalf("commit %s is on the remote, and no approved review showed %s:\n%s", commit, want, story)
			}
		}
	}
	return commits
}
