package notify

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/testkit/proctest"
)

const secretPart = "/services/T0/s3cret?token=hush"

func serve(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL + secretPart
}

func read(t *testing.T, dir, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func fields(t *testing.T, document string) map[string]string {
	t.Helper()
	var raw map[string]any
	if err := json.Unmarshal([]byte(document), &raw); err != nil {
		t.Fatalf("%v in %q", err, document)
	}
	values := map[string]string{}
	for name, value := range raw {
		values[name] = fmt.Sprint(value)
	}
	return values
}

func TestBothGetTheNoticeAsText(t *testing.T) {
	dir, bodies := t.TempDir(), make(chan string, 1)
	hook := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || r.Method != http.MethodPost || r.RequestURI != secretPart || r.Header.Get("Content-Type") != "application/json" {
			t.Errorf("got %s %s %v, %v", r.Method, r.RequestURI, r.Header, err)
		}
		bodies <- string(body)
	})
	err := Send(t.Context(), Settings{Webhook: hook, Command: `cat >stdin; printf '%s|%s|%s' "$BELAY_EVENT" "$BELAY_TASK_ID" "$BELAY_MESSAGE" >env`}, Notice{
		Kind: Decision, Project: dir, Run: 3, TaskID: 7, Time: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC),
		Message: "'; $(touch ran) <!channel> @all & \x00 " + hook,
	})
	if err != nil {
		t.Fatal(err)
	}
	const message = `'; $(touch ran) <!channel> @all & \x00 [masked]`
	want := map[string]string{"event": "decision", "project": dir, "run": "3", "task_id": "7", "message": message, "time": "2030-01-02T03:04:05Z"}
	if got := fields(t, read(t, dir, "stdin")); !maps.Equal(got, want) {
		t.Errorf("stdin has %q, want %q", got, want)
	}
	if got := read(t, dir, "env"); got != "decision|7|"+message {
		t.Errorf("the environment has %q", got)
	}
	want["text"] = "belay in " + filepath.Base(dir) + ", decision: '; $(touch ran) &lt;!channel&gt; @\u200ball &amp; \\x00 [masked]"
	want["content"] = "belay, decision:\n```\n" + filepath.Base(dir) + ": " + strings.ReplaceAll(message, "@", "@\u200b") + "\n```"
	if got := fields(t, <-bodies); !maps.Equal(got, want) {
		t.Errorf("the webhook got %q, want %q", got, want)
	}
	if _, err := os.Stat(filepath.Join(dir, "ran")); err == nil {
		t.Error("the message ran as a command")
	}
}

func TestAFailingWebhookKeepsItsSecretAndLetsTheCommandRun(t *testing.T) {
	closed := httptest.NewServer(nil)
	closed.Close()
	for want, hook := range map[string]string{
		"connection refused": closed.URL + secretPart,
		"not a URL":          closed.URL + "/%zz" + secretPart,
		"answered 404":       serve(t, func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.RequestURI, http.StatusNotFound) }),
		"answered 302":       serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/login", http.StatusFound) }),
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			err := Send(t.Context(), Settings{Webhook: hook, Command: `printf %s "$BELAY_EVENT$BELAY_TASK_ID" >told`}, Notice{Kind: Done, Project: dir})
			if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "s3cret") || strings.Contains(got, "hush") {
				t.Errorf("got the error %v", err)
			}
			if got := read(t, dir, "told"); got != "done" {
				t.Errorf("the command was told %q", got)
			}
		})
	}
}

func TestAFailingCommandLetsTheWebhookTryAgain(t *testing.T) {
	var tries atomic.Int32
	hook := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if tries.Add(1) == 1 {
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	err := Send(t.Context(), Settings{Webhook: hook, Command: "echo 'cannot POST " + secretPart + "' >&2; exit 4"}, Notice{Kind: Paused, Project: t.TempDir()})
	if want := "notify.command: exit status 4: cannot POST [masked]?[masked]"; fmt.Sprint(err) != want || tries.Load() != 2 {
		t.Errorf("got %v after %d tries, want %s after 2", err, tries.Load(), want)
	}
}

func TestWhatHangsIsGivenUp(t *testing.T) {
	dir := t.TempDir()
	hook := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err == nil {
			<-r.Context().Done()
		}
	})
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	err := Send(ctx, Settings{Webhook: hook, Command: "sleep 600 & echo $! >pid; wait"}, Notice{Kind: Waiting, Project: dir})
	if got := fmt.Sprint(err); strings.Count(got, "deadline exceeded") != 2 || strings.Contains(got, "s3cret") {
		t.Errorf("got the error %v", err)
	}
	if proctest.Alive(t, read(t, dir, "pid")) {
		t.Error("the command's child lives on")
	}
}
