package engines_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/belay-run/belay/internal/testkit/engines"
	"github.com/belay-run/belay/internal/testkit/suite"
)

var _ engines.T = testscript.T(nil)

var all = map[string]func(engines.T) engines.Engine{"podman": engines.Podman, "docker": engines.Docker}

func TestGitWorksInTheImageForAnyUserAndHome(t *testing.T) {
	suite.FullOnly(t)
	for name, start := range all {
		t.Run(name, func(t *testing.T) {
			engine, shared := start(t), t.TempDir()
			if err := errors.Join(os.WriteFile(filepath.Join(shared, "note"), []byte("hello"), 0o644), os.Chmod(shared, 0o755)); err != nil {
				t.Fatal(err)
			}
			cmd := exec.Command(engine.Program, "run", "--rm", "--pull", "never", "--network", "none", "--read-only", "--cap-drop", "all",
				"--user", "4321:4321", "--tmpfs", "/tmp", "--volume", shared+":/shared:ro", engine.Image, "sh", "-ec", `
				cd /tmp; git init -q -b main a; cd a; cp /shared/note .; git add note
				git -c user.name=a -c user.email=a@example.invalid commit -qm first
				git submodule status; git bundle create -q ../b main; git clone -q -b main ../b ../c; git clone -q file:///tmp/c ../d; cat ../d/note`)
			cmd.Env = append(engine.Env, "HOME="+t.TempDir(), "PATH=/usr/bin:/bin")
			if out, err := cmd.CombinedOutput(); err != nil || string(out) != "hello" {
				t.Fatalf("got %q, %v", out, err)
			}
		})
	}
}

func TestABuildHasNoRouteOut(t *testing.T) {
	suite.FullOnly(t)
	for name, start := range all {
		t.Run(name, func(t *testing.T) {
			engine, dir := start(t), t.TempDir()
			instructions := "FROM " + engine.Image + "\nRUN echo routes=$(tail -n +2 /proc/net/route | wc -l)\n"
			if err := os.WriteFile(filepath.Join(dir, "Dockerfile"), []byte(instructions), 0o644); err != nil {
				t.Fatal(err)
			}
			if out, err := engine.Command("build", dir).CombinedOutput(); err != nil || !strings.Contains(string(out), "routes=0") {
				t.Fatalf("%v\n%s", err, out)
			}
		})
	}
}

// child runs one test of this file in a process of its own.
func child(test string, env ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], "-test.v", "-test.run", "^"+test+"$")
	cmd.Env = append(append(os.Environ(), "ENGINES_CHILD=1"), env...)
	return cmd
}

func TestAKilledTestLeavesNothing(t *testing.T) {
	suite.FullOnly(t)
	for name, start := range all {
		t.Run(name, func(t *testing.T) {
			engine := start(t)
			if os.Getenv("ENGINES_CHILD") != "" {
				if out, err := engine.Command("run", "--detach", "--network", "none", engine.Image, "sleep", "600").CombinedOutput(); err != nil {
					t.Fatalf("%v\n%s", err, out)
				}
				fmt.Println("running", engine.Env)
				_, err := io.ReadAll(os.Stdin)
				t.Fatal("not killed:", err)
			}
			var stderr strings.Builder
			cmd := child(t.Name())
			cmd.Stderr = &stderr
			_, inErr := cmd.StdinPipe()
			stdout, outErr := cmd.StdoutPipe()
			if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
				t.Fatal(err)
			}
			var dir string
			for lines := bufio.NewScanner(stdout); dir == "" && lines.Scan(); {
				t.Log(lines.Text())
				dir = regexp.MustCompile(`/tmp/belay-\w+-\d+`).FindString(lines.Text())
			}
			_, before := os.Stat(dir)
			t.Log(cmd.Process.Kill(), cmd.Wait())
			if _, after := os.Stat(dir); before != nil || !errors.Is(after, fs.ErrNotExist) || stderr.Len() > 0 {
				t.Fatalf("%q before the kill: %v, and after: %v\n%s", dir, before, after, &stderr)
			}
		})
	}
}

func TestAMissingProgramSkipsExceptInCI(t *testing.T) {
	engines.RequireBubblewrap(t)
	if os.Getenv("ENGINES_CHILD") != "" {
		return
	}
	for ci, want := range map[string]string{"": "--- SKIP", "true": "--- FAIL"} {
		out, err := child(t.Name(), "CI="+ci, "PATH="+t.TempDir()).CombinedOutput()
		if !strings.Contains(string(out), want) || !strings.Contains(string(out), "apt-get install bubblewrap") {
			t.Errorf("with CI=%s, want %s and the way to install it; got %v\n%s", ci, want, err, out)
		}
	}
}
