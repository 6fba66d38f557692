package git

import (
	"context"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

var includeKey = text.Pattern(`^(include|includeif\..*)\.path$`)

// PossibleConfig reads the settings that would apply if every includeIf condition held. files has the absolute
// paths of their files, and of included files that do not exist. The paths are not cleaned, since git does not clean them.
func (r *Repo) PossibleConfig(ctx context.Context) (config Config, files []string, err error) {
	// A file's includes are relative to the directory that it was named in.
	type place struct{ dir, name string }
	seen := map[place]bool{}
	for sources := [][]string{nil}; len(sources) > 0; sources = sources[1:] {
		out, err := r.output(ctx, listConfig([]string{"--no-includes", "--show-origin"}, sources[0]...))
		if err != nil {
			return nil, nil, err
		}
		for pair := range slices.Chunk(records(out, "\x00"), 2) {
			setting := parseConfig(pair[len(pair)-1] + "\x00")[0]
			config = append(config, setting)
			origin, inFile := strings.CutPrefix(pair[0], "file:")
			origin = absFrom(string(r.Top)+"/", origin)
			if inFile && !slices.Contains(files, origin) {
				files = append(files, origin)
			}
			if !includeKey().MatchString(setting.Key) {
				continue
			}
			dir, _ := filepath.Split(origin)
			target := absFrom(dir, expandHome(setting.Value))
			files = append(files, target)
			dir, name := filepath.Split(target)
			_, dir = Trail(dir)
			if info, err := os.Stat(target); err == nil && info.Mode().IsRegular() && !seen[place{dir, name}] {
				seen[place{dir, name}] = true
				sources = append(sources, []string{"--file", target})
			}
		}
	}
	return config, files, nil
}

// absFrom resolves path from dir, which ends in a slash. It does not clean the result: a symlink may come before a "..".
func absFrom(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + path
}

// expandHome reads a leading ~/ or ~user/ as git does.
func expandHome(path string) string {
	first, rest, _ := strings.Cut(path, "/")
	if first == "~" {
		return os.Getenv("HOME") + "/" + rest
	} else if name, ok := strings.CutPrefix(first, "~"); ok {
		if account, err := user.Lookup(name); err == nil {
			return account.HomeDir + "/" + rest
		}
	}
	return path
}
