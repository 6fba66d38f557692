package diffs

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// File is what a patch does to one file.
type File struct {
	Path    string `json:"path"`
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
	Binary  bool   `json:"binary,omitempty"`
}

// Stat lists the files of a patch, by path.
type Stat []File

// Count returns the stat of the patch that write writes. It keeps no line of that in memory.
func Count(write func(io.Writer) error) (Stat, error) {
	c := &counter{files: map[string]*File{}}
	if err := write(c); err != nil {
		return nil, err
	}
	c.endFile()
	stat := Stat{}
	for _, path := range slices.Sorted(maps.Keys(c.files)) {
		stat = append(stat, *c.files[path])
	}
	return stat, nil
}

// String is the last line of git's --stat, in short: "2 files, +10 -3".
func (s Stat) String() string {
	var added, removed int
	for _, file := range s {
		added, removed = added+file.Added, removed+file.Removed
	}
	return fmt.Sprintf("%s, +%d -%d", text.Count(len(s), "file"), added, removed)
}

// Lines says how much of the file has changed.
func (f File) Lines() string {
	if f.Binary {
		return "binary"
	}
	return fmt.Sprintf("+%d -%d", f.Added, f.Removed)
}

// maxLine is above two quoted paths, which is the longest line of a patch that matters beyond its first byte.
const maxLine = 64 << 10

// counter reads a patch as git writes it.
type counter struct {
	files map[string]*File
	line  []byte
	// file is the one whose part is being read, and inHunk says that its header is over.
	file   File
	inHunk bool
}

func (c *counter) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		c.line = append(c.line, part[:min(len(part), maxLine-len(c.line))]...)
		if bytes.HasSuffix(part, []byte("\n")) {
			c.read(strings.TrimSuffix(string(c.line), "\n"))
			c.line = c.line[:0]
		}
	}
	return len(p), nil
}

func (c *counter) read(line string) {
	if names, starts := strings.CutPrefix(line, "diff --git "); starts {
		c.endFile()
		// The two names are as long as each other, unless a line on a rename follows.
		c.file, c.inHunk = File{Path: strings.TrimPrefix(unquote(names[len(names)/2+1:]), "b/")}, false
		return
	}
	switch name, renamed := strings.CutPrefix(line, "rename to "); {
	case strings.HasPrefix(line, "@@"):
		c.inHunk = true
	case c.inHunk && strings.HasPrefix(line, "+"):
		c.file.Added++
	case c.inHunk && strings.HasPrefix(line, "-"):
		c.file.Removed++
	case renamed:
		c.file.Path = unquote(name)
	case strings.HasPrefix(line, "Binary files "):
		c.file.Binary = true
	}
}

func (c *counter) endFile() {
	if c.file.Path == "" {
		return
	}
	sum := cmp.Or(c.files[c.file.Path], &File{Path: c.file.Path})
	sum.Added, sum.Removed, sum.Binary = sum.Added+c.file.Added, sum.Removed+c.file.Removed, sum.Binary || c.file.Binary
	c.files[sum.Path], c.file = sum, File{}
}

// unquote reads a name that git has put in quotes for an odd character.
func unquote(name string) string {
	if plain, err := strconv.Unquote(name); err == nil && strings.HasPrefix(name, `"`) {
		return plain
	}
	return name
}
