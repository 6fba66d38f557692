package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/belay-run/belay/internal/testkit/tools"
)

type command = func(ts *testscript.TestScript, neg bool, args []string)

func commands() map[string]command {
	return map[string]command{
		"repo": repo, "exits": exits, "await": await, "model": model, "agents": agents, "requests": requests, "newestgit": newestGit,
		"programs": programs,
	}
}

// newestGit puts the pinned git on PATH, for a story about what older ones lack.
func newestGit(ts *testscript.TestScript, _ bool, _ []string) {
	program := tools.Require(ts.Value(testKey{}).(testing.TB), tools.Git)
	for _, name := range []string{"git", "git-receive-pack", "git-upload-pack"} {
		link := filepath.Join(ts.Getenv("WORK"), "bin", name)
		ts.Check(os.RemoveAll(link))
		ts.Check(os.Symlink(filepath.Join(filepath.Dir(program), name), link))
	}
}

// programs NAME... puts programs of this machine on the story's PATH.
func programs(ts *testscript.TestScript, _ bool, names []string) {
	for _, name := range names {
		path, err := exec.LookPath(name)
		ts.Check(err)
		ts.Check(os.Symlink(path, filepath.Join(ts.Getenv("WORK"), "bin", name)))
	}
}

// repo makes $WORK/repo, with a README.md that is pushed to $WORK/remote.git,
// and enters it. Its arguments go to git init.
func repo(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("sh", append([]string{"-ec", `cd "$WORK"
		git init -q --bare "$@" remote.git; git init -q "$@" repo; cd repo
		echo readme >README.md; git add README.md; git commit -qm start
		git remote add origin "$WORK/remote.git"; git push -qu origin main`, "sh"}, args...)...))
	ts.Check(ts.Chdir(ts.Getenv("WORK") + "/repo"))
}

// exits CODE PROGRAM ARGS... is exec for a command that must exit with CODE.
// Death by a signal is -1.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit status %d, want %s", code, args[0])
	}
}

// await FILE [PATTERN] waits until the file exists and matches.
func await(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile(append(args, "")[1])
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if data, err := os.ReadFile(ts.MkAbs(args[0])); err == nil && pattern.Match(data) {
			return
		}
	}
	ts.Fatalf("%s did not come to match %q", args[0], pattern)
}
