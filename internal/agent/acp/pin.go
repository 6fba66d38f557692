package acp

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/text"
)

// pin puts a bash in dir, first on PATH, that gives Gemini CLI's commands their pinned variables back. The CLI
// overwrites GIT_CONFIG_SYSTEM, and under GitHub Actions drops most others. Any command may start it, so
// every agent gets this; the CLI marks its commands with GEMINI_CLI, and any other bash is left as it is.
func pin(dir string, turn agent.Turn) (proc.Env, error) {
	bash, err := proc.Find("bash")
	if err != nil {
		return turn.Env, nil //nolint:nilerr // Without bash the CLI can run no command.
	}
	exports := []string{text.ShellWord("PATH=" + turn.Env.Get("PATH"))}
	for name, value := range turn.Env.Map() {
		if _, pinned := turn.Pinned.Map()[name]; pinned || strings.HasPrefix(name, "BELAY_") {
			exports = append(exports, text.ShellWord(name+"="+value))
		}
	}
	script := fmt.Sprintf("#!/bin/sh\n[ -z \"$GEMINI_CLI\" ] || export %s\nexec %s \"$@\"\n", strings.Join(exports, " "), text.ShellWord(bash))
	path := filepath.Join(dir, "bash")
	if err := os.WriteFile(path, []byte(script), 0o700); err != nil {
		return nil, err
	}
	if _, err := proc.Find(path); err != nil || strings.ContainsRune(dir, os.PathListSeparator) {
		return nil, fmt.Errorf("a program in %s cannot be run from PATH; set TMPDIR to another directory", text.Path(dir))
	}
	return turn.Env.Without("GEMINI_CLI").With("PATH=" + dir + string(os.PathListSeparator) + turn.Env.Get("PATH")), nil
}
