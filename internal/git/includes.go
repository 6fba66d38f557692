package git

import (
	"context"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var includeKey = regexp.MustCompile(`^(include|includeif\..*)\.path$`)

// PossibleConfig reads the settings that would be in force if every condition
// of an include held. files has the absolute paths that they come from, and
// those of includes that do not exist. The paths are as git opens them: not cleaned.
func (r *Repo) PossibleConfig(ctx context.Context) (config Config, files []string, err error) {
	// A file's includes are relative to the directory that it was named in.
	type place struct{ dir, name string }
	seen := map[place]bool{}
	for sources := [][]string{nil}; len(sources) > 0; sources = sources[1:] {
		c := command(append([]string{"config", "-z", "--list", "--no-includes", "--show-origin"}, sources[0]...)...)
		c.asUser = true
		out, err := r.output(ctx, c)
		if err != nil {
			return nil, nil, err
		}
		for pair := range slices.Chunk(records(out, "\x00"), 2) {
			setting := parseConfig(pair[len(pair)-1] + "\x00")[0]
			config = append(config, setting)
			origin, inFile := strings.CutPrefix(pair[0], "file:")
			if origin = beside(string(r.Top)+"/", origin); inFile && !slices.Contains(files, origin) {
				files = append(files, origin)
			}
			if !includeKey.MatchString(setting.Key) {
				continue
			}
			dir, _ := filepath.Split(origin)
			target := beside(dir, expandHome(setting.Value))
			files = append(files, target)
			dir, name := filepath.Split(target)
			_, dir = Trail(dir)
			if info, err := os.Stat(target); err == nil && info.Mode().IsRegular() && !seen[place{dir, name}] {
				seen[place{dir, name}], sources = true, append(sources, []string{"--file", target})
			}
		}
	}
	return config, files, nil
}

// beside does not clean the path: a link may stand before a "..".
func beside(dir, path string) string {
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
