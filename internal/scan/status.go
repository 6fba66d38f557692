package scan

import (
	"context"
	"maps"
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
)

// found is a status, with the paths that have index flags.
type found struct {
	git.Status
	flagged flags
	// looks has what lstat says of each of the changes, once a scan has asked.
	looks []lstatResult
}

// unhidden is a status, with the paths that a plain one would hide and the rules that it was taken under.
type unhidden struct {
	found
	hidden map[text.Raw]bool
	rules  Rules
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
		u.found, err = known.status(ctx, repo, now, sparse, how.first)
	} else {
		u.found, err = fullStatus(ctx, repo, request, sparse)
	}
	for path := range u.flagged {
		u.hidden[path] = true
	}
	if err == nil && u.rules.Excludes != now.Excludes {
		err = addExcluded(ctx, repo, string(u.rules.Excludes), &u.Status, u.hidden)
	}
	if err == nil && len(u.looks) < len(u.Changes) {
		u.looks, err = lookAtAll(repo, u.Changes)
	}
	return u, err
}

// fullStatus has git look at everything, flagged paths too.
func fullStatus(ctx context.Context, repo *git.Repo, request git.StatusRequest, sparse bool) (full found, err error) {
	err = git.Together(func() (err error) {
		full.flagged, err = repo.Flagged(ctx, sparse)
		return err
	}, func() (err error) {
		full.Status, err = repo.Status(ctx, request)
		return err
	})
	if err == nil && len(full.flagged) > 0 {
		request.Unflag = slices.Collect(maps.Keys(full.flagged))
		full.Status, err = repo.Status(ctx, request)
	}
	return full, err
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
