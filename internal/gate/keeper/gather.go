package keeper

import (
	"cmp"
	"context"
	"slices"

	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/review"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// gather fixes the ids that the verdict will cover, and reads the change.
func (k *on) gather(ctx context.Context) (*review.Change, error) {
	a, g := k.a, k.a.Gate
	g.Tips, g.Commits, g.Plan = nil, nil, nil
	trees, err := k.trees(ctx)
	if err != nil {
		return nil, err
	}
	g.Plan = k.plan
	if g.Tips, err = tipsOf(ctx, trees, g.Plan); err != nil {
		return nil, err
	}
	change, err := review.Gather(ctx, review.Scope{
		Project: a.Dir, Trees: trees, Plan: g.Plan, Bypassed: g.Bypassed,
		MaxSize: a.Settings.Review.MaxSize, MaxFile: a.Settings.Salvage.MaxFile,
	})
	// A person may overrule a change that is too large, so its commits are kept with that error too.
	g.Commits = git.Names(change.Commits)
	for _, dir := range k.unreadRepos() {
		change.Omit(review.Relative(a.Dir, dir), "a repository past belay's limits; its uncommitted changes were not read")
	}
	return change, err
}

// trees lists the working trees under review, each with the task's own uncommitted paths.
func (k *on) trees(ctx context.Context) (trees []review.Tree, err error) {
	bases := map[text.Raw]git.OID{}
	for _, repo := range k.repos {
		read := k.innerTree
		if repo == k.a.Repo {
			read = k.ownTree
		}
		tree, err := read(ctx, repo)
		if err != nil {
			return nil, err
		}
		// A worktree that the task added shares its history with the one that it came from.
		if base, linked := bases[repo.CommonDir]; linked && tree.Cloned {
			tree.Base, tree.Cloned = base, false
		} else if !linked && !tree.Cloned {
			bases[repo.CommonDir] = tree.Base
		}
		trees = append(trees, tree)
	}
	return trees, nil
}

// ownTree is the repository that the task works in.
func (k *on) ownTree(ctx context.Context, repo *git.Repo) (review.Tree, error) {
	a := k.a
	state, _ := a.Result.Report.Scan()
	tree := review.Tree{Base: a.Base(), State: only(repo, state, func(entry scan.Entry) bool { return a.Blames(entry.Path) })}
	if k.sent != nil && !a.Gate.Bypassed {
		tree.Target = append(slices.Clone(k.sent), tree.Base)
	}
	if a.Place.Target == "" || a.Gate.Bypassed {
		return tree, nil
	}
	// What the target has already is not this task's to answer for.
	target, err := a.Target(ctx)
	tree.Target = []git.OID{cmp.Or(target, tree.Base), a.Place.Remote}
	if state.Head == tree.Base {
		// With no commit of the task's, nothing is merged.
		tree.Target = append(tree.Target, tree.Base)
	}
	return tree, err
}

// innerTree is any other repository in the workspace.
func (k *on) innerTree(ctx context.Context, repo *git.Repo) (tree review.Tree, err error) {
	found, known := k.a.Gate.Found[repo.Top]
	if known && found.Head != "" {
		// A repository that was made anew in the same place lacks that commit.
		if tree.Base, err = repo.Resolve(ctx, string(found.Head)); err != nil {
			return tree, err
		}
		known = tree.Base != ""
	}
	state, err := scan.Read(ctx, repo, nil)
	if err != nil {
		return tree, err
	}
	before := scan.State{Entries: found.Dirty}
	tree.Cloned = !known
	tree.State = only(repo, state, func(entry scan.Entry) bool {
		was, dirty := before.Find(entry.Path)
		return !dirty || !was.Same(entry)
	})
	return tree, nil
}

// only returns state with just the files that are the task's own.
func only(repo *git.Repo, state *scan.State, own func(scan.Entry) bool) *scan.State {
	kept := &scan.State{Repo: repo, Head: state.Head, Branch: state.Branch}
	for _, entry := range state.Entries {
		if entry.File.Kind != scan.Repository && own(entry) {
			kept.Entries = append(kept.Entries, entry)
		}
	}
	return kept
}

// unreadRepos lists the repositories whose working trees no review reads: those that
// are too many, and those that the task has changed and that lie too deep or outside the project.
func (k *on) unreadRepos() []string {
	dirs := slices.Clone(k.beyond)
	if k.a.Result.Report == nil {
		return dirs
	}
	state, _ := k.a.Result.Report.Scan()
	for _, entry := range state.Entries {
		if entry.File.Kind != scan.Repository {
			continue
		}
		dir := state.Repo.Path(entry.Path)
		read := slices.ContainsFunc(k.repos, func(repo *git.Repo) bool { return string(repo.Top) == dir })
		if !read && k.a.Blames(entry.Path) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// tipsOf lists the objects that a verdict will cover, each with the ref that names it.
func tipsOf(ctx context.Context, trees []review.Tree, plan []*gate.Delivery) (tips []gate.Tip, err error) {
	for _, tree := range trees {
		tip := git.Tip{Ref: "HEAD", OID: tree.State.Head}
		if tree.State.Branch != "" {
			tip.Ref = git.BranchRef(string(tree.State.Branch))
		}
		tips = append(tips, gate.Tip{Repo: tree.State.Repo, Tip: tip})
	}
	for _, d := range plan {
		if d.Status != gate.Held || d.OID == "" {
			continue
		}
		tip := git.Tip{Ref: d.Follows, OID: d.OID}
		if tip.Ref != "" && !slices.ContainsFunc(tips[:len(trees)], func(t gate.Tip) bool { return t.Tip == tip && *t.Repo == *d.Repo }) {
			// A branch that was deleted after its push names nothing.
			if now, err := d.Repo.ResolveObject(ctx, string(tip.Ref)); err != nil {
				return nil, err
			} else if now == "" {
				tip.Ref = ""
			}
		}
		tips = append(tips, gate.Tip{Repo: d.Repo, Tip: tip})
	}
	return tips, nil
}
