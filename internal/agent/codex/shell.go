package codex

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/belay-run/belay/internal/agent"
)

const policyKey = "shell_environment_policy."

// shellPolicy filters the environment of Codex's shell.
type shellPolicy struct {
	Inherit     string
	Set         map[string]string
	Exclude     []string
	IncludeOnly []string `toml:"include_only"`
	// Filters is another way to write the two lists.
	Filters map[string]string
}

func (p shellPolicy) patterns(list []string, action string) []string {
	list = append([]string{}, list...)
	for _, pattern := range slices.Sorted(maps.Keys(p.Filters)) {
		if p.Filters[pattern] == action {
			list = append(list, pattern)
		}
	}
	return list
}

func (p shellPolicy) excluded() []string { return p.patterns(p.Exclude, "exclude") }

func (p shellPolicy) losesPath() bool {
	_, set := p.Set["PATH"]
	return set || p.Inherit == "none" || slices.ContainsFunc(p.excluded(), func(pattern string) bool {
		matched, err := path.Match(strings.ToUpper(pattern), "PATH")
		return matched || err != nil
	})
}

// projectPolicies are those that apply in dir if the user trusts the project.
func projectPolicies(dir string) (policies []shellPolicy) {
	for last := ""; dir != last; dir, last = filepath.Dir(dir), dir {
		var config userConfig
		data, err := os.ReadFile(filepath.Join(dir, ".codex", "config.toml"))
		if err == nil {
			err = toml.Unmarshal(data, &config)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			// What cannot be read may say anything.
			config.Shell.Inherit = "none"
		}
		policies = append(policies, config.Shell)
	}
	return policies
}

// pin gets a turn's pinned variables past the policies.
func pin(turn agent.Turn, user shellPolicy) (flags []string) {
	if len(turn.Pinned) == 0 {
		return nil
	}
	policies := []shellPolicy{user}
	if !turn.ReadOnly {
		policies = append(policies, projectPolicies(turn.Dir)...)
	}
	values, only := turn.Pinned.Map(), user.patterns(user.IncludeOnly, "include")
	for _, name := range slices.Sorted(maps.Keys(values)) {
		// Only an inherited PATH has the directory of Codex's apply_patch.
		if name != "PATH" || slices.ContainsFunc(policies, shellPolicy.losesPath) {
			flags = append(flags, "-c", policyKey+"set."+name+"="+agent.Literal(values[name]))
		}
		if len(only) > 0 {
			only = append(only, name)
		}
	}
	// A list displaces all filters, so what they keep from the shell is said again.
	if slices.ContainsFunc(policies, func(p shellPolicy) bool { return len(p.Filters) > 0 }) {
		excluded := []string{}
		for _, policy := range policies {
			excluded = append(excluded, policy.excluded()...)
		}
		flags = append(flags, "-c", policyKey+"exclude="+agent.Literal(excluded))
	}
	return append(flags, "-c", policyKey+"include_only="+agent.Literal(only))
}
