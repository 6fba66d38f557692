package e2e

import (
	"fmt"
	"testing"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/proc"
)

// These stories are about what a user does between a kill and the next run.

// gatedWithRemote gives the project a remote, and a reviewer who approves.
func (s scene) gatedWithRemote() {
	s.sh(`git clone -q --bare . ../remote.git; git remote add -f origin ../remote.git; git branch -u origin/main
		echo 'cat >/dev/null; echo "{\"verdict\": \"approve\", \"summary\": \"Fine.\", \"findings\": []}"' >../reviewer
		belay review gate --enable --command 'sh $WORK/reviewer'`)
}

// killWithWatchdog kills belay and, before it, the watchdog that would end its agent.
func (r *running) killWithWatchdog() {
	r.scene.sh(fmt.Sprintf(`for child in $(cat /proc/%d/task/*/children); do
		if grep -q -e %s /proc/$child/cmdline; then kill -9 $child; fi; done`, r.Process.Pid, proc.WatchdogVerb))
	r.scene.check(r.Process.Kill())
	r.exits(killed)
}

func TestStopEndsTheAgentOfAKilledRun(t *testing.T) {
	s := newScene(t, `echo half >half.txt; echo $$ >"$WORK/pid.new"; mv "$WORK/pid.new" "$WORK/pid"; (`+untilGo+`) & wait`)
	run := s.start("exec belay run >/dev/null 2>&1")
	s.await(`[ -e "$WORK/pid" ]`)
	run.killWithWatchdog()
	s.matches(s.sh("belay stop --after-task"), `a killed one has left \d+ process(es)? at work`)
	s.matches(s.sh("belay stop"), `Ended \d+ process(es)? that a killed run had left at work, and saved the work`)
	s.stands(standing{"pending", "interrupted", 1})
	s.prints(`git show "$(git for-each-ref --format='%(refname)' refs/belay/recovered):half.txt"; belay stop`, "half\nNo run is going.\n")
}

func TestStopEndsTheAgentWhateverTheSettings(t *testing.T) {
	s := newScene(t, `echo half >half.txt; touch "$WORK/began"; `+untilGo)
	run := s.start("exec belay run >/dev/null 2>&1")
	s.await(`[ -e "$WORK/began" ]`)
	run.killWithWatchdog()
	_, complaint := s.start("cp .belay/config.yaml ..; echo '[' >.belay/config.yaml; belay stop").exits(2)
	s.matches(complaint, `no agent is at work any more`)
	s.matches(s.sh("cp ../config.yaml .belay; belay stop"), `^No run is going. The last one was cut off, and its work is now saved`)
	s.stands(standing{"pending", "interrupted", 1})
}

func TestPathsAreDisownedFromTheProjectsDirectory(t *testing.T) {
	s := newScene(t, `echo TASK_DONE`)
	s.sh(`mkdir sub; cd sub; mv ../.belay ../../outer; belay init --command 'sh -e $WORK/agent'; belay require-committed committed; belay task add Inner`)
	s.start("cd sub; exec env BELAY_CRASH_AT=turn-ended belay run").exits(killed)
	out, _ := s.start("cd sub; echo mine >./-mine; belay run").exits(3)
	s.matches(out, `belay task disown 1 \./-mine\n`)
	s.matches(s.sh("cd sub; belay task disown 1 ./-mine; belay run"), `no longer blamed for -mine\. `)
}

func TestCommitOfAKilledTaskStaysInTheWayAfterARecoveryElsewhere(t *testing.T) {
	s := newScene(t, `echo "$BELAY_TASK_ID" >a.txt; git add a.txt; git commit -qm "task $BELAY_TASK_ID"; echo TASK_DONE`)
	s.gatedWithRemote()
	s.sh("belay task add Next")
	s.diesAt(crash.TurnEnded, "")
	out, _ := s.start("git switch -q --detach origin/main; belay run").exits(3)
	s.matches(out, `you are on no branch`)
	out, _ = s.start("git switch -q main; belay run --task 2").exits(3)
	s.matches(out, `task 2 would start on top of 1 commit of task 1`)
}

func TestFailedTaskKeepsToItsBranchWhenItIsReset(t *testing.T) {
	s := newScene(t, `git commit -q --allow-empty -m half; echo TASK_FAILED`)
	s.start("belay run").exits(1)
	out, _ := s.start("git switch -qc mine HEAD^; belay task reset 1; belay run").exits(3)
	s.matches(out, `another branch is checked out`)
}

func TestUndeliveredTaskLeavesOutTheUsersCommit(t *testing.T) {
	s := newScene(t, `echo a >a.txt; git add a.txt; git commit -qm a; git push -q || true; echo TASK_DONE`)
	s.gatedWithRemote()
	s.diesAt(crash.VerdictRecorded, "")
	s.start(`printf '#!/bin/sh\nexit 1\n' >../remote.git/hooks/pre-receive; chmod +x ../remote.git/hooks/pre-receive
		git commit -q --allow-empty -m mine; belay run`).exits(1)
	s.matches(s.sh("belay task show 1"), `(?s)not_delivered.*Commits: +1 `)
}

func TestUsersEditsAfterAKillAreDisowned(t *testing.T) {
	s := newScene(t, `if [ ! -e a.txt ]; then echo a >a.txt; else git add a.txt; git commit -qm a a.txt || true; fi; echo TASK_DONE`)
	s.diesAt(crash.TurnEnded, "")
	s.sh(`mkdir notes; echo mine >notes/mine.txt; echo edited >README.md`)
	out, _ := s.start("belay run").exits(3)
	s.matches(out, `if these changes are yours: +belay task disown 1 README.md notes/mine.txt`)
	s.stands(standing{"pending", "uncommitted_work", 2})

	for _, paths := range []string{"", "''", "note", "README.md /elsewhere"} {
		_, complaint := s.start("belay task disown 1 " + paths).exits(2)
		s.matches(complaint, `for README.md, notes/mine.txt; name `)
	}
	s.matches(s.sh("belay task disown 1 ./notes/"), `no longer blamed for notes/mine.txt\. `)
	s.matches(s.sh(`belay task disown 1 "$(pwd -P)/README.md"`), `no longer blamed for README.md\. Go on with: belay run`)
	s.sh("belay run")
	s.stands(standing{"done", "", 3})
	s.prints(`git status --porcelain; cat README.md notes/mine.txt; belay decision list --json`, " M README.md\n?? notes/\nedited\nmine\n[]\n")
	s.start("belay task disown 1 README.md").exits(1)
}

func TestTaskWaitsForTheBranchThatItWasLeftOn(t *testing.T) {
	for _, way := range []string{"git switch -q main", "belay task reset 1"} {
		t.Run(way, func(t *testing.T) {
			s := newScene(t, `git merge -q main; echo "$BELAY_ATTEMPT" >a.txt; git add a.txt; git commit -qm "attempt $BELAY_ATTEMPT"; echo TASK_DONE`)
			s.diesAt(crash.TurnEnded, "")
			s.sh("git switch -qc mine HEAD^")
			out, _ := s.start("belay run").exits(3)
			s.matches(out, `(?s)you are on mine, and task 1 was last seen at work on main.*git switch main\n.*belay task reset 1`)
			s.prints("git log --format=%s; belay task diff 1 | grep -c '^+1$'", "start\n1\n")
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
	s.matches(s.sh("belay task show 1"), `Commits: +1 `)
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
