// Package tools finds the pinned programs that scripts/install-tools installs.
// It never looks for them on PATH, so a test cannot run a developer's logged-in client.
package tools

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// Name identifies a program under .tools.
type Name string

// The programs that tests can ask for.
const (
	Claude     Name = "claude"
	Codex      Name = "codex"
	Gemini     Name = "gemini"
	Opencode   Name = "opencode"
	Inspector  Name = "mcp-inspector"
	Git        Name = "git" // 2.56, which has reftable and hooks in its configuration.
	Gitea      Name = "gitea"
	Goreleaser Name = "goreleaser"
	Temporal   Name = "temporal"
	Seaweed    Name = "weed"
	Axe        Name = "axe-core" // A directory, with the script that checks a page's accessibility.
	Octokit    Name = "@octokit" // A directory, with the descriptions of GitHub's REST and GraphQL APIs.
)

// ErrNotInstalled means that scripts/install-tools has yet to install the program.
var ErrNotInstalled = errors.New("not installed")

const agentBin = "agents/node_modules/.bin"

// Find returns the absolute path of a program under the module's .tools directory.
func Find(name Name) (path string, err error) {
	var group, dir string
	switch name {
	case Claude, Codex:
		group, dir = "agents", agentBin
	case Gemini, Opencode:
		group, dir = string(name), string(name)+"/node_modules/.bin"
	case Inspector:
		group, dir = "inspector", "inspector/node_modules/.bin"
	case Git, Gitea, Temporal:
		group, dir = string(name), string(name)+"/bin"
	case Seaweed:
		group, dir = "seaweed", "seaweed/bin"
	case Octokit:
		group, dir = "octokit", "octokit/node_modules"
	case Axe:
		group, dir = "axe", "axe/node_modules"
	case Goreleaser:
		group, dir = "goreleaser", "goreleaser/bin"
	default:
		return "", fmt.Errorf("unknown tool %q", name)
	}
	root, err := toolsDir()
	if err != nil {
		return "", err
	}
	path = filepath.Join(root, dir, string(name))
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s is %w in .tools; install it: scripts/install-tools %s", name, ErrNotInstalled, group)
	} else if err != nil {
		return "", fmt.Errorf("find %s: %w", name, err)
	}
	return path, nil
}

// Require is Find for tests. A missing program skips the test, except in CI, where it fails.
func Require(t testing.TB, name Name) string {
	t.Helper()
	path, err := Find(name)
	if errors.Is(err, ErrNotInstalled) && os.Getenv("CI") == "" {
		t.Skipf("skipped %s: %v", t.Name(), err)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// toolsDir starts from this source file, because tests change directory.
// Under -trimpath that path is gone, and the working directory has to do.
func toolsDir() (string, error) {
	start := "."
	if _, file, _, ok := runtime.Caller(0); ok && filepath.IsAbs(file) {
		start = filepath.Dir(file)
	}
	start, err := filepath.Abs(start)
	if err != nil {
		return "", fmt.Errorf("find the module root: %w", err)
	}
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		_, err := os.Stat(filepath.Join(dir, "go.mod"))
		if err == nil {
			return filepath.Join(dir, ".tools"), nil
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return "", fmt.Errorf("find the module root: %w", err)
		}
	}
	return "", fmt.Errorf("find the module root: no go.mod in or above %s", start)
}
