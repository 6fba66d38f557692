package work

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/proc"
)

// ownCode makes Python import the code in dir, a worktree. An editable install
// of the project would otherwise lead back to the user's own checkout, and
// installing into the user's environment would point that at the worktree.
func ownCode(env proc.Env, dir string) proc.Env {
	exists := func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	}
	if !slices.ContainsFunc([]string{"pyproject.toml", "setup.py", "setup.cfg"}, exists) {
		return env
	}
	paths := []string{dir}
	if exists("src") {
		paths = []string{filepath.Join(dir, "src"), dir}
	}
	paths = append(paths, filepath.SplitList(env.Get("PYTHONPATH"))...)
	return env.Without("VIRTUAL_ENV").With("PYTHONPATH=" + strings.Join(paths, string(os.PathListSeparator)))
}
