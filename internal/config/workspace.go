package config

import (
	"fmt"
	"strconv"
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
}

func workspaceKeys() []Key {
	return []Key{
		{Name: "workspace.setup", Help: "A shell command that readies each worktree, such as npm ci", set: prose(func(c *Config) *string { return &c.Workspace.Setup })},
		{Name: "workspace.setup_timeout", Default: "30m", Help: "How long that may take", set: duration(func(c *Config) *time.Duration { return &c.Workspace.SetupTimeout })},
		{Name: "workspace.root", Help: "A directory outside the repository for task worktrees; else .belay/worktrees", set: prose(func(c *Config) *string { return &c.Workspace.Root })},
		{Name: "workspace.caches", Help: "More names of ignored directories that a recycled worktree keeps, with commas between them", set: caches},
		{Name: "max_concurrent_tasks", Help: "The most that -j may be, and the number for --worktree-parallel; else any, and 4", set: jobs},
		{Name: "forge.url", Help: "The server for pull requests, if not github.com; its token goes nowhere else", set: address(func(c *Config) *string { return &c.Forge.URL })},
		{Name: "forge.kind", Default: "gitea", Help: "What that server is: gitea (Forgejo too) or github", set: choice(func(c *Config) *ForgeKind { return &c.Forge.Kind }, []string{"gitea", "github"})},
	}
}

func caches(c *Config, value string) (string, error) {
	c.Workspace.Caches = nil
	for name := range strings.FieldsSeq(strings.ReplaceAll(value, ",", " ")) {
		if name = strings.Trim(name, "/"); name == "" || strings.Contains(name, "/") {
			return "", fmt.Errorf("%q is a path; give the directory's name alone, such as target", value)
		}
		c.Workspace.Caches = append(c.Workspace.Caches, name)
	}
	return strings.Join(c.Workspace.Caches, ","), nil
}

func jobs(c *Config, value string) (_ string, err error) {
	if c.MaxJobs, value = 0, strings.TrimSpace(value); value == "" {
		return "", nil
	}
	if c.MaxJobs, err = strconv.Atoi(value); err != nil || c.MaxJobs < 1 || c.MaxJobs > MaxJobs {
		return "", fmt.Errorf("%q is out of range; use 1 to %d", value, MaxJobs)
	}
	return strconv.Itoa(c.MaxJobs), nil
}
