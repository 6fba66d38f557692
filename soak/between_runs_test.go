package soak

import (
	"testing"

	"github.com/belay-run/belay/internal/crash"
)

// These tests are about what a user does between a kill and the next run.

// inCleanTree has one task, which is run in place.
var inCleanTree = scenario{name: "in-clean-tree", setUp: `clean_tree; belay task add 'The task'`, ends: "done"}

// reviewedInPlace is under the gate, and may end with commits that the remote lacks.
func reviewedInPlace(ends string) scenario {
	sc := underGate("fix")
	sc.ends, sc.pushed = ends, false
	return sc
}

func TestCommitOfAKilledTaskStaysInTheWayAfterARecoveryElsewhere(t *testing.T) {
	s := scripted(t, reviewedInPlace("done, done"), commitsWork)
	s.sh("belay task add Next")
	s.diesIn(belay("run"), crash.TurnEnded)
	s.matches(s.gives("git switch -q --detach origin/main; belay run 2>/dev/null", 3), `you are on no branch`)
	s.matches(s.gives("git switch -q main; belay run --task 2 2>/dev/null", 3), `task 2 would start on top of 1 commit of task 1`)
	s.gives("belay run", 0)
	s.verify()
}

func TestUndeliveredTaskLeavesOutTheUsersCommit(t *testing.T) {
	s := scripted(t, reviewedInPlace("failed not_delivered"), pushesWork)
	s.diesIn(belay("run"), crash.VerdictRecorded)
	s.sh(`. "$STAGE/functions"; hook pre-receive 'exit 1'`)
	s.gives(usersCommit+"belay run", 1)
	s.shows("belay task show 1", `(?s)not_delivered.*Commits: +1 `)
	s.verify()
}

func TestUsersEditsAfterAKillAreDisowned(t *testing.T) {
	s := scripted(t, inCleanTree, `if [ ! -e $dir/work ]; then write work; else commit; fi`)
	s.diesIn(belay("run"), crash.TurnEnded)
	s.sh(`mkdir memos; echo mine >memos/mine.txt; echo edited >README.md; ` + usersEdits + ` >"$STAGE/edits"`)
	s.matches(s.gives("belay run 2>/dev/null", 3), `if these changes are yours: +belay task disown 1 README.md memos/mine.txt`)
	s.stands(standing{"pending", "uncommitted_work", 2})

	for _, paths := range []string{"", "''", "memo", "README.md /elsewhere"} {
		s.matches(s.gives("belay task disown 1 "+paths+" >/dev/null", 2), `for README.md, memos/mine.txt; name `)
	}
	s.shows("belay task disown 1 ./memos/", `no longer blamed for memos/mine.txt\. `)
	s.shows(`belay task disown 1 "$(pwd -P)/README.md"`, `no longer blamed for README.md\. Go on with: belay run`)
	s.gives("belay run", 0)
	s.stands(standing{"done", "", 3})
	s.prints(`git status --porcelain; cat README.md memos/mine.txt; belay decision list --json`, " M README.md\n?? memos/\nedited\nmine\n[]")
	s.gives("belay task disown 1 README.md", 1)
	s.verify()
}

func TestTaskWaitsForTheBranchThatItWasLeftOn(t *testing.T) {
	t.Parallel()
	for way, base := range map[string]string{"git switch -q main": "main", "belay task reset 1": "mine"} {
		t.Run(way, func(t *testing.T) {
			s := scripted(t, inCleanTree, `git merge -q main; write work; echo $BELAY_ATTEMPT >$dir/attempt
				git add $dir; git commit -qm "attempt $BELAY_ATTEMPT"`)
			s.diesIn(belay("run"), crash.TurnEnded)
			s.sh("git switch -qc mine HEAD^")
			s.matches(s.gives("belay run 2>/dev/null", 3),
				`(?s)you are on mine, and task 1 was last seen at work on main.*git switch main\n.*belay task reset 1`)
			s.prints("git log --format=%s; belay task diff 1 | grep -c '^+1$'", "Start\n1")
			s.gives(way+"; belay run", 0)
			s.stands(standing{"done", "", 2})
			s.prints("git log -1 --format=%s", "attempt 2")
			s.base = base
			s.sh("git switch -q main")
			s.verify()
		})
	}
}

func TestUsersCommitAfterAnApprovalIsNotTheTasks(t *testing.T) {
	s := scripted(t, reviewedInPlace("done, failed not_delivered"), pushesWork)
	s.diesIn(belay("run"), crash.VerdictRecorded)
	s.gives(usersCommit+"belay run", 0)
	s.shows("belay task show 1", `(?s)Commits: +1 .*neither reviewed nor pushed`)
	// A merging run pushes what is on record as reviewed, and nothing else.
	s.gives(`belay require-committed pushed; belay task add Next; belay run -j 2`, 1)
	s.prints(`git -C ../remote.git log --format=%s main`, "Task 1\nStart")
	s.branches = 1
	s.verify()
}

func TestStatusWarnsOfCommitsThatAwaitTheirReview(t *testing.T) {
	s := scripted(t, reviewedInPlace("done"), `if [ ! -e $dir/work ]; then `+commitsWork+`; fi`)
	s.diesIn(belay("run"), crash.ReviewRecorded)
	s.shows("belay status", `1 commit since task 1 began that no review has approved`)
	s.gives("belay task reset 1; "+usersCommit+"belay run", 0)
	s.shows("belay task show 1", `Commits: +1 `)
	s.prints("belay status | grep -c warning || true", "0")
	s.verify()
}

func TestSavedWorkIsPushedAfterAKill(t *testing.T) {
	s := scripted(t, reviewedInPlace("failed agent_exited"), `write work; exit 1`)
	s.sh("belay config set salvage.push true")
	s.diesIn(belay("run"), crash.OutcomeRecorded)
	s.prints(`git -C ../remote.git branch --list 'belay/*'`, "")
	s.gives("belay run", 1)
	s.prints(`cd ../remote.git; git show "$(git for-each-ref --format='%(refname)' refs/heads/belay):task-1/work"`, s.sh(journaled("wrote task-1/work")))
	s.gated = false // salvage.push sends saved work without a review, as its user asks.
	s.verify()
}
