package git

import (
	"context"
	"errors"
	"slices"

	"github.com/belay-run/belay/internal/text"
)

// Patch is the difference between two commits in the given paths, for [Repo.Pick].
func (r *Repo) Patch(ctx context.Context, from, to OID, paths []text.Raw) (patch string, err error) {
	for some := range slices.Chunk(text.Convert[string](paths), maxPathArguments) {
		part, err := r.output(ctx, command(append([]string{"diff-tree", "-r", "--binary", r.orEmptyTree(from), string(to), "--"}, some...)...))
		if err != nil {
			return "", err
		}
		patch += part
	}
	return patch, nil
}

// Pick cherry-picks commits, and then applies patch to the working tree, unless that is "". If any of it fails, it goes back.
func (r *Repo) Pick(ctx context.Context, commits []OID, patch string) error {
	if len(commits) == 0 {
		return r.apply(ctx, patch)
	}
	head, err := r.Resolve(ctx, "HEAD")
	if err != nil {
		return err
	}
	// Going back would take away what was staged before.
	if err := r.run(ctx, command("diff-index", "--cached", "--quiet", string(head), "--")); err != nil {
		return errors.New("other changes are staged")
	}
	err = r.run(ctx, checkout(append([]string{"cherry-pick", "--ff", "--allow-empty", "--no-rerere-autoupdate"}, text.Convert[string](commits)...)...))
	if err == nil {
		err = r.apply(ctx, patch)
	}
	if quitErr := r.GiveUp(ctx, "cherry-pick"); err == nil {
		return quitErr
	}
	return errors.Join(err, r.run(ctx, checkout("reset", "--quiet", "--merge", string(head))))
}

// apply changes all of a patch's files, or none. One line of context has to match.
func (r *Repo) apply(ctx context.Context, patch string) error {
	if patch == "" {
		return nil
	}
	return r.run(ctx, checkout("apply", "-C1", "--whitespace=nowarn").input(patch))
}
