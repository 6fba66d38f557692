package tools

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Analytics and plugins would reach for the network, and retries would consume script steps.
const codexConfig = `model_provider = "scripted"

[model_providers.scripted]
name = "scripted"
base_url = %q
env_key = "OPENAI_API_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0

[analytics]
enabled = false

[features]
plugins = false
unbounded_connection_retries = false
`

// AgentEnv returns the whole environment for running Claude Code and Codex against the
// model server at modelURL. It creates home, Codex's config in it, and TMPDIR beside it.
func AgentEnv(home, modelURL string) ([]string, error) {
	path, err := agentPath()
	if err != nil {
		return nil, err
	}
	home, err = filepath.Abs(home)
	if err != nil {
		return nil, fmt.Errorf("resolve the agent's home: %w", err)
	}
	// Codex warns when its home is inside the temporary directory.
	tmp := home + "-tmp"
	codexHome := filepath.Join(home, ".codex")
	if err := errors.Join(os.MkdirAll(codexHome, 0o700), os.MkdirAll(tmp, 0o700)); err != nil {
		return nil, fmt.Errorf("create the agent's home: %w", err)
	}
	config := fmt.Appendf(nil, codexConfig, modelURL+"/v1")
	if err := os.WriteFile(filepath.Join(codexHome, "config.toml"), config, 0o600); err != nil {
		return nil, fmt.Errorf("configure codex: %w", err)
	}
	return []string{
		"PATH=" + path,
		"HOME=" + home,
		"TMPDIR=" + tmp,
		"ANTHROPIC_API_KEY=dummy-key",
		"OPENAI_API_KEY=dummy-key",
		"ANTHROPIC_BASE_URL=" + modelURL,
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"CLAUDE_CODE_MAX_RETRIES=0",
	}, nil
}

// agentPath insists on both pinned clients: node's directory may hold a global
// install, which PATH would otherwise fall through to.
func agentPath() (string, error) {
	claude, err := Find(Claude)
	if err != nil {
		return "", err
	}
	if _, err := Find(Codex); err != nil {
		return "", err
	}
	node, nodeErr := exec.LookPath("node")
	git, gitErr := exec.LookPath("git")
	if err := errors.Join(nodeErr, gitErr); err != nil {
		return "", fmt.Errorf("build the agent's PATH: %w", err)
	}
	// In PATH's order, so that a git beside node does not hide the one under test.
	found := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		return filepath.Clean(dir) != filepath.Dir(node) && filepath.Clean(dir) != filepath.Dir(git)
	})
	var dirs []string
	for _, dir := range slices.Concat([]string{filepath.Dir(claude)}, found, []string{"/usr/bin", "/bin"}) {
		if !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return strings.Join(dirs, string(os.PathListSeparator)), nil
}
