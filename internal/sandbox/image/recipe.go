// Package image builds a container image that holds git, an agent and a Linux belay.
package image

import (
	"cmp"
	_ "embed"
	"fmt"
	"strings"
	"text/template"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/text"
)

// DefaultFrom is the base image of a recipe that names none.
const DefaultFrom = "docker.io/library/node:24-bookworm-slim"

// Recipe describes an image. Only Provider is required.
type Recipe struct {
	// Engine is the podman or docker program; by default, the first of them on PATH.
	Engine string
	// From is the base image. It needs a shell, git or apt-get, and the agent or npm.
	From     string
	Provider agent.Provider
	// AgentVersion is an exact version. By default the base's own agent is
	// kept, and a base without one gets the version that belay is tested with.
	AgentVersion string
	// Binary is a static Linux belay; by default, the running one.
	Binary string
	// Tag names the image; by default, localhost/belay-PROVIDER:latest.
	Tag string
}

// agentCLI is an agent's program, and where npm has it.
type agentCLI struct{ Program, Package, Version string }

// The versions are those in scripts/install-tools.
var published = map[agent.Provider]agentCLI{
	agent.ClaudeCode: {Package: "@anthropic-ai/claude-code", Version: "2.1.358"},
	agent.Codex:      {Package: "@openai/codex", Version: "0.177.3"},
	agent.Gemini:     {Package: "@google/gemini-cli", Version: "0.72.0"},
	agent.Opencode:   {Package: "opencode-ai", Version: "1.19.5"},
}

// These admit nothing that a Containerfile, a shell, npm or a flag parser would interpret.
var (
	imageName    = text.Pattern(`^[A-Za-z0-9][\w.:/-]*$`)
	pinnedName   = text.Pattern(`^[A-Za-z0-9][\w.:/-]*@sha256:[0-9a-f]{64}$`)
	exactVersion = text.Pattern(`^\d+\.\d+\.\d+(-[A-Za-z0-9.-]+)?$`)
)

//go:embed Containerfile.tmpl
var containerfile string

// Containerfile returns the instructions, which expect the binary beside them as "belay".
func (r Recipe) Containerfile() (string, error) {
	from := cmp.Or(r.From, DefaultFrom)
	if !imageName().MatchString(from) && !pinnedName().MatchString(from) {
		return "", fault.Usage.Errorf("--from %q is not an image's name; give one such as %s", from, DefaultFrom)
	}
	cli, err := r.agentCLI()
	if err != nil {
		return "", err
	}
	parsed, err := template.New("Containerfile").Parse(containerfile)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	err = parsed.Execute(&out, struct {
		From, AgentVersion string
		Agent              *agentCLI
	}{from, r.AgentVersion, cli})
	return out.String(), err
}

// agentCLI returns nil for a provider that has no program to install.
func (r Recipe) agentCLI() (*agentCLI, error) {
	kind, err := providers.Find(r.Provider)
	if err != nil {
		return nil, err
	}
	cli, installable := published[kind.Name]
	switch {
	case !installable && r.AgentVersion != "":
		return nil, fault.Usage.Errorf("belay installs no program for the %s provider; "+
			"leave out --agent-version, and put yours in the --from image", kind.Name)
	case !installable:
		return nil, nil
	case r.AgentVersion != "" && !exactVersion().MatchString(r.AgentVersion):
		return nil, fault.Usage.Errorf("--agent-version %q is not an exact version; give one such as %s", r.AgentVersion, cli.Version)
	}
	cli.Program, cli.Version = kind.Program, cmp.Or(r.AgentVersion, cli.Version)
	return &cli, nil
}

func (r Recipe) tag() (string, error) {
	usual := fmt.Sprintf("localhost/belay-%s:latest", r.Provider)
	if r.Tag != "" && !imageName().MatchString(r.Tag) {
		return "", fault.Usage.Errorf("--tag %q is not an image's name; give one such as %s", r.Tag, usual)
	}
	return cmp.Or(r.Tag, usual), nil
}
