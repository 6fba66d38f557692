package api_test

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/agenttest"
	"github.com/belay-run/belay/internal/testkit/modelserver"
	"github.com/belay-run/belay/internal/testkit/proctest"
)

var done = modelserver.Step{Text: "Done."}

func use(tool, input string) modelserver.Step {
	return modelserver.Step{Tool: tool, Input: json.RawMessage(input)}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o700))
	}
}

// lastResult is what the model was told of its latest call, by the openai provider.
func lastResult(t *testing.T, session *agenttest.Session) string {
	t.Helper()
	var request struct{ Messages []struct{ Content string } }
	must(t, json.Unmarshal([]byte(session.Heard()), &request))
	return request.Messages[len(request.Messages)-1].Content
}

func TestEdit(t *testing.T) {
	const before = "one\r\ntwo\r\ntwo\r\n"
	for name, tt := range map[string]struct{ input, file, want, says string }{
		"creates":         {`{"path":"a/b.txt","new":"é\n"}`, "a/b.txt", "é\n", "written"},
		"overwrites":      {`{"path":"f","new":""}`, "f", "", "written"},
		"keeps CRLF":      {`{"path":"f","old":"one\ntwo","new":"1\n2"}`, "f", "1\r\n2\r\ntwo\r\n", "written"},
		"two matches":     {`{"path":"f","old":"two","new":"2"}`, "f", before, "occurs 2 times"},
		"no match":        {`{"path":"f","old":"six","new":"6"}`, "f", before, "occurs 0 times"},
		"a misnamed text": {`{"path":"f","content":"x"}`, "f", before, "new are required"},
		"a wrong type":    {`{"path":"f","new":1}`, "f", before, "schema"},
	} {
		t.Run(name, func(t *testing.T) {
			session := subject(agent.OpenAI, "scripted").Start(t, use("edit", tt.input), done)
			write(t, session.Dir, map[string]string{"f": before})
			session.Answer("Edit.", agent.Conversation{})
			got, err := os.ReadFile(filepath.Join(session.Dir, tt.file))
			if said := lastResult(t, session); err != nil || string(got) != tt.want || !strings.Contains(said, tt.says) {
				t.Errorf("the file holds %q (%v) and the tool said %q, want %q and %q", got, err, said, tt.want, tt.says)
			}
			if info, err := os.Stat(filepath.Join(session.Dir, "f")); err != nil || info.Mode() != 0o700 {
				t.Errorf("the file lost its mode: %v, %v", info, err)
			}
		})
	}
}

func TestTheShellIsBounded(t *testing.T) {
	session := subject(agent.OpenAI, "scripted").Start(t,
		modelserver.Step{Shell: "echo first; seq 500000; echo last; exit 3"}, done,
		use("shell", `{"command":"sleep 600 & echo $!; wait","timeout":1}`), done)
	session.Answer("Print.", agent.Conversation{})
	if got := lastResult(t, session); len(got) > agent.MaxResult+100 || !strings.HasPrefix(got, "first\n") || !strings.HasSuffix(got, "last\n\n(exit status 3)") {
		t.Errorf("the model was told %d bytes: %.40q ... %q", len(got), got, got[max(0, len(got)-40):])
	}
	session.Answer("Wait.", agent.Conversation{})
	pid, rest, _ := strings.Cut(lastResult(t, session), "\n")
	if !strings.Contains(rest, "ended after 1s") || proctest.Alive(t, pid) {
		t.Errorf("process %s was to be ended; the model was told %q", pid, rest)
	}
}

func TestTheShellHasTheEnvironmentButNotTheKey(t *testing.T) {
	each(t, func(t *testing.T, s agenttest.Subject) {
		session := s.Start(t, modelserver.Step{Shell: "env"}, done)
		session.Env = session.Env.With("MARK=present")
		session.Answer("Look.", agent.Conversation{})
		if heard := session.Heard(); !strings.Contains(heard, "MARK=present") || strings.Contains(heard, "dummy-key") {
			t.Errorf("the model heard %s", heard)
		}
	})
}

func TestAReadOnlyTurnSeesOnlyTheProject(t *testing.T) {
	const refused = "error: that path is not among the project's files"
	for _, tt := range []struct{ tool, input, want string }{
		{"list", `{}`, "key\nout\nsrc/\n"},
		{"read", `{"path":"src/a.go","line":2}`, "2\tneedle\n"},
		{"search", `{"pattern":"^need"}`, "src/a.go:2:needle\n"},
		{"search", `{"pattern":"need","path":"src/a.go"}`, "src/a.go:2:needle\n"},
		{"read", `{"path":"../outside"}`, refused},
		{"read", `{"path":"out"}`, refused},
		{"read", `{"path":"key"}`, refused},
		{"list", `{"path":".."}`, refused},
		{"search", `{"pattern":"need","path":".belay"}`, refused},
		{"shell", `{"command":"true"}`, "error: there is no such tool"},
		{"edit", `{"path":"x","new":"x"}`, "error: there is no such tool"},
	} {
		session := subject(agent.OpenAI, "scripted").Start(t, use(tt.tool, tt.input), done)
		dir := filepath.Join(session.Dir, "project")
		write(t, dir, map[string]string{"src/a.go": "hay\nneedle\n", ".belay/config.yaml": "needle", "../outside": "needle"})
		must(t, os.Symlink("../outside", filepath.Join(dir, "out")))
		must(t, os.Symlink(".belay/config.yaml", filepath.Join(dir, "key")))
		reply, err := session.Agent.Turn(t.Context(), agent.Turn{Dir: dir, Prompt: "Plan.", ReadOnly: true, Log: io.Discard, Activity: func(string) {}})
		if got := lastResult(t, session); err != nil || got != tt.want || reply.Conversation.ID != "" {
			t.Errorf("%s %s = %q (%v, %+v), want %q", tt.tool, tt.input, got, err, reply, tt.want)
		}
	}
}
