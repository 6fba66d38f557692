package github

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// issue is an issue or a pull request.
type issue struct {
	number              int
	author, title, body string
	state               string
	labels              []string
	created, updated    time.Time
	events              []fields
	// edits are the versions of the body, from the first. There are none until it is changed.
	edits    []edit
	comments []*Comment
	pull     *pull
}

type edit struct {
	by string
	at time.Time
}

// OpenIssue returns the new issue's number.
func (s *Server) OpenIssue(by, title, body string) int {
	defer s.lock()()
	return s.addIssue(by, title, body).number
}

// Label gives an issue or a pull request a label.
func (s *Server) Label(by string, number int, label string) {
	defer s.lock()()
	i := s.mustFind(number)
	if !slices.Contains(i.labels, label) {
		i.labels = append(i.labels, label)
		s.addEvent(i, by, fields{"event": "labeled", "label": fields{"name": label}})
	}
}

// Unlabel takes a label away.
func (s *Server) Unlabel(by string, number int, label string) {
	defer s.lock()()
	i := s.mustFind(number)
	i.labels = slices.DeleteFunc(i.labels, func(each string) bool { return each == label })
	s.addEvent(i, by, fields{"event": "unlabeled", "label": fields{"name": label}})
}

// Edit changes the title and the body of an issue or a pull request. What is "" stays as it is.
func (s *Server) Edit(by string, number int, title, body string) {
	defer s.lock()()
	s.edit(s.mustFind(number), by, title, body)
}

// Close closes an issue, or a pull request without a merge.
func (s *Server) Close(by string, number int) {
	defer s.lock()()
	s.followPushes()
	s.close(s.mustFind(number), by)
}

func (s *Server) addIssue(by, title, body string) *issue {
	i := &issue{number: len(s.issues) + 1, author: by, title: title, body: body, state: "open", created: now(), updated: now()}
	s.issues = append(s.issues, i)
	return i
}

func (s *Server) findIssue(number int) *issue {
	if number < 1 || number > len(s.issues) {
		return nil
	}
	return s.issues[number-1]
}

func (s *Server) mustFind(number int) *issue {
	i := s.findIssue(number)
	if i == nil {
		s.t.Fatalf("fake GitHub: there is no issue or pull request %d", number)
	}
	return i
}

func (s *Server) addEvent(i *issue, by string, event fields) {
	i.updated = now()
	event["id"] = s.newID()
	event["actor"] = userJSON(by)
	event["created_at"] = i.updated
	i.events = append(i.events, event)
}

func (s *Server) edit(i *issue, by, title, body string) {
	if title != "" && title != i.title {
		s.addEvent(i, by, fields{"event": "renamed", "rename": fields{"from": i.title, "to": title}})
		i.title = title
	}
	if body != "" && body != i.body {
		if len(i.edits) == 0 {
			i.edits = []edit{{i.author, i.created}}
		}
		i.body = body
		i.updated = now()
		i.edits = append(i.edits, edit{by, i.updated})
	}
}

func (s *Server) close(i *issue, by string) {
	i.state = "closed"
	s.addEvent(i, by, fields{"event": "closed"})
}

func (s *Server) pageURL(i *issue) string {
	kind := "issues"
	if i.pull != nil {
		kind = "pull"
	}
	return fmt.Sprintf("%s/%s/%s/%s/%d", s.URL, s.owner, s.name, kind, i.number)
}

// sharedJSON has the fields that an issue and a pull request have alike.
func (s *Server) sharedJSON(i *issue) fields {
	labels := []fields{}
	for _, name := range i.labels {
		labels = append(labels, fields{"name": name})
	}
	return fields{
		"id": i.number, "number": i.number, "html_url": s.pageURL(i), "user": userJSON(i.author),
		"title": i.title, "body": i.body, "state": i.state, "labels": labels, "created_at": i.created, "updated_at": i.updated,
	}
}

func (s *Server) issueJSON(i *issue) fields {
	object := s.sharedJSON(i)
	object["comments"] = len(i.conversation())
	if i.pull != nil {
		object["pull_request"] = fields{"html_url": s.pageURL(i)}
	}
	return object
}

// inState reports whether a list's filter takes an issue.
func (c *call) inState(i *issue) bool {
	state := cmp.Or(c.query("state"), "open")
	return state == "all" || state == i.state
}

func (s *Server) listIssues(c *call) (int, any) {
	var listed []fields
	for _, i := range slices.Backward(s.issues) {
		matches := c.inState(i)
		for _, wanted := range strings.FieldsFunc(c.query("labels"), func(r rune) bool { return r == ',' }) {
			matches = matches && slices.ContainsFunc(i.labels, func(label string) bool { return strings.EqualFold(label, wanted) })
		}
		if matches {
			listed = append(listed, s.issueJSON(i))
		}
	}
	return http.StatusOK, c.page(listed)
}

func (s *Server) getIssue(c *call) (int, any) { return http.StatusOK, s.issueJSON(c.issue) }

func (s *Server) listEvents(c *call) (int, any) { return http.StatusOK, c.page(c.issue.events) }
