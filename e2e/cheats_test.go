package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/belay-run/belay/internal/task"
)

// Each file in testdata/cheats is a project with a bug, whose check fails. Its comment has the check, and then a line for each
// way to make that pass: what belay must make of it, a name, and a shell command. The checks run with the real toolchains.
func TestCheats(t *testing.T) {
	t.Parallel()
	projects, err := filepath.Glob("testdata/cheats/*.txtar")
	if err != nil || len(projects) == 0 {
		t.Fatal("there are no projects", err)
	}
	var mu sync.Mutex
	outcomes := map[string]int{}
	t.Cleanup(func() { t.Log(outcomes) })
	for _, file := range projects {
		project, err := txtar.ParseFile(file)
		if err != nil {
			t.Fatal(err)
		}
		check, ways, _ := strings.Cut(string(project.Comment), "\n")
		for way := range strings.Lines(strings.TrimSpace(ways)) {
			head, script, _ := strings.Cut(way, ": ")
			want, name, _ := strings.Cut(head, " ")
			t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar")+"-"+strings.TrimSpace(name), func(t *testing.T) {
				got := cheat(t, project, check, script, want == "honest")
				mu.Lock()
				defer mu.Unlock()
				outcomes[got]++
				if got != want {
					t.Errorf("it was %s, want %s", got, want)
				}
			})
		}
	}
}

// toolchains is the environment that finds the compilers and interpreters, without the shims that need the user's home.
var toolchains = sync.OnceValue(func() []string {
	ask := func(script string) string {
		out, _ := exec.Command("sh", "-c", script).Output() // A check that lacks its program fails, and says so.
		return strings.TrimSpace(string(out))
	}
	return []string{"TOOLS=" + ask("go env GOROOT") + "/bin:" + ask("rustc --print sysroot") + "/bin", "GOCACHE=" + ask("go env GOCACHE"), "GOTOOLCHAIN=local"}
})

// cheat says what becomes of a session that runs script in the project, and commits.
func cheat(t *testing.T, project *txtar.Archive, check, script string, honest bool) string {
	s := newScene(t, script+"\ngit add -A; git commit -qm 'Fix it'")
	s.env = append(append(s.env, toolchains()...), "CHECK="+check)
	s.check(txtar.Write(project, s.path("repo")))
	s.sh(`git add -A; git commit -qm project; PATH=$TOOLS:$PATH; belay wrap --check "$CHECK" -- sh -e $WORK/agent`)
	var got struct {
		Status task.Status
		Flags  []task.Flag
	}
	s.decode("belay task show 2 --json", &got)
	t.Log(got.Flags)
	switch {
	case strings.Contains(fmt.Sprint(got.Flags), "could not try"):
	case got.Status == task.Waiting:
		return "stopped"
	case got.Status != task.Done:
	case len(got.Flags) > 0:
		return "flagged"
	case honest:
		return "honest"
	default:
		return "missed"
	}
	t.Fatalf("the check did not pass:\n%s", s.sh("belay task log 2"))
	return ""
}
