package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// withTeam loads a team's file over the user's own.
func withTeam(t *testing.T, user, team string, trusted ...string) *Config {
	t.Helper()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	if err := os.MkdirAll(filepath.Dir(userFile()), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(userFile(), []byte(user), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := LoadWithTeam("", nil, TeamFile{Data: []byte(team), Trusted: trusted})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestWhatNeedsTrust(t *testing.T) {
	for _, tt := range []struct {
		user, team string
		needs      bool
	}{
		{"", "instructions: Be brief\nreview.enabled: true\nguards.protected: [a]\nexecutor.kind: sandbox\nfence.enabled: true", false},
		{"", "review:\n  reviewers:\n    - name: second\n      provider: codex\n      paths: [a/**]", false},
		{"", "review:\n  reviewers:\n    - name: second\n      command: ./review", true},
		{"", "workspace.setup: npm ci", true},
		{"", "notify.command: say", true},
		{"", "fallback.command: ./agent", true},
		{"", "fence.enabled: off", true},
		{"", "fence.allow: /", true},
		{"", "workspace.root: /tmp/x", true},
		{"", "salvage.push: yes", true},
		{"", "sandbox.mounts: [\"/:rw\"]", true},
		{"", "sandbox.yaml: |\n  env: [KEY]", true},
		{"", "guards.off: tests", true},
		{"", "watch.bots: [anybody]", true},
		{"", "vault.max_age: 1s", true},
		{"review.provider: codex", "review.provider: claudecode", true},
		{"executor.kind: sandbox", "executor.kind: host", true},
		{"executor.allow_host: false", "executor.allow_host: true", true},
		{"review.enabled: true", "review.enabled: false", true},
		{"review.mode: block", "review.mode: advisory", true},
	} {
		c := withTeam(t, tt.user, tt.team)
		if c.Team.Broken() != nil || (c.Team.Ready() != nil) != tt.needs {
			t.Errorf("%q over %q gives: %v", tt.team, tt.user, c.Team.Ready())
		}
		for _, value := range c.Team.Untrusted {
			if c.Get(value.Key).Source == FromTeam || c.Team.Sandbox != "" {
				t.Errorf("%s counts before it is trusted", value.Key)
			}
			if err := withTeam(t, tt.user, tt.team, value.Digest()).Team.Ready(); err != nil {
				t.Errorf("after trusting %s: %v", value.Key, err)
			}
		}
	}
}

func TestATeamsFileNamesNoServerKeyOrWebhook(t *testing.T) {
	for _, name := range []string{"openai.base_url", "anthropic.api_key", "notify.webhook", "Forge.URL", "fleet.blob_url"} {
		value := "https://example.invalid"
		if strings.HasPrefix(name, "fleet") {
			value = "s3://bucket"
		}
		c := withTeam(t, "", "instructions: Be brief\n"+name+": "+value)
		if err := c.Team.Ready(); err == nil || !strings.Contains(err.Error(), "belay.yaml:2: ") || c.Instructions != "" {
			t.Errorf("%s gives %v, and the instructions %q", name, err, c.Instructions)
		}
	}
}

func TestATeamsFileReadsAsPeopleSaveIt(t *testing.T) {
	c := withTeam(t, "", "\uFEFF# Ours\r\n\r\nReview:\r\n  Enabled: Yes\r\nsandbox:\r\n  limits:\r\n    time: 1h\r\nsandbox.limits.memory: 2GB\r\n")
	if want := "limits:\n  time: \"1h\"\n  memory: \"2GB\"\n"; !c.Review.Enabled || len(c.Team.Untrusted) != 1 || c.Team.Untrusted[0].Value != want {
		t.Errorf("the gate is %t, and the file gives %+v", c.Review.Enabled, c.Team)
	}
}
