package decision

import (
	"context"
	"maps"
	"path"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/text"
)

// applySparing is Apply for a plan that clears a task's changes, except that a
// file which git will ignore afterwards is only unstaged. No starting snapshot
// lists ignored files, so it may be the user's .env, which the agent brought
// into view with git add -f or by changing .gitignore.
func (c change) applySparing(ctx context.Context, repo *git.Repo, plan salvage.Plan) error {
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
	ignored := map[string]bool{}
	for _, at := range listed {
		ignored[strings.TrimSuffix(string(at), "/")] = true
	}
	for _, removal := range removals {
		for at := string(removal.Path); at != "."; at = path.Dir(at) {
			if ignored[at] {
				delete(plan.Steps, removal.Path)
			}
		}
	}
	maps.DeleteFunc(plan.Steps, func(at text.Raw, _ *salvage.Item) bool { _, applied := rules.Steps[at]; return applied })
	return c.Apply(ctx, plan)
}
