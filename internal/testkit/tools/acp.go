package tools

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Statistics, updates and plugins would reach for the network. Retries and a session's title would consume script steps.
var acpSettings = map[string]string{
	".gemini/settings.json":          `{"privacy": {"usageStatisticsEnabled": false}, "general": {"maxAttempts": 1, "enableAutoUpdate": false}}`,
	".config/opencode/opencode.json": `{"agent": {"title": {"disable": true}}}`,
	".config/opencode/.npmrc":        "offline=true\n",
}

// ACPEnv is what Gemini CLI and opencode need besides AgentEnv, and writes their settings in home.
// opencode's server is belay's to name: opencode.base_url, with "/v1" added.
func ACPEnv(home, modelURL string) ([]string, error) {
	for name, content := range acpSettings {
		path := filepath.Join(home, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			return nil, fmt.Errorf("configure the agent: %w", err)
		}
	}
	return []string{
		"GEMINI_API_KEY=dummy-key", "GOOGLE_GEMINI_BASE_URL=" + modelURL, "GEMINI_CLI_NO_RELAUNCH=true",
		"OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_LSP_DOWNLOAD=1",
	}, nil
}
