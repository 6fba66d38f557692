package api

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/agent"
)

const maxFile = 16 << 20

// files is the tools on a directory's files.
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

// readText refuses what would block, such as a pipe, or fill the memory.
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

func (f files) edit(_ context.Context, input editInput) (string, error) {
	if input.Path == "" || input.New == nil {
		return "", errors.New("path and new are required")
	}
	path, err := f.find(input.Path)
	if err != nil {
		return "", err
	}
	content, err := readText(path)
	switch {
	case input.Old == "" && (err == nil || errors.Is(err, os.ErrNotExist)):
		content, err = *input.New, os.MkdirAll(filepath.Dir(path), 0o777)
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
