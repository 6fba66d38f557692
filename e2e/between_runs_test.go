package e2e

import (
	"testing"

	"github.com/belay-run/belay/internal/crash"
)

// These stories are about what a user does between a kill and the next run.

// gatedWithRemote gives the project a remote, and a reviewer who approves.
func (s scene) gatedWithRemote() {
	s.sh(`git clone -q --bare . ../remote.git; git remote add -f origin ../remote.git; git branch -u origin/main
		echo 'cat >/dev/null; echo "{\"verdict\": \"approve\", \"summary\": \"Fine.\", \"findings\": []}"' >../reviewer
		belay review gate --enable --command 'sh $WORK/reviewer'`)
}

func TestStopEndsTheAgentOfAKilledRun(t *testing.T) {
	s := newScene(t, `echo half >half.txt; echo $$ >"$WORK/pid.new"; mv "$WORK/pid.new" "$WORK/pid"; (`+untilGo+`) & wait`)
	run := s.start("exec belay run >/dev/null 2>&1")
	s.await(`[ -e "$WORK/pid" ]`)
	s.check(run.Process.Kill())
	run.exits(killed)
	s.matches(s.sh("belay status"), `left \d+ process(es)? at work that nobody watches; end that with: belay stop`)
	s.matches(s.sh("belay stop"), `Ended \d+ process(es)? that a killed run had left at work, and saved the work`)
	s.stands(standing{"pending", "interrupted", 1})
	s.prints(`git show "$(git for-each-ref --format='%(refname)' refs/belay/recovered):half.txt"; belay stop`, "half\nNo run is going.\n")
}

func TestUsersEditsAfterAKillAreDisowned(t *testing.T) {
	s := newScene(t, `if [ ! -e a.txt ]; then echo a >a.txt; else git add a.txt; git commit -qm a a.txt || true; fi; echo TASK_DONE`)
	s.diesAt(crash.TurnEnded, "")
	s.sh(`mkdir notes; echo mine >notes/mine.txt; echo edited >README.md`)
	out, _ := s.start("belay run").exits(3)
	s.matches(out, `if the changes to README.md, notes/mine.txt are yours: +belay task disown 1`)
	s.stands(standing{"pending", "uncommitted_work", 2})

	_, complaint := s.start("belay task disown 1 note").exits(2)
	s.matches(complaint, `not blamed for "note", but for README.md, notes/mine.txt`)
	s.matches(s.sh("belay task disown 1 ./notes/"), `no longer blamed for notes/mine.txt\. `)
	s.matches(s.sh("belay task disown 1"), `no longer blamed for README.md\. Go on with: belay run`)
	s.sh("belay run")
	s.stands(standing{"done", "", 3})
	s.prints(`git status --porcelain; cat README.md notes/mine.txt; belay decision list --json`, " M README.md\n?? notes/\nedited\nmine\n[]\n")
	s.start("belay task disown 1").exits(1)
}

func TestTaskWaitsForTheBranchThatItWasLeftOn(t *testing.T) {
	for _, way := range []string{"git switch -q main", "belay task reset 1"} {
		t.Run(way, func(t *testing.T) {
			s := newScene(t, `git merge -q main; echo "$BELAY_ATTEMPT" >a.txt; git add a.txt; git commit -qm "attempt $BELAY_ATTEMPT"; echo TASK_DONE`)
			s.diesAt(crash.TurnEnded, "")
			s.sh("git switch -qc mine HEAD^")
			out, _ := s.start("belay run").exits(3)
			s.matches(out, `(?s)you are on mine, and task 1 left its unfinished work on main.*git switch 'main'.*belay task reset 1`)
			s.prints("git log --format=%s", "start\n")
			s.sh(way + "; belay run")
			s.stands(standing{"done", "", 2})
			s.prints("git log -1 --format=%s", "attempt 2\n")
		})
	}
}

func TestUsersCommitAfterAnApprovalIsNotTheTasks(t *testing.T) {
	s := newScene(t, `echo "$BELAY_TASK_ID" >a.txt; git add a.txt; git commit -qm "task $BELAY_TASK_ID"; git push -q || true; echo TASK_DONE`)
	s.gatedWithRemote()
	s.diesAt(crash.VerdictRecorded, "")
	s.sh(`git commit -q --allow-empty -m mine; belay run`)
	s.matches(s.sh("belay task show 1"), `(?s)Commits: +1 .*neither reviewed nor pushed`)
	// A merging run pushes what is on record as reviewed, and nothing else.
	s.start(`belay require-committed pushed; belay task add Next; belay run -j 2`).exits(1)
	s.prints(`git -C ../remote.git log --format=%s main`, "task 1\nstart\n")
}

func TestStatusWarnsOfCommitsThatAwaitTheirReview(t *testing.T) {
	s := newScene(t, `if [ ! -e a.txt ]; then echo a >a.txt; git add a.txt; git commit -qm a; fi; echo TASK_DONE`)
	s.gatedWithRemote()
	s.diesAt(crash.ReviewRecorded, "")
	s.matches(s.sh("belay status"), `1 commit since task 1 began that no review has approved`)
	s.sh("belay task reset 1; git commit -q --allow-empty -m mine; belay run")
	s.matches(s.sh("belay task show 1"), `commits that you made meanwhile count as the task's`)
	s.prints("belay status | grep -c warning || true", "0\n")
}

func TestRunSaysThatItLeftATasksBranchCheckedOut(t *testing.T) {
	s := newScene(t, `echo a >a.txt; if [ -e "$WORK/go" ]; then git add a.txt; git commit -qm a; fi; echo TASK_DONE`)
	s.gatedWithRemote()
	out, _ := s.start("belay require-committed pushed; belay run --git --max-failures 1").exits(3)
	s.matches(out, `You are on belay/task-1-the-task, which has a task's unfinished work`)
	s.matches(s.sh("belay doctor"), `ok +remote +origin/main takes pushes`)
	s.prints(`touch ../go; belay run --git 2>&1 | grep -c 'no upstream\|You are on' || true; git -C ../remote.git log -1 --format=%s main`, "0\na\n")
}

func TestSavedWorkIsPushedAfterAKill(t *testing.T) {
	s := newScene(t, `echo half >half.txt; exit 1`)
	s.gatedWithRemote()
	s.sh("belay config set salvage.push true")
	s.diesAt(crash.OutcomeRecorded, "")
	s.prints(`git -C ../remote.git branch --list 'belay/*'`, "")
	s.start("belay run").exits(1)
	s.prints(`cd ../remote.git; git show "$(git for-each-ref --format='%(refname)' refs/heads/belay):half.txt"`, "half\n")
}
