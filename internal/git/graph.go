package git

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// Node is a commit with its parents, author and message.
type Node struct {
	OID     OID
	Parents []OID
	Author  string
	Message string
}

// Graph is a range of commits, children before parents.
type Graph []Node

// Graph reads a range.
func (r *Repo) Graph(ctx context.Context, g Range) (Graph, error) {
	c, ok := g.call("rev-list", "--topo-order", "--no-commit-header", "--format=%H %P%x00%an <%ae>%x00%B%x00")
	if !ok {
		return nil, nil
	}
	out, err := r.output(ctx, c)
	if err != nil {
		return nil, err
	}
	var graph Graph
	for f := range slices.Chunk(records(out, "\x00"), 3) {
		names := text.Convert[OID](strings.Fields(f[0]))
		if len(f) != 3 || len(names) == 0 {
			return nil, fmt.Errorf("git rev-list printed %q", text.Line(f[0], 100))
		}
		graph = append(graph, Node{names[0], names[1:], f[1], strings.TrimSpace(f[2])})
	}
	return graph, nil
}

// Boundary lists the parents of the range's commits that are outside the range.
func (g Graph) Boundary() (boundary []OID) {
	seen := map[OID]bool{}
	for _, node := range g {
		seen[node.OID] = true
	}
	for _, node := range g {
		for _, parent := range node.Parents {
			if !seen[parent] {
				seen[parent] = true
				boundary = append(boundary, parent)
			}
		}
	}
	return boundary
}

// Fork returns the newest boundary commit of a range with one tip, or "" if it has no boundary.
func (r *Repo) Fork(ctx context.Context, g Graph) (OID, error) {
	boundary := g.Boundary()
	if len(boundary) < 2 {
		return append(boundary, "")[0], nil
	}
	out, err := r.line(ctx, command(append([]string{"merge-base", string(g[0].OID)}, text.Convert[string](boundary)...)...))
	return OID(out), err
}

var making = text.Pattern(`^(commit|cherry-pick|revert|am)\b|^(merge|pull)\b.*: Merge made by|` +
	`^(rebase|pull)\b[^:]*\((pick|reword|edit|squash|fixup|continue|merge)\)`)

// Made reports whether the reflog entry created its commit, rather than moving to one that existed.
func (m Move) Made() bool {
	return making().MatchString(m.Message) && !strings.HasSuffix(m.Message, ": fast-forward")
}

// MadeSince returns the commits that HEAD's reflog shows to have been made since mark, which was its newest entries then.
func (r *Repo) MadeSince(ctx context.Context, mark []Move) (map[OID]bool, error) {
	const most = 10_000
	log, err := r.Reflog(ctx, most)
	made := map[OID]bool{}
	for i, move := range log {
		if len(mark) > 0 && slices.Equal(log[i:min(len(log), i+len(mark))], mark) {
			break
		}
		if move.Made() {
			made[move.To] = true
		}
	}
	return made, err
}

// Sizes returns the size of each of the named objects that the repository has.
func (r *Repo) Sizes(ctx context.Context, names []OID) (map[OID]int64, error) {
	sizes := map[OID]int64{}
	if len(names) == 0 {
		return sizes, nil
	}
	out, err := r.output(ctx, command("cat-file", "--batch-check=%(objectname) %(objectsize)").input(joined(names, "\n")))
	for _, line := range records(out, "\n") {
		var name OID
		var size int64
		if _, err := fmt.Sscan(line, &name, &size); err == nil { // A missing object has no size.
			sizes[name] = size
		}
	}
	return sizes, err
}

// Grep lists the lines of a commit's files that match an extended regular
// expression, up to limit bytes.
func (r *Repo) Grep(ctx context.Context, commit OID, pattern string, limit int) (string, error) {
	out, err := r.outputUpTo(ctx, limit, command("grep", "--line-number", "--no-color", "--no-column", "--text", "--no-textconv",
		"--extended-regexp", "--no-recurse-submodules", "-e", pattern, string(commit), "--"))
	if exitedWith(err, 1) || len(out) == limit {
		err = nil
	}
	return strings.ReplaceAll(out, string(commit)+":", ""), err
}

// Show returns a file of a commit, or the names in a directory, up to limit bytes.
func (r *Repo) Show(ctx context.Context, commit OID, path string, limit int) (content string, found bool, err error) {
	if path == "." {
		path = ""
	}
	object, err := r.ResolveObject(ctx, string(commit)+":"+path)
	if err != nil || object == "" {
		return "", false, err
	}
	content, err = r.outputUpTo(ctx, limit, command("cat-file", "-p", string(object)))
	if errors.Is(err, errFull) {
		err = nil
	}
	return content, true, err
}

// Names lists the range's commits.
func (g Graph) Names() (names []OID) {
	for _, node := range g {
		names = append(names, node.OID)
	}
	return names
}

// Names lists the names of commits.
func Names(commits []Commit) (names []OID) {
	for _, commit := range commits {
		names = append(names, commit.OID)
	}
	return names
}
