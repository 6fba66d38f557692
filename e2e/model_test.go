package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/belay-run/belay/internal/testkit/modelserver"
	"github.com/belay-run/belay/internal/testkit/tools"
)

// storyModel holds a story's model server, which starts when it is first needed.
type storyModel struct{ server *modelserver.Server }

type modelKey struct{}

func modelOf(ts *testscript.TestScript) *modelserver.Server {
	m := ts.Value(modelKey{}).(*storyModel)
	if m.server == nil {
		m.server = modelserver.Start(nil)
		ts.Defer(m.server.Close)
		ts.Setenv("MODEL_URL", m.server.URL)
	}
	return m.server
}

// model FILE adds the steps in FILE to the story's scripted model, and exports
// its address as $MODEL_URL (OpenAI clients want $MODEL_URL/v1). Each request
// takes one modelserver.Step; one past the last is refused with a 400.
//
//	{"shell": "git commit -qam work"}
//	{"text": "TASK_DONE"}
//	{"status": 429, "headers": {"retry-after": "3"}, "repeat": 2}
func model(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) != 1 {
		ts.Fatalf("usage: model FILE")
	}
	steps, err := modelserver.ParseScript([]byte(ts.ReadFile(args[0])))
	ts.Check(err)
	modelOf(ts).Append(steps...)
}

// agents [NAME...] puts the pinned claude and codex, or those named, on PATH,
// with dummy keys for the story's model. Without them the story is skipped,
// and in CI it fails.
func agents(ts *testscript.TestScript, _ bool, names []string) {
	if len(names) == 0 {
		names = []string{string(tools.Claude), string(tools.Codex)}
	}
	programs := map[string]string{}
	for _, name := range names {
		programs[name] = tools.Require(ts.Value(testKey{}).(testing.TB), tools.Name(name))
	}
	// Codex is started by a node script.
	node, err := exec.LookPath("node")
	ts.Check(err)
	programs["node"] = node
	for name, path := range programs {
		if err := os.Symlink(path, filepath.Join(ts.Getenv("WORK"), "bin", name)); !os.IsExist(err) {
			ts.Check(err)
		}
	}
	env, err := tools.AgentEnv(ts.Getenv("HOME"), modelOf(ts).URL)
	ts.Check(err)
	for _, entry := range env {
		if name, value, _ := strings.Cut(entry, "="); name != "PATH" && name != "TMPDIR" {
			ts.Setenv(name, value)
		}
	}
}

// requests [N] prints the model's requests so far, or only the Nth, one a line:
// the API's path, the model and the JSON body.
//
//	requests
//	stdout -count=2 '^/v1/messages claude-\S+ .*Add a parser'
func requests(ts *testscript.TestScript, _ bool, args []string) {
	all, stdout := modelOf(ts).Requests(), ts.Stdout()
	if len(args) > 0 {
		n, err := strconv.Atoi(args[0])
		if err != nil || n < 1 || n > len(all) {
			ts.Fatalf("no request %s among %d", args[0], len(all))
		}
		all = all[n-1 : n]
	}
	for _, request := range all {
		var body bytes.Buffer
		ts.Check(json.Compact(&body, request.Body))
		_, err := fmt.Fprintln(stdout, request.API, request.Model, body.String())
		ts.Check(err)
	}
}
