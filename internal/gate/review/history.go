package review

import (
	"context"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
)

// readHistory shows what a line's commits add and its diff does not show,
// such as a key that a later commit removed. That is published all the same.
func (c *Change) readHistory(ctx context.Context, l *line, shown seen) error {
	s := c.section(intermediate, l.repo, "Lines that exist only in intermediate commits up to "+l.to.Short()+", and stay in the history")
	var plain []git.OID
	var merges []git.Node
	for _, node := range slices.Backward(l.graph) {
		if len(node.Parents) > 1 {
			merges = append(merges, node)
		} else {
			plain = append(plain, node.OID)
		}
	}
	return c.readUnseen(ctx, s, l.repo, shown, func(fn func(*git.Patch) error) error {
		if err := l.repo.EachCommitPatch(ctx, plain, int(c.scope.MaxSize), fn); err != nil {
			return err
		}
		for _, merge := range merges {
			if err := c.eachMergePatch(ctx, l.repo, merge, fn); err != nil {
				return err
			}
		}
		return nil
	})
}

// eachMergePatch passes on what a merge adds that none of its parents has.
func (c *Change) eachMergePatch(ctx context.Context, repo *git.Repo, merge git.Node, fn func(*git.Patch) error) error {
	// lacking counts the parents so far that lack a line of a file, or its whole content.
	lacking := map[[2]string]int{}
	for i, parent := range merge.Parents {
		lacked := func(path, line string) bool {
			key := [2]string{path, line}
			if lacking[key] == i {
				lacking[key]++
			}
			return lacking[key] == len(merge.Parents)
		}
		err := repo.EachPatch(ctx, parent, merge.OID, int(c.scope.MaxSize), func(p *git.Patch) error {
			isNew := lacked(p.Path, string(p.Blob))
			p.Commit = merge.OID
			if !p.Binary() {
				p.Hunks = []byte(strings.Join(slices.DeleteFunc(added(p), func(line string) bool { return !lacked(p.Path, line) }), ""))
			}
			if !isNew {
				return nil
			}
			return fn(p)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// readUnseen writes those added lines of some patches that have not been shown yet.
func (c *Change) readUnseen(ctx context.Context, s *section, repo *git.Repo, shown seen, each func(func(*git.Patch) error) error) error {
	opaque := &opaqueFiles{c: c, repo: repo}
	err := each(func(p *git.Patch) error {
		newName := shown.newName(p)
		if p.Blob == "" || shown.blobs[p.Blob] {
			if newName {
				return c.write(s, inCommit(p)+string(p.Header))
			}
			return nil
		}
		p, err := opaque.textOf(ctx, p, shown)
		if p == nil {
			return err
		}
		lines := slices.DeleteFunc(added(p), func(line string) bool { return shown.lines[line] })
		for _, line := range lines {
			shown.lines[line] = true
		}
		if len(lines) == 0 && !newName {
			return nil
		}
		return c.write(s, inCommit(p)+string(p.Header)+strings.Join(lines, ""))
	})
	if err != nil {
		return err
	}
	return opaque.list(ctx, s)
}

func inCommit(p *git.Patch) string {
	if p.Commit == "" {
		return ""
	}
	return "in commit " + p.Commit.Short() + ":\n"
}

// readMergedOver shows what a push with a merge does to the files that the remote branch had changed.
// The push's own diff may start on the other side of the merge, which never had those changes.
func (c *Change) readMergedOver(ctx context.Context, d *gate.Delivery) error {
	if d.Status != gate.Held || d.Was == "" || len(d.Adds.Boundary()) < 2 {
		return nil
	}
	from, err := d.Repo.Fork(ctx, d.Adds)
	if err != nil {
		return err
	}
	own, err := d.Repo.Graph(ctx, git.Between(from, d.Was))
	if err != nil || len(own) == 0 {
		return err
	}
	if from, err = d.Repo.Fork(ctx, own); err != nil {
		return err
	}
	deltas, err := d.Repo.Deltas(ctx, from, d.Was)
	if err != nil {
		return err
	}
	// A file that has been renamed since is known by its content.
	paths, blobs := map[string]bool{}, map[git.OID]bool{}
	for _, delta := range deltas {
		paths[string(delta.Path)], blobs[delta.New.OID] = true, true
	}
	s := c.section(committed, d.Repo, "What the push of "+d.To.Short()+" does to the work that the remote has on that branch")
	return c.readPatches(ctx, s, d.Repo, d.Was, d.Commit, newSeen(), func(p *git.Patch) bool {
		return p.Path == "" || paths[p.Path] || p.Old != "" && blobs[p.Old]
	})
}
