package git

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// Config is git's settings in the order that git reads them. Section and
// variable names are in lower case; a subsection keeps its case.
type Config []Setting

// Setting is one line of configuration.
type Setting struct{ Key, Value string }

// listConfig is git config --list without belay's own overrides.
func listConfig(options []string, source ...string) call {
	return call{args: slices.Concat([]string{"config", "-z", "--list"}, options, source), asUser: true}
}

// config reads the repository's settings, or those of source, and lists the files that they come from.
func (r *Repo) config(ctx context.Context, source ...string) (config Config, files []string, err error) {
	out, err := r.output(ctx, listConfig([]string{"--includes", "--show-origin"}, source...))
	for pair := range slices.Chunk(records(out, "\x00"), 2) {
		if file, ok := strings.CutPrefix(pair[0], "file:"); ok && !slices.Contains(files, file) {
			files = append(files, file)
		}
		config = append(config, parseConfig(joined(pair[1:], "\x00"))...)
	}
	return config, files, err
}

// UserConfig reads the settings that apply outside any repository.
func UserConfig(ctx context.Context) (Config, error) { return outsideConfig(ctx) }

// FileConfig reads the settings in one file, which is named by an absolute path.
func FileConfig(ctx context.Context, file string) (Config, error) {
	return outsideConfig(ctx, "--file", file)
}

func outsideConfig(ctx context.Context, source ...string) (Config, error) {
	out, err := listConfig([]string{"--includes"}, source...).output(ctx, maxOutput, "/")
	return parseConfig(out), err
}

func parseConfig(out string) (config Config) {
	for _, record := range records(out, "\x00") {
		key, value, hasValue := strings.Cut(record, "\n")
		if !hasValue {
			value = "true"
		}
		config = append(config, Setting{key, value})
	}
	return config
}

// SubmoduleConfig reads every submodule's own settings, which git status obeys inside that submodule.
func (r *Repo) SubmoduleConfig(ctx context.Context) (Config, error) {
	var all Config
	err := filepath.WalkDir(r.private("modules"), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case os.IsNotExist(err):
			return nil
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{"objects", "refs", "reftable", "logs", "lfs"}, entry.Name()):
			if exists(filepath.Join(path, "..", "HEAD")) {
				return filepath.SkipDir
			}
		case entry.Type().IsRegular() && entry.Name() == "config":
			config, _, err := r.config(ctx, "--file", path)
			all = append(all, config...)
			return err
		}
		return nil
	})
	return all, err
}

// All returns every value of key.
func (c Config) All(key string) []string {
	var values []string
	for _, setting := range c {
		if setting.Key == key {
			values = append(values, setting.Value)
		}
	}
	return values
}

// Get returns the last value of key, as git does, or "".
func (c Config) Get(key string) string {
	if values := c.All(key); len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// Bool reads key as git reads a boolean.
func (c Config) Bool(key string, unset bool) bool {
	if len(c.All(key)) == 0 {
		return unset
	}
	return !slices.Contains([]string{"", "false", "no", "off", "0"}, strings.ToLower(c.Get(key)))
}

// Subsections lists the names X for which some section.X.key is set.
func (c Config) Subsections(section string) []string {
	var names []string
	for _, setting := range c {
		rest, ok := strings.CutPrefix(setting.Key, section+".")
		if dot := strings.LastIndexByte(rest, '.'); ok && dot >= 0 && !slices.Contains(names, rest[:dot]) {
			names = append(names, rest[:dot])
		}
	}
	return names
}

// Parameters is the value of GIT_CONFIG_PARAMETERS that adds c to existing.
// Unlike -c, it can carry a key that contains an equals sign.
func (c Config) Parameters(existing string) string {
	parts := []string{existing}
	for _, setting := range c {
		parts = append(parts, text.ShellWord(setting.Key)+"="+text.ShellWord(setting.Value))
	}
	return strings.TrimSpace(strings.Join(parts, " "))
}

// Env returns the environment entry that applies c to git and its children.
func (c Config) Env() string {
	return "GIT_CONFIG_PARAMETERS=" + c.Parameters(os.Getenv("GIT_CONFIG_PARAMETERS"))
}

// BlobConfig reads the settings in a blob, without the files that it includes.
func (r *Repo) BlobConfig(ctx context.Context, blob OID) (Config, error) {
	out, err := r.output(ctx, command("config", "-z", "--list", "--no-includes", "--blob", string(blob)))
	return parseConfig(out), err
}

// EditConfig returns the content of a config file in which each key of values has just those values.
func EditConfig(ctx context.Context, content string, values map[string][]string) (edited []byte, err error) {
	err = withTempDir(func(dir string) error {
		file := filepath.Join(dir, "config")
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			return err
		}
		for _, key := range slices.Sorted(maps.Keys(values)) {
			if err := unset(ctx, file, key); err != nil {
				return err
			}
			for _, value := range values[key] {
				if err := command("config", "--file", file, "--add", "--", key, value).run(ctx, "/"); err != nil {
					return err
				}
			}
		}
		edited, err = os.ReadFile(file)
		return err
	})
	return edited, err
}

func unset(ctx context.Context, file, key string) error {
	const notSet = 5
	if err := command("config", "--file", file, "--unset-all", "--", key).run(ctx, "/"); !exitedWith(err, notSet) {
		return err
	}
	return nil
}

// Unbare removes the settings that would keep git from taking the directory above the repository for its working tree.
func (r *Repo) Unbare(ctx context.Context) error {
	file := r.shared("config")
	return errors.Join(unset(ctx, file, "core.worktree"), command("config", "--file", file, "core.bare", "false").run(ctx, "/"))
}
