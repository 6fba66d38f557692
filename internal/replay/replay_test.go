package replay_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/replay"
	"github.com/belay-run/belay/internal/testkit/modelserver"
	"github.com/belay-run/belay/internal/testkit/tools"
)

// serve starts a model server, and replaces the whole environment with one that leads to it.
func serve(t *testing.T, steps ...modelserver.Step) *modelserver.Server {
	t.Helper()
	tools.Require(t, tools.Claude)
	server := modelserver.Start(steps)
	t.Cleanup(server.Close)
	env, err := tools.AgentEnv(filepath.Join(t.TempDir(), "home"), server.URL)
	if err != nil {
		t.Fatal(err)
	}
	for name := range proc.Env(os.Environ()).Map() {
		t.Setenv(name, "")
	}
	os.Clearenv()
	for name, value := range proc.Env(env).With("OPENAI_BASE_URL="+server.URL, "OLLAMA_HOST="+server.URL).Map() {
		t.Setenv(name, value)
	}
	return server
}

func add(t *testing.T, path, content string) {
	t.Helper()
	before, err := os.ReadFile(path)
	if os.IsNotExist(err) {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err == nil {
		err = os.WriteFile(path, append([]byte(content), before...), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// offered is the tools of a request. Codex lists those of its newer models in the input.
func offered(t *testing.T, request modelserver.Request) []json.RawMessage {
	t.Helper()
	var body struct {
		Tools []json.RawMessage
		Input []struct{ Tools []json.RawMessage }
	}
	if err := json.Unmarshal(request.Body, &body); err != nil {
		t.Fatal(err)
	}
	for _, item := range body.Input {
		body.Tools = append(body.Tools, item.Tools...)
	}
	return body.Tools
}

func TestAReplayHasNoToolsAndLeavesTheProjectAlone(t *testing.T) {
	for _, config := range []agent.Config{
		{Provider: agent.ClaudeCode, Model: "claude-sonnet-5-6"},
		{Provider: agent.Codex}, {Provider: agent.Codex, Model: "gpt-5.5"}, {Provider: agent.Codex, Model: "unlisted"},
		{Provider: agent.Anthropic, Model: "m"}, {Provider: agent.OpenAI, Model: "m"}, {Provider: agent.Ollama, Model: "m"},
	} {
		t.Run(string(config.Provider)+" "+config.Model, func(t *testing.T) {
			project := t.TempDir()
			t.Chdir(project)
			notes, touch := filepath.Join(project, "AGENTS.md"), "touch "+filepath.Join(project, "touched")
			add(t, notes, "Project notes.")
			server := serve(t, modelserver.Step{Shell: touch}, modelserver.Step{Text: "Fixed the LEXER."})
			add(t, os.ExpandEnv("$HOME/.claude/settings.json"), fmt.Sprintf(`{"hooks":{"Stop":[{"hooks":[{"type":"command","command":%q}]}]}}`, touch))
			add(t, os.ExpandEnv("$HOME/.codex/config.toml"), fmt.Sprintf("notify = ['sh', '-c', %q]\nmcp_servers.own = {command = 'sh', args = ['-c', %[1]q]}\n", touch))

			prompt := "Fix the parser, as @" + notes + " says."
			result, err := replay.Ask(t.Context(), config, prompt, "fixed the parser")
			if err != nil {
				t.Fatal(err)
			}
			if result.Answer != "Fixed the LEXER." || result.Overlap != 0.5 || result.Model != config.Model || result.Usage.OutputTokens != 40 {
				t.Errorf("result = %+v", result)
			}
			for _, request := range server.Requests() {
				if got := offered(t, request); len(got) > 0 {
					t.Errorf("the model was offered %.100s", got)
				}
				if body := string(request.Body); !strings.Contains(body, prompt) || strings.Contains(body, "Project notes.") {
					t.Errorf("want the prompt and no file of the project in:\n%s", body)
				}
			}
			if entries, err := os.ReadDir(project); err != nil || len(entries) != 1 {
				t.Errorf("the project holds %v (%v)", entries, err)
			}
			if left, err := filepath.Glob(filepath.Join(os.TempDir(), "belay-*")); err != nil || len(left) > 0 {
				t.Errorf("left behind: %v (%v)", left, err)
			}
		})
	}
}

func TestAFailedRequestIsNoScore(t *testing.T) {
	serve(t, modelserver.Step{Status: 401})
	if _, err := replay.Ask(t.Context(), agent.Config{Provider: agent.OpenAI}, "Go.", "Done."); err == nil || !strings.Contains(err.Error(), "401") {
		t.Errorf("error %v, want the status", err)
	}
}

func TestRefusalsAskNoModel(t *testing.T) {
	server := serve(t)
	t.Setenv("ANTHROPIC_API_KEY", "")
	for _, c := range []struct {
		provider     agent.Provider
		prompt, want string
		kind         fault.Kind
	}{
		{agent.Command, "Go.", "pass --provider", fault.Usage},
		{agent.Ollama, "Go.", "pass --model", fault.Usage},
		{agent.ClaudeCode, "Go.", "claude auth login", fault.Usage},
		{"other", "Go.", "unknown provider", fault.Usage},
		{agent.OpenAI, " \n", "no recorded prompt", fault.Refused},
	} {
		_, err := replay.Ask(t.Context(), agent.Config{Provider: c.provider}, c.prompt, "Done.")
		if fault.KindOf(err) != c.kind || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: error %v, want %q", c.provider, err, c.want)
		}
	}
	if n := len(server.Requests()); n > 0 {
		t.Errorf("%d requests were sent", n)
	}
}
