package codex

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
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

// withoutTools passes run the flags that leave the model no tool. Codex has no one switch for
// that, and some tools come with the model, so it is given its own catalog with those struck out.
func withoutTools(ctx context.Context, env proc.Env, run func(flags []string) error) (err error) {
	models, err := bundledCatalog(ctx, env)
	if err != nil {
		return err
	}
	for _, model := range models.Models {
		maps.Copy(model, map[string]json.RawMessage{
			"shell_type": []byte(`"disabled"`), "supports_search_tool": []byte("false"), "experimental_supported_tools": []byte("[]"),
			"apply_patch_tool_type": nil, "tool_mode": nil, "multi_agent_version": nil,
		})
	}
	file, err := os.CreateTemp("", "belay-codex-*.json")
	if err != nil {
		return fmt.Errorf("switch off codex's tools: %w", err)
	}
	defer func() { err = errors.Join(err, os.Remove(file.Name())) }()
	if err := errors.Join(json.NewEncoder(file).Encode(models), file.Close()); err != nil {
		return fmt.Errorf("switch off codex's tools: %w", err)
	}
	flags := []string{
		"-c", "model_catalog_json=" + agent.Literal(file.Name()), "-c", `web_search="disabled"`, "-c", "notify=[]",
		"-c", "tools.experimental_request_user_input.enabled=false", "-c", "tools.update_plan.enabled=false",
	}
	for _, feature := range toolFeatures {
		flags = append(flags, "-c", "features."+feature+"=false")
	}
	return run(flags)
}

func bundledCatalog(ctx context.Context, env proc.Env) (models catalog, err error) {
	var out bytes.Buffer
	exit, err := agent.Turn{Env: env, Dir: os.TempDir(), Log: io.Discard}.Run(ctx, []string{Program, "debug", "models", "--bundled"}, &out)
	if err != nil {
		return models, err
	}
	if exit.Code != 0 || json.Unmarshal(out.Bytes(), &models) != nil || len(models.Models) == 0 {
		return models, fmt.Errorf("cannot switch off codex's tools: %s; pass --provider openai, or run: npm install -g @openai/codex", exit.Crash("codex debug models").Message)
	}
	return models, nil
}
