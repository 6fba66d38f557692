package git

import (
	"context"
	"errors"

	"github.com/belay-run/belay/internal/text"
)

// Pick cherry-picks commits onto head, which must be checked out, and then stages the change that the commit
// staged makes, unless that is "". If any of it fails, it goes back to head. It refuses a tree with staged changes.
func (r *Repo) Pick(ctx context.Context, head OID, commits []OID, staged OID) error {
	// Going back would take away what was staged before.
	if err := r.run(ctx, command("diff-index", "--cached", "--quiet", string(head), "--")); err != nil {
		return errors.New("other changes are staged")
	}
	var err error
	if len(commits) > 0 {
		err = r.run(ctx, checkout(append([]string{"cherry-pick", "--ff", "--allow-empty", "--no-rerere-autoupdate"}, text.Convert[string](commits)...)...))
	}
	if err == nil && staged != "" {
		err = r.run(ctx, checkout("cherry-pick", "--no-commit", "--no-rerere-autoupdate", string(staged)))
	}
	if quitErr := r.GiveUp(ctx, "cherry-pick"); err == nil {
		return quitErr
	}
	return errors.Join(err, r.run(ctx, checkout("reset", "--quiet", "--merge", string(head))))
}
