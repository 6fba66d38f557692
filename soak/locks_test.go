package soak

import (
	"testing"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/testkit/suite"
)

// diesInCommit is a first turn whose git is killed while it holds its locks, and does what the hook says first.
const diesInCommit = `write work; git add $dir
	if [ $BELAY_ATTEMPT = 1 ]; then git -c core.hooksPath="$STAGE/hooks" commit -qm 'Task 1' || exit 1; fi; commit`

func withDeadlyHook(name, before string) scenario {
	return scenario{
		name: name, ends: "done", merges: true,
		setUp: `clean_tree; belay task add Work; mkdir "$STAGE/hooks"; hook=$STAGE/hooks/reference-transaction
			printf '#!/bin/sh\n%s\n' '[ $1 = prepared ] || exit 0; ` + before + `; kill -9 $PPID' >"$hook"; chmod +x "$hook"`,
	}
}

func TestRecoveryRemovesTheLocksOfAnAgentsGit(t *testing.T) {
	s, run := scripted(t, withDeadlyHook("both-die", `kill -9 $PPID; `+killsBelay), diesInCommit), belay("run -j 2")
	s.play([]step{run.exiting(killed), run})
	s.shows("belay events", `locks_removed .*\.lock`)
	s.verify()
}

func TestAFailedAttemptLeavesNoLock(t *testing.T) {
	suite.FullOnly(t)
	s := scripted(t, withDeadlyHook("git-dies", "true"), diesInCommit)
	s.matches(s.gives("belay run -j 2", 1), `removed what a git that was cut off had left: .*\.lock`)
	s.gives("belay task reset 1; belay run -j 2", 0)
	s.verify()
}

func TestRecoveryWaitsForTheUsersOwnGit(t *testing.T) {
	suite.FullOnly(t)
	s := scripted(t, oneTask, forgetful)
	s.diesIn(belay("run"), crash.TurnEnded)
	s.sh(`touch $(git vault rev-parse --absolute-git-dir)/refs/belay/stale.lock; exec >/dev/null 2>&1
		GIT_EDITOR='until [ -e "$STAGE/written" ]; do sleep 0.05; done; false' git commit -a &
		until [ -e .git/index.lock ]; do sleep 0.02; done`)
	s.matches(s.gives("belay run 2>/dev/null", 3), `(?s)still running may hold /\S*\.git/index\.lock.*has finished: +belay run`)
	s.gives(`test -e .git/index.lock; touch "$STAGE/written"; belay run --max-failures 1`, 0)
	s.recovered(2)
	s.verify()
}

// The git that holds the lock stands for one that a killed restore left running.
func TestACommandWaitsForARefsLock(t *testing.T) {
	suite.FullOnly(t)
	t.Parallel()
	const branching = 4
	sc := named(t, "salvage")
	s := newScene(t, sc)
	s.play(sc.steps[:branching])
	s.sh(`exec >/dev/null 2>&1; { printf 'start\ncreate refs/heads/kept HEAD\nprepare\n'; sleep 1.5; echo abort; } | git update-ref --stdin &
		until [ -e .git/refs/heads/kept.lock ] || [ -e .git/reftable/tables.list.lock ]; do sleep 0.02; done`)
	s.play(sc.steps[branching:])
	s.verify()
}
