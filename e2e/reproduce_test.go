package e2e

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/belay-run/belay/internal/testkit/engines"
	"github.com/belay-run/belay/internal/testkit/suite"
)

func TestReproduce(t *testing.T) { tellReproduced(t, "testdata/reproduce") }

func TestReproduceInFull(t *testing.T) {
	suite.FullOnly(t)
	tellReproduced(t, "testdata/reproduce/full")
}

// tellReproduced is tell with bubblewrap, Go, and the commands below. No registry is reached unless a story serves one.
func tellReproduced(t *testing.T, dir string) {
	t.Parallel()
	engines.RequireBubblewrap(t)
	cmds := commands()
	maps.Copy(cmds, map[string]command{
		"capture": capture, "gc": collectGarbage, "module": calcModule, "begin": beginReproducible, "acts": agentActs, "original": runOriginal,
		"again": reproduceAgain, "registry": serveRegistry, "image": importImage, "keys": sentKeys,
	})
	testscript.Run(t, testscript.Params{Dir: dir, Cmds: cmds, RequireExplicitExec: true, Setup: func(env *testscript.Env) error {
		if err := setUp(env); err != nil {
			return err
		}
		return lendGo(env)
	}})
}

// module commits a Go module with one passing test in the current directory.
func calcModule(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(ts.Exec("sh", "-ec", `printf 'module calc\n\ngo 1.21\n' >go.mod
		echo 'package calc; func Add(a, b int) int { return a + b }' >add.go
		echo 'package calc; import "testing"; func TestAdd(t *testing.T) { if Add(1, 2) != 3 { t.Fatal("Add is wrong") } }' >add_test.go
		git add .; git commit -qm module`))
}

// begin makes a project whose agent does what acts says. Its sandboxes have a
// warm Go cache, and $OUT is $WORK/out for an agent wherever it runs.
func beginReproducible(ts *testscript.TestScript, _ bool, _ []string) {
	out := filepath.Join(ts.Getenv("WORK"), "out")
	ts.Check(os.MkdirAll(out, 0o755))
	ts.Setenv("OUT", out)
	agentActs(ts, false, []string{":"})
	ts.Check(ts.Exec("belay", "init", "--command", "sh "+ts.Getenv("WORK")+"/agent"))
	policy := fmt.Sprintf("mounts:\n- %q\n- %q\nenv:\n- OUT=/out\n- GOCACHE=/gocache\n", out+":/out:rw", ts.Getenv("GOCACHE")+":/gocache:rw")
	ts.Check(os.WriteFile(ts.MkAbs(".belay/sandbox.yaml"), []byte(policy), 0o644))
}

const reproducedAgent = `set -e; cat >"${OUT:-/tmp}/prompt.$BELAY_TURN"
# save FILE TEXT commits a file.
save() { echo "$2" >"$1"; git add "$1"; git commit -qm "Save $1"; }
# double EXPRESSION writes the function, and expect N WANT [FILE] a test of it.
double() { save double.go "package calc; func Double(n int) int { return $1 }"; }
expect() { save "${3:-double_test.go}" "package calc; import \"testing\"; func TestDouble(t *testing.T) { if Double($1) != $2 { t.Fatal(\"Double($1) is wrong\") } }"; }
%s
echo TASK_DONE
`

// acts SCRIPT is what the agent does from now on: a shell line, or the name of a file of the story.
func agentActs(ts *testscript.TestScript, _ bool, args []string) {
	work, script := ts.Getenv("WORK"), args[0]
	if content, err := os.ReadFile(filepath.Join(work, script)); err == nil {
		script = string(content)
	}
	ts.Check(os.WriteFile(filepath.Join(work, "agent"), fmt.Appendf(nil, reproducedAgent, script), 0o644))
}

// original SCRIPT [FLAGS...] adds a task, which becomes $TASK, and has the agent finish it so.
func runOriginal(ts *testscript.TestScript, _ bool, args []string) {
	agentActs(ts, false, args)
	ts.Check(ts.Exec("belay", "task", "add", "Double a number", "--json"))
	capture(ts, false, []string{"TASK", `"id": (\d+)`})
	ts.Check(ts.Exec("belay", append([]string{"run"}, args[1:]...)...))
}

// again VERDICT SCRIPT [FLAGS...] reproduces $TASK with an agent that acts so, or
// for - as before. It requires that verdict, its exit code, and an untouched repository.
func reproduceAgain(ts *testscript.TestScript, _ bool, args []string) {
	if args[1] != "-" {
		agentActs(ts, false, args[1:])
	}
	code := map[string]string{"IDENTICAL": "0", "EQUIVALENT": "0", "DIVERGENT": "1", "INCONCLUSIVE": "3"}[args[0]]
	before := repositoryBytes(ts)
	exits(ts, false, slices.Concat([]string{code, "belay", "task", "reproduce", ts.Getenv("TASK")}, args[2:]))
	if said := "\n" + ts.ReadFile("stdout"); !strings.Contains(said, "\n"+args[0]+"  task ") && !strings.Contains(said, "\n  \"verdict\": \""+args[0]) {
		ts.Fatalf("the verdict is not %s", args[0])
	}
	after := repositoryBytes(ts)
	for _, path := range slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after))) {
		if before[path] != after[path] {
			ts.Fatalf("the reproduction changed %s from %q to %q", path, before[path], after[path])
		}
	}
}

// repositoryBytes has the mode and content of everything in the repository and
// its remote: refs, index, objects and working tree. Only .belay/ is left out.
func repositoryBytes(ts *testscript.TestScript) map[string]string {
	files := map[string]string{}
	roots, err := filepath.Glob(filepath.Join(ts.Getenv("WORK"), "re[pm]o*"))
	if ts.Check(err); len(roots) == 0 {
		ts.Fatalf("there is no $WORK/repo")
	}
	for _, root := range roots {
		ts.Check(filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
			var content []byte
			switch {
			case err != nil:
				return err
			case info.Name() == ".belay":
				return filepath.SkipDir
			case info.Mode().IsRegular():
				content, err = os.ReadFile(path)
			case info.Mode()&fs.ModeSymlink != 0:
				var target string
				target, err = os.Readlink(path)
				content = []byte(target)
			}
			files[path] = fmt.Sprintf("%s %x", info.Mode(), sha256.Sum256(content))
			return err
		}))
	}
	return files
}
