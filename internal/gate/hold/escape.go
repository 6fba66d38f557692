package hold

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
)

const (
	// markLength is how many reflog entries mark a place in it.
	markLength = 3
	maxReflog  = 10_000
)

// Mark notes how far a repository and its remotes have come. reflog is the newest of HEAD's, if that has just been read.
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
			mark.Reflog, err = repo.Reflog(ctx, markLength)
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

// Escaped describes a commit that was made since the mark and that a
// remote-tracking ref has gained, or returns "".
func Escaped(ctx context.Context, mark gate.Mark) (string, error) {
	repo := mark.Repo
	tips, err := remoteTips(ctx, repo)
	known := map[git.OID]bool{}
	for _, oid := range mark.Remotes {
		known[oid] = true
	}
	if tips = slices.DeleteFunc(tips, func(tip git.Tip) bool { return known[tip.OID] }); err != nil || len(tips) == 0 {
		return "", err
	}
	made, err := madeSince(ctx, mark)
	if err != nil || len(made) == 0 {
		return "", err
	}
	config, err := repo.Config(ctx)
	if err != nil {
		return "", err
	}
	for _, remote := range config.Subsections("remote") {
		if !slices.ContainsFunc(config.URLs(remote), func(url git.URL) bool { return !scratch(ctx, repo, locate(url, string(repo.Top))) }) {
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

func madeSince(ctx context.Context, mark gate.Mark) (map[git.OID]bool, error) {
	log, err := mark.Repo.Reflog(ctx, maxReflog)
	made := map[git.OID]bool{}
	for i, move := range log {
		if len(mark.Reflog) > 0 && slices.Equal(log[i:min(len(log), i+len(mark.Reflog))], mark.Reflog) {
			break
		}
		if move.Made() {
			made[move.To] = true
		}
	}
	return made, err
}
