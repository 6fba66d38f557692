package hold

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
)

// MarkLength is how many consecutive entries identify a position in a reflog.
const MarkLength = 3

// Mark records the position of HEAD's reflog and of the remote-tracking refs, for Escaped to compare with later.
// A caller that has just read the newest reflog entries passes them in reflog.
func Mark(ctx context.Context, repo *git.Repo, reflog []git.Move) (mark gate.Mark, err error) {
	mark.Repo, mark.Reflog = repo, reflog
	err = git.Together(func() error {
		remotes, err := remoteTips(ctx, repo)
		for _, tip := range remotes {
			mark.Remotes = append(mark.Remotes, tip.OID)
		}
		return err
	}, func() (err error) {
		if len(reflog) == 0 {
			mark.Reflog, err = repo.Reflog(ctx, MarkLength)
		}
		return err
	})
	return mark, err
}

func remoteTips(ctx context.Context, repo *git.Repo) ([]git.Tip, error) {
	tips, err := repo.Refs(ctx, git.Remotes)
	// A pushed recovery ref is a backup that the user asked for.
	return slices.DeleteFunc(tips, func(tip git.Tip) bool { return strings.Contains(string(tip.Ref), "/belay/recovered/") }), err
}

// Escaped looks for a push that bypassed the hold: a commit made since the mark
// that a remote-tracking ref now contains. It describes that commit, or returns "".
func Escaped(ctx context.Context, mark gate.Mark) (string, error) {
	repo := mark.Repo
	tips, err := remoteTips(ctx, repo)
	known := map[git.OID]bool{}
	for _, oid := range mark.Remotes {
		known[oid] = true
	}
	tips = slices.DeleteFunc(tips, func(tip git.Tip) bool { return known[tip.OID] })
	if err != nil || len(tips) == 0 {
		return "", err
	}
	made, err := repo.MadeSince(ctx, mark.Reflog)
	if err != nil || len(made) == 0 {
		return "", err
	}
	config, err := repo.Config(ctx)
	if err != nil {
		return "", err
	}
	for _, remote := range config.Subsections("remote") {
		if !slices.ContainsFunc(config.URLs(remote), func(url git.URL) bool { return !isScratch(ctx, repo, locate(url, string(repo.Top))) }) {
			tips = slices.DeleteFunc(tips, func(tip git.Tip) bool { return config.Tracked(remote, tip.Ref) != "" })
		}
	}
	// One walk settles the usual case, a fetch of other people's commits to many branches.
	gained := git.Range{Not: mark.Remotes}
	for _, tip := range tips {
		gained.Tips = append(gained.Tips, tip.OID)
	}
	commits, err := repo.Commits(ctx, gained)
	i := slices.IndexFunc(commits, func(c git.Commit) bool { return made[c.OID] })
	if err != nil || i < 0 {
		return "", err
	}
	for _, tip := range tips {
		if has, err := repo.Contains(ctx, tip.OID, commits[i].OID); has || err != nil {
			return fmt.Sprintf("%s gained the unapproved commit %s (%s)", tip.Ref.Short(), commits[i].OID.Short(), commits[i].Subject), err
		}
	}
	return "", nil
}

// maxSupervised bounds the repositories below a workspace whose working trees are read for a review.
const maxSupervised = 16

// Repos returns the repositories that belay supervises for a task in dir: own, if it is
// not nil, and those below dir. beyond names the ones that are over the limit.
func Repos(ctx context.Context, dir string, own *git.Repo) (repos []*git.Repo, beyond []string, err error) {
	repos, beyond, err = salvage.Below(ctx, dir, true, maxSupervised)
	if own != nil {
		repos = slices.Insert(repos, 0, own)
	}
	return repos, beyond, err
}

// isScratch reports whether repo and its remote both lie in the working tree of
// another repository, as those do that a test suite has left behind.
func isScratch(ctx context.Context, repo *git.Repo, remote place) bool {
	if remote.Host != "" || !gitAbove(string(repo.Top)) {
		return false
	}
	// If git cannot tell, the remote counts as a real one.
	outer, err := git.Open(ctx, filepath.Dir(string(repo.Top)))
	return err == nil && outer.CommonDir != repo.CommonDir && remote.under(string(outer.Top))
}

// gitAbove reports whether a parent of dir has a .git, which saves starting git where none has.
func gitAbove(dir string) bool {
	for parent := filepath.Dir(dir); parent != dir; dir, parent = parent, filepath.Dir(parent) {
		if _, err := os.Lstat(filepath.Join(parent, ".git")); err == nil {
			return true
		}
	}
	return false
}
