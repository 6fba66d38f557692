package github

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// CheckRun is one run of a check on a commit.
type CheckRun struct {
	Commit, Name string
	// Conclusion is such as "success" or "failure", and "" while it runs.
	Conclusion, Summary string
	// Log is a job's log, or else the text of the run's output.
	Log string
	// Workflow makes it the only job in a new run of that workflow of Actions. With "" it is another app's.
	Workflow string
}

type checkRun struct {
	CheckRun
	id int64
}

// AddCheckRun starts a run, or completes the latest of that name and workflow if it is still running.
func (s *Server) AddCheckRun(run CheckRun) {
	defer s.lock()()
	for _, other := range s.runs {
		if other.Commit == run.Commit && other.Name == run.Name && other.Workflow == run.Workflow && other.Conclusion == "" {
			other.CheckRun = run
			return
		}
	}
	s.runs = append(s.runs, &checkRun{run, s.newID()})
}

// suite is new for each run of a workflow. Another app has one for a commit.
func (r *checkRun) suite() int64 {
	if r.Workflow != "" {
		return r.id
	}
	return int64(idOf(r.Commit))
}

func (s *Server) findRun(id string) *checkRun {
	for _, run := range s.runs {
		if fmt.Sprint(run.id) == id {
			return run
		}
	}
	return nil
}

func (s *Server) runJSON(run *checkRun) fields {
	object := fields{
		"id": run.id, "name": run.Name, "head_sha": run.Commit, "status": "in_progress", "check_suite": fields{"id": run.suite()},
		"html_url": fmt.Sprintf("%s/%s/%s/runs/%d", s.URL, s.owner, s.name, run.id),
	}
	if run.Conclusion != "" {
		object["status"] = "completed"
		object["conclusion"] = run.Conclusion
	}
	app := fields{"slug": "github-actions", "owner": userJSON("github")}
	output := fields{"summary": run.Summary}
	if run.Workflow == "" {
		app["slug"] = "other-ci"
		output["text"] = run.Log
	}
	object["app"] = app
	object["output"] = output
	return object
}

// listCheckRuns has, for the filter "latest", the latest of each name in each suite.
func (s *Server) listCheckRuns(c *call) (int, any) {
	var listed []fields
	seen := map[string]bool{}
	for _, run := range slices.Backward(s.runs) {
		check := fmt.Sprint(run.suite(), run.Name)
		if run.Commit == c.PathValue("ref") && (!seen[check] || cmp.Or(c.query("filter"), "latest") == "all") {
			seen[check] = true
			listed = append(listed, s.runJSON(run))
		}
	}
	return http.StatusOK, fields{"total_count": len(listed), "check_runs": c.page(listed)}
}

func (s *Server) getCheckRun(c *call) (int, any) {
	run := s.findRun(c.PathValue("check_run_id"))
	if run == nil {
		return fail(http.StatusNotFound, "Not Found")
	}
	return http.StatusOK, s.runJSON(run)
}

func (s *Server) listWorkflowRuns(c *call) (int, any) {
	var listed []fields
	for _, run := range slices.Backward(s.runs) {
		if run.Workflow != "" && run.Commit == cmp.Or(c.query("head_sha"), run.Commit) {
			listed = append(listed, fields{
				"id": run.id, "check_suite_id": run.suite(), "workflow_id": idOf(run.Workflow), "event": "pull_request", "head_sha": run.Commit,
			})
		}
	}
	return http.StatusOK, fields{"total_count": len(listed), "workflow_runs": c.page(listed)}
}

func (s *Server) getLog(c *call) (int, any) {
	run := s.findRun(c.PathValue("job_id"))
	if run == nil || run.Workflow == "" || run.Log == "" {
		return fail(http.StatusNotFound, "Not Found")
	}
	c.header.Set("Location", fmt.Sprintf("%s/%d?signature=dummy", s.storage, run.id))
	return http.StatusFound, nil
}

// serveLog is the other host. It puts a time before each line, as the runner does.
func (s *Server) serveLog(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "" {
		s.t.Error("fake GitHub: the host of the logs was sent a token")
	}
	defer s.lock()()
	run := s.findRun(strings.TrimPrefix(r.URL.Path, "/"))
	if run == nil {
		http.NotFound(w, r)
		return
	}
	stamp := time.Now().UTC().Format("2006-01-02T15:04:05.0000000Z")
	for line := range strings.Lines(run.Log) {
		if _, err := fmt.Fprint(w, stamp, " ", line); err != nil {
			// A client may hang up once it has the part that it wants.
			s.t.Logf("fake GitHub: send a log: %v", err)
			return
		}
	}
}
