package github

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
)

// handler returns a status and a body, from which it may leave out required fields that nobody reads.
type handler func(s *Server, c *call) (status int, body any)

func operations() map[string]handler {
	const repo = "/repos/{owner}/{repo}"
	return map[string]handler{
		"GET /user":   (*Server).getUser,
		"GET " + repo: (*Server).getRepo,
		"GET " + repo + "/collaborators/{username}/permission": (*Server).getPermission,

		"GET " + repo + "/issues":                          (*Server).listIssues,
		"GET " + repo + "/issues/{issue_number}":           (*Server).getIssue,
		"GET " + repo + "/issues/{issue_number}/events":    (*Server).listEvents,
		"GET " + repo + "/issues/{issue_number}/comments":  (*Server).listComments,
		"POST " + repo + "/issues/{issue_number}/comments": (*Server).createComment,

		"GET " + repo + "/pulls":                        (*Server).listPulls,
		"POST " + repo + "/pulls":                       (*Server).createPull,
		"GET " + repo + "/pulls/{pull_number}":          (*Server).getPull,
		"PATCH " + repo + "/pulls/{pull_number}":        (*Server).editPull,
		"PUT " + repo + "/pulls/{pull_number}/merge":    (*Server).mergePull,
		"GET " + repo + "/pulls/{pull_number}/reviews":  (*Server).listReviews,
		"GET " + repo + "/pulls/{pull_number}/comments": (*Server).listLineComments,

		"POST " + repo + "/pulls/{pull_number}/comments/{comment_id}/replies": (*Server).createReply,

		"GET " + repo + "/commits/{ref}/check-runs":   (*Server).listCheckRuns,
		"GET " + repo + "/check-runs/{check_run_id}":  (*Server).getCheckRun,
		"GET " + repo + "/actions/runs":               (*Server).listWorkflowRuns,
		"GET " + repo + "/actions/jobs/{job_id}/logs": (*Server).getLog,
		"GET " + repo + "/commits/{ref}/status":       (*Server).getStatuses,
		"POST " + repo + "/statuses/{sha}":            (*Server).createStatus,
	}
}

// call is a request that the description allows.
type call struct {
	*http.Request
	account string
	// issue is the issue or the pull request that the path names.
	issue *issue
	// given has the fields of every body that the fake takes.
	given struct {
		Title, Body, Head, Base, SHA, State, Context, Description string
		MergeMethod                                               string `json:"merge_method"`
		TargetURL                                                 string `json:"target_url"`
	}
	// header is the answer's.
	header http.Header
}

func (c *call) query(name string) string { return c.URL.Query().Get(name) }

func fail(status int, message string) (int, any) { return status, fields{"message": message} }

// invalid is GitHub's answer to a request that is well formed and cannot be done.
func invalid(reason string) (int, any) {
	return http.StatusUnprocessableEntity, fields{"message": "Validation Failed", "errors": []fields{{"code": "custom", "message": reason}}}
}

func (s *Server) serveREST(operation string, handle handler) endpoint {
	return func(r *http.Request, account string) (answer, error) {
		if err := s.rest.CheckRequest(operation, r); err != nil {
			return answer{}, fmt.Errorf("the request is not as described: %w", err)
		}
		c := &call{Request: r, account: account, header: http.Header{}}
		if r.Method != http.MethodGet {
			if err := json.NewDecoder(r.Body).Decode(&c.given); err != nil {
				return answer{}, err
			}
		}
		s.followPushes()
		status, body := fail(http.StatusNotFound, "Not Found")
		if s.resolve(c) {
			status, body = handle(s, c)
		}
		data, err := s.rest.Answer(operation, status, body)
		if err != nil {
			return answer{}, fmt.Errorf("the answer is not as described: %w", err)
		}
		return answer{status, c.header, data}, nil
	}
}

// resolve sets c.issue, and reports whether all that the path names exists.
func (s *Server) resolve(c *call) bool {
	if c.PathValue("repo") != "" && (c.PathValue("owner") != s.owner || c.PathValue("repo") != s.name) {
		return false
	}
	number := cmp.Or(c.PathValue("issue_number"), c.PathValue("pull_number"))
	if number == "" {
		return true
	}
	c.issue = s.findIssue(numberOr(number, 0))
	return c.issue != nil && (c.PathValue("pull_number") == "" || c.issue.pull != nil)
}

func numberOr(digits string, otherwise int) int {
	number, err := strconv.Atoi(digits)
	if err != nil || number < 1 {
		return otherwise
	}
	return number
}

// page returns the part of a list that was asked for, and links to the next.
func (c *call) page(items []fields) []fields {
	size := min(numberOr(c.query("per_page"), 30), 100)
	number := numberOr(c.query("page"), 1)
	start, end := min((number-1)*size, len(items)), min(number*size, len(items))
	if end < len(items) {
		next := c.URL.Query()
		next.Set("page", strconv.Itoa(number+1))
		c.header.Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, c.Host, c.URL.Path, next.Encode()))
	}
	return append([]fields{}, items[start:end]...)
}
