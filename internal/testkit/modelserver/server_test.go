package modelserver_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httputil"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/testkit/modelserver"
)

// post returns the whole response: status line, headers and body.
func post(url string) (string, error) {
	response, err := http.Post(url, "application/json", strings.NewReader(`{"model":"m"}`))
	if err != nil {
		return "", err
	}
	dump, err := httputil.DumpResponse(response, true)
	return string(dump), errors.Join(err, response.Body.Close())
}

func wantAnswer(t *testing.T, url string, parts ...string) {
	t.Helper()
	got, err := post(url)
	if err != nil {
		t.Fatal(err)
	}
	wantAll(t, got, parts...)
}

func TestEachAPIFollowsTheScriptInItsOwnShape(t *testing.T) {
	for api, want := range map[modelserver.API]struct{ call, usage, limit string }{
		modelserver.Messages:        {`"input":{"path":"a"}`, `"input_tokens":7`, `"rate_limit_error"`},
		modelserver.Responses:       {`"arguments":"{\"path\":\"a\"}"`, `"input_tokens":7`, `"rate_limit_exceeded"`},
		modelserver.ChatCompletions: {`"arguments":"{\"path\":\"a\"}"`, `"prompt_tokens":7`, `"rate_limit_exceeded"`},
		modelserver.OllamaChat:      {`"arguments":{"path":"a"}`, `"prompt_eval_count":7`, `{"error":"scripted`},
	} {
		t.Run(string(api), func(t *testing.T) {
			server := start(t, `
				{"tool": "read_file", "input": {"path":"a"}, "repeat": 2}
				{"text": "hello", "usage": {"input_tokens": 7}}
				{"status": 429, "headers": {"retry-after": "3"}}
				{"status": 400, "body": "as written"}
				{"cut": true}`)
			url := server.URL + string(api)
			wantAnswer(t, url, `"read_file"`, want.call)
			wantAnswer(t, url, `"read_file"`, want.call)
			wantAnswer(t, url, `"hello"`, want.usage)
			wantAnswer(t, url, "HTTP/1.1 429", "Retry-After: 3", want.limit)
			wantAnswer(t, url, "HTTP/1.1 400", "as written")
			if _, err := post(url); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("a cut response gave %v", err)
			}
			wantAnswer(t, url, "HTTP/1.1 400", "script is exhausted")
			if got := server.Requests(); len(got) != 7 || got[0].API != api || got[0].Model != "m" {
				t.Errorf("requests = %+v", got)
			}
		})
	}
}

func TestShowConsumesNoStep(t *testing.T) {
	server := start(t, `{"text": "hello"}`)
	server.SetContextLength(4096)
	wantAnswer(t, server.URL+"/api/show", `.context_length":4096`)
	if got := server.Remaining(); got != 1 {
		t.Errorf("%d steps remain, want 1", got)
	}
}

func TestCloseEndsADelay(t *testing.T) {
	server := start(t, `{"text": "late", "delay": "1h"}`)
	result := make(chan error)
	go func() {
		_, err := post(server.URL + string(modelserver.Messages))
		result <- err
	}()
	for server.Remaining() > 0 {
		time.Sleep(time.Millisecond)
	}
	server.Close()
	if <-result == nil {
		t.Error("the delayed request was answered")
	}
}

func TestParseScriptRejectsMistakes(t *testing.T) {
	for _, script := range []string{
		`{}`,
		`[{"text": "a", "txet": "b"}]`,
		`[{"text": "a"}] trailing`,
		`{"text": "a", "shell": "b"}`,
		`{"text": "a", "body": "b"}`,
		`{"text": "a", "input": {}}`,
		`{"text": "a", "delay": 2}`,
		`{"text": "a", "delay": "soon"}`,
		`{"text": "a", "repeat": -1}`,
		`{"status": 42}`,
		`{"text": "a"`,
	} {
		if _, err := modelserver.ParseScript([]byte(script)); err == nil {
			t.Errorf("accepted %s", script)
		}
	}
}
