package api_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/agenttest"
	"github.com/belay-run/belay/internal/agent/api"
	"github.com/belay-run/belay/internal/testkit/modelserver"
)

// todaysModels each have a rule of their own, which the scripted server enforces.
var todaysModels = map[string]agent.Provider{
	"claude-opus-5-5": agent.Anthropic, "gpt-5.6": agent.OpenAI, "gpt-6": agent.OpenAI,
	"gemini-3-pro": agent.OpenAI, "deepseek-v4-pro": agent.OpenAI, "qwen3-coder": agent.Ollama,
}

// eachModel calls test with the start of a session, and fails if any request has broken a rule.
func eachModel(t *testing.T, test func(*testing.T, func(...modelserver.Step) *agenttest.Session)) {
	for model, provider := range todaysModels {
		t.Run(model, func(t *testing.T) {
			t.Parallel()
			test(t, func(script ...modelserver.Step) *agenttest.Session {
				return subject(provider, model).Start(t, script...)
			})
		})
	}
}

func TestReasoningGoesBackAsItCame(t *testing.T) {
	eachModel(t, func(t *testing.T, start func(...modelserver.Step) *agenttest.Session) {
		// The credential is masked in the stored conversation, which changes what the later thinking was signed for.
		s := start(steps{
			{Shell: "true"}, {Shell: "echo ghp_0123456789abcdefghijklmnopqrstuvwxyz"}, {Shell: "true"}, {Text: "First."}, {Shell: "true"}, {Text: "Second."},
		}...)
		first := s.Answer("Go.", agent.Conversation{})
		if second := s.Answer("Go on.", first.Conversation); second.Message != "Second." {
			t.Errorf("the answer is %q", second.Message)
		}
	})
}

func TestALongThoughtFailsNoTask(t *testing.T) {
	eachModel(t, func(t *testing.T, start func(...modelserver.Step) *agenttest.Session) {
		s := start(steps{{Shell: "touch thought", Think: 20_000}, {Shell: "touch cut", Think: 1 << 20}, {Text: "Done."}}...)
		s.Answer("Go.", agent.Conversation{})
		if made, _ := filepath.Glob(s.Dir + "/*"); len(made) != 1 || filepath.Base(made[0]) != "thought" || !strings.Contains(s.Heard(), "token limit") {
			t.Errorf("the calls made %q", made)
		}
	})
}

func TestATurnStopsAtItsTokens(t *testing.T) {
	s := subject(agent.OpenAI, "gpt-6").Start(t, modelserver.Step{Shell: "true", Repeat: 9})
	turn := agenttest.Watched(t)
	turn.Dir, turn.Env, turn.Prompt, turn.Budget = s.Dir, s.Env, "Go.", agent.Budget{Tokens: 300}
	if reply, err := s.Agent.Turn(t.Context(), turn); err != nil || reply.Failure == nil || reply.Failure.Kind != agent.OverBudget || reply.Usage.Tokens() != 360 {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func TestAServerThatWantsResponsesIsNamed(t *testing.T) {
	server := start(t, nil)
	a := api.OpenAI{Config: agent.Config{Model: "gpt-6", BaseURL: server.URL + "/v1/chat/completions"}}
	turn := agenttest.Watched(t)
	turn.Dir, turn.Prompt, turn.ReadOnly = t.TempDir(), "Go.", true
	if reply, err := a.Turn(t.Context(), turn); err != nil || reply.Failure.Kind != agent.BadSetup || !strings.Contains(reply.Failure.Message, "end openai.base_url in /responses") {
		t.Errorf("got %+v, %v", reply.Failure, err)
	}
}
