package github

import (
	"fmt"
	"slices"
	"time"
)

// Verdict is the state of a review.
type Verdict string

// The verdicts. A pending review is a draft, which only its author sees.
const (
	Approved         Verdict = "APPROVED"
	ChangesRequested Verdict = "CHANGES_REQUESTED"
	Commented        Verdict = "COMMENTED"
	Pending          Verdict = "PENDING"
	dismissed        Verdict = "DISMISSED"
)

// Comment is one in the conversation, a review, or one on a line.
type Comment struct {
	ID           int64
	Author, Body string
	// Verdict is set for a review, and Path and Line for a comment on a line.
	Verdict Verdict
	Path    string
	Line    int

	created time.Time
	// edited is the last change, if there was one.
	edited *edit
	// review has a comment on a line, and first starts its thread. The first has resolved.
	review, first *Comment
	resolved      bool
}

// Comment adds to the conversation of an issue or a pull request.
func (s *Server) Comment(by string, number int, body string) {
	defer s.lock()()
	s.addComment(s.mustFind(number), Comment{Author: by, Body: body})
}

// Review submits one. Each of lines, which need only Path, Line and Body, starts a thread.
func (s *Server) Review(by string, number int, verdict Verdict, body string, lines ...Comment) {
	defer s.lock()()
	i := s.mustFind(number)
	review := s.addComment(i, Comment{Author: by, Body: body, Verdict: verdict})
	for _, line := range lines {
		added := s.addComment(i, Comment{Author: by, Body: line.Body, Path: line.Path, Line: line.Line, review: review})
		added.first = added
	}
}

// Dismiss dismisses the verdicts of a reviewer.
func (s *Server) Dismiss(by string, number int, reviewer string) {
	defer s.lock()()
	i := s.mustFind(number)
	for _, each := range i.comments {
		if each.Author == reviewer && (each.Verdict == Approved || each.Verdict == ChangesRequested) {
			each.Verdict = dismissed
			s.addEvent(i, by, fields{"event": "review_dismissed"})
		}
	}
}

// EditComment changes the comment that has the body old.
func (s *Server) EditComment(by string, number int, old, body string) {
	defer s.lock()()
	comment := s.mustFindComment(number, old)
	comment.Body = body
	comment.edited = &edit{by, now()}
	s.mustFind(number).updated = now()
}

// Resolve closes the thread of the comment on a line that has a body.
func (s *Server) Resolve(number int, body string) {
	defer s.lock()()
	s.mustFindComment(number, body).first.resolved = true
}

// Comments returns all that has been said on an issue or a pull request, oldest first.
func (s *Server) Comments(number int) []Comment {
	defer s.lock()()
	var comments []Comment
	for _, each := range s.mustFind(number).comments {
		comments = append(comments, *each)
	}
	return comments
}

func (s *Server) addComment(i *issue, comment Comment) *Comment {
	comment.ID = s.newID()
	comment.created = now()
	i.updated = comment.created
	i.comments = append(i.comments, &comment)
	return &comment
}

func (s *Server) mustFindComment(number int, body string) *Comment {
	found := s.mustFind(number).commentsWhere(func(each *Comment) bool { return each.Body == body })
	if len(found) != 1 {
		s.t.Fatalf("fake GitHub: %d comments say %q", len(found), body)
	}
	return found[0]
}

func (i *issue) commentsWhere(keep func(*Comment) bool) []*Comment {
	return slices.DeleteFunc(slices.Clone(i.comments), func(each *Comment) bool { return !keep(each) })
}

func (i *issue) conversation() []*Comment {
	return i.commentsWhere(func(each *Comment) bool { return each.Verdict == "" && each.Path == "" })
}

func (c *Comment) nodeID() string { return fmt.Sprint("node", c.ID) }

// isHiddenFrom reports whether a comment is part of another account's draft.
func (c *Comment) isHiddenFrom(account string) bool {
	isDraft := c.Verdict == Pending || c.review != nil && c.review.Verdict == Pending
	return isDraft && c.Author != account
}
