package github

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Status is a commit status.
type Status struct {
	Commit, Context string
	// State is "pending", "success", "failure" or "error".
	State, Description, URL string

	id      int64
	created time.Time
}

// AddStatus gives a commit a status.
func (s *Server) AddStatus(status Status) {
	defer s.lock()()
	s.addStatus(&status)
}

// Statuses returns all that a commit has been given, oldest first.
func (s *Server) Statuses(commit string) []Status {
	defer s.lock()()
	var statuses []Status
	for _, status := range s.statuses {
		if status.Commit == commit {
			statuses = append(statuses, *status)
		}
	}
	return statuses
}

func (s *Server) addStatus(status *Status) {
	status.id = s.newID()
	status.created = now()
	s.statuses = append(s.statuses, status)
}

func statusJSON(status *Status) fields {
	object := fields{
		"id": status.id, "context": status.Context, "state": status.State, "description": status.Description,
		"created_at": status.created, "updated_at": status.created,
	}
	if status.URL != "" {
		object["target_url"] = status.URL
	}
	return object
}

// getStatuses has the latest of each context.
func (s *Server) getStatuses(c *call) (int, any) {
	var listed []fields
	seen := map[string]bool{}
	states := map[string]bool{}
	for _, status := range slices.Backward(s.statuses) {
		context := strings.ToLower(status.Context)
		if status.Commit == c.PathValue("ref") && !seen[context] {
			seen[context] = true
			states[status.State] = true
			listed = append(listed, statusJSON(status))
		}
	}
	overall := "success"
	if states["failure"] || states["error"] {
		overall = "failure"
	} else if states["pending"] || len(listed) == 0 {
		overall = "pending"
	}
	return http.StatusOK, fields{"sha": c.PathValue("ref"), "state": overall, "total_count": len(listed), "statuses": c.page(listed)}
}

func (s *Server) createStatus(c *call) (int, any) {
	if s.permissions[c.account] == Read {
		return fail(http.StatusNotFound, "Not Found")
	}
	if _, err := tryGit(s.repoDir(s.owner), "cat-file", "-e", "--end-of-options", c.PathValue("sha")+"^{commit}"); err != nil {
		return invalid("No commit found for SHA: " + err.Error())
	}
	if len([]rune(c.given.Description)) > 140 {
		return invalid("description is too long (maximum is 140 characters)")
	}
	status := &Status{
		Commit: c.PathValue("sha"), Context: cmp.Or(c.given.Context, "default"),
		State: c.given.State, Description: c.given.Description, URL: c.given.TargetURL,
	}
	s.addStatus(status)
	return http.StatusCreated, statusJSON(status)
}
