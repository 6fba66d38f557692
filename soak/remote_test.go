package soak

import (
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/testkit/suite"
)

// killsBelay is shell for a hook or a filter. It kills the run, and keeps git busy until recovery has begun.
const killsBelay = `read -r pid <"$WORK/repo/.belay/run.lock"; kill -9 $pid; sleep 0.5`

// once is shell that runs line the first time only.
func once(line string) string {
	return `if [ ! -e "$STAGE/failed" ]; then touch "$STAGE/failed"; ` + line + `; fi`
}

// TestRemoteFailsMidPush has the first push fail at each stage, in place and after a merge: in turn, or both under make soak.
func TestRemoteFailsMidPush(t *testing.T) {
	suite.FullOnly(t)
	t.Parallel()
	// A hook's parent is the remote's own git.
	const updated, dies = `[ $1 = committed ] || exit 0; `, "kill -9 $PPID"
	for i, tt := range []struct {
		name, setUp string
		exits       int
	}{
		{"cut-in-the-pack", `git config remote.origin.receivepack 'sh $STAGE/receive'`, 1},
		// belay tries again.
		{"dies-before-the-update", `hook pre-receive '` + once(dies) + `'`, 0},
		// belay asks the remote, and finds the push there.
		{"dies-after-the-update", `hook reference-transaction '` + updated + once(`sh hooks/post-receive; `+dies) + `'`, 0},
		{"belay-dies-before-the-update", `hook pre-receive '` + once(killsBelay) + `'`, killed},
		{"belay-dies-after-the-update", `hook reference-transaction '` + updated + once(`sh hooks/post-receive; rm hooks/post-receive; `+killsBelay) + `'`, killed},
	} {
		for j, flags := range []string{"", "-j 2"} {
			if !soaking() && i%2 != j {
				continue
			}
			sc := scenario{
				name: strings.TrimSpace(tt.name + " " + flags), setUp: `gate block; belay require-committed pushed; tasks 'It pushes'; ` + tt.setUp,
				ends: "done", gated: true, merges: flags != "", pushed: true,
			}
			t.Run(sc.name, func(t *testing.T) {
				t.Parallel()
				s := newScene(t, sc)
				s.play([]step{belay("run --retry-wait 0s " + flags).exiting(tt.exits)})
				s.sh(`test -e "$STAGE/failed"`)
				if tt.exits == 1 {
					s.sh(`belay task show 1 | grep not_delivered; [ "$(git ls-remote origin main | cut -f 1)" != "$(git rev-parse main)" ]; touch "$STAGE/mended"`)
					s.play([]step{belay("review retry 1")})
				}
				s.play([]step{belay("run " + flags)})
				s.verify()
			})
		}
	}
}
