package watch

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/feedback"
	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/proposal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// issueBranch is the same in every clone, so that the forge shows which issues have been taken.
func issueBranch(number forge.Number) string { return fmt.Sprintf("belay/issue-%d", number) }

// takeIssues makes a task of each labelled issue that has had none, and gives up those whose issues have been withdrawn.
func (r *round) takeIssues(ctx context.Context) error {
	if r.Home.Dir.Feature() != "" {
		return nil
	}
	listed, err := r.forge.Labelled(ctx, r.opts.Label)
	if err != nil {
		return err
	}
	slices.SortFunc(listed, func(a, b forge.Listed) int { return cmp.Compare(a.Number, b.Number) })
	for _, one := range listed {
		if !r.goesOn(ctx, r.takeIssue(ctx, one)) {
			return nil
		}
	}
	return r.eachLive(ctx, func(p *record.Proposed, tasks []*record.Task) error {
		t := tasks[0]
		wanted := slices.ContainsFunc(listed, func(one forge.Listed) bool { return int64(one.Number) == p.Issue })
		if wanted || p.Label != r.opts.Label || p.PullRequest != nil || t.Status == task.InProgress || t.Status.Finished() {
			return nil
		}
		if err := r.note(ctx, "issue %d is closed or has lost its label, so task %d is given up", p.Issue, t.ID); err != nil {
			return err
		}
		_, err := r.Tasks.Skip(ctx, t.ID)
		return err
	})
}

func (r *round) takeIssue(ctx context.Context, listed forge.Listed) error {
	branch := issueBranch(listed.Number)
	if known, err := store.Read(ctx, r.Home.Store, func(tx *store.Tx) (*record.Proposed, error) { return tx.Proposed(branch) }); known != nil || err != nil {
		return err
	}
	issue, err := r.forge.Issue(ctx, listed.Number, r.opts.Label)
	if err != nil {
		return err
	}
	why, err := r.objection(ctx, issue)
	if err != nil {
		return err
	}
	pull, err := r.forge.PullFor(ctx, branch)
	if err != nil {
		return err
	} else if why != "" && pull == nil {
		return r.passOver(ctx, issue, why)
	} else if why != "" {
		issue.Title, issue.Body = "", "Its text is left out, since it may have changed. Go by the branch's commits."
	}
	t := &record.Task{Title: text.Line(feedback.Visible(issue.Title), 200), Priority: record.DefaultPriority, Own: record.Own{ProposedOn: branch}}
	t.Title = cmp.Or(t.Title, fmt.Sprintf("Issue %d", issue.Number))
	if t.Description, err = feedback.Description(issue); err != nil {
		return err
	}
	p := record.Proposed{Branch: branch, Title: t.Title, Issue: int64(issue.Number), Label: r.opts.Label}
	if pull != nil {
		return r.adopt(ctx, t, p, *pull)
	}
	if p.Base, err = r.forge.DefaultBranch(ctx); err != nil {
		return err
	}
	err = r.Home.Update(ctx, put(p), func(tx *store.Tx) error { return tx.AddTask(t) })
	crash.At(crash.IssueTaken)
	return err
}

func put(p record.Proposed) func(*store.Tx) error {
	return func(tx *store.Tx) error {
		return tx.ChangeProposed(p.Branch, func(stored *record.Proposed) { *stored = p })
	}
}

// objection says why an issue's words do not count, or is "".
func (r *round) objection(ctx context.Context, issue forge.Issue) (string, error) {
	if may, err := r.mayWrite(ctx, issue.LabelledBy); err != nil || !may {
		return fmt.Sprintf("its label is from %s, who may not write", cmp.Or(issue.LabelledBy, "somebody unknown")), err
	}
	for _, editor := range issue.Editors {
		if may, err := r.counts(ctx, editor); err != nil || !may {
			return fmt.Sprintf("%s, who may not write, may have edited it since it was labelled", cmp.Or(editor, "somebody unknown")), err
		}
	}
	return "", nil
}

// passOver says once why an issue gets no task.
func (r *round) passOver(ctx context.Context, issue forge.Issue, why string) error {
	key := fmt.Sprintf("watch.passed_over.%d", issue.Number)
	stored, err := store.Read(ctx, r.Home.Store, (*store.Tx).Settings)
	if err != nil || stored[key] == why {
		return err
	}
	if err := r.note(ctx, "passed over %s: %s; read it, and give it the label again", issue.URL, why); err != nil {
		return err
	}
	return r.Home.Update(ctx, func(tx *store.Tx) error { return tx.SetSetting(key, why) })
}

// adopt takes up the pull request that another clone has made for an issue. Its task counts as done there.
func (r *round) adopt(ctx context.Context, t *record.Task, p record.Proposed, pull forge.Pull) error {
	self, err := r.self()
	if err != nil {
		return err
	} else if pull.State == forge.StateOpen && pull.Author != self {
		return r.passOver(ctx, forge.Issue{Number: forge.Number(p.Issue), URL: pull.URL}, "that pull request for the issue is "+string(pull.Author)+"'s")
	}
	p.Base, p.PullRequest = pull.Base, &record.PullRequest{Number: int64(pull.Number), URL: pull.URL, State: record.PullState(pull.State)}
	if pull.State != forge.StateOpen {
		return r.Home.Update(ctx, put(p))
	}
	checks, err := r.forge.Checks(ctx, pull.Head)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(checks, func(c forge.Check) bool { return c.Name == proposal.ReviewStatus && c.State == forge.Passed }) {
		p.Head, p.Verdict = pull.Head, task.Approve
	}
	return r.Home.Update(ctx, func(tx *store.Tx) error {
		if err := tx.AddTask(t); err != nil {
			return err
		}
		done, err := tx.ChangeTask(t.ID, func(t *record.Task) { t.Note("another clone has done it, in " + pull.URL) }, task.Accept{})
		if err != nil {
			return err
		}
		p.Sent = map[task.ID]int{t.ID: len(done.Results)}
		return put(p)(tx)
	})
}
