package soak

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
)

// useHub adds a task, tells it something, starts a run, and ends the hub once that run has ended.
// With each new hub it sends all again, as a client does that has had no answer.
func useHub(ctx context.Context, s *scene, hub *os.Process) error {
	if err := s.await(ctx, fmt.Sprintf(`[ /proc/%d/fd/1 -ef "$STAGE/hub" ]; grep -q '^}' "$STAGE/hub"`, hub.Pid)); err != nil {
		return err
	}
	var at struct{ URL, Link string }
	announced, err := os.ReadFile(s.path("stage/hub"))
	if err := errors.Join(err, json.Unmarshal(announced, &at)); err != nil {
		return err
	}
	_, token, _ := strings.Cut(at.Link, "token=")
	for _, r := range []struct{ path, body string }{
		{"/api/tasks", `{"title": "It pushes."}`}, {"/api/tasks/1/tell", `{"message": "Add the file."}`}, {"/api/run", `{}`},
	} {
		if err := post(ctx, at.URL+r.path, token, r.body); err != nil {
			return err
		}
	}
	if err := s.await(ctx, untidily(`task_is done; belay status --json | grep -q '"idle"'`)); err != nil {
		return err
	}
	return signal(hub, syscall.SIGTERM)
}

func post(ctx context.Context, url, token, body string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Idempotency-Key": {"only"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK && !strings.Contains(string(answer), "a run is already going") {
		err = errors.Join(err, fmt.Errorf("%s: %s: %s", url, response.Status, answer))
	}
	return errors.Join(err, response.Body.Close())
}
