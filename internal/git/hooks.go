package git

import "path/filepath"

// HooksDir is where the repository's hooks are. A relative path is from the top of each working tree.
func (r *Repo) HooksDir(config Config) string {
	dir := config.Get("core.hookspath")
	if dir == "" || filepath.Clean(dir) == ".git/hooks" {
		return r.shared("hooks")
	}
	return expandHome(dir)
}
