package obstacle

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

func gatesItself(t *record.Task) bool { return t.Settings[string(config.ReviewEnabled)] == "true" }

// Unapproved returns a task that had a gate of its own, did not pass it, and has commits on HEAD that a push would publish.
// It returns nil if there is none.
func Unapproved(ctx context.Context, h *home.Home, checkout *git.Repo) (*record.Task, error) {
	gated, err := store.Read(ctx, h.Store, (*store.Tx).OwnGated)
	if err != nil || len(gated) == 0 || checkout == nil {
		return nil, err
	}
	if gitConfig, err := checkout.Config(ctx); err != nil || len(gitConfig.Subsections("remote")) == 0 {
		return nil, err
	}
	head, err := checkout.Resolve(ctx, "HEAD")
	if err != nil {
		return nil, err
	}
	for _, t := range gated {
		if unpushed, err := hasUnpushed(ctx, checkout, t, head); err != nil || unpushed {
			return t, err
		}
	}
	return nil, nil
}

// hasUnpushed reports whether head contains a commit of t that no remote has.
func hasUnpushed(ctx context.Context, repo *git.Repo, t *record.Task, head git.OID) (bool, error) {
	if t.Work.Commits == 0 {
		return false, nil
	}
	if present, err := repo.Existing(ctx, []git.OID{t.Work.Head}); err != nil || len(present) == 0 {
		return false, err
	}
	own, err := commitsOn(ctx, repo, t, head)
	if err != nil {
		return false, err
	}
	unpushed, err := repo.Commits(ctx, git.Range{Tips: own, Not: []git.OID{t.Work.Base}, NotRemotes: true, Limit: 1})
	return len(unpushed) > 0, err
}

// InheritGate gives a task the gate of another whose unapproved commits its pushes would carry. It reports whether it did.
func (c Checkout) InheritGate(ctx context.Context, id task.ID) (bool, error) {
	from, err := Unapproved(ctx, c.Run.Home, c.Run.Checkout)
	if from == nil || err != nil {
		return false, err
	}
	return true, c.Run.Home.Update(ctx, func(tx *store.Tx) error {
		_, err := tx.ChangeTask(id, func(t *record.Task) {
			for name, value := range from.Settings {
				if strings.HasPrefix(name, "review.") {
					t.Set(name, value)
				}
			}
		})
		if err != nil {
			return err
		}
		return tx.Note(id, fmt.Sprintf("the review gate is on, since commits of task %d are on this branch, unapproved and unpushed", from.ID))
	})
}

// AwaitOtherGates is for an agent whose pushes nothing holds. It pauses if the branch has a commit that another project's gate has rejected.
func (c Checkout) AwaitOtherGates(ctx context.Context, id task.ID) error {
	checkout := c.Run.Checkout
	if checkout == nil || len(c.Run.GitConfig.Subsections("remote")) == 0 {
		return nil
	}
	rejected, err := c.Run.Approvals.Rejections()
	maps.DeleteFunc(rejected, func(_ git.OID, rejection approval.Rejection) bool { return !rejection.Foreign })
	if err != nil || len(rejected) == 0 {
		return err
	}
	head, err := checkout.Resolve(ctx, "HEAD")
	if err != nil {
		return err
	}
	unpushed, err := checkout.Commits(ctx, git.Range{Tips: []git.OID{head}, NotRemotes: true})
	for _, commit := range unpushed {
		if r, ok := rejected[commit.OID]; ok {
			const publishes = "the review of %s rejected %s, and a push by this project's agent would publish that"
			return task.RejectedElsewhere.Pausef(id, publishes, r.Whose(), commit.OID.Short()).ThenRun(
				task.ShowTaskIn.For(r.Task, r.Project.Dir).To("see why"),
				task.EnableGate.With().To("hold this project's pushes too"),
				task.Git.With("push").To("or publish it on your own word"))
		}
	}
	return err
}
