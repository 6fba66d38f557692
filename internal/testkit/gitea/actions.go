package gitea

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// RunnerLabel is what a workflow's runs-on must be.
const RunnerLabel = "scripted"

// Runner plays a runner of Actions, and runs nothing.
type Runner struct {
	server      *Server
	uuid, token string
}

// AddRunner registers one for a repository.
func (s *Server) AddRunner(repo Repo) *Runner {
	s.t.Helper()
	var registration struct{ Token string }
	s.check(s.Call(repo.Owner, http.MethodPost, "/repos/"+repo.FullName+"/actions/runners/registration-token", nil, &registration))
	var registered struct{ Runner struct{ UUID, Token string } }
	r := &Runner{server: s}
	s.check(r.call("Register", fields{"name": RunnerLabel, "token": registration.Token, "labels": []string{RunnerLabel}}, &registered))
	r.uuid, r.token = registered.Runner.UUID, registered.Runner.Token
	return r
}

// FailJob waits for the next job, and reports that it has failed with a log.
func (r *Runner) FailJob(log string) {
	r.server.t.Helper()
	var fetched struct{ Task struct{ ID string } }
	for deadline := time.Now().Add(time.Minute); fetched.Task.ID == ""; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.server.t.Fatal("gitea has no job to run")
		}
		r.server.check(r.call("FetchTask", fields{}, &fetched))
	}
	var rows []fields
	for line := range strings.Lines(log) {
		rows = append(rows, fields{"time": time.Now(), "content": strings.TrimSuffix(line, "\n")})
	}
	r.server.check(r.call("UpdateLog", fields{"taskId": fetched.Task.ID, "rows": rows, "noMore": true}, &fields{}))
	state := fields{"id": fetched.Task.ID, "result": "RESULT_FAILURE", "stoppedAt": time.Now()}
	r.server.check(r.call("UpdateTask", fields{"state": state}, &fields{}))
}

// call speaks the runners' protocol in its JSON form.
func (r *Runner) call(method string, body, result any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequest(http.MethodPost, r.server.URL+"/api/actions/runner.v1.RunnerService/"+method, bytes.NewReader(data))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-Runner-Uuid", r.uuid)
	request.Header.Set("X-Runner-Token", r.token)
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		return err
	}
	data, readErr := io.ReadAll(response.Body)
	if err := errors.Join(readErr, response.Body.Close()); err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s: %s", method, response.Status, data)
	}
	return json.Unmarshal(data, result)
}
