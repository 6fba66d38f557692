package git

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// maxPathArguments keeps a command line within the system's limit.
const maxPathArguments = 200

// Delta is one path that differs between two trees.
type Delta struct {
	Path     text.Raw
	Old, New Object
}

// Deltas compares the trees of two commits. An empty OID is the empty tree.
func (r *Repo) Deltas(ctx context.Context, from, to OID) ([]Delta, error) {
	if from == to {
		return nil, nil
	}
	m := memoryOf(ctx)
	last := m.compared.Load()
	if last == nil || last.repo != *r || last.from != from || last.to != to {
		out, err := r.output(ctx, diffTree("-z", "--raw", "--no-abbrev", "--no-renames", r.orEmptyTree(from), r.orEmptyTree(to), "--"))
		if err != nil {
			return nil, err
		}
		last = &comparison{*r, from, to, parseDeltas(out)}
		m.compared.Store(last)
	}
	return slices.Clone(last.deltas), nil
}

// diffTree builds a git diff-tree command. An empty GIT_INDEX_FILE keeps git from reading the whole index.
func diffTree(args ...string) call {
	return command(append([]string{"diff-tree", "-r", "--ignore-submodules=none"}, args...)...).withEnv("GIT_INDEX_FILE=")
}

func parseDeltas(out string) []Delta {
	var deltas []Delta
	for pair := range slices.Chunk(records(out, "\x00"), 2) {
		if f := strings.Fields(strings.TrimPrefix(pair[0], ":")); len(pair) == 2 && len(f) == 5 {
			deltas = append(deltas, Delta{text.Raw(pair[1]), object(f[0], f[2]), object(f[1], f[3])})
		}
	}
	return deltas
}

// Interdiff returns the summary of the change between two commits and its
// patch, each cut at limit bytes. No diff driver runs.
func (r *Repo) Interdiff(ctx context.Context, from, to OID, limit int) (stat, patch string, err error) {
	read := func(format string) (string, error) {
		out, err := r.outputUpTo(ctx, limit, command("diff-tree", "-r", format, "--find-renames", "--ignore-submodules=none",
			"--src-prefix=original/", "--dst-prefix=replay/", string(from), string(to), "--"))
		if errors.Is(err, errFull) {
			return out[:strings.LastIndexByte(out, '\n')+1] + "[the rest is left out]\n", nil
		}
		return out, err
	}
	stat, statErr := read("--stat=100")
	patch, patchErr := read("--patch")
	return stat, patch, errors.Join(statErr, patchErr)
}

// WriteDiff writes the patch between two commits for a person to read, with
// paths shown under prefix. With only, it covers just those paths. No diff driver runs.
func (r *Repo) WriteDiff(ctx context.Context, w io.Writer, from, to OID, prefix string, only []text.Raw) error {
	c := command("diff-tree", "-r", "--patch", "--find-renames", "--ignore-submodules=none",
		"--src-prefix=a/"+prefix, "--dst-prefix=b/"+prefix, r.orEmptyTree(from), r.orEmptyTree(to), "--")
	c.stdout = w
	if only == nil {
		return r.run(ctx, c)
	}
	options := c.args
	for paths := range slices.Chunk(only, maxPathArguments) {
		c.args = slices.Concat(options, text.Convert[string](paths))
		if err := r.run(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

// ChangedBy lists the paths that each of commits changes. A merge changes none.
func (r *Repo) ChangedBy(ctx context.Context, commits []OID) (map[OID][]text.Raw, error) {
	changed := map[OID][]text.Raw{}
	if len(commits) == 0 {
		return changed, nil
	}
	out, err := r.output(ctx, diffTree("-z", "--raw", "--no-renames", "--root", "--stdin").input(joined(commits, "\n")))
	var commit OID
	// The output has each commit's name, then a ":mode ..." record and a path for each change.
	var isPath bool
	for _, field := range records(out, "\x00") {
		if isPath {
			changed[commit] = append(changed[commit], text.Raw(field))
		} else if !strings.HasPrefix(field, ":") {
			commit = OID(field)
		}
		isPath = !isPath && strings.HasPrefix(field, ":")
	}
	return changed, err
}
