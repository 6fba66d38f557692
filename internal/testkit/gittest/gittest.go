// Package gittest makes scratch repositories with the real git. A package that
// uses it calls [Main] from its TestMain.
package gittest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Failer is the part of testing.TB that a property test's T has too.
type Failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Repo is a directory to run commands in. Each method fails the test on error.
type Repo struct {
	Dir string
	t   Failer
}

// New makes a repository with no commits, on branch main; args go to git init.
// Its parent directory is the test's own, with room for remotes and worktrees.
func New(t testing.TB, args ...string) *Repo {
	t.Helper()
	// git reports real paths, and macOS reaches its temporary files through a link.
	parent, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	r := At(t, parent)
	r.Git(append([]string{"init", "--quiet", "--template=", "repo"}, args...)...)
	r.Write("repo/.git/info/exclude", "")
	return r.In("repo")
}

// At is the repository, or any other directory, at dir.
func At(t Failer, dir string) *Repo { return &Repo{Dir: dir, t: t} }

// In is the directory at name, such as a subdirectory or "../worktree".
func (r *Repo) In(name string) *Repo { return At(r.t, r.Path(name)) }

// Path is the absolute path of name.
func (r *Repo) Path(name string) string { return filepath.Join(r.Dir, name) }

// Git runs git and returns its output without the last newline.
func (r *Repo) Git(args ...string) string {
	r.t.Helper()
	return r.run("git", args...)
}

// Sh runs a script with sh -e and returns its output without the last newline.
func (r *Repo) Sh(script string) string {
	r.t.Helper()
	return r.run("sh", "-ec", script)
}

func (r *Repo) run(name string, args ...string) string {
	r.t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Stderr = r.Dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		r.t.Fatalf("%s %s: %v\n%s%s", name, strings.Join(args, " "), err, out, stderr.String())
	}
	return strings.TrimSuffix(string(out), "\n")
}

// Write writes a file, and creates the directories above it.
func (r *Repo) Write(name, content string) {
	r.t.Helper()
	err := os.MkdirAll(filepath.Dir(r.Path(name)), 0o755)
	if err == nil {
		err = os.WriteFile(r.Path(name), []byte(content), 0o644)
	}
	if err != nil {
		r.t.Fatalf("%v", err)
	}
}

// Commit commits every change and returns the commit's name.
func (r *Repo) Commit(subject string) string {
	r.t.Helper()
	r.Git("add", "--all")
	r.Git("commit", "--quiet", "--allow-empty", "--message", subject)
	return r.Git("rev-parse", "HEAD")
}
