package codex

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/pelletier/go-toml/v2"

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

func readUserConfig(env proc.Env) (config userConfig, err error) {
	path := userFile(env, "config.toml")
	data, err := os.ReadFile(path)
	if err == nil {
		err = toml.Unmarshal(data, &config)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return config, fmt.Errorf("codex cannot start until %s is corrected: %w", path, err)
	}
	return config, nil
}
