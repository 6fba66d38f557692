package claudecode

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/belay-run/belay/internal/proc"
)

// loginKeys are the settings that say which account, server and model answer.
var loginKeys = []string{
	"apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh",
	"forceLoginMethod", "forceLoginOrgUUID", "env", "model", "modelOverrides",
}

func userFile(env proc.Env, name string) string {
	return filepath.Join(cmp.Or(env.Get("CLAUDE_CONFIG_DIR"), filepath.Join(env.Get("HOME"), ".claude")), name)
}

// readJSON reads one of the CLI's files. A missing or empty one says nothing.
func readJSON[T any](path string) (value T, err error) {
	data, err := os.ReadFile(path)
	if err == nil && len(data) > 0 {
		err = json.Unmarshal(data, &value)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return value, fmt.Errorf("claude cannot start until %s is corrected: %w", path, err)
	}
	return value, nil
}

// userLogin is that part of the user's own settings, which --restricted would drop with the rest.
func userLogin(env proc.Env) (map[string]json.RawMessage, error) {
	settings, err := readJSON[map[string]json.RawMessage](userFile(env, "settings.json"))
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(settings, func(key string, _ json.RawMessage) bool { return !slices.Contains(loginKeys, key) })
	return settings, nil
}

// withLogin passes run the flags that give a restricted CLI the user's login. That
// travels in a private file: any user of the machine can read a command line.
func withLogin(env proc.Env, run func(flags []string) error) (err error) {
	login, err := userLogin(env)
	if err != nil {
		return err
	} else if len(login) == 0 {
		return run(nil)
	}
	file, err := os.CreateTemp("", "belay-claude-*.json")
	if err != nil {
		return fmt.Errorf("pass on claude's login: %w", err)
	}
	defer func() { err = errors.Join(err, os.Remove(file.Name())) }()
	if err := errors.Join(json.NewEncoder(file).Encode(login), file.Close()); err != nil {
		return fmt.Errorf("pass on claude's login: %w", err)
	}
	return run([]string{"--settings=" + file.Name()})
}
