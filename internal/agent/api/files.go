package api

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/text"
)

const maxFile = 16 << 20

// files provides the tools that read and edit the files in a directory.
type files struct {
	dir string
	// confined keeps a model that has no shell inside dir, and out of the places that hold keys.
	confined bool
}

func private(name string) bool {
	return strings.EqualFold(name, ".git") || strings.EqualFold(name, ".belay")
}

func (f files) find(name string) (string, error) {
	if !filepath.IsAbs(name) {
		name = filepath.Join(f.dir, name)
	}
	if !f.confined {
		return name, nil
	}
	root, rootErr := filepath.EvalSymlinks(f.dir)
	path, err := filepath.EvalSymlinks(name)
	if err := errors.Join(rootErr, err); err != nil {
		return "", err
	}
	inside, err := filepath.Rel(root, path)
	if err != nil || !filepath.IsLocal(inside) || slices.ContainsFunc(strings.Split(inside, "/"), private) {
		return "", errors.New("that path is not among the project's files")
	}
	return path, nil
}

// readText reads a text file. It refuses a file that would block, such as a pipe, or fill the memory.
func readText(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() || info.Size() > maxFile {
		return "", fmt.Errorf("%s is not a regular file of at most %d MiB", path, maxFile>>20)
	}
	data, err := os.ReadFile(path)
	if err == nil && slices.Contains(data, 0) {
		return "", fmt.Errorf("%s is not UTF-8 text", path)
	}
	return string(data), err
}

type readInput struct {
	Path string
	Line int
}

func (f files) readTool() agent.Tool {
	return tool("read", "Read a text file. Each line is shown after its number and a tab.",
		`{"type":"object","required":["path"],"properties":{"path":{"type":"string"},"line":{"type":"integer","description":"The first line to read"}}}`,
		func(_ context.Context, input readInput) (string, error) {
			path, err := f.find(input.Path)
			if err != nil {
				return "", err
			}
			content, err := readText(path)
			return agent.Numbered(content, input.Line), err
		})
}

type editInput struct {
	Path, Old string
	// New is a pointer so that leaving it out does not empty a file.
	New *string
}

func (f files) editTool() agent.Tool {
	return tool("edit", "Replace old, which must occur exactly once in the file, with new. Without old, create or overwrite the file with new.",
		`{"type":"object","required":["path","new"],"properties":{"path":{"type":"string"},"old":{"type":"string"},"new":{"type":"string"}}}`, f.edit)
}

func (f files) edit(ctx context.Context, input editInput) (string, error) {
	if input.Path == "" || input.New == nil {
		return "", errors.New("path and new are required")
	}
	path, err := f.find(input.Path)
	if err != nil {
		return "", err
	}
	if err := proc.MayWrite(ctx, path); err != nil {
		return "", err
	}
	content, err := readText(path)
	switch {
	case input.Old == "" && (err == nil || errors.Is(err, os.ErrNotExist)):
		content = *input.New
		err = os.MkdirAll(filepath.Dir(path), 0o777)
	case err == nil:
		content, err = replaceOnce(content, input.Old, *input.New)
	}
	if err != nil {
		return "", err
	}
	// Written in place, a file keeps its mode and its links.
	return "written", os.WriteFile(path, []byte(content), 0o666)
}

func replaceOnce(content, old, with string) (string, error) {
	// Models write LF, whatever the file has.
	if crlf := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n"); strings.Contains(content, "\r\n") && crlf.Replace(content) == content {
		old, with = crlf.Replace(old), crlf.Replace(with)
	}
	if n := strings.Count(content, old); n != 1 {
		return "", fmt.Errorf("old occurs %d times in the file, and must occur once; nothing was changed", n)
	}
	return strings.Replace(content, old, with, 1), nil
}

func (f files) listTool() agent.Tool {
	return tool("list", "List a directory of the project.", `{"type":"object","properties":{"path":{"type":"string"}}}`,
		func(_ context.Context, input struct{ Path string }) (string, error) {
			path, err := f.find(input.Path)
			if err != nil {
				return "", err
			}
			entries, err := os.ReadDir(path)
			var out strings.Builder
			for _, entry := range entries {
				switch {
				case out.Len() > agent.MaxResult:
					return out.String() + "(there are more)", err
				case private(entry.Name()):
				case entry.IsDir():
					out.WriteString(entry.Name() + "/\n")
				default:
					out.WriteString(entry.Name() + "\n")
				}
			}
			return out.String(), err
		})
}

type searchInput struct{ Pattern, Path string }

func (f files) searchTool() agent.Tool {
	return tool("search", "Find the lines of the project's text files that match a regular expression (RE2). "+
		"Hidden files and node_modules are passed over, unless path names them.",
		`{"type":"object","required":["pattern"],"properties":{"pattern":{"type":"string"},"path":{"type":"string"}}}`, f.search)
}

func (f files) search(ctx context.Context, input searchInput) (string, error) {
	pattern, err := regexp.Compile(input.Pattern)
	if err != nil {
		return "", err
	}
	start, err := f.find(input.Path)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	err = filepath.WalkDir(start, func(path string, entry fs.DirEntry, walkErr error) error {
		name := filepath.Join(input.Path, "."+strings.TrimPrefix(path, start))
		skip := walkErr != nil || path != start && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules")
		if skip && entry != nil && entry.IsDir() {
			return fs.SkipDir
		}
		if skip || !entry.Type().IsRegular() {
			return ctx.Err()
		}
		content, _ := readText(path) // What is not text has no lines to match.
		n := 0
		for line := range strings.Lines(content) {
			n++
			line = strings.TrimRight(line, "\r\n")
			if pattern.MatchString(line) {
				fmt.Fprintf(&out, "%s:%d:%s\n", name, n, text.Head(line, 500))
			}
			if out.Len() > agent.MaxResult {
				out.WriteString("(more lines may match)")
				return fs.SkipAll
			}
		}
		return ctx.Err()
	})
	return out.String(), err
}
