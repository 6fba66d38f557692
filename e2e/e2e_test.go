// Package e2e tells stories about the real belay binary, with real git and the
// real agent CLIs. Only the model is scripted.
package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/belay-run/belay/internal/testkit/binary"
	"github.com/belay-run/belay/internal/testkit/gittest"
	"github.com/belay-run/belay/internal/userdir"
)

// binDir holds the belay under test, which has its crash points compiled in.
var binDir string

func TestMain(m *testing.M) {
	code, err := withBinary(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func withBinary(m *testing.M) (code int, err error) {
	if binDir, err = os.MkdirTemp("", "belay-e2e-"); err != nil {
		return 0, err
	}
	if err := errors.Join(binary.Install(binDir, binary.Belay), gittest.InstallVaultCommand(binDir)); err != nil {
		return 0, err
	}
	code = m.Run()
	return code, errors.Join(staleNames(), os.RemoveAll(binDir))
}

func TestDone(t *testing.T) { tell(t, "testdata/done") }

// tell runs the stories in dir. Each starts in $WORK, with a home of its own
// and a PATH that has belay, git and the system's tools, and no agent.
func tell(t *testing.T, dir string) {
	t.Parallel()
	testscript.Run(t, testscript.Params{Dir: dir, Cmds: commands(), Setup: setUp, RequireExplicitExec: true})
}

func setUp(env *testscript.Env) error {
	skipUnlessQuick(env.T().(testing.TB))
	home, bin := filepath.Join(env.WorkDir, "home"), filepath.Join(env.WorkDir, "bin")
	for _, dir := range []string{home, bin} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	// A machine's own agents may lie beside its git, so only git is linked.
	for _, name := range []string{"git", "git-lfs"} {
		if path, err := exec.LookPath(name); err == nil {
			if err := os.Symlink(path, filepath.Join(bin, name)); err != nil {
				return err
			}
		}
	}
	env.Setenv("HOME", home)
	env.Setenv("POOL", poolOf(home, filepath.Join(env.WorkDir, "repo")))
	env.Setenv("PATH", bin+":"+binDir+":"+systemTools(env))
	env.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	env.Setenv(gittest.Syncing, "0")
	env.Setenv("GIT_CEILING_DIRECTORIES", filepath.Dir(env.WorkDir))
	env.Values[testKey{}] = env.T()
	env.Values[modelKey{}] = &storyModel{}
	return os.WriteFile(filepath.Join(home, ".gitconfig"),
		[]byte("[user]\n\tname = tester\n\temail = tester@example.invalid\n[init]\n\tdefaultBranch = main\n"+gittest.RefFormatConfig()), 0o644)
}

// poolOf is the directory of a project's worktrees. Stories and scenes have that of $WORK/repo as $POOL.
func poolOf(home, project string) string {
	return filepath.Join(home, ".local/state/belay/worktrees", userdir.NameFor(project))
}

type testKey struct{}
