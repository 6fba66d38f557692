package modelserver_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/testkit/modelserver"
	"github.com/belay-run/belay/internal/testkit/tools"
)

func TestRealClientsRunACommandThenAnswer(t *testing.T) {
	for name, args := range map[tools.Name]string{
		tools.Claude: "-p --output-format stream-json --verbose --model sonnet --permission-mode acceptEdits --allowedTools Bash",
		tools.Codex:  "exec --json --dangerously-bypass-approvals-and-sandbox --skip-git-repo-check -m gpt-5.5 -",
	} {
		t.Run(string(name), func(t *testing.T) {
			t.Parallel()
			program := tools.Require(t, name)
			server := start(t, `[{"shell": "echo hi > a.txt"}, {"text": "ALL_DONE"}]`)
			env, err := tools.AgentEnv(filepath.Join(t.TempDir(), "home"), server.URL)
			if err != nil {
				t.Fatal(err)
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			cmd := exec.CommandContext(ctx, program, strings.Fields(args)...)
			cmd.Dir, cmd.Env, cmd.Stdin, cmd.WaitDelay = t.TempDir(), env, strings.NewReader("write a.txt"), time.Second

			out, err := cmd.CombinedOutput()
			if err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			wantAll(t, string(out), "ALL_DONE", `"input_tokens":200`, `"output_tokens":40`)
			if got, err := os.ReadFile(filepath.Join(cmd.Dir, "a.txt")); err != nil || string(got) != "hi\n" {
				t.Errorf("a.txt = %q, %v", got, err)
			}
			if got := len(server.Requests()); got != 2 {
				t.Errorf("got %d requests, want 2", got)
			}
		})
	}
}

func start(t *testing.T, script string) *modelserver.Server {
	t.Helper()
	steps, err := modelserver.ParseScript([]byte(script))
	if err != nil {
		t.Fatal(err)
	}
	server := modelserver.Start(steps)
	t.Cleanup(server.Close)
	return server
}

func wantAll(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("missing %s in:\n%s", part, got)
		}
	}
}
