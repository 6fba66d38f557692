package git

import (
	"context"
	"os"
	"path/filepath"
)

// HooksDir is where the repository's hooks are. A relative path is from the top of each working tree.
func (r *Repo) HooksDir(config Config) string {
	dir := config.Get("core.hookspath")
	if dir == "" || filepath.Clean(dir) == ".git/hooks" {
		return r.shared("hooks")
	}
	return expandHome(dir)
}

// Hook is the path of a hook that git would run in this working tree, or "".
func (r *Repo) Hook(ctx context.Context, name string) (string, error) {
	config, err := r.Config(ctx)
	if err != nil {
		return "", err
	}
	path := beside(string(r.Top)+"/", r.HooksDir(config)+"/"+name)
	if info, statErr := os.Stat(path); statErr == nil && !info.IsDir() && info.Mode()&0o111 != 0 {
		return path, nil
	}
	return "", nil
}
