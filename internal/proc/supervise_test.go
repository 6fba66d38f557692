package proc_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/testkit/proctest"
)

// scene is a directory in which scripts run and leave files.
type scene struct {
	*testing.T
	dir string
}

func newScene(t *testing.T) scene {
	t.Parallel()
	return scene{t, t.TempDir()}
}

func (s scene) command(script string) proc.Command {
	return proc.Command{Argv: proc.Shell(script), Dir: s.dir, Env: proc.Env{"PATH=" + os.Getenv("PATH")}}
}

func (s scene) has(name string) bool {
	_, err := os.Stat(filepath.Join(s.dir, name))
	return err == nil
}

// await returns the file's content once it has some.
func (s scene) await(name string) string {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if data, err := os.ReadFile(filepath.Join(s.dir, name)); err == nil && len(data) > 0 {
			return string(data)
		}
	}
	s.Fatalf("%s was never written", name)
	return ""
}

func (s scene) alive(pidFile string) bool { return proctest.Alive(s.T, s.await(pidFile)) }

// leave is a script that starts body in the background, and exits once body has written pid.
func leave(launcher, body string) string {
	return launcher + ` sh -c '` + body + `' & until test -s pid; do sleep 0.01; done`
}

const (
	sleeper  = `echo $$ >pid; exec sleep 600`
	polite   = `trap "touch cleaned; exit" TERM; echo $$ >pid; while :; do sleep 0.05; done`
	stubborn = `trap "" TERM; ` + sleeper
)

func TestWhatIsLeftBehindIsEnded(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		launcher, body string
		cleansUp       bool
	}{
		"by TERM first":             {body: polite, cleansUp: true},
		"by KILL if need be":        {body: stubborn},
		"in a session of its own":   {launcher: "setsid", body: sleeper},
		"with an empty environment": {launcher: "env -i", body: sleeper},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			if _, err := proc.Find("setsid"); c.launcher == "setsid" && err != nil {
				t.Skip("this system has no setsid command")
			}
			exit, err := proc.Supervise(t.Context(), s.command(leave(c.launcher, c.body)), 20*time.Millisecond)
			if err != nil || exit.Code != 0 || exit.Ended == 0 {
				t.Errorf("exit %+v, error %v", exit, err)
			}
			if alive, cleaned := s.alive("pid"), s.has("cleaned"); alive || cleaned != c.cleansUp {
				t.Errorf("alive: %t, cleaned up: %t", alive, cleaned)
			}
		})
	}
}

func TestWhatFinishesInTimeIsWaitedFor(t *testing.T) {
	var out strings.Builder
	c := newScene(t).command(`(while kill -0 $$ 2>/dev/null; do sleep 0.05; done; echo late) & exit 3`)
	c.Stdout = &out
	exit, err := proc.Supervise(t.Context(), c, time.Minute)
	if err != nil || exit != (proc.Exit{Code: 3}) || out.String() != "late\n" {
		t.Errorf("exit %+v, error %v, output %q", exit, err, &out)
	}
}

func TestCancellingEndsTheFamilyWithoutLingering(t *testing.T) {
	s := newScene(t)
	ctx, cancel := context.WithCancelCause(t.Context())
	result := make(chan error)
	go func() {
		_, err := proc.Supervise(ctx, s.command(leave("", polite)+"; sleep 600"), time.Hour)
		result <- err
	}()
	s.await("pid")
	cause := errors.New("enough")
	cancel(cause)
	if err := <-result; !errors.Is(err, cause) || s.alive("pid") || !s.has("cleaned") {
		t.Errorf("error %v, alive: %t, cleaned up: %t", err, s.alive("pid"), s.has("cleaned"))
	}
}

func TestEndTakesOnlyThoseWithItsTag(t *testing.T) {
	s := newScene(t)
	stranger := exec.Command("sh", "-c", "echo $$ >stranger; exec sleep 600")
	stranger.Dir = s.dir
	if err := stranger.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := stranger.Process.Kill(); err != nil || stranger.Wait() == nil {
			t.Errorf("the stranger was not there to be killed: %v", err)
		}
	})
	tags := map[string]proc.Tag{"mine": proc.NewTag(), "theirs": proc.NewTag()}
	for name, tag := range tags {
		if _, err := proc.Run(proc.WithTag(t.Context(), tag), s.command("sleep 600 & echo $! >"+name)); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"mine", "theirs"} {
		if !s.alive(name) {
			t.Errorf("%s was ended by another tag", name)
		}
		if n, err := proc.End(t.Context(), tags[name], 0); n != 1 || err != nil || s.alive(name) || !s.alive("stranger") {
			t.Errorf("ended %d of %s, error %v; alive: %t, the stranger: %t", n, name, err, s.alive(name), s.alive("stranger"))
		}
	}
}

func TestInputNeedNotBeRead(t *testing.T) {
	c := newScene(t).command("kill -KILL $$")
	c.Stdin = strings.NewReader(strings.Repeat("x", 2<<20))
	if exit, err := proc.Supervise(t.Context(), c, 0); err != nil || exit.Code != 128+9 {
		t.Errorf("exit %+v, error %v", exit, err)
	}
}

// stalled holds its first write back, as a busy store or a blocked terminal would.
type stalled struct {
	strings.Builder
	scene scene
}

func (w *stalled) Write(p []byte) (int, error) {
	if w.Len() == 0 {
		if err := os.WriteFile(filepath.Join(w.scene.dir, "stalled"), nil, 0o600); err != nil {
			return 0, err
		}
		time.Sleep(2 * time.Second) // Longer than the wait for a process that escaped.
	}
	return w.Builder.Write(p)
}

func TestASlowReaderLosesNoOutput(t *testing.T) {
	s := newScene(t)
	out := &stalled{scene: s}
	c := s.command("echo first; until test -e stalled; do sleep 0.01; done; echo TASK_DONE")
	c.Stdout = out
	if _, err := proc.Supervise(t.Context(), c, 0); err != nil || out.String() != "first\nTASK_DONE\n" {
		t.Errorf("output %q, error %v", out, err)
	}
}

func TestAnEscapedProcessDoesNotHoldTheOutputOpen(t *testing.T) {
	s := newScene(t)
	if _, err := proc.Find("setsid"); err != nil {
		t.Skip("this system has no setsid command")
	}
	// Without the tag or the session it cannot be found. It dies with its pipe.
	c := s.command(leave("env -i setsid", `echo $$ >pid; while echo more; do sleep 0.01; done`))
	if exit, err := proc.Supervise(t.Context(), c, 0); err != nil || exit != (proc.Exit{}) {
		t.Errorf("exit %+v, error %v", exit, err)
	}
}

func TestAMissingProgramIsNamed(t *testing.T) {
	_, err := proc.Supervise(t.Context(), proc.Command{Argv: []string{"no-such-agent"}}, 0)
	if !errors.Is(err, exec.ErrNotFound) || !strings.Contains(err.Error(), "start no-such-agent") {
		t.Errorf("error %v", err)
	}
}

func TestEnvironCutsTheTiesToAHooksRepository(t *testing.T) {
	t.Setenv("GIT_INDEX_FILE", "elsewhere")
	t.Setenv("GIT_TERMINAL_PROMPT", "1")
	t.Setenv("GIT_AUTHOR_NAME", "kept")
	env := proc.Environ()
	for name, want := range map[string]string{"GIT_INDEX_FILE": "", "GIT_TERMINAL_PROMPT": "0", "GIT_AUTHOR_NAME": "kept"} {
		if got := env.Get(name); got != want {
			t.Errorf("%s = %q, want %q", name, got, want)
		}
	}
}
