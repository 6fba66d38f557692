package home

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// Saved lists the snapshots in namespaces. One that is not of this project's tasks has no task id.
func (h *Home) Saved(ctx context.Context, namespaces ...git.Ref) ([]salvage.Saved, error) {
	repos, err := h.Repos(ctx)
	saved := []salvage.Saved{}
	for _, repo := range repos {
		list, listErr := salvage.List(ctx, repo, namespaces...)
		saved = append(saved, list...)
		err = errors.Join(err, listErr)
	}
	// The project and its features share their refs, and each counts its tasks from 1.
	own := regexp.MustCompile(`^` + string(salvage.Recovered) + `\d+/` + regexp.QuoteMeta(strings.TrimPrefix(h.Dir.Feature()+"-task-", "-")) +
		fmt.Sprintf(`\d+(-%s|-%s|-%s|-%s)?/`, task.Architect, task.Coder, task.Reviewer, task.Gatekeeper))
	return saved, errors.Join(err, h.Store.View(ctx, func(tx *store.Tx) error {
		for i, s := range saved {
			attempt, err := tx.AttemptOf(s.Ref)
			if err != nil {
				return err
			}
			if attempt == nil && !own.MatchString(string(s.Ref)) {
				saved[i].TaskID = nil
			}
		}
		return nil
	}))
}
