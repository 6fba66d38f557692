package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/belay-run/belay/internal/testkit/gitea"
)

func TestFeatures(t *testing.T) {
	t.Parallel()
	tellFeatures(t, "testdata/features", nil)
}

func TestPullRequestsOnGitea(t *testing.T) {
	t.Parallel()
	server := gitea.Start(t)
	user := server.CreateUser("tester")
	project := server.CreateRepo(user, "project")
	tellFeatures(t, "testdata/features/gitea", map[string]command{
		// protect BRANCH lets only pull requests change it.
		"protect": func(_ *testscript.TestScript, _ bool, args []string) {
			server.AwaitFirstPush(project)
			server.Protect(project, gitea.Protection{Branch: args[0]})
		},
		// pulls prints the open pull requests.
		"pulls": func(ts *testscript.TestScript, _ bool, _ []string) {
			var pulls []struct {
				Number      int
				Title, Body string
				Head, Base  struct{ Ref string }
			}
			ts.Check(server.Call(user, http.MethodGet, "/repos/"+project.FullName+"/pulls", nil, &pulls))
			for _, p := range pulls {
				_, err := fmt.Fprintf(ts.Stdout(), "#%d %s -> %s: %s\n%s\n", p.Number, p.Head.Ref, p.Base.Ref, p.Title, p.Body)
				ts.Check(err)
			}
		},
	}, "HOST="+strings.TrimPrefix(server.URL, "http://"), "FORGE_DIR="+project.Dir, "SECRET="+server.CreateToken(user, "write:repository"))
}

// featureTools are on the PATH of every story about features.
var featureTools = map[string]string{
	"save": pushTools["save"],
	// A task runs the script $WORK/do/WORD for the WORD.job in its title, or else commits a file of that name.
	"coder": `job=$(grep -o '[a-z]*\.job' | head -n 1); job=${job%.job}
		if [ -f "$WORK/do/$job" ]; then sh -e "$WORK/do/$job" >&2; else save "$job"; fi; echo TASK_DONE`,
	"reviewer": `cat >/dev/null; if [ -f "$WORK/verdict" ]; then cat "$WORK/verdict"
		else echo '{"verdict": "approve", "summary": "Fine.", "findings": []}'; fi`,
	// hold NAME makes $WORK/NAME, and waits for $WORK/go.
	"hold": `touch "$WORK/$1"; for i in $(seq 1200); do [ -f "$WORK/go" ] && exit; sleep 0.05; done; exit 1`,
	// Like the real one in a codespace, it prefers a token in its environment whatever the host.
	"gh": `echo "$*" >>"$WORK/gh.log"; token=${GH_TOKEN:-$GITHUB_TOKEN}; [ -z "$token" ] || exec echo "$token"; cat "$WORK/gh-token"`,
}

func tellFeatures(t *testing.T, dir string, more map[string]command, vars ...string) {
	cmds := commands()
	maps.Copy(cmds, map[string]command{
		"gc": collectGarbage, "capture": capture, "gated": gatePushes, "holds": remoteHolds, "github": standInForGitHub, "tool": callBelayTool,
	})
	maps.Copy(cmds, more)
	testscript.Run(t, testscript.Params{Dir: dir, Cmds: cmds, RequireExplicitExec: true, Setup: func(env *testscript.Env) error {
		env.Vars = append(env.Vars, vars...)
		err := setUp(env)
		for name, script := range featureTools {
			err = errors.Join(err, os.WriteFile(filepath.Join(env.WorkDir, "bin", name), []byte("#!/bin/sh -e\n"+script+"\n"), 0o755))
		}
		return err
	}})
}

// tool NAME JSON calls a tool of belay mcp, and prints its answer. With !, that must be an error.
func callBelayTool(ts *testscript.TestScript, neg bool, args []string) {
	server := exec.Command(filepath.Join(binDir, "belay"), "mcp")
	server.Dir = ts.MkAbs(".")
	for _, name := range []string{"HOME", "PATH", "GIT_CONFIG_NOSYSTEM", "GIT_CEILING_DIRECTORIES"} {
		server.Env = append(server.Env, name+"="+ts.Getenv(name))
	}
	ctx := context.Background()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "story"}, nil).Connect(ctx, &mcp.CommandTransport{Command: server}, nil)
	ts.Check(err)
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: args[0], Arguments: json.RawMessage(args[1])})
	ts.Check(errors.Join(err, session.Close()))
	_, err = fmt.Fprintln(ts.Stdout(), result.Content[0].(*mcp.TextContent).Text)
	if ts.Check(err); result.IsError != neg {
		ts.Fatalf("isError is %t", result.IsError)
	}
}
