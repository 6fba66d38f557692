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
	m.mu.Lock()
	defer m.mu.Unlock()
	if asked := (comparison{*r, from, to}); m.compared != asked {
		out, err := r.output(ctx, diffTree("-z", "--raw", "--no-abbrev", "--no-renames", r.orEmptyTree(from), r.orEmptyTree(to), "--"))
		if err != nil {
			return nil, err
		}
		m.compared, m.deltas = asked, parseDeltas(out)
	}
	return slices.Clone(m.deltas), nil
}

// diffTree compares trees without the index, which git would otherwise read
// whole. An empty name is an index that does not exist.
func diffTree(args ...string) call {
	c := command(append([]string{"diff-tree", "-r", "--ignore-submodules=none"}, args...)...)
	c.env = []string{"GIT_INDEX_FILE="}
	return c
}

func parseDeltas(out string) []Delta {
	var deltas []Delta
	fields := records(out, "\x00")
	for i := 0; i+1 < len(fields); i += 2 {
		if f := strings.Fields(strings.TrimPrefix(fields[i], ":")); len(f) == 5 {
			deltas = append(deltas, Delta{text.Raw(fields[i+1]), object(f[0], f[2]), object(f[1], f[3])})
		}
	}
	return deltas
}

// Interdiff returns the summary of the change between two commits and its
// patch, each cut at limit bytes. No diff driver runs.
func (r *Repo) Interdiff(ctx context.Context, from, to OID, limit int) (stat, patch string, err error) {
	read := func(format string) string {
		c := command("diff-tree", "-r", format, "--find-renames", "--ignore-submodules=none", "--src-prefix=original/", "--dst-prefix=replay/", string(from), string(to), "--")
		out, readErr := c.output(ctx, limit, string(r.Top), r.location()...)
		if errors.Is(readErr, errFull) {
			return out[:strings.LastIndexByte(out, '\n')+1] + "[the rest is left out]\n"
		}
		err = errors.Join(err, readErr)
		return out
	}
	stat, patch = read("--stat=100"), read("--patch")
	return stat, patch, err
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
	for fields := records(out, "\x00"); len(fields) > 0; fields = fields[1:] {
		if !strings.HasPrefix(fields[0], ":") {
			commit = OID(fields[0])
		} else if fields = fields[1:]; len(fields) > 0 {
			changed[commit] = append(changed[commit], text.Raw(fields[0]))
		} else {
			break
		}
	}
	return changed, err
}
