package soak

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay-run/belay/internal/testkit/forgetest"
	"github.com/belay-run/belay/internal/testkit/gittest"
)

// scene is one playing of a scenario. In its directory are the project (repo), its
// remote, and the stage: the scripts, and their journal of what belay had them do.
type scene struct {
	*testing.T
	scenario
	dir string
	// env leads to its servers.
	env []string
	// log has each command that the user gave, and what it printed.
	log strings.Builder
	// github is the forge of a scenario that needs more than pull requests.
	github *forgetest.GitHub
	// afterBoot comes before each command line, once the machine has started again.
	afterBoot []string
	// heldUp lets stopped processes go on.
	heldUp errgroup.Group
}

// patience bounds a command, so that a hang is a failure of its own trial.
const patience = 3 * time.Minute

// receiving is the remote's post-receive hook.
const receiving = `#!/bin/sh
while read -r old new ref; do echo "received $ref $old $new" >>../stage/journal; done
`

// usersEdits is shell that prints them: staged, unstaged and untracked.
const usersEdits = `{ git show :README.md; cat README.md notes; }`

// originals has a *sync.Once for each scenario, whose set-up runs once and is then copied.
var originals sync.Map

// newScene sets a scenario up. The scene of a test that fails is kept.
func newScene(t *testing.T, sc scenario) *scene {
	t.Helper()
	s := emptyScene(t, sc)
	s.fill()
	return s
}

// fill copies the scenario's set-up into an empty scene, and starts its servers.
func (s *scene) fill() {
	if s.copyOriginal(); s.serve != nil {
		s.serve(s)
	}
}

func emptyScene(t *testing.T, sc scenario) *scene {
	if sc.needs != nil {
		sc.needs(t)
	}
	s := &scene{T: t, scenario: sc}
	dir, err := os.MkdirTemp("", "belay-scene-")
	s.check(err)
	s.dir, err = filepath.EvalSymlinks(dir)
	s.check(errors.Join(err, os.Mkdir(s.path("repo"), 0o755)))
	t.Cleanup(s.clear)
	return s
}

// original returns the directory of a scene that prepare fills, once for each name.
func (s *scene) original(name string, prepare func(*scene)) string {
	made := &scene{T: s.T, dir: filepath.Join(shared, fmt.Sprint(os.Getpid()), name)}
	once, _ := originals.LoadOrStore(name, new(sync.Once))
	once.(*sync.Once).Do(func() {
		s.check(os.MkdirAll(made.path("repo"), 0o755))
		prepare(made)
		s.check(os.WriteFile(made.dir+".ready", nil, 0o644))
	})
	if _, err := os.Stat(made.dir + ".ready"); err != nil {
		s.Fatalf("the set-up of %s failed in another test", name)
	}
	return made.dir
}

func (s *scene) copyOriginal() {
	started := s.original("start", func(made *scene) {
		s.check(os.CopyFS(made.path("stage"), os.DirFS("testdata")))
		s.check(os.WriteFile(made.path(".gitconfig"), []byte(gittest.RefFormatConfig()), 0o644))
		made.sh(`. "$STAGE/start"`)
	})
	s.copyFrom(s.original(s.name, func(made *scene) {
		made.copyFrom(started)
		made.sh(`. "$STAGE/functions"; ` + s.setUp + "\n" + usersEdits + ` >"$STAGE/edits"`)
		s.check(errors.Join(os.WriteFile(made.path("remote.git/hooks/post-receive"), []byte(receiving), 0o755),
			os.WriteFile(made.path("stage/journal"), nil, 0o644)))
	}))
}

// copyFrom also corrects the settings that name the other scene's directory.
func (s *scene) copyFrom(dir string) {
	s.check(os.CopyFS(s.dir, os.DirFS(dir)))
	for _, name := range []string{"repo/.git/config", "repo/.belay/sandbox.yaml"} {
		if text, err := os.ReadFile(s.path(name)); !errors.Is(err, fs.ErrNotExist) {
			s.check(errors.Join(err, os.WriteFile(s.path(name), bytes.ReplaceAll(text, []byte(dir), []byte(s.dir)), 0o644)))
		}
	}
}

func (s *scene) clear() {
	left, err := s.processes()
	for pid := range left {
		if killErr := syscall.Kill(pid, syscall.SIGKILL); !errors.Is(killErr, syscall.ESRCH) {
			err = errors.Join(err, killErr)
		}
	}
	s.check(errors.Join(err, s.heldUp.Wait()))
	if !s.Failed() {
		s.check(os.RemoveAll(s.dir))
		return
	}
	s.check(os.WriteFile(s.path("log"), []byte(s.log.String()), 0o644))
	s.Logf("the scene is kept in %s; its file log has what each command printed", s.dir)
}

func (s *scene) path(name string) string { return filepath.Join(s.dir, name) }

func (s *scene) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) command(script string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	s.Cleanup(cancel)
	argv := slices.Concat(s.afterBoot, []string{filepath.Join(shared, "bin", "sh"), "-ec", script})
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.WaitDelay = s.path("repo"), time.Second
	cmd.Env = []string{
		"WORK=" + s.dir, "STAGE=" + s.path("stage"), "HOME=" + s.dir, "PATH=" + filepath.Join(shared, "bin"),
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + filepath.Dir(s.dir), "FORGE=" + forge.URL, "GH_ENTERPRISE_TOKEN=" + s.token(),
	}
	// Syncing only slows a scene whose power stays on.
	cmd.Env = slices.Concat(cmd.Env, []string{gittest.Syncing + "=0"}, s.env)
	return cmd
}

func (s *scene) token() string { return filepath.Base(s.dir) }

// try returns what a script prints. The error has its complaints.
func (s *scene) try(script string) (string, error) {
	var stderr strings.Builder
	cmd := s.command(script)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", script, err, out, &stderr)
	}
	return strings.TrimSuffix(string(out), "\n"), err
}

// sh is try for a script that must succeed.
func (s *scene) sh(script string) string {
	s.Helper()
	out, err := s.try(script)
	s.check(err)
	return out
}

// processes has the command line of each one that descends from the scene's commands, by id.
func (s *scene) processes() (map[int]string, error) {
	entries, err := os.ReadDir("/proc")
	found := map[int]string{}
	for _, entry := range entries {
		var pid int
		if _, err := fmt.Sscan(entry.Name(), &pid); err != nil {
			continue
		}
		// One that has ended, or is another user's, cannot be read.
		if env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)); bytes.Contains(env, []byte("STAGE="+s.path("stage")+"\x00")) {
			line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
			found[pid] = strings.TrimSpace(strings.ReplaceAll(string(line), "\x00", " "))
		}
	}
	return found, err
}
