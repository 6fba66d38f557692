// Package agenttest is the contract suite that every kind of agent must pass.
package agenttest

import (
	"context"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/testkit/modelserver"
	"github.com/belay-run/belay/internal/testkit/tools"
	"github.com/belay-run/belay/internal/text"
)

// Subject is a kind of agent, and what it claims to do.
type Subject struct {
	// Script returns an agent that follows steps.
	Script func(t *testing.T, steps []modelserver.Step) Scripted
	// HasModel says that the agent resumes, counts tokens and classifies its provider's
	// errors. Without it, every failure is a crash.
	HasModel    bool
	ReportsCost bool
	// InProcess says that the agent runs inside belay, and has no process that could be killed.
	InProcess bool
	// ErrorHeaders go with each scripted error, to spare the test the agent's waits.
	ErrorHeaders map[string]string
	// MaxPrompt is the CLI's own limit, if that is under 2 MiB.
	MaxPrompt int
}

// Scripted is an agent that is ready for its first turn.
type Scripted struct {
	Agent agent.Agent
	Env   proc.Env
	// Server is nil for an agent without a model.
	Server *modelserver.Server
	// Heard returns the input of the agent's latest step: the last model request, or the prompt.
	Heard func() string
}

// CLI is the Script of an agent that drives a pinned CLI. It sets the test's
// PATH, since that is where the CLI is looked for.
func CLI(t *testing.T, program tools.Name, a agent.Agent) func(*testing.T, []modelserver.Step) Scripted {
	t.Helper()
	tools.Require(t, program)
	t.Setenv("PATH", environment(t, "").Get("PATH"))
	return Served(func(t *testing.T, modelURL string) (agent.Agent, proc.Env) { return a, environment(t, modelURL) })
}

// Served is the Script of an agent that asks a model server.
func Served(setUp func(t *testing.T, modelURL string) (agent.Agent, proc.Env)) func(*testing.T, []modelserver.Step) Scripted {
	return func(t *testing.T, steps []modelserver.Step) Scripted {
		server := modelserver.Start(steps)
		t.Cleanup(func() {
			server.Close()
			if rejections := server.Rejections(); len(rejections) > 0 {
				t.Errorf("the provider would have refused these requests: %q", rejections)
			}
		})
		a, env := setUp(t, server.URL)
		return Scripted{Agent: a, Env: env, Server: server, Heard: func() string {
			requests := server.Requests()
			if len(requests) == 0 {
				return ""
			}
			return string(requests[len(requests)-1].Body)
		}}
	}
}

func environment(t *testing.T, modelURL string) proc.Env {
	t.Helper()
	env, err := tools.AgentEnv(filepath.Join(t.TempDir(), "home"), modelURL)
	if err != nil {
		t.Fatal(err)
	}
	return env
}

// Session takes an agent's turns in a directory of its own, and records what they report.
type Session struct {
	Scripted
	Dir                  string
	Log, Activity, Began Record

	t *testing.T
}

// Start returns a session with an agent that follows steps.
func (s Subject) Start(t *testing.T, steps ...modelserver.Step) *Session {
	t.Helper()
	return &Session{Scripted: s.Script(t, steps), Dir: t.TempDir(), t: t}
}

// Try takes one turn.
func (s *Session) Try(ctx context.Context, prompt string, resume agent.Conversation) (agent.Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	return s.Agent.Turn(ctx, agent.Turn{
		Dir: s.Dir, Env: s.Env, Prompt: prompt, Resume: resume, Grace: 5 * time.Second,
		Log: &s.Log, Activity: s.Activity.add, Began: s.Began.add,
	})
}

// Answer takes a turn that must end in an answer.
func (s *Session) Answer(prompt string, resume agent.Conversation) agent.Reply {
	s.t.Helper()
	reply, err := s.Try(s.t.Context(), prompt, resume)
	if err != nil || reply.Failure != nil {
		s.t.Fatalf("no answer: error %v, failure %+v\n%s", err, reply.Failure, &s.Log)
	}
	return reply
}

// Fail takes a turn that must end in a failure of the given kind.
func (s *Session) Fail(want agent.FailureKind, prompt string, resume agent.Conversation) *agent.Failure {
	s.t.Helper()
	reply, err := s.Try(s.t.Context(), prompt, resume)
	if err != nil || reply.Failure == nil || reply.Failure.Kind != want || reply.Failure.Message == "" {
		s.t.Fatalf("error %v, failure %+v; want %s with a message\n%s", err, reply.Failure, want, &s.Log)
	}
	return reply.Failure
}

// Record is text that several goroutines add to.
type Record struct {
	mu   sync.Mutex
	text strings.Builder
}

func (r *Record) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.text.Write(p)
}

func (r *Record) add(line string) { _, _ = r.Write([]byte(line + "\n")) } // It cannot fail.

func (r *Record) String() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.text.String()
}

// Watched returns a turn that fails the test if an activity is not one safe line.
func Watched(t *testing.T) agent.Turn {
	return agent.Turn{Log: io.Discard, Began: func(string) {}, Activity: func(line string) {
		if strings.Contains(line, "\n") || text.Safe(line) != line {
			t.Errorf("the activity %q is not one safe line", line)
		}
	}}
}

// ReplyTo gives a new reader each line of a CLI's output, and returns what it makes of them.
func ReplyTo[Reader any](
	newReader func(agent.Turn) Reader, read func(Reader, []byte) agent.Progress, reply func(Reader, agent.Exit) agent.Reply,
) func(t *testing.T, out string) agent.Reply {
	return func(t *testing.T, out string) agent.Reply {
		r := newReader(Watched(t))
		for line := range strings.Lines(out) {
			read(r, []byte(line))
		}
		return reply(r, agent.Exit{})
	}
}

// NothingGivenBack fails for a usage below zero, which would raise a limit.
func NothingGivenBack(t *testing.T, used agent.Usage) {
	t.Helper()
	if used.InputTokens < 0 || used.CachedTokens < 0 || used.OutputTokens < 0 || used.Dollars() < 0 {
		t.Fatalf("a turn that gives back %+v, $%g", used, used.Dollars())
	}
}
