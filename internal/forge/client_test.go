package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func serve(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

// answer always gives the same. A client may hang up before the end.
func answer(t *testing.T, status int, header http.Header, body string) string {
	return serve(t, func(w http.ResponseWriter, _ *http.Request) {
		for name, values := range header {
			w.Header()[name] = values
		}
		w.WriteHeader(status)
		if _, err := fmt.Fprint(w, body); err != nil {
			t.Log(err)
		}
	})
}

func TestBadAnswers(t *testing.T) {
	for name, c := range map[string]struct {
		url, want string
		down      bool
	}{
		"a refusal with the token": {url: answer(t, 401, nil, `{"message": "Bad: secret"}`), want: "Bad: [masked]"},
		"an outage with the token": {url: answer(t, 502, nil, "Bad: secret"), want: "Bad: [masked]", down: true},
		"a limit only in words":    {url: answer(t, 403, nil, `{"message": "a secondary rate limit"}`), want: "rate limit", down: true},
		"an answer that is cut":    {url: answer(t, 200, http.Header{"Content-Length": {"99"}}, "{"), want: "EOF", down: true},
		"an answer that is huge":   {url: answer(t, 200, nil, strings.Repeat(" ", maxAnswer+1)), want: "longer than 32 MiB"},
	} {
		for _, kind := range []Kind{GitHub, Gitea} {
			_, err := connect(t, kind, c.url).Pull(t.Context(), 1)
			if _, down := errors.AsType[*Down](err); err == nil || down != c.down || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s on %s: got %#v", name, kind, err)
			}
		}
	}
}

func TestAnInterruptionIsNoOutage(t *testing.T) {
	for _, kind := range []Kind{GitHub, Gitea} {
		ctx, cancel := context.WithCancel(t.Context())
		url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
			cancel()
			<-r.Context().Done()
		})
		_, err := connect(t, kind, url).Self(ctx)
		if _, down := errors.AsType[*Down](err); down || !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %#v", kind, err)
		}
	}
}

func TestARedirectDoesNotPassForAComment(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			http.Redirect(w, r, "/renamed", http.StatusMovedPermanently)
		}
	})
	for _, kind := range []Kind{GitHub, Gitea} {
		err := connect(t, kind, url).Reply(t.Context(), 1, Comment{}, "Hello.")
		if err == nil || !strings.Contains(err.Error(), "has moved to /renamed") {
			t.Errorf("%s: got %v", kind, err)
		}
	}
}

func TestGraphQLsRateLimitIsDownUntilTheResetByTheForgesClock(t *testing.T) {
	forgesNow := time.Now().Add(-24 * time.Hour)
	header := http.Header{
		"Date":                  {forgesNow.UTC().Format(http.TimeFormat)},
		"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {fmt.Sprint(forgesNow.Add(time.Hour).Unix())},
	}
	s := on(GitHub, answer(t, 200, header, `{"errors": [{"type": "RATE_LIMITED", "message": "Wait."}]}`), "secret")
	clients, err := newClients(s, "")
	if err != nil {
		t.Fatal(err)
	}
	api, err := newGitHub(s, clients)
	if err != nil {
		t.Fatal(err)
	}
	_, err = api.viewer(t.Context())
	if down, ok := errors.AsType[*Down](err); !ok || time.Until(down.Until).Round(time.Minute) != time.Hour {
		t.Errorf("got %#v", err)
	}
}

func TestAnErrorDoesNotShowTheSignedAddressOfALog(t *testing.T) {
	storage := answer(t, 503, nil, "Later.")
	url := answer(t, 302, http.Header{"Location": {storage + "/log?signature=signed"}}, "")
	_, err := connect(t, GitHub, url).Log(t.Context(), Check{ID: "job-1"})
	if _, down := errors.AsType[*Down](err); !down || strings.Contains(err.Error(), "signed") {
		t.Errorf("got %v", err)
	}
}

func TestGiteaResolvesAThreadByItsFirstComment(t *testing.T) {
	// Gitea 1.25 resolves a thread only in the browser.
	answers := map[string]string{
		"/api/v1/repos/o/r/pulls/1/reviews?limit=50&page=1": `[{"id": 1, "state": "COMMENT"}, {"id": 2, "state": "COMMENT"}]`,
		"/api/v1/repos/o/r/pulls/1/reviews/1/comments": `[{"id": 2, "path": "a", "position": 1, "body": "reply"},
			{"id": 1, "path": "a", "position": 1, "body": "first", "resolver": {"login": "x"}},
			{"id": 3, "path": "a", "original_position": 1, "body": "old side"}]`,
		"/api/v1/repos/o/r/pulls/1/reviews/2/comments": `[{"id": 4, "path": "a", "position": 1, "body": "later review"}]`,
	}
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if _, err := fmt.Fprint(w, cmp.Or(answers[r.URL.RequestURI()], "[]")); err != nil {
			t.Error(err)
		}
	})
	discussion, err := connect(t, Gitea, url).Discussion(t.Context(), 1)
	var got []string
	for _, each := range discussion.Comments {
		got = append(got, fmt.Sprintf("%s %s %v", each.Body, each.Thread, each.Resolved))
	}
	if want := "first 1:a true, reply 1:a true, old side -1:a false, later review 1:a false"; err != nil || strings.Join(got, ", ") != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}
