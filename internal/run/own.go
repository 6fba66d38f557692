package run

import (
	"context"
	"errors"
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
	"github.com/belay-run/belay/internal/text"
)

func gatesItself(t *record.Task) bool { return t.Settings[string(config.ReviewEnabled)] == "true" }

// Unapproved returns a task that had a gate of its own, did not pass it, and
// has commits on HEAD that a push would publish. It is nil if there is none.
func Unapproved(ctx context.Context, h *home.Home, checkout *git.Repo) (*record.Task, error) {
	gated, err := store.Read(ctx, h.Store, (*store.Tx).OwnGated)
	if err != nil || len(gated) == 0 || checkout == nil {
		return nil, err
	}
	head, err := checkout.Resolve(ctx, "HEAD")
	settings, configErr := checkout.Config(ctx)
	if err = errors.Join(err, configErr); err != nil || len(settings.Subsections("remote")) == 0 {
		return nil, err
	}
	for _, t := range gated {
		if t.Work.Commits == 0 {
			continue
		}
		var own []git.OID
		present, err := checkout.Existing(ctx, []git.OID{t.Work.Head})
		if len(present) > 0 {
			own, err = commitsOn(ctx, checkout, t, head)
		}
		if err != nil {
			return nil, err
		}
		if unpushed, err := checkout.Commits(ctx, git.Range{Tips: own, Not: []git.OID{t.Work.Base}, NotRemotes: true, Limit: 1}); err != nil || len(unpushed) > 0 {
			return t, err
		}
	}
	return nil, nil
}

// inheritGate gives t the gate of a task whose unapproved commits t's pushes would carry, and reports whether it did.
func (r *runner) inheritGate(ctx context.Context, t *record.Task, settings *config.Config) (bool, error) {
	if settings.Review.Enabled {
		return false, nil
	}
	from, err := Unapproved(ctx, r.Home, r.checkout)
	if from == nil || err != nil {
		return false, err
	}
	gate := maps.Clone(from.Settings)
	maps.DeleteFunc(gate, func(name, _ string) bool { return !strings.HasPrefix(name, "review.") })
	return true, r.Update(ctx, func(tx *store.Tx) error {
		_, err := tx.ChangeTask(t.ID, func(t *record.Task) error {
			own := map[string]string{}
			maps.Copy(own, t.Settings)
			maps.Copy(own, gate)
			t.Settings = own
			return nil
		})
		return errors.Join(err, tx.Note(t.ID, fmt.Sprintf("the review gate is on, since commits of task %d are on this branch, unapproved and unpushed", from.ID)))
	})
}

// awaitOtherGates pauses rather than start an agent whose pushes nothing
// holds, on a branch with a commit that another project's gate has rejected.
func (r *runner) awaitOtherGates(ctx context.Context, t *record.Task, settings *config.Config) (*task.Pause, error) {
	if settings.Review.Enabled || r.Executor != task.Host || r.checkout == nil || len(r.gitConfig.Subsections("remote")) == 0 {
		return nil, nil
	}
	rejected, err := r.approvals.Rejections()
	maps.DeleteFunc(rejected, func(_ git.OID, rejection approval.Rejection) bool { return !rejection.Foreign })
	if err != nil || len(rejected) == 0 {
		return nil, err
	}
	head, err := r.checkout.Resolve(ctx, "HEAD")
	if err != nil {
		return nil, err
	}
	unpushed, err := r.checkout.Commits(ctx, git.Range{Tips: []git.OID{head}, NotRemotes: true})
	if err != nil {
		return nil, err
	}
	for _, commit := range unpushed {
		if rejection, ok := rejected[commit.OID]; ok {
			return &task.Pause{
				Reason: "another project has rejected a commit", TaskID: t.ID,
				Detail: fmt.Sprintf("the review of %s rejected %s, and a push by this project's agent would publish that", rejection.Whose(), commit.OID.Short()),
				Ways: []task.Way{
					{To: "see why", Command: fmt.Sprintf("belay -C %s task show %d", text.ShellWord(rejection.Project.Dir), rejection.Task)},
					{To: "hold this project's pushes too", Command: "belay review gate --enable"},
					{To: "or publish it on your own word", Command: "git push"}, runAgain,
				},
			}, nil
		}
	}
	return nil, nil
}

// confined pauses rather than let a task that was given a sandbox, or last ran in one, run on the host unasked.
func (r *runner) confined(t *record.Task) *task.Pause {
	kind := t.Settings[string(config.ExecutorKind)]
	if t.Place.Executor != task.Host {
		kind = t.Place.Executor.String()
	}
	// A run that goes on in an earlier one's mode was not itself told to use the host.
	asked := r.ExecutorGiven && r.GoesOn == 0
	if kind == "" || r.Executor != task.Host || asked || t.Work.Open {
		return nil
	}
	return &task.Pause{
		Reason: "a task needs its sandbox", TaskID: t.ID, Detail: fmt.Sprintf("task %d was started with --executor %s, and this run is on the host", t.ID, kind),
		Ways: []task.Way{{To: "go on as it began", Command: "belay run --executor " + kind}, {To: "or on the host", Command: "belay run --executor host"}},
	}
}
