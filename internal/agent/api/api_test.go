package api_test

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/testkit/modelserver"
)

type steps = []modelserver.Step

func start(t *testing.T, script steps) *modelserver.Server {
	t.Helper()
	server := modelserver.Start(script)
	t.Cleanup(server.Close)
	return server
}

func ask(t *testing.T, provider agent.Provider, server *modelserver.Server, prompt string) agent.Reply {
	t.Helper()
	a, err := providers.New(agent.Config{Provider: provider, Model: "scripted", BaseURL: server.URL, APIKey: "dummy-key", Reviews: true})
	if err != nil {
		t.Fatal(err)
	}
	reply, err := a.Turn(t.Context(), agent.Turn{Dir: t.TempDir(), Prompt: prompt, ReadOnly: true, Log: io.Discard, Activity: func(string) {}})
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func TestFailures(t *testing.T) {
	t.Setenv("OLLAMA_API_KEY", "")
	after := func(seconds string) map[string]string { return map[string]string{"Retry-After": seconds} }
	// Each API passes over the fields of the others.
	const outOfTokens = `{"stop_reason": "max_tokens", "content": [{"type": "text", "text": "Half"}], "done_reason": "length",
		"message": {"content": "Half"}, "choices": [{"finish_reason": "length", "message": {"content": "Half"}}]}`
	filtered := strings.NewReplacer("max_tokens", "refusal", "length", "content_filter").Replace(outOfTokens)
	for name, tt := range map[string]struct {
		first    modelserver.Step
		requests int
		want     agent.FailureKind
		says     string
		waits    time.Duration
	}{
		"rate limit":      {first: modelserver.Step{Status: 429, Headers: after("2")}, requests: 2, waits: 2 * time.Second},
		"overloaded":      {first: modelserver.Step{Status: 529, Headers: after("2")}, requests: 2, waits: 2 * time.Second},
		"cut response":    {first: modelserver.Step{Cut: true}, requests: 2},
		"long wait":       {first: modelserver.Step{Status: 429, Headers: after("3600")}, requests: 1, want: agent.UsageLimit, says: "again in 1h"},
		"outage":          {first: modelserver.Step{Status: 500, Headers: after("0"), Repeat: 9}, requests: 5, want: agent.Outage, says: "HTTP 500: scripted error"},
		"rejected key":    {first: modelserver.Step{Status: 401}, requests: 1, want: agent.BadLogin, says: "HTTP 401: scripted error"},
		"no credit":       {first: modelserver.Step{Status: 400, Body: "Your credit balance is too low"}, requests: 1, want: agent.NoCredit, says: "credit"},
		"spending limit":  {first: modelserver.Step{Status: 400, Body: "You have reached your specified API usage limits."}, requests: 1, want: agent.NoCredit},
		"one long answer": {first: modelserver.Step{Status: 200, Body: outOfTokens}, requests: 2},
		"redirect":        {first: modelserver.Step{Status: 307, Headers: map[string]string{"Location": "?again"}}, requests: 1, want: agent.Crash, says: "HTTP 307"},
		"a web page":      {first: modelserver.Step{Status: 200, Body: "<html>"}, requests: 1, want: agent.Outage, says: "no such API"},
		"out of tokens":   {first: modelserver.Step{Status: 200, Body: outOfTokens, Repeat: 9}, requests: 3, want: agent.Crash, says: "token limit"},
		"filtered":        {first: modelserver.Step{Status: 200, Body: filtered}, requests: 1, want: agent.Crash, says: "content filter"},
		"tools for ever":  {first: modelserver.Step{Tool: "search", Repeat: 50}, requests: 40, want: agent.Crash, says: "no answer"},
	} {
		for _, provider := range []agent.Provider{agent.Anthropic, agent.OpenAI, agent.Ollama} {
			t.Run(name+"/"+string(provider), func(t *testing.T) {
				t.Parallel()
				server, began := start(t, steps{tt.first, {Text: "Whole."}}), time.Now()
				reply := ask(t, provider, server, "Review.")
				if tt.want == "" && (reply.Failure != nil || reply.Message != "Whole.") ||
					tt.want != "" && (reply.Failure == nil || reply.Failure.Kind != tt.want || !strings.Contains(reply.Failure.Message, tt.says) || reply.Message != "") {
					t.Errorf("got %q and the failure %+v, want the failure %q: %s", reply.Message, reply.Failure, tt.want, tt.says)
				}
				requests := server.Requests()
				if took := time.Since(began); len(requests) != tt.requests || took < tt.waits {
					t.Fatalf("%d requests in %s, want %d in at least %s", len(requests), took, tt.requests, tt.waits)
				}
				last := requests[len(requests)-1]
				if key := last.Header.Get("X-Api-Key") + strings.TrimPrefix(last.Header.Get("Authorization"), "Bearer "); key != "dummy-key" {
					t.Error("the last request lacks the configured key")
				}
			})
		}
	}
}

func TestOllamaNeverTruncatesSilently(t *testing.T) {
	prompt := strings.Repeat("x", 60_000)
	server := start(t, steps{{Text: "Whole."}, {Text: "Of the rest.", Usage: &modelserver.Usage{InputTokens: 32768}}})
	server.SetContextLength(131072)
	if reply := ask(t, agent.Ollama, server, prompt); reply.Message != "Whole." {
		t.Fatalf("the failure %+v", reply.Failure)
	}
	var sent struct {
		Truncate *bool
		Options  struct {
			Context int `json:"num_ctx"`
		}
	}
	if err := json.Unmarshal(server.Requests()[0].Body, &sent); err != nil || sent.Options.Context < 30_000 || sent.Truncate == nil || *sent.Truncate {
		t.Errorf("sent %+v (%v), want room for 30,000 tokens and no truncation", sent, err)
	}
	// The first is known to be too small. The second comes back full.
	for i, length := range []int{8192, 32768} {
		server.SetContextLength(length)
		reply := ask(t, agent.Ollama, server, prompt)
		if reply.Failure == nil || !strings.Contains(reply.Failure.Message, "review.part_size") || len(server.Requests()) != i+1 {
			t.Errorf("with %d tokens: %+v after %d requests", length, reply, len(server.Requests()))
		}
	}
}

func TestAConversationIsStoredMaskedAndGoesOn(t *testing.T) {
	const token = "ghp_0123456789abcdefghijklmnopqrstuvwxyz"
	for provider := range keyVariables {
		server := start(t, steps{{Shell: `echo "` + token + `" $DB_PASSWORD`}, {Text: "The key is dummy-key."}, {Text: "Again."}})
		a, err := providers.New(agent.Config{Provider: provider, Model: "scripted", BaseURL: server.URL, APIKey: "dummy-key"})
		if err != nil {
			t.Fatal(err)
		}
		home := t.TempDir()
		turn := agent.Turn{
			Dir: t.TempDir(), Prompt: "Use " + token, Env: proc.Env{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "DB_PASSWORD=hunter2hunter2"},
			Log: io.Discard, Activity: func(string) {}, Began: func(string) {},
		}
		for range 2 {
			reply, err := a.Turn(t.Context(), turn)
			if err != nil || reply.Failure != nil {
				t.Fatalf("%s: %v, %+v", provider, err, reply.Failure)
			}
			turn.Resume = reply.Conversation
		}
		stored, err := os.ReadFile(filepath.Join(home, ".local/state/belay/conversations", turn.Resume.ID+".json"))
		if err != nil || regexp.MustCompile(token+"|hunter2|dummy-key").Match(stored) {
			t.Errorf("%s stored (%v): %s", provider, err, stored)
		}
		requests := server.Requests()
		if !bytes.Contains(requests[1].Body, []byte("hunter2")) || !bytes.Contains(requests[2].Body, []byte("The key is [masked].")) || !bytes.Contains(requests[2].Body, []byte("$DB_PASSWORD")) {
			t.Errorf("%s sent:\n%s\n%s", provider, requests[1].Body, requests[2].Body)
		}
	}
}
