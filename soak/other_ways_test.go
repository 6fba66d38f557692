package soak

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/testkit/engines"
	"github.com/belay-run/belay/internal/testkit/forgetest"
)

// happened is shell that succeeds if the journal has an event of this type.
func happened(kind string) string { return `belay events --json | grep -q '"type":"` + kind + `"'` }

// toldOnce is shell that succeeds if the agent has got the one message, and has acted on it.
const toldOnce = `[ "$(belay events --json | grep -c '"type":"task_told"')" = 1 ]; grep -q correction "$STAGE/journal"`

// hook is an event of a conversation. An agent's CLI never repeats one.
func hook(event string) step { return step{script: conversing("exec " + event), until: "true"} }

// conversing is shell that may call testdata/conversation.
func conversing(script string) string { return untidily(`. "$STAGE/conversation"; ` + script) }

const (
	prompted = `belay hook run <"$STAGE/UserPromptSubmit"`
	stopped  = `belay hook run <"$STAGE/Stop"`
	// initialized starts the project as testdata/start does.
	initialized = `init --command 'sh -e $STAGE/agent'`
)

// otherWays are the scenarios in which something other than belay run on this machine leads the work, or the project itself comes or goes.
var otherWays = []scenario{
	{
		name: "container", needs: func(t *testing.T) { engines.Podman(t) }, serve: serveContainers, spreads: true,
		setUp: sandboxed + `gate block; tasks 'It forgets and pushes'`,
		steps: []step{belay("run --executor container")}, ends: "done", gated: true, merges: true, pushed: true,
		holds: `podman ps --all --format '{{.Mounts}}' >../containers; ! grep -F "$STAGE" ../containers`,
	}, {
		// A second session writes more, and pushes that too. It closes the first one's task if that has left nothing.
		name: "wrap", followUps: 1, setUp: `gate block; belay require-committed pushed; echo 'It wraps and pushes.' >"$STAGE/asked"`,
		steps: []step{belay(`wrap -- sh -e "$STAGE/agent" <"$STAGE/asked"`).unless(`belay task list --json | grep -q '"status": "done"'`)},
		ends:  "(skipped, )*done", gated: true, pushed: true,
	}, {
		// Whatever befell the earlier hooks, the last turn is sent back, and can be undone.
		name: "hooks", setUp: `mkdir task-1; echo '{"model": "opus"}' >"$STAGE/settings"`,
		steps: []step{
			meanwhile(`untidy; mkdir ~/.claude; cat "$STAGE/settings" >~/.claude/settings.json`),
			belay("hook install claudecode"),
			hook(prompted), meanwhile(conversing("write")), hook(stopped),
			hook(prompted), meanwhile(conversing("write; git add task-1; git commit -qm 'Task 1' task-1")), hook(stopped),
			meanwhile(conversing("remember before; " + prompted + "; wreck; echo more >task-1/more; " + stopped + ` | grep '"block"'; belay undo`)),
		},
		holds: untidily(`as before; grep opus ~/.claude/settings.json; [ "$(grep -o 'hook run' ~/.claude/settings.json | grep -c .)" = 2 ]`),
	}, {
		name: "reproduce", needs: bubblewrap, setUp: sandboxed + `tasks 'It works'`,
		steps: []step{
			meanwhile(`untidy; belay run; cat task-1/work >"$STAGE/result"; remember before`),
			belay(`task reproduce 1 --command 'mkdir task-1; cat "$STAGE/result" >task-1/work; git add task-1; git commit -qm Again task-1; echo TASK_DONE'`),
		},
		ends: "done", holds: untidily(`as before; belay task reproductions 1 | grep IDENTICAL; [ -z "$(find .belay/scratch -mindepth 1 -type d)" ]`),
	}, {
		name: "init", setUp: `belay deinit`,
		steps: []step{belay(initialized), belay("task add 'It works.'").unless("belay task show 1"), belay("run").asPrelude()},
		ends:  "done", holds: `[ "$(grep -c belay .git/info/exclude)" = 1 ]; git clean -ndx >../doomed; ! grep belay/$ ../doomed`,
	}, {
		// The work is looked for in the bundles. A bundle's name is never used twice.
		name: "deinit", setUp: `tasks 'It crashes'`,
		steps: []step{
			belay("run -j 2").exiting(1).asPrelude(),
			belay("deinit --bundle ../work-$$.bundle").unless("test ! -e .belay/state.db"),
			meanwhile(`[ -z "$(find .belay/* .git/belay .git/worktrees ~/.local/state/belay/*/ -type f ! -name .lock; git branch --list 'belay/*'; grep belay .git/info/exclude)" ]
				for file in ../work-*.bundle; do git fetch -q "$file" "refs/heads/*:refs/bundles/${file#../}/*"; done
				belay ` + initialized + `; belay task add Later; belay salvage list`),
		},
		ends: "pending",
	}, {
		name: "message", setUp: `gate block; tasks 'It waits and pushes'`,
		steps: []step{{script: "exec belay run", beside: tellOnceAtWork}}, ends: "done", gated: true, pushed: true, holds: toldOnce,
	}, {
		name: "follow-up", setUp: `gate block; belay require-committed pushed; tasks 'It works'`,
		steps: []step{belay("run -j 2").asPrelude(), belay("task tell 1 'Add the file.'").unless(happened("task_told")), belay("run -j 2")},
		ends:  "done", gated: true, merges: true, pushed: true, followUps: 1, holds: toldOnce,
	}, {
		name: "hub", setUp: `gate block`,
		steps: []step{{script: `rm -f "$STAGE/hub"; exec belay ui --json --addr 127.0.0.1:0 >"$STAGE/hub"`, beside: useHub}},
		ends:  "done", gated: true, pushed: true, holds: toldOnce,
	}, {
		name: "watch", serve: serveGitHub, setUp: `gate block; belay config set watch.check_wait 1ms`,
		steps: []step{
			belay("watch --once"),
			step{script: "true", beside: askForMore}.asPrelude(),
			belay("watch --once"),
			// The first look at a commit only begins the wait for its checks.
			belay("watch --once").asPrelude(),
			belay("watch --once --merge"),
			meanwhile("git fetch -q; git merge -q --ff-only origin/main"),
		},
		ends: "done", gated: true, pushed: true, pulls: 1, followUps: 1, holds: `git show main:task-1/correction; belay task show 1 | grep '(merged)'`,
	},
}

func serveContainers(s *scene) {
	engine := engines.Podman(s.T)
	// The engine starts programs of its own.
	s.env = append(engine.Env, "PATH="+filepath.Join(shared, "bin")+":/usr/bin:/usr/sbin")
	s.sh(fmt.Sprintf(`printf 'engine: podman\nimage: %s\n' >>.belay/sandbox.yaml`, engine.Image))
}

// await returns once shell succeeds.
func (s *scene) await(ctx context.Context, condition string) error {
	for {
		if _, err := s.try(condition); err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		time.Sleep(30 * time.Millisecond)
	}
}

func tellOnceAtWork(ctx context.Context, s *scene, _ *os.Process) error {
	if err := s.await(ctx, `grep -q ^wrote "$STAGE/journal"; belay status --json | grep -q '"running"'`); err != nil {
		return err
	}
	_, err := s.try(happened("task_told") + " || belay task tell 1 'Add the file.'")
	return err
}

// serveGitHub puts the fake GitHub in front of the scene's remote, with a labelled issue.
func serveGitHub(s *scene) {
	s.github = forgetest.StartGitHub(s.T)
	s.github.Fake.Serve(s.path("remote.git"))
	variable, token := s.github.Token(forgetest.Robot)
	s.env = append(s.env, variable+"="+token)
	s.sh(fmt.Sprintf("git remote set-url origin %s; belay config set forge.kind github; belay config set forge.url %s",
		s.github.Remote(forgetest.Robot), s.github.Settings().URL))
	s.github.Label(forgetest.Writer, s.github.OpenIssue(forgetest.Writer, "It works.", ""), "belay")
}

func askForMore(_ context.Context, s *scene, _ *os.Process) error {
	for _, pull := range s.github.Pulls() {
		s.github.Comment(forgetest.Writer, pull.Number, "Add the file.")
	}
	return nil
}
