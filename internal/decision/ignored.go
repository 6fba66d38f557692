package decision

import (
	"context"
	"maps"
	"path"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// applySparing applies a plan that clears a task's changes, but only unstages a file that git
// ignored before the task or will ignore afterwards. No starting snapshot lists ignored files,
// so it may be the user's .env, which the agent exposed with git add -f or through .gitignore.
func (c change) applySparing(ctx context.Context, now *scan.State, plan salvage.Plan) error {
	repo := now.Repo
	rules := plan
	rules.Steps = map[text.Raw]*salvage.Item{}
	plan.Steps = maps.Clone(plan.Steps)
	var removals []git.IndexEntry
	for at, step := range plan.Steps {
		if path.Base(string(at)) == ".gitignore" {
			rules.Steps[at] = step
		} else if step == nil && plan.Holds(at).Mode == "" {
			removals = append(removals, git.IndexEntry{Path: at})
		}
	}
	if len(removals) == 0 {
		return c.Apply(ctx, plan)
	}
	if err := repo.SetIndex(ctx, removals); err != nil {
		return err
	}
	if len(rules.Steps) > 0 {
		if err := c.Apply(ctx, rules); err != nil {
			return err
		}
	}
	listed, err := repo.Ignored(ctx)
	if err != nil {
		return err
	}
	ignored := scan.NewIgnored(listed)
	for _, removal := range removals {
		entry, _ := now.Find(removal.Path)
		if entry.WasIgnored || ignored.Covers(removal.Path) || ignored.Covers(removal.Path+"/") {
			delete(plan.Steps, removal.Path)
		}
	}
	maps.DeleteFunc(plan.Steps, func(at text.Raw, _ *salvage.Item) bool { _, applied := rules.Steps[at]; return applied })
	return c.Apply(ctx, plan)
}
