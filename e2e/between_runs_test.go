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
	s.prints(`git vault show "$(git vault for-each-ref --format='%(refname)' refs/belay/recovered):half.txt"; belay stop`, "half\nNo run is going.\n")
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
	s.diesAt(crash.TurnEnded, "sub")
	out, _ := s.start("cd sub; echo mine >./-mine; belay run").exits(3)
	s.matches(out, `belay task disown 1 \./-mine\n`)
	s.matches(s.sh("cd sub; belay task disown 1 ./-mine; belay run"), `no longer blamed for -mine\. `)
}

func TestFailedTaskKeepsToItsBranchWhenItIsReset(t *testing.T) {
	s := newScene(t, `git commit -q --allow-empty -m half; echo TASK_FAILED`)
	s.start("belay run").exits(1)
	out, _ := s.start("git switch -qc mine HEAD^; belay task reset 1; belay run").exits(3)
	s.matches(out, `another branch is checked out`)
}

func TestRunSaysThatItLeftATasksBranchCheckedOut(t *testing.T) {
	s := newScene(t, `echo a >a.txt; if [ -e "$WORK/go" ]; then git add a.txt; git commit -qm a; fi; echo TASK_DONE`)
	s.gatedWithRemote()
	out, _ := s.start("belay require-committed pushed; belay run --git --max-failures 1").exits(3)
	s.matches(out, `You are on belay/task-1-the-task, which has a task's unfinished work`)
	s.matches(s.sh("belay doctor"), `ok +remote +origin/main takes pushes`)
	s.prints(`touch ../go; belay run --git 2>&1 | grep -c 'no upstream\|You are on' || true; git -C ../remote.git log -1 --format=%s main`, "0\na\n")
}
