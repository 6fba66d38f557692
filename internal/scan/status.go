package scan

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
)

// unhidden is a status, with the paths that a plain one would hide and the rules that it was taken under.
type unhidden struct {
	git.Status
	hidden  map[text.Raw]bool
	flagged map[text.Raw]git.Flags
	rules   Rules
}

// unhiddenStatus runs git status so that neither index flags nor settings newer than since can hide a change.
// Only flagged paths cost a second status.
func unhiddenStatus(ctx context.Context, repo *git.Repo, since *Rules, nested bool) (unhidden, error) {
	var status git.Status
	var now, rules Rules
	var sparse bool
	var overrides git.Config
	var flagged map[text.Raw]git.Flags
	readSettings := sync.OnceValue(func() (err error) {
		now, sparse, err = readRules(ctx, repo)
		rules = now
		if since != nil && nested {
			// since is the outer repository's, so only its filters apply here.
			rules.Filters = since.Filters
		} else if since != nil {
			rules = *since
		}
		return err
	})
	err := git.Together(func() (err error) {
		if err = readSettings(); err == nil {
			flagged, err = repo.Flagged(ctx, sparse)
		}
		return err
	}, func() (err error) {
		// A first scan overrides nothing, so it need not wait for the settings.
		if since != nil {
			if err := readSettings(); err != nil {
				return err
			}
			overrides = rules.overrides(now)
		}
		status, err = repo.Status(ctx, overrides, nil)
		return err
	})
	if err == nil && len(flagged) > 0 {
		status, err = repo.Status(ctx, overrides, slices.Collect(maps.Keys(flagged)))
	}
	hidden := make(map[text.Raw]bool, len(flagged))
	for path := range flagged {
		hidden[path] = true
	}
	if err == nil && rules.Excludes != now.Excludes {
		err = addExcluded(ctx, repo, string(rules.Excludes), &status, hidden)
	}
	return unhidden{status, hidden, flagged, rules}, err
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
