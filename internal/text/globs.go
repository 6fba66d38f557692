package text

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Globs are patterns for paths, read as in .gitignore: one without an inner slash matches at any depth,
// and one that matches a directory matches all below it.
type Globs []string

// ParseGlobs reads patterns with commas or line ends between them. A comma inside braces is part of its pattern.
func ParseGlobs(list string) (globs Globs, err error) {
	depth := 0
	separates := func(r rune) bool {
		switch r {
		case '{':
			depth++
		case '}':
			depth--
		}
		return r == '\n' || r == ',' && depth == 0
	}
	for glob := range strings.FieldsFuncSeq(list, separates) {
		if glob = strings.TrimSpace(glob); glob == "" {
			continue
		}
		if !doublestar.ValidatePattern(glob) || strings.HasPrefix(glob, "!") || slices.Contains(strings.Split(glob, "/"), "..") {
			return nil, fmt.Errorf("%q is no pattern for paths in the repository; write it as migrations/, *.lock or src/**/*.sql", glob)
		}
		globs = append(globs, glob)
	}
	return globs, nil
}

// Match reports whether a pattern matches name, which is a relative path.
func (g Globs) Match(name string) bool {
	return slices.ContainsFunc(g, func(glob string) bool {
		if glob = strings.TrimSuffix(glob, "/"); !strings.Contains(glob, "/") && glob != "." {
			glob = "**/" + glob
		}
		return doublestar.MatchUnvalidated(path.Join(strings.TrimPrefix(glob, "/"), "**"), name)
	})
}

// MatchIn is [Globs.Match] for a name that starts at the top of a repository.
// A pattern may start there, or in the project's directory, which is at prefix.
func (g Globs) MatchIn(prefix, name string) bool {
	inside, isInside := strings.CutPrefix(name, prefix)
	return g.Match(name) || isInside && g.Match(inside)
}

func (g Globs) String() string { return strings.Join(g, ",") }
