package e2e

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/testkit/gittest"
)

func TestLostWork(t *testing.T)  { tellSaved(t, "testdata/saved/lost") }
func TestDecisions(t *testing.T) { tellSaved(t, "testdata/saved/decisions") }
func TestSalvage(t *testing.T)   { tellSaved(t, "testdata/saved/salvage") }
func TestMCP(t *testing.T)       { tellSaved(t, "testdata/saved/mcp") }

// TestDyingAtTheDoor tells its stories once for each crash point, which $POINT names.
func TestDyingAtTheDoor(t *testing.T) {
	t.Parallel()
	for _, point := range []crash.Point{crash.DoorOpened, crash.IndexChanged, crash.TreeChanged} {
		t.Run(string(point), func(t *testing.T) { tellSaved(t, "testdata/saved/dying", "POINT="+string(point)) })
	}
}

// TestHalfSetAside tells its stories once for each crash point that follows the making of the branch.
func TestHalfSetAside(t *testing.T) {
	t.Parallel()
	for _, point := range []crash.Point{crash.IndexChanged, crash.FilesSetAside, crash.TreeChanged} {
		t.Run(string(point), func(t *testing.T) { tellSaved(t, "testdata/saved/half_aside", "POINT="+string(point)) })
	}
}

// tellSaved is tell with the commands that stories about saved work need, and
// with vars in their environment.
func tellSaved(t *testing.T, dir string, vars ...string) {
	t.Parallel()
	cmds := commands()
	maps.Copy(cmds, map[string]command{"gc": collectGarbage, "capture": capture, "picture": picture})
	testscript.Run(t, testscript.Params{
		Dir: dir, Cmds: cmds, Condition: asRoot, RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, vars...)
			return setUp(env)
		},
	})
}

func asRoot(condition string) (bool, error) {
	if condition != "root" {
		return false, fmt.Errorf("unknown condition %q", condition)
	}
	return os.Geteuid() == 0, nil
}

// gc deletes every object that no ref reaches, in the repository and in its vault.
func collectGarbage(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(ts.Exec("sh", "-ec", "git reflog expire --expire=now --all; git gc -q --prune=now; "+gittest.CollectVault))
}

// capture NAME [PATTERN] sets $NAME to the first match in stdout or, if the
// pattern has a group, to that. The default is a recovery ref.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	pattern := append(args, `refs/belay/recovered/[\w/-]+`)[1]
	match := regexp.MustCompile("(?m)" + pattern).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("no match for %q in stdout", pattern)
	}
	ts.Setenv(args[0], match[len(match)-1])
}

// picture NAME writes HEAD, the index and every file's mode and content to
// $WORK/NAME, for cmp. Ignored files are left out.
func picture(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("sh", "-ec", `exec >"$WORK/$1"
		git rev-parse HEAD --symbolic-full-name HEAD; git ls-files --stage; git --no-optional-locks status --porcelain -uall
		git -c core.quotepath=off ls-files -co --exclude-standard | sort -u | while read -r path; do
			if [ -L "$path" ]; then echo "$path -> $(readlink "$path")"
			elif [ -f "$path" ]; then echo "$path $(ls -l "$path" | cut -c1-10) $(cksum <"$path")"; fi
		done`, "sh", args[0]))
}

func TestUndo(t *testing.T)  { tellSaved(t, "testdata/saved/undo") }
func TestVault(t *testing.T) { tellSaved(t, "testdata/saved/vault") }
