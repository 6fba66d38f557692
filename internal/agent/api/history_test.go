package api_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/agenttest"
	"github.com/belay-run/belay/internal/testkit/modelserver"
)

func TestALongConversationIsShortened(t *testing.T) {
	page := strings.Repeat("x", 20_000)
	each(t, func(t *testing.T, s agenttest.Subject) {
		reads, writes := use("read", `{"path":"page"}`), use("edit", `{"path":"copy","new":"`+page+`"}`)
		reads.Repeat, writes.Repeat = 25, 25
		session := s.Start(t, reads, done, writes, use("read", `{"path":"last"}`), done)
		write(t, session.Dir, map[string]string{"page": page, "last": "The newest result."})
		first := session.Answer("The task.", agent.Conversation{})
		if !strings.Contains(session.Heard(), "removed to save room") {
			t.Error("no result was elided")
		}
		session.Answer("The hand-back.", first.Conversation)
		for i, request := range session.Server.Requests() {
			if len(request.Body) > 420_000 {
				t.Fatalf("request %d has %d bytes", i+1, len(request.Body))
			}
		}
		for _, kept := range []string{"The task.", "The hand-back.", "The newest result."} {
			if !strings.Contains(session.Heard(), kept) {
				t.Errorf("the last request lacks %q", kept)
			}
		}
	})
}

func TestASmallContextIsAnsweredWithLess(t *testing.T) {
	full := modelserver.Step{Status: 400, Body: `{"error":{"message":"This model's maximum context length is 8192 tokens."}}`}
	session := subject(agent.OpenAI, "scripted").Start(t, modelserver.Step{Shell: "seq 3000", Repeat: 3}, full, done, full)
	session.Answer("Count.", agent.Conversation{})
	if requests := session.Server.Requests(); len(requests[4].Body) > len(requests[3].Body)/2 {
		t.Errorf("after a refusal of %d bytes it sent %d", len(requests[3].Body), len(requests[4].Body))
	}
	// A lone prompt has nothing to give up.
	session.Fail(agent.Crash, "Count.", agent.Conversation{})
}

func TestConversationsArePrivateAndExpire(t *testing.T) {
	session := subject(agent.Anthropic, "scripted").Start(t, modelserver.Step{Text: "Done.", Repeat: 4})
	file := func(reply agent.Reply) string {
		return filepath.Join(session.Env.Get("HOME"), ".local/state/belay/conversations", reply.Conversation.ID+".json")
	}
	old, recent := session.Answer("One.", agent.Conversation{}), session.Answer("Two.", agent.Conversation{})
	if info, err := os.Stat(file(old)); err != nil || info.Mode() != 0o600 {
		t.Fatalf("the conversation's file: %v, %v", info, err)
	}
	must(t, os.Chtimes(file(old), time.Time{}, time.Now().AddDate(0, 0, -31)))
	damaged := session.Answer("Three.", agent.Conversation{})
	must(t, os.Truncate(file(damaged), 10))

	session.Fail(agent.Forgotten, "Again.", old.Conversation)
	session.Fail(agent.Forgotten, "Again.", damaged.Conversation)
	session.Answer("Again.", recent.Conversation)

	session.Env = session.Env.With("XDG_STATE_HOME=" + file(recent))
	if failure := session.Fail(agent.BadSetup, "Four.", agent.Conversation{}); !strings.Contains(failure.Message, "set XDG_STATE_HOME") {
		t.Errorf("the failure names no fix: %s", failure.Message)
	}
}
