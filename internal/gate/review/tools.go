package review

import (
	"context"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/git"
)

const maxFile = 16 << 20

// view is a commit, and the path from the project to its repository.
type view struct {
	repo   *git.Repo
	commit git.OID
	at     string
}

// Tools let a reviewer read and search the reviewed commits, and nothing else on the machine.
func (c *Change) Tools() []agent.Tool {
	var views []view
	add := func(repo *git.Repo, commit git.OID) {
		at := c.where(repo, "")
		if commit != "" && !slices.ContainsFunc(views, func(v view) bool { return v.at == at }) {
			views = append(views, view{repo, commit, at})
		}
	}
	for _, l := range c.lines {
		add(l.repo, l.to)
	}
	for _, tree := range c.scope.Trees {
		add(tree.State.Repo, tree.State.Head)
	}
	return []agent.Tool{{
		Name: "read_file", Description: "Read a file of the reviewed commit, or list a directory.",
		Schema: json.RawMessage(`{"type":"object","required":["path"],"properties":{"path":{"type":"string"},` +
			`"line":{"type":"integer","description":"The first line to read"}}}`),
		Use: func(ctx context.Context, input json.RawMessage) (string, error) { return c.readFile(ctx, views, input) },
	}, {
		Name: "search", Description: "Find the lines of the reviewed commit that match a POSIX extended regular expression.",
		Schema: json.RawMessage(`{"type":"object","required":["pattern"],"properties":{"pattern":{"type":"string"}}}`),
		Use:    func(ctx context.Context, input json.RawMessage) (string, error) { return search(ctx, views, input) },
	}}
}

func (c *Change) readFile(ctx context.Context, views []view, input json.RawMessage) (string, error) {
	var want struct {
		Path string
		Line int
	}
	if err := json.Unmarshal(input, &want); err != nil {
		return "", err
	}
	// The overview's paths start at the project, and win over a diff's, which start at its repository.
	for _, fromProject := range []bool{true, false} {
		for _, v := range views {
			name := path.Clean(want.Path)
			if fromProject {
				name = Relative(string(v.repo.Top), path.Join(c.scope.Project, want.Path))
			}
			if strings.HasPrefix(name, "../") || name == ".." {
				continue
			}
			content, found, err := v.repo.Show(ctx, v.commit, name, maxFile)
			if found || err != nil {
				content, _ = fromUTF16(content)
				return agent.Numbered(content, want.Line), err
			}
		}
	}
	return "", errors.New("the reviewed commit has no such path")
}

func search(ctx context.Context, views []view, input json.RawMessage) (found string, err error) {
	var want struct{ Pattern string }
	if err := json.Unmarshal(input, &want); err != nil {
		return "", err
	}
	for _, v := range views {
		lines, err := v.repo.Grep(ctx, v.commit, want.Pattern, agent.MaxResult)
		if err != nil {
			return "", err
		}
		for line := range strings.Lines(lines) {
			found += strings.TrimPrefix(v.at+"/", "./") + line
			if len(found) >= agent.MaxResult {
				return strings.ToValidUTF8(found, "\uFFFD") + "\n(more lines match)", nil
			}
		}
	}
	return strings.ToValidUTF8(found, "\uFFFD"), nil
}
