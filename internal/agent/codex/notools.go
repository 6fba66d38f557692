package codex

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/proc"
)

// toolFeatures give the model a tool, or run the user's programs.
var toolFeatures = []string{
	"apps", "browser_use", "code_mode", "code_mode_only", "computer_use", "context_management", "current_time_reminder",
	"deferred_executor", "goals", "hooks", "image_generation", "memories", "multi_agent", "multi_agent_v2", "plugins",
	"request_permissions_tool", "shell_tool", "sleep_tool", "standalone_web_search", "token_budget", "tool_suggest", "view_image",
}

// catalog is Codex's description of its models.
type catalog struct {
	Models []map[string]json.RawMessage `json:"models"`
}

// withoutTools calls run with the flags that leave the model no tool. Codex has no single switch for that,
// and some tools come with the model, so Codex is given a copy of its model catalog with those removed.
func withoutTools(ctx context.Context, env proc.Env, run func(flags []string) error) error {
	var out bytes.Buffer
	exit, err := agent.Turn{Env: env, Dir: os.TempDir(), Log: io.Discard}.Run(ctx, []string{Program, "debug", "models", "--bundled"}, &out)
	if err != nil {
		return err
	}
	var bundled catalog
	if exit.Code != 0 || json.Unmarshal(out.Bytes(), &bundled) != nil || len(bundled.Models) == 0 {
		return fmt.Errorf("cannot switch off codex's tools: %s; pass --provider openai, or run: npm install -g @openai/codex",
			exit.Crash("codex debug models").Message)
	}
	for _, model := range bundled.Models {
		maps.Copy(model, map[string]json.RawMessage{
			"shell_type": []byte(`"disabled"`), "supports_search_tool": []byte("false"), "experimental_supported_tools": []byte("[]"),
			"apply_patch_tool_type": nil, "tool_mode": nil, "multi_agent_version": nil,
		})
	}
	return agent.WithJSONFile("switch off codex's tools", "belay-codex", bundled, func(path string) error {
		flags := []string{
			"-c", "model_catalog_json=" + agent.Literal(path), "-c", `web_search="disabled"`, "-c", "notify=[]",
			"-c", "tools.experimental_request_user_input.enabled=false", "-c", "tools.update_plan.enabled=false",
		}
		for _, feature := range toolFeatures {
			flags = append(flags, "-c", "features."+feature+"=false")
		}
		return run(flags)
	})
}
