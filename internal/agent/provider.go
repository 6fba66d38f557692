package agent

import (
	"slices"

	"github.com/belay-run/belay/internal/text"
)

// Provider names a kind of agent.
type Provider string

// The providers.
const (
	ClaudeCode Provider = "claudecode"
	Codex      Provider = "codex"
	Gemini     Provider = "gemini"
	Opencode   Provider = "opencode"
	ACP        Provider = "acp"
	Command    Provider = "command"
	Anthropic  Provider = "anthropic"
	OpenAI     Provider = "openai"
	Ollama     Provider = "ollama"
)

// Providers lists every provider.
func Providers() []Provider {
	return []Provider{ClaudeCode, Codex, Gemini, Opencode, ACP, Command, Anthropic, OpenAI, Ollama}
}

// Names lists the providers' names.
func Names() []string { return text.Convert[string](Providers()) }

// Reviewers lists the names of the providers that can review.
func Reviewers() []string {
	return text.Convert[string](slices.DeleteFunc(Providers(), Provider.CodesOnly))
}

// HasCommand reports whether the user names the provider's program.
func (p Provider) HasCommand() bool { return p == Command || p == ACP }

// CodesOnly reports a provider that cannot be made read-only for sure, so that it neither reviews nor replays.
func (p Provider) CodesOnly() bool { return p == ACP || p.isPreset() }

// isPreset reports a provider that speaks ACP, with a command line that belay knows.
func (p Provider) isPreset() bool { return p == Gemini || p == Opencode }

// DefaultModel is the model to use if none is chosen. It is "" for a provider that has a default of its own.
func (p Provider) DefaultModel() string {
	return map[Provider]string{Anthropic: "claude-opus-5-5", OpenAI: "gpt-5.5"}[p]
}

// Resolved turns the acp provider whose command is just "gemini" or "opencode" into that provider.
func (c Config) Resolved() Config {
	if preset := Provider(c.Command); c.Provider == ACP && preset.isPreset() {
		c.Provider, c.Command = preset, ""
	}
	return c
}

// StaysInItsTree reports whether a conversation can only go on where it began. Elsewhere
// Gemini CLI does not find it, and opencode goes on working in the first directory.
func (p Provider) StaysInItsTree() bool { return p == ACP || p.isPreset() }
