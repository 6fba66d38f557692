package description

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/testkit/tools"
)

const createStatus = "POST /repos/{owner}/{repo}/statuses/{sha}"

func expect(t *testing.T, what string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %v, want %q", what, err, want)
	}
}

func TestRESTRefusesWhatIsNotDescribed(t *testing.T) {
	rest, err := LoadREST(tools.Require(t, tools.Octokit), []string{createStatus})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ query, body, want string }{
		{"", `{"state": "success"}`, ""},
		{"", `{"state": "passed"}`, "allowed values"},
		{"", `{}`, `"state" is missing`},
		{"?limit=1", `{"state": "success"}`, "no query parameter"},
	} {
		request := httptest.NewRequest(http.MethodPost, "/repos/o/r/statuses/c"+c.query, strings.NewReader(c.body))
		request.Header.Set("Content-Type", "application/json")
		for _, name := range []string{"owner", "repo", "sha"} {
			request.SetPathValue(name, "x")
		}
		expect(t, c.query+c.body, rest.CheckRequest(createStatus, request), c.want)
	}
	for _, c := range []struct {
		status      int
		field, want string
	}{
		{http.StatusCreated, "context", ""},
		{http.StatusCreated, "id", "must be an integer"},
		{http.StatusCreated, "name", "no field"},
		{http.StatusOK, "context", "no answer with the status"},
	} {
		_, err := rest.Answer(createStatus, c.status, map[string]any{c.field: "text"})
		expect(t, c.field, err, c.want)
	}
}

func TestGraphQLRefusesWhatIsNotDescribed(t *testing.T) {
	graph, err := LoadGraphQL(tools.Require(t, tools.Octokit))
	if err != nil {
		t.Fatal(err)
	}
	for query, want := range map[string]string{
		`{ viewer { login } }`:                                "",
		`{ viewer { nickname } }`:                             "nickname",
		`query($who: String!) { user(login: $who) { name } }`: "must be defined",
	} {
		_, err := graph.Check(query, nil)
		expect(t, query, err, want)
	}
}
