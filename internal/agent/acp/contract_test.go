//go:build full

package acp_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/acp"
	"github.com/belay-run/belay/internal/agent/agenttest"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/testkit/modelserver"
	"github.com/belay-run/belay/internal/testkit/tools"
)

var (
	gemini   = agent.Config{Provider: agent.Gemini, Model: "gemini-2.5-pro"}
	opencode = agent.Config{Provider: agent.Opencode, Model: "anthropic/claude-sonnet-4-5"}
	// The model is chosen through the protocol here, and by a flag in the preset.
	plain = agent.Config{Provider: agent.ACP, Model: "gemini-2.5-pro", Command: "exec gemini --acp --skip-trust"}
)

func subject(t *testing.T, config agent.Config) agenttest.Subject {
	program := tools.Gemini
	if config.Provider == agent.Opencode {
		program = tools.Opencode
	}
	t.Setenv("PATH", filepath.Dir(tools.Require(t, program))+":"+os.Getenv("PATH"))
	return agenttest.Subject{
		HasModel: true, ReportsCost: program == tools.Opencode, ErrorHeaders: map[string]string{"Retry-After": "0"},
		Script: agenttest.Served(func(t *testing.T, modelURL string) (agent.Agent, proc.Env) {
			home, config := t.TempDir(), config
			env, err := tools.ACPEnv(home, modelURL)
			if err != nil {
				t.Fatal(err)
			}
			if program == tools.Opencode {
				config.BaseURL, config.APIKey = modelURL+"/v1", "dummy-key"
			}
			return acp.Agent{Config: config}, append(env, "HOME="+home, "TMPDIR="+t.TempDir(), "PATH="+os.Getenv("PATH"))
		}),
	}
}

func TestContract(t *testing.T) {
	for _, config := range []agent.Config{gemini, opencode, plain} {
		t.Run(string(config.Provider), func(t *testing.T) { agenttest.Run(t, subject(t, config)) })
	}
}

func TestAReadOnlyTurnRunsNothing(t *testing.T) {
	for _, config := range []agent.Config{gemini, opencode} {
		t.Run(string(config.Provider), func(t *testing.T) {
			session := subject(t, config).Start(t, modelserver.Step{Shell: "touch made"}, modelserver.Step{Text: "A plan."})
			reply, err := session.Agent.Turn(t.Context(), agent.Turn{
				Dir: session.Dir, Env: session.Env, Prompt: "Plan.", ReadOnly: true, Grace: 5 * time.Second,
				Log: io.Discard, Activity: func(string) {}, Began: func(string) {},
			})
			if _, statErr := os.Stat(filepath.Join(session.Dir, "made")); err != nil || reply.Message != "A plan." || statErr == nil {
				t.Errorf("reply %+v, failure %+v, error %v; the file: %v", reply, reply.Failure, err, statErr)
			}
		})
	}
}

func TestAnUnknownModelIsABadSetup(t *testing.T) {
	config := opencode
	config.Model = "anthropic/no-such-model"
	if failure := subject(t, config).Start(t).Fail(agent.BadSetup, "Go.", agent.Conversation{}); !strings.Contains(failure.Message, config.Model) {
		t.Errorf("the failure does not name the model: %s", failure.Message)
	}
}
