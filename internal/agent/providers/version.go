package providers

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/mod/semver"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/text"
)

// Version is the line that the agent's CLI prints for --version, or "" for a provider without a CLI.
func Version(ctx context.Context, config agent.Config, env proc.Env) (string, error) {
	kind, err := Find(config.Provider)
	if err != nil || kind.Program == "" {
		return "", err
	}
	const timeout = 10 * time.Second
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %s", timeout))
	defer cancel()
	out, exit, err := agent.Ask(ctx, env, kind.Program, "--version")
	if err != nil {
		return "", fmt.Errorf("ask %s for its version: %w", kind.Program, err)
	}
	if exit.Code != 0 || strings.TrimSpace(out) == "" {
		return "", errors.New(exit.Crash(kind.Program + " --version").Message)
	}
	return text.Line(text.LastLine(out), 200), nil
}

var versionNumber = text.Pattern(`\b[0-9]+\.[0-9]+\.[0-9]+`)

// CheckVersion refuses a CLI that is too old. line is what [Version] returns. A build from source says 0.0.0 or nothing, and passes.
func CheckVersion(name agent.Provider, line string) error {
	kind, err := Find(name)
	number := versionNumber().FindString(line)
	if err != nil || number == "" || number == "0.0.0" || semver.Compare("v"+number, "v"+kind.LeastVersion) >= 0 {
		return err
	}
	return fault.Usage.Errorf("%s is version %s, and belay needs %s or later; update it with: %s", kind.Program, number, kind.LeastVersion, kind.Update)
}
