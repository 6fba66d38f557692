package github

import (
	"fmt"
	"net/http"
)

func (s *Server) commentJSON(i *issue, c *Comment) fields {
	object := fields{"id": c.ID, "node_id": c.nodeID(), "user": userJSON(c.Author), "body": c.Body, "html_url": fmt.Sprintf("%s#%d", s.pageURL(i), c.ID)}
	if c.Verdict != "" {
		object["state"] = c.Verdict
		if c.Verdict != Pending {
			object["submitted_at"] = c.created
		}
		return object
	}
	object["created_at"] = c.created
	object["updated_at"] = c.created
	if c.edited != nil {
		object["updated_at"] = c.edited.at
	}
	if c.Path != "" {
		object["path"] = c.Path
		object["line"] = c.Line
		object["original_line"] = c.Line
		object["pull_request_review_id"] = c.review.ID
	}
	if c.Path != "" && c.first != c {
		object["in_reply_to_id"] = c.first.ID
	}
	return object
}

func (s *Server) commentPage(c *call, comments []*Comment) (int, any) {
	var listed []fields
	for _, each := range comments {
		if !each.isHiddenFrom(c.account) {
			listed = append(listed, s.commentJSON(c.issue, each))
		}
	}
	return http.StatusOK, c.page(listed)
}

func (s *Server) listComments(c *call) (int, any) { return s.commentPage(c, c.issue.conversation()) }

func (s *Server) listReviews(c *call) (int, any) {
	return s.commentPage(c, c.issue.commentsWhere(func(each *Comment) bool { return each.Verdict != "" }))
}

func (s *Server) listLineComments(c *call) (int, any) {
	return s.commentPage(c, c.issue.commentsWhere(func(each *Comment) bool { return each.Path != "" }))
}

func (s *Server) createComment(c *call) (int, any) {
	if c.given.Body == "" || len([]rune(c.given.Body)) > 65536 {
		return invalid("Body is blank or too long (maximum is 65536 characters)")
	}
	return http.StatusCreated, s.commentJSON(c.issue, s.addComment(c.issue, Comment{Author: c.account, Body: c.given.Body}))
}

// createReply takes only the first comment of a thread. The reply is in a review of its own, which has no text.
func (s *Server) createReply(c *call) (int, any) {
	found := c.issue.commentsWhere(func(each *Comment) bool {
		return each.first == each && fmt.Sprint(each.ID) == c.PathValue("comment_id")
	})
	if len(found) == 0 {
		return fail(http.StatusNotFound, "Parent comment not found")
	}
	first := found[0]
	review := s.addComment(c.issue, Comment{Author: c.account, Verdict: Commented})
	reply := s.addComment(c.issue, Comment{Author: c.account, Body: c.given.Body, Path: first.Path, Line: first.Line, review: review, first: first})
	return http.StatusCreated, s.commentJSON(c.issue, reply)
}
