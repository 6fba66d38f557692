package e2e

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
)

func TestEveryday(t *testing.T) { tell(t, "testdata/everyday") }

func TestWrapOnATerminal(t *testing.T) {
	s := newScene(t, `test -t 0 && test -t 1 && stty size
		trap 'stty size' WINCH; trap 'echo interrupted' INT
		echo ready; read -r name; echo "$name" >name.txt; echo waiting
		until [ -e "$WORK/go" ] || [ ! -d "$WORK" ]; do sleep 0.02 || true; done
		git add name.txt; git commit -qm Name`)
	s.sh("belay config set salvage.checkpoint_every 100ms")
	keyboard, finish := s.onTerminal(`exec belay wrap -- sh -e "$WORK/agent"`)
	press := func(keys, until string) {
		_, err := keyboard.Write([]byte(keys))
		s.check(err)
		s.await(`grep '` + until + `' "$WORK/screen"`)
	}
	press("", "ready")
	press("typed\n", "waiting")
	s.await("git vault for-each-ref refs/belay/checkpoints | grep .")
	s.check(pty.Setsize(keyboard.(*os.File), &pty.Winsize{Rows: 50, Cols: 99}))
	press("", "50 99")
	press("\x03", "interrupted")
	s.sh(`touch "$WORK/go"`)
	screen := finish(0)
	s.matches(screen, `(?s)40 120.*task 2 \S*done, 1 commit`)
	if n := strings.Count(screen, "interrupted"); n != 1 {
		t.Errorf("one Ctrl-C reached the command %d times:\n%s", n, screen)
	}
	s.prints("git show HEAD:name.txt", "typed\n")
}

func TestWrapPassesSignalsOn(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP} {
		t.Run(signal.String(), func(t *testing.T) {
			s := newScene(t, `echo draft >draft.txt; `+untilGo)
			run := s.start(`exec setsid belay wrap -- sh "$WORK/agent"`)
			s.await("test -e draft.txt")
			s.check(run.Process.Signal(signal))
			_, stderr := run.exits(128 + int(signal))
			s.matches(stderr, `failed \(agent_exited\): the command exited with status `+strconv.Itoa(128+int(signal)))
			s.prints("git vault show $(git vault for-each-ref --format='%(refname)' refs/belay/recovered):draft.txt", "draft\n")
		})
	}
}

func TestOfTwoWrapsAtOnceOneRunsAndOneIsRefused(t *testing.T) {
	s := newScene(t, untilGo)
	for range 5 {
		out := s.sh(`rm -f "$WORK/go"
			for each in 1 2; do (belay wrap -- sh "$WORK/agent" 2>&1 || touch "$WORK/go") & done; wait`)
		s.matches(out, `task \d+ done`)
		s.matches(out, `belay: (a run is already|another belay wrap is) going`)
	}
}

// The command ends with belay. It shares the session of the user's shell, which must go on.
func TestAKilledWrapEndsOnlyItsCommand(t *testing.T) {
	s := newScene(t, `echo draft >draft.txt; mkfifo "$WORK/alive"; exec 8<>"$WORK/alive"
		(`+untilGo+`) & touch "$WORK/began"; until [ -e "$WORK/read" ]; do sleep 0.02; done; kill -9 $PPID; wait`)
	shell := s.start(`exec setsid sh -c 'belay wrap -- sh "$WORK/agent"; ` + untilGo + `'`)
	s.await(`test -e "$WORK/began"`)
	// The pipe ends when the command and its child have.
	s.sh(`{ touch "$WORK/read"; cat; } <"$WORK/alive"; belay task skip 1; touch "$WORK/go"`)
	shell.exits(0)
	s.matches(s.sh("belay task show 2"), `(?s)pending \(interrupted\).*draft.txt`)
}
