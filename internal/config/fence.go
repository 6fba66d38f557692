package config

import (
	"fmt"
	"path/filepath"
	"strings"
)

// Fence says where agents and the project's commands may write on the host.
type Fence struct {
	Enabled bool
	// Allow are absolute paths, or paths that start with ~ for the home directory.
	Allow []string
}

func (c *Config) fenceKeys() []Key {
	return []Key{
		{Name: "fence.enabled", Default: "true", Help: "On the host, agents and commands write only to the workspace, temporary directories and caches",
			set: toggle(&c.Fence.Enabled)},
		{Name: "fence.allow", List: true, Help: "More directories that they may write, with commas between them", set: c.setAllowed},
	}
}

func (c *Config) setAllowed(value string) (string, error) {
	c.Fence.Allow = nil
	for path := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' || r == '\n' }) {
		switch path = strings.TrimSpace(path); {
		case path == "":
		case path == "~", strings.HasPrefix(path, "~/"), filepath.IsAbs(path):
			c.Fence.Allow = append(c.Fence.Allow, path)
		default:
			return "", fmt.Errorf("%q is a relative path; start it with / or ~/", path)
		}
	}
	return strings.Join(c.Fence.Allow, ","), nil
}
