package watch

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/diffs"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/feedback"
	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// One follow-up gets at most this many failed checks, and comments of this size together. The rest is for the next.
const maxFailures, maxComments = 10, 400 << 10

func commentKey(id forge.CommentID) string { return "comment " + string(id) }

func askedKey(head git.OID) string { return "asked " + head.Short() }

func checkKey(head git.OID, check forge.Check) string {
	return fmt.Sprintf("check %s %s %s", head.Short(), check.ID, check.Name)
}

// mergeKey leaves the other side's commit out, so that a busy base does not repeat a conflict that the agent has given up on.
func mergeKey(head git.OID, with record.Side) string {
	return "merge " + head.Short() + " " + with.Name
}

// news gathers what a pull request's task has not been told.
func (r *round) news(ctx context.Context, l *look) (feedback.Round, error) {
	news, err := r.troubles(ctx, l, l.Feedback.Passed)
	if err == nil {
		news.Comments, err = r.requests(ctx, *l)
	}
	return news, err
}

// unmended gathers the failed checks and the conflict that a head has, unless a person has been asked about that head.
func (r *round) unmended(ctx context.Context, l *look) (feedback.Round, error) {
	if slices.Contains(l.Feedback.Passed, askedKey(l.pull.Head)) {
		return feedback.Round{}, nil
	}
	return r.troubles(ctx, l, nil)
}

// troubles gathers the failed checks and the conflict with the base, but for those whose keys are known.
func (r *round) troubles(ctx context.Context, l *look, known []string) (news feedback.Round, err error) {
	isNew := func(key string) bool { return !slices.Contains(known, key) }
	for _, check := range l.checks {
		if check.State != forge.Failed || !isNew(checkKey(l.pull.Head, check)) || len(news.Failures) == maxFailures {
			continue
		}
		log, err := r.forge.Log(ctx, check)
		if forge.IsDown(err) {
			return news, err
		} else if err != nil {
			log = "belay could not read it: " + err.Error()
		}
		news.Failures = append(news.Failures, feedback.Failure{Check: check, Log: log})
	}
	base, err := r.baseOf(ctx, l.Base)
	if err != nil || !isNew(mergeKey(l.pull.Head, base)) {
		return news, err
	}
	if news.Conflicts, err = r.conflicts(ctx, l, base); news.Conflicts != nil {
		news.Merge = base
	}
	return news, err
}

// requests lists the comments that count, and that have been neither passed on nor answered.
func (r *round) requests(ctx context.Context, l look) (comments []forge.Comment, err error) {
	own, err := r.ownComments(l.discussion)
	if err != nil {
		return nil, err
	}
	size := 0
	for _, c := range l.discussion.Comments {
		known := own.ids[c.ID] || own.has(answerMark, c.ID) || slices.Contains(l.Feedback.Passed, commentKey(c.ID))
		if known || c.Resolved || c.Approves || strings.TrimSpace(feedback.Rendered(c.Body)) == "" {
			continue
		}
		author, authorErr := r.counts(ctx, c.Author)
		editor, editorErr := r.counts(ctx, cmp.Or(c.Editor, c.Author))
		if err := cmp.Or(authorErr, editorErr); err != nil {
			return nil, err
		}
		if author && editor && size < maxComments {
			size += len(c.Body)
			comments = append(comments, c)
		}
	}
	return comments, nil
}

// baseOf fetches a branch that pull requests are for, once in a round.
func (r *round) baseOf(ctx context.Context, branch string) (_ record.Side, err error) {
	if _, known := r.bases[branch]; !known {
		tip, err := r.forge.Base.Tip(ctx, branch)
		if err != nil {
			return tip, err
		}
		r.bases[branch] = tip
	}
	return r.bases[branch], nil
}

// conflicts lists the paths in which a pull request's head conflicts with base. git works that out here, without the forge.
func (r *round) conflicts(ctx context.Context, l *look, base record.Side) ([]text.Raw, error) {
	if base.Commit == "" || base.Commit == l.Seen.CleanWith {
		return nil, nil
	}
	head := l.Seen.Head
	if here, err := r.repo.Resolve(ctx, string(head)); err != nil {
		return nil, err
	} else if here == "" {
		// If it has moved on meanwhile, the next round sees that.
		if tip, err := r.forge.Head.Tip(ctx, l.Branch); err != nil || tip.Commit != head {
			return nil, err
		}
	}
	tree, conflicts, err := r.repo.MergeTree(ctx, base.Commit, head)
	if tree != "" {
		l.Seen.CleanWith = base.Commit
	}
	return conflicts, err
}

// roundsSpent is the question for a person once a pull request has had all its follow-ups, and otherwise "".
func (r *round) roundsSpent(l look, news feedback.Round) string {
	if l.Feedback.Rounds < r.settings.Watch.MaxRounds {
		return ""
	}
	return fmt.Sprintf("%s has had %s, and now has %s. Should the agent go on?", l.PullRequest.URL, text.Count(l.Feedback.Rounds, "follow-up"), news)
}

// pass tells a task the news, in one transaction with the account of that. With a question, the task waits for a person first.
func (r *round) pass(ctx context.Context, l look, news feedback.Round, question string) error {
	message, err := news.Message()
	if err != nil {
		return err
	}
	t, err := r.addressee(ctx, l.tasks, news.Comments)
	if err != nil {
		return err
	}
	err = r.Home.Update(ctx, func(tx *store.Tx) error {
		return tx.ChangeProposed(l.Branch, func(p *record.Proposed) {
			p.Base, p.Seen, p.MergeWith = l.Base, l.Seen, news.Merge
			// The pull request is read in full again once the task is through.
			p.Seen.Version = ""
			p.Feedback.Passed = l.Feedback.Passed
			account(&p.Feedback, l.Seen.Head, news, t)
			if question != "" {
				p.Feedback.Rounds = 0
			}
		})
	}, func(tx *store.Tx) error {
		return r.tell(tx, t.ID, message, journal.Detail{Message: "told of " + news.String() + " in " + l.PullRequest.URL})
	}, func(tx *store.Tx) error {
		if question == "" {
			return nil
		}
		return askPerson(tx, t.ID, question)
	})
	crash.At(crash.FeedbackPassed)
	return err
}

func account(f *record.Feedback, head git.OID, news feedback.Round, t *record.Task) {
	f.Rounds++
	for _, c := range news.Comments {
		f.Passed = append(f.Passed, commentKey(c.ID))
		f.Owed = append(f.Owed, record.Owed{Comment: string(c.ID), Task: t.ID, Results: len(t.Results)})
	}
	for _, failure := range news.Failures {
		f.Passed = append(f.Passed, checkKey(head, failure.Check))
	}
	if news.Merge.Commit != "" {
		f.Passed = append(f.Passed, mergeKey(head, news.Merge))
	}
}

func (r *round) tell(tx *store.Tx, id task.ID, message string, detail journal.Detail) error {
	t, err := tx.Task(id)
	if err != nil {
		return err
	}
	if err := t.AddMessage(r.settings.Masker().Mask(message), r.Actor); err != nil {
		return err
	}
	if _, err := tx.ChangeTask(id, func(stored *record.Task) { stored.Messages = t.Messages }, task.Tell{}); err != nil {
		return err
	}
	return tx.Record(journal.TaskTold, id, detail)
}

func askPerson(tx *store.Tx, id task.ID, question string) error {
	if _, err := tx.ChangeTask(id, func(t *record.Task) { t.Result = question }, task.Wait{}); err != nil {
		return err
	}
	return tx.Record(journal.TaskWaiting, id, journal.Detail{Message: "waits for a person: " + question, Question: question})
}

// addressee is the latest done task that has changed a file which a comment is on, or else the latest done task.
func (r *round) addressee(ctx context.Context, tasks []*record.Task, comments []forge.Comment) (*record.Task, error) {
	done := slices.DeleteFunc(slices.Clone(tasks), func(t *record.Task) bool { return t.Status != task.Done || t.Wraps != nil })
	if len(done) == 0 {
		return nil, fault.Refused.Errorf("the pull request of task %d has news, and no agent to tell; deal with that yourself", tasks[0].ID)
	} else if len(done) == 1 {
		return done[0], nil
	}
	view, err := salvage.View(ctx, r.repo)
	if err != nil {
		return nil, err
	}
	for _, t := range slices.Backward(done) {
		files, err := diffs.Count(func(w io.Writer) error { return diffs.Write(ctx, w, view, t.Changes()...) })
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			if slices.ContainsFunc(comments, func(c forge.Comment) bool { return c.Path == file.Path }) {
				return t, nil
			}
		}
	}
	return done[len(done)-1], nil
}
