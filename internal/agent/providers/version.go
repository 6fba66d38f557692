package providers

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/text"
)

// Version is the line that the agent's CLI prints for --version, or "" for a provider without a CLI.
func Version(ctx context.Context, config agent.Config, env proc.Env) (string, error) {
	kind, err := Find(config.Provider)
	if err != nil || kind.Program == "" {
		return "", err
	}
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("no answer within %s", patience))
	defer cancel()
	out, exit, err := agent.Ask(ctx, env, kind.Program, "--version")
	if err != nil {
		return "", fmt.Errorf("ask %s for its version: %w", kind.Program, err)
	}
	if out = strings.TrimSpace(out); exit.Code != 0 || out == "" {
		return "", errors.New(exit.Crash(kind.Program + " --version").Message)
	}
	return text.Line(text.LastLine(out), 200), nil
}
