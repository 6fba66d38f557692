package api

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/text"
)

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
	err = filepath.WalkDir(start, func(path string, entry fs.DirEntry, unread error) error {
		name := filepath.Join(input.Path, "."+strings.TrimPrefix(path, start))
		passed := unread != nil || path != start && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules")
		if passed && entry != nil && entry.IsDir() {
			return fs.SkipDir
		}
		if passed || !entry.Type().IsRegular() {
			return ctx.Err()
		}
		content, _ := readText(path) // What is not text has no lines to match.
		n := 0
		for line := range strings.Lines(content) {
			n++
			if line = strings.TrimRight(line, "\r\n"); pattern.MatchString(line) {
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
