package scan

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
)

const maxExcludeBytes = 4 << 20

// Rules are the settings that decide what git status shows and what it runs.
type Rules struct {
	// Excludes is the user's ignore file followed by info/exclude.
	Excludes   text.Raw `json:"excludes,omitempty"`
	Filters    []Filter `json:"filters,omitempty"`
	FileMode   bool     `json:"file_mode"`
	IgnoreCase bool     `json:"ignore_case"`
	// Ignored is what git ignored. It stays out of later scans, whatever becomes of the patterns.
	Ignored Ignored `json:"ignored,omitempty"`
}

// Filter is a content filter, which git status runs on a touched file.
type Filter struct {
	Name    string `json:"name"`
	Clean   string `json:"clean,omitempty"`
	Process string `json:"process,omitempty"`
}

func readRules(ctx context.Context, repo *git.Repo) (rules Rules, sparse bool, err error) {
	config, err := repo.Config(ctx)
	if err != nil {
		return Rules{}, false, err
	}
	submodules, err := repo.SubmoduleConfig(ctx)
	if err != nil {
		return Rules{}, false, err
	}
	rules = Rules{FileMode: config.Bool("core.filemode", true), IgnoreCase: config.Bool("core.ignorecase", false)}
	for _, c := range []git.Config{config, submodules} {
		for _, name := range c.Subsections("filter") {
			rules.Filters = append(rules.Filters, Filter{name, c.Get("filter." + name + ".clean"), c.Get("filter." + name + ".process")})
		}
	}
	rules.Excludes, err = Excludes(repo, config)
	return rules, config.Bool("core.sparsecheckout", false), err
}

// Excludes is the user's ignore file followed by info/exclude.
func Excludes(repo *git.Repo, config git.Config) (excludes text.Raw, err error) {
	for _, file := range []string{ignoreFile(repo, config), repo.ExcludeFile()} {
		patterns, err := readPatterns(file)
		if err != nil {
			return "", err
		}
		excludes += text.Raw(patterns + "\n")
	}
	return excludes, nil
}

// readPatterns reads an ignore file. Like git, it treats one that is missing or forbidden as empty.
func readPatterns(file string) (string, error) {
	target, err := filepath.EvalSymlinks(file)
	if err != nil || target == os.DevNull {
		return "", nil //nolint:nilerr // git ignores a missing or unreachable file.
	}
	data, err := ReadFile(target, maxExcludeBytes)
	if errors.Is(err, fs.ErrPermission) {
		return "", nil
	}
	return strings.TrimPrefix(string(data), "\ufeff"), err
}

func ignoreFile(repo *git.Repo, config git.Config) string {
	home := os.Getenv("HOME")
	file := config.Get("core.excludesfile")
	switch {
	case file == "":
		return filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), home+"/.config"), "git/ignore")
	case strings.HasPrefix(file, "~/"):
		return home + file[1:]
	case filepath.IsAbs(file):
		return file
	}
	return repo.Path(text.Raw(file))
}

// overrides returns the settings that make git behave as it did under r, when its rules have become now.
// They switch off any filter that r does not have.
func (r *Rules) overrides(now Rules) git.Config {
	var config git.Config
	if r.FileMode != now.FileMode || r.IgnoreCase != now.IgnoreCase {
		config = git.Config{
			{Key: "core.fileMode", Value: strconv.FormatBool(r.FileMode)},
			{Key: "core.ignoreCase", Value: strconv.FormatBool(r.IgnoreCase)},
		}
	}
	for _, filter := range now.Filters {
		if !slices.Contains(r.Filters, filter) {
			key := "filter." + filter.Name
			config = append(config, git.Setting{Key: key + ".clean"}, git.Setting{Key: key + ".process"},
				git.Setting{Key: key + ".required", Value: "false"})
		}
	}
	return config
}
