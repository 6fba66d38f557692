package git

import (
	"context"
	"os"
	"path/filepath"
	"slices"
)

// HooksDir is where the repository's hooks are. A relative path is from the top of each working tree.
func (r *Repo) HooksDir(config Config) string {
	dir := config.Get("core.hookspath")
	if dir == "" || filepath.Clean(dir) == ".git/hooks" {
		return r.shared("hooks")
	}
	return expandHome(dir)
}

// Hook names a hook that git would run for event in this working tree: a
// file by its path, or one in git's settings by its key. It is "" if there is none.
func (r *Repo) Hook(ctx context.Context, event string) (string, error) {
	config, err := r.Config(ctx)
	if err != nil {
		return "", err
	}
	path := absFrom(string(r.Top)+"/", r.HooksDir(config)+"/"+event)
	if info, statErr := os.Stat(path); statErr == nil && !info.IsDir() && info.Mode()&0o111 != 0 {
		return path, nil
	}
	if hooks := config.NamedHooks(event); len(hooks) > 0 {
		return hooks[0].Key, nil
	}
	return "", nil
}

// NamedHooks lists the hook.NAME.command settings that git 2.54 and later run for event.
func (c Config) NamedHooks(event string) (hooks []Setting) {
	for _, name := range c.Subsections("hook") {
		key := "hook." + name
		events := c.All(key + ".event")
		// An empty value resets the list of events.
		for slices.Contains(events, "") {
			events = events[1:]
		}
		if slices.Contains(events, event) && c.Bool(key+".enabled", true) && c.Bool("hook."+event+".enabled", true) {
			hooks = append(hooks, Setting{key + ".command", c.Get(key + ".command")})
		}
	}
	return hooks
}

// falseVariable is an environment variable whose value is false.
const falseVariable = "BELAY_FALSE"

// hookless are the commands that change no ref and no index, and so run no hook.
var hookless = []string{
	"branch", "cat-file", "check-attr", "check-ignore", "check-ref-format", "commit-tree", "config", "diff-tree", "for-each-ref",
	"index-pack", "log", "ls-files", "ls-remote", "merge-base", "merge-file", "merge-tree", "pack-objects", "rev-list", "rev-parse", "var",
}

func (c call) hooksOff() bool { return !c.asUser || c.noHooks }

// withoutNamedHooks switches off the hooks that git's settings define, which
// core.hooksPath does not stop. Git 2.54 can only disable them one name at a time.
func (r *Repo) withoutNamedHooks(ctx context.Context, c call) (call, error) {
	if r.Private || !c.hooksOff() || slices.Contains(hookless, c.args[0]) {
		return c, nil
	}
	config, err := r.Config(ctx)
	c.namedHooks = config.Subsections("hook")
	return c, err
}
