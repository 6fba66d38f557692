package soak

import (
	"context"
	"os"
	"testing"

	"github.com/belay-run/belay/internal/testkit/engines"
)

// scenario is something that a user does with belay. To sweep one more mode, add it to modes.
type scenario struct {
	name string
	// needs skips the test where the machine lacks something.
	needs func(*testing.T)
	// serve, if set, starts the servers that one scene needs.
	serve func(*scene)
	// setUp is shell, which follows testdata/start and may call testdata/functions.
	setUp string
	steps []step
	// ends is how each task ends, as in "done, failed review_rejected". It is a regular expression.
	ends string
	// holds, if set, is shell that must succeed in the end.
	holds string
	// base is the branch that gets the done tasks' work, where that is not main. It may end in *.
	base string
	// gated says that commits need a review, merges that base gets them only after it,
	// and pushed that base is on the remote in the end.
	gated, merges, pushed bool
	// followUps counts the times that a done task is taken up and delivered again.
	followUps int
	// spreads says that it keeps work with servers or engines, and so not on a disk that a test can fill or cut off.
	spreads bool
	// pulls is the number of pull requests, and branches that of the task branches which stay.
	pulls, branches int
}

// step is one command, which the user gives again if it was interrupted.
type step struct {
	// script is shell that ends by becoming belay.
	script string
	exits  int
	// until is shell that succeeds once there is no need to give the command again.
	until string
	// beside, if set, is what somebody else does while the command runs. Its context ends with the command.
	beside func(ctx context.Context, s *scene, belay *os.Process) error
	// prelude says that it only leads up to the next step, and is like one that another scenario interrupts.
	prelude bool
}

func belay(args string) step { return step{script: "exec belay " + args} }

func (s step) exiting(code int) step { s.exits = code; return s }

func (s step) unless(condition string) step { s.until = condition; return s }

func (s step) asPrelude() step { s.prelude = true; return s }

// mended is a run in which the agent no longer crashes or refuses to commit.
func mended(flags string) step { return step{script: `touch "$STAGE/mended"; exec belay run ` + flags} }

// nothingToDecide is shell that succeeds while no decision is open.
const nothingToDecide = `[ "$(belay decision list --json)" = '[]' ]`

func resolve(answer string) step {
	return belay("decision resolve 1 " + answer).unless(nothingToDecide)
}

const sandboxed = `printf 'mounts: ["%s:rw"]\nenv: [STAGE]\n' "$STAGE" >.belay/sandbox.yaml;`

// bumped is shell that succeeds if main has the task's commit in the submodule, and so has the user's copy.
const bumped = `git -C lib show $(git rev-parse main:lib):bumped; test -z "$(git status --porcelain lib)"`

func bubblewrap(t *testing.T) { engines.RequireBubblewrap(t) }

// modes are the ways to run tasks.
var modes = []scenario{
	{
		name: "in-place", setUp: `belay require-check 'test -e README.md'; tasks 'It forgets' 'It works'`,
		steps: []step{belay("run")}, ends: "done, done",
	}, {
		name: "gate", setUp: `gate fix; belay require-committed pushed; tasks 'It pushes and is corrected'`,
		steps: []step{belay("run")}, ends: "done", gated: true, pushed: true,
	}, {
		// git merges nothing while the user has changes staged.
		name: "branch", setUp: `git reset -q; gate block; belay require-committed pushed; teammate list; tasks 'It forgets and conflicts'`,
		steps: []step{belay("run --git")}, ends: "done", gated: true, merges: true, pushed: true,
	}, {
		name: "worktrees", setUp: `gate block; belay require-committed pushed; belay require-check 'test -e README.md'
			tasks 'It forgets' 'It pushes' 'It pushes and is rejected'`,
		steps: []step{belay("run -j 2").exiting(1)}, ends: "done, done, failed review_rejected", gated: true, merges: true, pushed: true, branches: 1,
	}, {
		name: "ungated", setUp: `belay require-committed pushed; belay require-check 'test -e README.md'; teammate theirs; tasks 'It works'`,
		steps: []step{belay("run -j 2")}, ends: "done", merges: true, pushed: true,
	}, {
		name: "shared-tree", setUp: `tasks 'It works' 'It works'`,
		steps: []step{belay("run --shared-tree -j 2")}, ends: "done, done",
	}, {
		name: "multi-agent", setUp: `tasks 'It forgets'`,
		steps: []step{belay("run --multi-agent")}, ends: "done",
	}, {
		name: "sandbox", needs: bubblewrap, setUp: sandboxed + `gate block; tasks 'It forgets and pushes'`,
		steps: []step{belay("run --executor sandbox")}, ends: "done", gated: true, merges: true, pushed: true,
	}, {
		name: "advisory", setUp: `gate advisory; tasks 'It pushes and is advised'`,
		steps: []step{belay("run")}, ends: "done", gated: true, pushed: true, holds: `belay task show 1 | grep 'not approved'`,
	}, {
		name: "keep-going", setUp: `tasks 'It crashes' 'It works'`,
		steps: []step{belay("run --keep-going").exiting(1)}, ends: "failed agent_exited, done", branches: 1, holds: `test ! -e task-1/work`,
	}, {
		name: "checkpoint", setUp: `belay config set salvage.checkpoint_every 100ms; tasks 'It lingers'`,
		steps: []step{belay("run")}, ends: "done",
	}, {
		// Once the task is on record, run goes on with it, and has to keep the gate that do asked for.
		name: "do", setUp: `gate block; belay review gate --disable`,
		steps: []step{{script: `[ "$(belay task list --json)" = '[]' ] || exec belay run; exec belay do --review 'It pushes.'`}},
		ends:  "done", gated: true, pushed: true,
	}, {
		name: "submodule", setUp: `git reset -q; submodule lib; tasks 'It bumps'`,
		steps: []step{belay("run -j 2")}, ends: "done", merges: true, holds: bumped,
	}, {
		name: "submodule-branch", setUp: `git reset -q; submodule lib; tasks 'It bumps'`,
		steps: []step{belay("run --git")}, ends: "done", merges: true, holds: bumped,
	}, {
		// The check notes which lockfile it finds, and which one the set-up has installed.
		name: "lockfile", setUp: `belay require-committed pushed; teammate package-lock.json; echo installed >>.git/info/exclude
			belay config set workspace.setup '[ ! -e package-lock.json ] || cat package-lock.json >installed'
			belay require-check 'echo "$(cat package-lock.json),$(cat installed)" >>"$STAGE/checked"'; tasks 'It works'`,
		steps: []step{belay("run -j 2")}, ends: "done", merges: true, pushed: true,
		holds: `grep -x theirs,theirs "$STAGE/checked"; ! grep -vx -e , -e theirs,theirs "$STAGE/checked"`,
	},
}

const (
	// firstSaved is shell that sets $ref to a recovery ref with the task's draft, and remembers which.
	firstSaved = `[ -s "$STAGE/ref" ] || belay decision list --json | sed -n 's/.*"ref": *"\([^"]*\)".*/\1/p' >"$STAGE/ref"; read -r ref <"$STAGE/ref"; `
	// overrules is shell that puts the user's own approval of the task's commits into the journal.
	overrules = `git log --branches --grep '^Task' --format="approved %H $(git rev-parse main)" >>"$STAGE/journal"; `
	inFeature = "-C .belay/features/search "
)

// errands are the commands around a run.
var errands = []scenario{
	{
		name: "recovery", setUp: `tasks 'It forgets'`,
		steps: []step{{script: "exec env BELAY_CRASH_AT=${BELAY_CRASH_AT:-turn-ended} belay run", exits: killed}, belay("run")}, ends: "done",
	}, {
		name: "pause", setUp: `belay config set salvage.push true; tasks 'It is stubborn'`,
		steps: []step{belay("run --max-failures 1").exiting(3).unless("! " + nothingToDecide), resolve("recover"), mended("")}, ends: "done",
	}, {
		name: "saved-pushed", setUp: `belay config set salvage.push true; tasks 'It crashes'`,
		steps: []step{belay("run").exiting(1)}, ends: "failed agent_exited",
		// By their trees, since recovery saves again what a killed run had saved and not recorded.
		holds: `git -C ../remote.git for-each-ref --format='%(tree)' refs/heads/belay/recovered | grep . >../sent
			! git vault for-each-ref --format='%(tree)' refs/belay/recovered | grep -vxFf ../sent`,
	}, {
		name: "retry", setUp: `tasks 'It crashes'`,
		steps: []step{belay("run").exiting(1), resolve("retry"), mended("")}, ends: "done",
	}, {
		name: "lost-edits", setUp: `tasks 'It destroys'`,
		steps: []step{belay("run"), resolve("recover")}, ends: "done",
	}, {
		name: "set-aside", setUp: `tasks 'It crashes'`,
		steps: []step{belay("run").exiting(1), belay("task set-aside 1").unless(`belay events --json | grep -q task_set_aside`)},
		ends:  "failed agent_exited", branches: 1,
	}, {
		name: "wandered", setUp: `tasks 'It wanders and crashes'`,
		steps: []step{belay("run").exiting(1).asPrelude(), belay("task set-aside 1").unless(`belay events --json | grep -q task_set_aside`)},
		ends:  "failed agent_exited", branches: 1, holds: `git diff --quiet main origin/main; test -z "$(git status --porcelain task-1)"`,
	}, {
		// Once a verdict is stored, it is run that goes on with the task.
		name: "approve", setUp: `gate block; tasks 'It pushes and is rejected'`,
		steps: []step{
			belay("run -j 2").exiting(1).asPrelude(),
			{script: overrules + "exec belay review approve 1 --reason fine", until: "belay run -j 2"},
			belay("run -j 2"),
		},
		ends: "done", gated: true, merges: true, pushed: true,
	}, {
		name: "guards", setUp: `belay require-committed pushed; belay require-check 'test -e README.md'; belay config set guards.protected task-1/work
			echo 'task-1/log' >>.git/info/exclude; tasks 'It logs and pushes'`,
		steps: []step{
			belay("run").exiting(3),
			{script: `! git -C ../remote.git show main:task-1/work || exit 9; exec belay review approve 1 --reason fine`, until: "belay run"},
			belay("run"),
		},
		ends: "done", pushed: true,
	}, {
		// The first agent leaves its work at its limit, and the connection drops in the first push.
		name: "fallback", setUp: `gate block; belay require-committed pushed; belay config set fallback.command 'sh -e $STAGE/agent fallback'
			hook pre-receive 'test -e $0.dropped || { touch $0.dropped; kill -9 $PPID; }'; tasks 'It tires and pushes'`,
		steps: []step{belay("run --retry-wait 50ms")},
		ends:  "done", gated: true, pushed: true,
	}, {
		name: "review-again", setUp: `gate block; tasks 'It pushes and is unanswered'`,
		steps: []step{belay("run").exiting(1).asPrelude(), {script: `touch "$STAGE/mended"; exec belay review retry 1`, until: "belay run"}},
		ends:  "done", gated: true, pushed: true,
	}, {
		name: "done-by-hand", setUp: `tasks 'It quits'`,
		steps: []step{belay("run").exiting(1).asPrelude(), belay("task done 1 --commit HEAD").unless(`belay events --json | grep -q task_done`)},
		ends:  "done", holds: `belay task provenance 1 --json | grep $(git rev-parse HEAD); git vault for-each-ref --points-at $(git rev-parse HEAD) refs/belay/results | grep elsewhere`,
	}, {
		name: "salvage", setUp: `tasks 'It crashes'`,
		steps: []step{
			belay("run").exiting(1),
			belay("salvage now"),
			{script: firstSaved + "exec belay decision resolve 1 discard", until: nothingToDecide},
			{script: firstSaved + "exec belay salvage restore $ref"},
			{script: firstSaved + "exec belay salvage restore $ref --branch kept", until: "git rev-parse -q --verify kept"},
			{script: firstSaved + "exec belay salvage drop $ref", until: firstSaved + "! git vault rev-parse -q --verify $ref"},
		},
		ends: "failed agent_exited",
	}, {
		name: "prune", setUp: `tasks 'It crashes'`,
		steps: []step{belay("run -j 2").exiting(1), belay("task skip 1").unless("belay task show 1 --json | grep -q '\"skipped\"'"), belay("worktree prune")},
		ends:  "skipped", merges: true, branches: 1,
	}, {
		name: "pull-request", setUp: `gate block; forge; tasks 'It works'`,
		steps: []step{belay("run --pr")}, ends: "done", base: "belay/run-*", gated: true, merges: true, pushed: true, pulls: 1,
	}, {
		name: "protected", setUp: `gate block; forge; belay require-committed pushed; tasks 'It pushes'
			hook update '[ $1 != refs/heads/main ] || { echo protected; exit 1; }'`,
		steps: []step{belay("run").exiting(1), belay("task pr 1")}, ends: "done", gated: true, pulls: 1,
	}, {
		name: "feature", setUp: `gate block; forge`,
		steps: []step{
			belay("feature new search --task 'It works.'").unless(`belay feature list --json | grep -q '"state": *"idle"'`),
			belay(inFeature + "run"),
			belay("feature pr search"),
			belay("feature remove search").unless(`! git worktree list | grep -q features/search`),
		},
		base: "belay/feature/search", gated: true, pushed: true, pulls: 1,
	},
}
