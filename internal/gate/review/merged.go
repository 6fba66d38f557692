package review

import (
	"context"

	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
)

// readMergedOver shows what a push does to the files that its branch had changed
// before. After a merge the push's diff may start on the other side, which never had them.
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
