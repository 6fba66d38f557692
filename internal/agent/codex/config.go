package codex

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/proc"
)

// userConfig is the part of config.toml that belay reads.
type userConfig struct {
	Model     string                   `toml:"model"`
	Effort    string                   `toml:"model_reasoning_effort"`
	OpenAIURL string                   `toml:"openai_base_url"`
	Provider  string                   `toml:"model_provider"`
	Providers map[string]modelProvider `toml:"model_providers"`
	Servers   map[string]struct{}      `toml:"mcp_servers"`
	Shell     shellPolicy              `toml:"shell_environment_policy"`
}

type modelProvider struct {
	providerBasics
	Token      string            `toml:"experimental_bearer_token"`
	UsesLogin  bool              `toml:"requires_openai_auth"`
	Headers    map[string]string `toml:"http_headers"`
	EnvHeaders map[string]string `toml:"env_http_headers"`
	Query      map[string]string `toml:"query_params"`
	// With either of these, Codex makes its own credentials.
	Auth *struct{} `toml:"auth"`
	AWS  *struct{} `toml:"aws"`
}

// providerBasics are the keys that a provider also has in a sandbox.
type providerBasics struct {
	Name           string `toml:"name"`
	BaseURL        string `toml:"base_url"`
	EnvKey         string `toml:"env_key"`
	RequestRetries *int   `toml:"request_max_retries"`
	StreamRetries  *int   `toml:"stream_max_retries"`
	IdleTimeout    *int   `toml:"stream_idle_timeout_ms"`
}

func userFile(env proc.Env, name string) string {
	return filepath.Join(cmp.Or(env.Get("CODEX_HOME"), filepath.Join(env.Get("HOME"), ".codex")), name)
}

// readFile decodes one of Codex's files into value. A missing file is not an error.
func readFile(path string, unmarshal func([]byte, any) error, value any) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return unmarshal(data, value)
}

func readUserConfig(env proc.Env) (config userConfig, err error) {
	path := userFile(env, "config.toml")
	if err := readFile(path, toml.Unmarshal, &config); err != nil {
		return config, fmt.Errorf("codex cannot start until %s is corrected: %w", path, err)
	}
	return config, nil
}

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

// projectPolicies returns the policies of dir and its parents, which apply if the user trusts the project.
func projectPolicies(dir string) (policies []shellPolicy) {
	for last := ""; dir != last; dir, last = filepath.Dir(dir), dir {
		var config userConfig
		if readFile(filepath.Join(dir, ".codex", "config.toml"), toml.Unmarshal, &config) != nil {
			// Assume the worst of a file that cannot be read.
			config.Shell.Inherit = "none"
		}
		policies = append(policies, config.Shell)
	}
	return policies
}

// pin returns the flags that make a turn's pinned variables reach Codex's shell, whatever the policies filter out.
func pin(turn agent.Turn, user shellPolicy) (flags []string) {
	if len(turn.Pinned) == 0 {
		return nil
	}
	policies := []shellPolicy{user}
	if !turn.ReadOnly {
		policies = append(policies, projectPolicies(turn.Dir)...)
	}
	values := turn.Pinned.Map()
	only := user.patterns(user.IncludeOnly, "include")
	for _, name := range slices.Sorted(maps.Keys(values)) {
		// Only an inherited PATH has the directory of Codex's apply_patch.
		if name != "PATH" || slices.ContainsFunc(policies, shellPolicy.losesPath) {
			flags = append(flags, "-c", policyKey+"set."+name+"="+agent.Literal(values[name]))
		}
		if len(only) > 0 {
			only = append(only, name)
		}
	}
	// Setting include_only makes Codex ignore all filters, so their exclusions are repeated as a list.
	if slices.ContainsFunc(policies, func(p shellPolicy) bool { return len(p.Filters) > 0 }) {
		excluded := []string{}
		for _, policy := range policies {
			excluded = append(excluded, policy.excluded()...)
		}
		flags = append(flags, "-c", policyKey+"exclude="+agent.Literal(excluded))
	}
	return append(flags, "-c", policyKey+"include_only="+agent.Literal(only))
}

// Settings lists where the CLI keeps its settings, its login and its conversations.
func Settings(env proc.Env) (dirs, files []string) { return []string{userFile(env, "")}, nil }
