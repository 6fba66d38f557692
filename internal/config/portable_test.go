package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/belay-run/belay/internal/testkit/resave"
)

func loadAlone(t *testing.T, file []byte, stored map[string]string) *Config {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("XDG_CONFIG_HOME", dir)
	path := filepath.Join(dir, "config.yaml")
	if err := os.WriteFile(path, file, 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := Load(path, stored)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestSettingsMeanTheSameHoweverTheyAreSaved(t *testing.T) {
	const want = "salvage.on_exit=recover salvage.push=true workspace.setup=echo café\nmake "
	for _, content := range []string{
		"salvage:\n  on_exit: recover\n  push: true\nworkspace.setup: |\n  echo café\n  make\n",
		"---\n# Mine\nSalvage.On_Exit: 'Recover'  \nSALVAGE:\n    Push: Yes # for now\nworkspace: {setup: \"echo café\\nmake\"}\n",
		`{"salvage": {"on_exit": "recover", "push": true}, "workspace.setup": "echo café\nmake"}`,
	} {
		for way, data := range resave.Ways(content) {
			var loaded, imported string
			for _, value := range loadAlone(t, data, nil).Export("").Values {
				loaded += fmt.Sprintf("%s=%s ", value.Key, value.Value)
			}
			in, err := ReadImport("file", data)
			for _, change := range in.Changes {
				imported += fmt.Sprintf("%s=%s ", change.Key.Name, change.Value)
			}
			if err != nil || loaded != want || imported != want {
				t.Errorf("%q, %s: loaded %q, imported %q, %v", content, way, loaded, imported, err)
			}
		}
	}
}

func TestAnyTextSurvivesAnExport(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		drawn := rapid.OneOf(rapid.String(), rapid.StringMatching(`(null|true|1\.10|0x1|---|[ \n\t#:'"\\|a-])+`)).Draw(t, "text")
		value := strings.TrimSpace(strings.ReplaceAll(drawn, "\x00", ""))
		if value == "" {
			return
		}
		file := Export{Values: []Value{{Key: Goal, Value: value}, {Key: Sandbox, Value: value + "\n"}, {Key: Model, Value: "m"}}}.File()
		if in, err := ReadImport("file", []byte(file)); err != nil || len(in.Changes) != 2 || in.Changes[0].Value != value || in.Sandbox != value+"\n" {
			t.Fatalf("%s read back as %+v, %v", file, in, err)
		}
	})
}

func TestCredentialsAreLeftOut(t *testing.T) {
	for value, secret := range map[string]bool{
		"git fetch https://me:hunter2@git.example.invalid": true, "git fetch https://hunter2@git.example.invalid": true,
		"NPM_TOKEN=hunter2 npm ci": true, "curl https://example.invalid/?key=hunter2": true, "deploy the-own-key-hunter2": true,
		"lint --api-key hunter2": true, "lint --token 'hunter2'": true, "lint --password abc": true, `AUTH="Bearer hunter2" make`: true,
		"curl -u bob:hunter2 localhost": true, "curl -fsu hunter2: localhost": true, `curl --user "$ME:hunter2" localhost`: true,
		"curl -H 'X-Api-Key: hunter2' localhost": true, "curl -H 'Authorization: Basic hunter2' localhost": true, "token=abc make": true,
		`lint --token "$MINE" --max-tokens 9 --token-file f --no-token -v`: false, `AUTH="Bearer $MINE" make`: false,
		`curl -u "bob:$MINE" localhost`: false, "docker run -u 1000:1000 tests": false,
		`NPM_TOKEN="$MINE" npm ci`: false, "git fetch ssh://git@git.example.invalid": false,
	} {
		e := loadAlone(t, []byte("openai.api_key: the-own-key-hunter2\n"), map[string]string{"check.command": value}).Export("")
		if slices.Contains(e.LeftOut, CheckCommand) != secret || !slices.Contains(e.LeftOut, "openai.api_key") || strings.Contains(e.File(), "hunter2") {
			t.Errorf("%s was exported as:\n%s", value, e.File())
		}
	}
}

func TestAGoalMaySpeakOfCredentials(t *testing.T) {
	for goal, secret := range map[string]bool{
		"Make the token=optional in API": false, "Add a --token flag, and accept Bearer tokens.": false,
		"Log in with token=hunter2": true, "Log in with --token hunter2": true, "Log in with password=swordfish": true,
	} {
		if e := loadAlone(t, nil, map[string]string{"goal": goal}).Export(""); slices.Contains(e.LeftOut, Goal) != secret {
			t.Errorf("%s was exported as:\n%s", goal, e.File())
		}
	}
}
