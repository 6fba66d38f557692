package config

import (
	"fmt"
	"strings"
	"time"
)

// MaxJobs is the most tasks that one run takes at a time.
const MaxJobs = 256

// Workspace says how task worktrees are made.
type Workspace struct {
	Root, Setup  string
	SetupTimeout time.Duration
	Caches       []string
}

// ForgeKind is the software that a forge runs: gitea or github.
type ForgeKind string

// Forge names a server for pull requests other than github.com.
type Forge struct {
	Kind ForgeKind
	URL  string
	// Remote is the one that pull requests are for, if belay is not to work that out.
	Remote string
}

func (c *Config) workspaceKeys() []Key {
	return []Key{
		{Name: "workspace.setup", Help: "A shell command that readies each worktree, such as npm ci", set: prose(&c.Workspace.Setup)},
		{Name: "workspace.setup_timeout", Default: "30m", Help: "How long that may take", set: duration(&c.Workspace.SetupTimeout)},
		{Name: "workspace.root", Help: "A directory outside the repository for task worktrees; else one in your state directory", set: prose(&c.Workspace.Root)},
		{Name: "workspace.caches", List: true, Help: "More names of ignored directories that a recycled worktree keeps, with commas between them",
			set: c.setCaches},
		{Name: "max_concurrent_tasks", Help: "The most that -j may be, and the number for --worktree-parallel; else any, and 4", set: c.setJobs},
		{Name: "forge.url", Help: "The server for pull requests, if not github.com; its token goes nowhere else", set: address(&c.Forge.URL)},
		{Name: "forge.kind", Default: "gitea", Help: "What that server is: gitea (Forgejo too) or github",
			set: choice(&c.Forge.Kind, []string{"gitea", "github"})},
		{Name: "forge.remote", Help: "The remote that pull requests are for; else upstream, else the one that the base follows", set: word(&c.Forge.Remote)},
	}
}

func (c *Config) setCaches(value string) (string, error) {
	c.Workspace.Caches = nil
	for name := range strings.FieldsSeq(strings.ReplaceAll(value, ",", " ")) {
		name = strings.Trim(name, "/")
		if name == "" || strings.Contains(name, "/") {
			return "", fmt.Errorf("%q is a path; give the directory's name alone, such as target", value)
		}
		c.Workspace.Caches = append(c.Workspace.Caches, name)
	}
	return strings.Join(c.Workspace.Caches, ","), nil
}

func (c *Config) setJobs(value string) (string, error) {
	value = strings.TrimSpace(value)
	if value == "" {
		c.MaxJobs = 0
		return "", nil
	}
	return number(&c.MaxJobs, 1, MaxJobs, "")(value)
}
