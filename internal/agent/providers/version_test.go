package providers_test

import (
	"regexp"
	"testing"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/providers"
)

func TestVersion(t *testing.T) {
	pinned(t)
	for provider, want := range map[agent.Provider]string{
		agent.ClaudeCode: `^[\d.]+ \(Claude Code\)$`, agent.Codex: `^codex-cli [\d.]+$`, agent.Command: `^$`, agent.OpenAI: `^$`,
	} {
		if got, err := providers.Version(t.Context(), agent.Config{Provider: provider}, emptyHome(t)); err != nil || !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%s: version %q, error %v; want %s", provider, got, err, want)
		}
	}
}

func TestAMissingProgramHasNoVersion(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	if got, err := providers.Version(t.Context(), agent.Config{Provider: agent.Codex}, emptyHome(t)); err == nil {
		t.Errorf("version %q, want an error", got)
	}
}

func TestAnOldVersionIsRefused(t *testing.T) {
	for line, old := range map[string]bool{"2.1.99 (Claude Code)": true, "1.9.300": true, "2.1.334 (Claude Code)": false, "2.10.0": false, "dev": false} {
		if err := providers.CheckVersion(agent.ClaudeCode, line); (err != nil) != old {
			t.Errorf("%s: %v", line, err)
		}
	}
}
