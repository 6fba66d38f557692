package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/testkit/crashtest"
	"github.com/belay-run/belay/internal/testkit/gittest"
)

// scene is a project in $WORK/repo, for stories that need a table, a signal or
// a terminal, and so are told in Go.
type scene struct {
	*testing.T
	work string
	env  []string
}

// newScene requires committed work of an agent that runs the shell script, and
// has one task for it. The test runs in parallel.
func newScene(t *testing.T, script string) scene {
	t.Helper()
	skipUnlessQuick(t)
	t.Parallel()
	return sceneOf(t, script)
}

// sceneOf is newScene for a test that does not run in parallel.
func sceneOf(t *testing.T, script string) scene {
	t.Helper()
	system, err := linkSystemTools()
	s := scene{T: t, work: t.TempDir()}
	s.check(err)
	git, err := exec.LookPath("git")
	s.check(err)
	s.check(errors.Join(os.Mkdir(s.path("repo"), 0o755), os.Mkdir(s.path("bin"), 0o755), os.Symlink(git, s.path("bin/git"))))
	s.env = []string{
		"WORK=" + s.work, "HOME=" + s.work, "PATH=" + s.path("bin") + ":" + binDir + ":" + system,
		"GIT_CONFIG_NOSYSTEM=1", gittest.Syncing + "=0", "GIT_CEILING_DIRECTORIES=" + filepath.Dir(s.work), "POOL=" + poolOf(s.work, s.path("repo")),
		"GORACE=atexit_sleep_ms=0 log_path=" + s.path("race"), // For detectRaces.
	}
	s.check(os.WriteFile(s.path("agent"), []byte(script), 0o644))
	s.check(os.WriteFile(s.path(".gitconfig"), []byte(gittest.RefFormatConfig()), 0o644))
	s.sh(`git config --global user.name tester; git config --global user.email tester@example.invalid
		git init -qb main; echo readme >README.md; git add README.md; git commit -qm start
		belay init --command 'sh -e $WORK/agent'; belay require-committed committed; belay task add 'The task'`)
	return s
}

func (s scene) path(name string) string { return filepath.Join(s.work, name) }

func (s scene) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// command prepares a shell script, which is killed if it hangs or outlives the test.
func (s scene) command(script string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(s.Context(), 3*time.Minute)
	s.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "sh", "-ec", script)
	cmd.Dir, cmd.Env, cmd.WaitDelay = s.path("repo"), s.env, time.Minute
	return cmd
}

// running is a script that has been started.
type running struct {
	*exec.Cmd
	scene          scene
	stdout, stderr strings.Builder
}

func (s scene) start(script string) *running {
	s.Helper()
	r := &running{Cmd: s.command(script), scene: s}
	r.Stdout, r.Stderr = &r.stdout, &r.stderr
	s.check(r.Start())
	return r
}

const killed = crashtest.Killed

// diesAt has a run in dir die at a crash point. It is for the few tests that package soak has no scene for.
func (s scene) diesAt(point crash.Point, dir string) {
	s.Helper()
	s.start("cd " + dir + "; exec env " + crashtest.DieAt(point) + " belay run").exits(killed)
}

// exits waits for the script, which must end with code.
func (r *running) exits(code int) (stdout, stderr string) {
	r.scene.Helper()
	if err := r.Wait(); r.ProcessState.ExitCode() != code {
		r.scene.Fatalf("%s: %v, want exit status %d\n%s%s", r.Args[2], err, code, &r.stderr, &r.stdout)
	}
	return r.stdout.String(), r.stderr.String()
}

// sh returns the output of a script that must succeed.
func (s scene) sh(script string) string {
	s.Helper()
	stdout, _ := s.start(script).exits(0)
	return stdout
}

func (s scene) decode(script string, into any) {
	s.Helper()
	s.check(json.Unmarshal([]byte(s.sh(script)), into))
}

// prints requires the script's whole output to be want.
func (s scene) prints(script, want string) {
	s.Helper()
	if got := s.sh(script); got != want {
		s.Errorf("%s printed %q, want %q", script, got, want)
	}
}

func (s scene) matches(text, pattern string) {
	s.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		s.Errorf("no match for %s in:\n%s", pattern, text)
	}
}

// await waits until a shell condition holds.
func (s scene) await(condition string) {
	s.Helper()
	s.sh("until " + condition + "; do sleep 0.05; done")
}

// standing is where a task stands.
type standing struct {
	Status, Reason string
	Attempts       int
}

func (s scene) stands(want standing) {
	s.Helper()
	var got standing
	if s.decode("belay task show 1 --json", &got); got != want {
		s.Errorf("the task is %+v, want %+v\n%s", got, want, s.sh("belay events"))
	}
}

// untilGo is shell that waits for $WORK/go, or for the test to end.
const untilGo = `until [ -e "$WORK/go" ] || [ ! -d "$WORK" ]; do sleep 0.02; done`

// locksInVault is shell that lists the locks on the vault's refs.
const locksInVault = `find "$(git vault rev-parse --absolute-git-dir)" -path '*/refs/*.lock' -o -name packed-refs.lock`

// notOnTheBase is shell that ends a check at once where belay only tries it on a task's base.
const notOnTheBase = `case $BELAY_TURN:$PWD in 0:*/belay-trial-*) exit 0 ;; esac; `
