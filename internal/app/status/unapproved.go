package status

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// maxUnpushed bounds the search for rejected commits on a branch without a remote.
const maxUnpushed = 10_000

// unapprovedOnBranch warns of the commits that the user's next push would
// publish, and that a review rejected or an unfinished task has yet to get past one.
func (h Handler) unapprovedOnBranch(ctx context.Context, repo *git.Repo, s *Status) (warnings []string, err error) {
	waiting := slices.DeleteFunc(slices.Clone(s.Attention), func(t *record.Task) bool {
		return s.State == app.Running || !t.Work.Open || t.Gate == nil && t.Reason != task.Guarded || t.Approved() || t.Place.Isolation.Merges()
	})
	ledger, err := h.Home.Approvals(ctx, repo)
	if err != nil {
		return nil, err
	}
	rejected, err := ledger.Rejections()
	if err != nil || repo == nil || len(rejected)+len(waiting) == 0 {
		return nil, err
	}
	head, err := repo.Resolve(ctx, "HEAD")
	if err != nil {
		return nil, err
	}
	unpushed := git.Range{Tips: []git.OID{head}, NotRemotes: true, Limit: maxUnpushed}
	commits, err := repo.Commits(ctx, unpushed)
	if err != nil {
		return nil, err
	}
	// The commits of one review share a warning.
	type review struct {
		whose, advice string
		// stands says that the task still needs a person, who learns of the rejection there.
		stands bool
	}
	byReview, warned := map[review][]string{}, map[task.ID]bool{}
	for _, commit := range commits {
		rejection, ok := rejected[commit.OID]
		if !ok {
			continue
		}
		r := review{whose: rejection.Whose()}
		if rejection.Foreign {
			r.advice = fmt.Sprintf("; see why: belay -C %s task show %d", text.ShellWord(rejection.Project.Dir), rejection.Task)
		} else if !rejection.Orphaned {
			r.advice = fmt.Sprintf("; see why: belay task show %d", rejection.Task)
			warned[rejection.Task] = true
			r.stands = slices.ContainsFunc(s.Attention, func(t *record.Task) bool { return t.ID == rejection.Task && t.Status.NeedsPerson() })
		}
		byReview[r] = append(byReview[r], commit.OID.Short())
	}
	for r, names := range byReview {
		warnings = append(warnings, fmt.Sprintf("this branch has %s that the review of %s rejected (%s), and a push of your own would publish that%s",
			text.Count(len(names), "commit"), r.whose, text.Paths(names, len(names)), r.advice))
		if !r.stands {
			s.cautions = append(s.cautions, warnings[len(warnings)-1])
		}
	}
	slices.Sort(warnings)
	slices.Sort(s.cautions)
	for _, t := range waiting {
		unpushed.Not = []git.OID{t.Work.Base}
		if commits, err = repo.Commits(ctx, unpushed); err != nil {
			return nil, err
		}
		if len(commits) > 0 && !warned[t.ID] {
			standing := "no review has approved"
			if t.Gate == nil || t.Gate.Unreviewed {
				standing = "the guards have not passed"
			}
			warnings = append(warnings, fmt.Sprintf("this branch has %s since task %d began that %s, "+
				"and a push of your own would publish that", text.Count(len(commits), "commit"), t.ID, standing))
		}
	}
	return warnings, nil
}
