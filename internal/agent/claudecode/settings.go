package claudecode

import (
	"os"
	"path/filepath"
	"runtime"

	"github.com/tidwall/gjson"

	"github.com/belay-run/belay/internal/proc"
)

// Settings lists where the CLI keeps its settings, its login and its conversations.
func Settings(env proc.Env) (dirs, files []string) {
	home := env.Get("HOME")
	return []string{userFile(env, "")}, []string{filepath.Join(home, ".claude.json"), filepath.Join(home, "Library/Keychains")}
}

// OwnSandbox returns the settings file that has the CLI run its shell in a sandbox, when it works in dir. It returns "" if none does.
func OwnSandbox(env proc.Env, dir string) string {
	managed := "/Library/Application Support/ClaudeCode"
	if runtime.GOOS == "linux" {
		managed = "/etc/claude-code"
		for _, program := range []string{"bwrap", "socat"} {
			if _, err := proc.Find(program); err != nil {
				return "" // The CLI then goes on without its sandbox.
			}
		}
	}
	strongestFirst := []string{
		filepath.Join(managed, "managed-settings.json"),
		filepath.Join(dir, ".claude/settings.local.json"), filepath.Join(dir, ".claude/settings.json"), userFile(env, "settings.json"),
	}
	for _, file := range strongestFirst {
		settings, _ := os.ReadFile(file) // The CLI cannot go by a file that cannot be read.
		if enabled := gjson.GetBytes(settings, "sandbox.enabled"); enabled.Bool() {
			return file
		} else if enabled.Exists() {
			break
		}
	}
	return ""
}
