package scan

import (
	"context"
	"maps"
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
)

// unhidden is a status, with the paths that a plain one would hide and the rules that it was taken under.
type unhidden struct {
	git.Status
	hidden  map[text.Raw]bool
	flagged flags
	rules   Rules
}

type flags = map[text.Raw]git.Flags

// unhiddenStatus runs git status so that neither index flags nor settings newer than how.since can hide a change.
// Only flagged paths cost a second status.
func unhiddenStatus(ctx context.Context, repo *git.Repo, how reading) (unhidden, error) {
	now, sparse, err := readRules(ctx, repo)
	if err != nil {
		return unhidden{}, err
	}
	u := unhidden{rules: now, hidden: map[text.Raw]bool{}}
	if since := how.since; since != nil && how.depth > 0 {
		// since is the outer repository's, so only its filters apply here.
		u.rules.Filters = since.Filters
	} else if since != nil {
		u.rules = *since
	}
	request := git.StatusRequest{Config: u.rules.overrides(now)}
	if known := memoryOf(ctx, repo); known != nil && len(request.Config) == 0 {
		u.Status, u.flagged, err = known.status(ctx, repo, now, sparse, how.first)
	} else {
		u.Status, u.flagged, err = fullStatus(ctx, repo, request, sparse)
	}
	for path := range u.flagged {
		u.hidden[path] = true
	}
	if err == nil && u.rules.Excludes != now.Excludes {
		err = addExcluded(ctx, repo, string(u.rules.Excludes), &u.Status, u.hidden)
	}
	return u, err
}

// fullStatus has git look at everything, flagged paths too.
func fullStatus(ctx context.Context, repo *git.Repo, request git.StatusRequest, sparse bool) (status git.Status, flagged flags, err error) {
	err = git.Together(func() (err error) {
		flagged, err = repo.Flagged(ctx, sparse)
		return err
	}, func() (err error) {
		status, err = repo.Status(ctx, request)
		return err
	})
	if err == nil && len(flagged) > 0 {
		request.Unflag = slices.Collect(maps.Keys(flagged))
		status, err = repo.Status(ctx, request)
	}
	return status, flagged, err
}

// addExcluded adds the untracked files that only newer patterns ignore.
func addExcluded(ctx context.Context, repo *git.Repo, patterns string, status *git.Status, hidden map[text.Raw]bool) error {
	untracked, err := repo.Untracked(ctx, patterns)
	listed := make(map[text.Raw]bool, len(status.Changes))
	for _, change := range status.Changes {
		listed[change.Path] = true
	}
	for _, path := range untracked {
		if !listed[path] {
			hidden[path] = true
			status.Changes = append(status.Changes, git.Change{Path: path, Code: "??"})
		}
	}
	return err
}
