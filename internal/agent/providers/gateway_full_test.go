//go:build full

package providers_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/testkit/tools"
)

func TestOpencodeIsProxiedToOpenAI(t *testing.T) {
	t.Setenv("PATH", filepath.Dir(tools.Require(t, tools.Opencode))+":"+os.Getenv("PATH"))
	me := user{config: agent.Config{Model: "openai/gpt-5.5"}, env: proc.Env{"OPENAI_API_KEY=secret", "OPENAI_BASE_URL=$URL/v1"}}
	if request := me.proxied(t, agent.Opencode); request.Header.Get("Authorization") != "Bearer secret" || request.Model != "gpt-5.5" {
		t.Errorf("%s was asked with %q", request.Model, request.Header.Get("Authorization"))
	}
}
