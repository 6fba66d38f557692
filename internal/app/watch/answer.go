package watch

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/proposal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// mark ends each of belay's comments, hidden, and names the comment that it is about. It keeps belay from posting twice, and from answering itself.
type mark string

// An answer says what was done, and a delay that a person is needed first.
const answerMark, delayMark mark = "answers", "delays"

func (m mark) on(id forge.CommentID) string { return fmt.Sprintf("<!-- belay %s %s -->", m, id) }

var markPattern = text.Pattern(`<!-- belay (?:answers|delays) [\w-]+ -->$`)

// posted are belay's own comments in a discussion. The token's account may be a person's, who comments too.
type posted struct {
	ids   map[forge.CommentID]bool
	marks map[string]bool
}

func (p posted) has(m mark, id forge.CommentID) bool { return p.marks[m.on(id)] }

func (r *round) ownComments(d forge.Discussion) (posted, error) {
	own := posted{map[forge.CommentID]bool{}, map[string]bool{}}
	for _, c := range d.Comments {
		found := markPattern().FindString(strings.TrimSpace(c.Body))
		if found == "" {
			continue
		}
		// Another belay's answer is no request either, but only this one's count as given.
		own.ids[c.ID] = true
		self, err := r.self()
		if err != nil {
			return own, err
		}
		own.marks[found] = own.marks[found] || c.Author == self
	}
	return own, nil
}

// answer tells the author of each comment what has become of it, once that is known.
func (r *round) answer(ctx context.Context) error {
	return r.eachLive(ctx, func(p *record.Proposed, tasks []*record.Task) error {
		discussion := sync.OnceValues(func() (forge.Discussion, error) { return r.forge.Discussion(ctx, forge.Number(p.PullRequest.Number)) })
		for _, owed := range slices.Clone(p.Feedback.Owed) {
			i := slices.IndexFunc(tasks, func(t *record.Task) bool { return t.ID == owed.Task })
			kind, body := answerMark, givenUp
			if i >= 0 {
				kind, body = answerTo(p, tasks[i], owed)
			}
			if kind == "" {
				continue
			}
			if err := r.post(ctx, p, discussion, owed, kind, body); err != nil {
				return err
			}
		}
		return nil
	})
}

const givenUp = "A person has given this follow-up up, and nothing has changed."

// answerTo returns what to say of a comment that t was told of. Its mark is "" if there is nothing to say yet.
func answerTo(p *record.Proposed, t *record.Task, owed record.Owed) (mark, string) {
	switch {
	case needsPerson(t) && !owed.Delayed:
		body := fmt.Sprintf("This waits for a person: belay's task %d is %s. Nothing has been pushed for it.", t.ID, t.Outcome())
		if t.Question != "" {
			body += fmt.Sprintf(" Where belay runs, `belay task tell %d` answers its question:\n\n%s", t.ID, proposal.Quote(t.Question, ""))
		}
		return delayMark, body
	case !t.Status.Finished() && t.Status != task.Undone || p.Lacks(t):
		return "", ""
	case len(t.Results) <= owed.Results:
		return answerMark, givenUp
	}
	body, said := "Nothing has changed for this.", ""
	for _, result := range t.Results[owed.Results:] {
		if result.Commits > 0 {
			body = fmt.Sprintf("Followed up in %s.", result.Head)
		}
		said = strings.TrimSpace(said + "\n\n" + result.Summary)
	}
	if said != "" {
		body += " The agent says:\n\n" + proposal.Quote(said, "")
	}
	return answerMark, body
}

// post keeps this order: look whether the forge has the comment already, post it, record that.
func (r *round) post(ctx context.Context, p *record.Proposed, read func() (forge.Discussion, error), owed record.Owed, kind mark, body string) error {
	discussion, err := read()
	if err != nil {
		return err
	}
	own, err := r.ownComments(discussion)
	if err != nil {
		return err
	}
	id := forge.CommentID(owed.Comment)
	// A comment that has been deleted needs no answer.
	if i := slices.IndexFunc(discussion.Comments, func(c forge.Comment) bool { return c.ID == id }); i >= 0 && !own.has(kind, id) {
		to := discussion.Comments[i]
		if to.Thread == "" && to.URL != "" {
			body = fmt.Sprintf("On [this comment](%s): %s", to.URL, body)
		}
		if err := r.forge.Reply(ctx, forge.Number(p.PullRequest.Number), to, strings.TrimSpace(body)+"\n\n"+kind.on(id)); err != nil {
			return err
		}
		crash.At(crash.CommentAnswered)
		if err := r.note(ctx, "answered %s in %s", to.Author, p.PullRequest.URL); err != nil {
			return err
		}
	}
	return r.change(ctx, p, func(p *record.Proposed) {
		p.Feedback.Owed = slices.DeleteFunc(p.Feedback.Owed, func(o record.Owed) bool { return o.Comment == owed.Comment })
		if kind == delayMark {
			owed.Delayed = true
			p.Feedback.Owed = append(p.Feedback.Owed, owed)
		}
	})
}
