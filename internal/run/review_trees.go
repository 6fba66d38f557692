package run

import (
	"cmp"
	"context"
	"slices"

	"github.com/belay-run/belay/internal/gate/review"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// trees lists the working trees under review, each with the task's own uncommitted paths.
func (a *attempt) trees(ctx context.Context) (trees []review.Tree, err error) {
	bases := map[text.Raw]git.OID{}
	for _, repo := range a.gate.repos {
		tree, own, err := a.tree(ctx, repo)
		if err != nil {
			return nil, err
		}
		// A worktree that the task added shares its history with the one that it came from.
		if base, linked := bases[repo.CommonDir]; linked && tree.Cloned {
			tree.Base, tree.Cloned = base, false
		} else if !linked && !tree.Cloned {
			bases[repo.CommonDir] = tree.Base
		}
		tree.State = &scan.State{Repo: repo, Head: tree.State.Head, Branch: tree.State.Branch, Entries: slices.DeleteFunc(slices.Clone(tree.State.Entries),
			func(entry scan.Entry) bool { return entry.File.Kind == scan.Repository || !own(entry) })}
		trees = append(trees, tree)
	}
	return trees, nil
}

func (a *attempt) tree(ctx context.Context, repo *git.Repo) (tree review.Tree, own func(scan.Entry) bool, err error) {
	if repo == a.repo {
		tree.Base = git.OID(a.row.Baseline.Head)
		tree.State, _ = a.result.Report.Scan()
		if a.place.Isolation.Merges() && !a.gate.Bypassed {
			target, err := repo.Resolve(ctx, string(git.BranchRef(a.place.Target)))
			if tree.Target = []git.OID{cmp.Or(target, tree.Base), a.place.Remote}; err != nil {
				return tree, nil, err
			}
			if tree.State.Head == tree.Base {
				// With no commit of the task's, nothing is merged.
				tree.Target = append(tree.Target, tree.Base)
			}
		}
		return tree, func(entry scan.Entry) bool {
			_, blamed := slices.BinarySearch(a.result.Carry.Paths, string(entry.Path))
			return blamed
		}, nil
	}
	found, known := a.gate.Found[repo.Top]
	if known && found.Head != "" {
		// A repository that was made anew in the same place lacks that commit.
		if tree.Base, err = repo.Resolve(ctx, string(found.Head)); err != nil {
			return tree, nil, err
		}
		known = tree.Base != ""
	}
	tree.Cloned = !known
	tree.State, err = scan.Read(ctx, repo, nil)
	before := scan.State{Entries: found.Dirty}
	return tree, func(entry scan.Entry) bool {
		was, dirty := before.Find(entry.Path)
		return !dirty || !was.Same(entry)
	}, err
}
