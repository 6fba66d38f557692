package config

import (
	"github.com/belay-run/belay/internal/agent"
)

func (c *Config) fallbackKeys() []Key {
	return []Key{
		{Name: "fallback.provider", Help: "The agent that takes over at a usage limit or an outage", set: choice(&c.Fallback.Provider, agent.Names())},
		{Name: "fallback.model", Help: "Its model; alone, another model of the project's provider", set: word(&c.Fallback.Model)},
		{Name: "fallback.command", Help: "Its shell command; alone, it stands for the command provider", set: prose(&c.Fallback.Command)},
	}
}

func (c *Config) fallback() agent.Config {
	choice := c.Fallback
	switch {
	case choice.Provider != "":
	case choice.Command != "":
		choice.Provider = agent.Command
	default:
		choice.Provider, choice.Command = c.Provider, c.Command
	}
	if !choice.Provider.HasCommand() {
		choice.Command = ""
	}
	return c.Agent(choice)
}

// Coders returns the settings for each agent that may do a task: c itself and, if there is a fallback, a copy whose coder is that.
func (c *Config) Coders() []*Config {
	own := c.Coder()
	own.Effort = ""
	if c.Fallback == (agent.Config{}) || c.fallback() == own {
		return []*Config{c}
	}
	other := *c
	other.onFallback = true
	return []*Config{c, &other}
}

// OnFallback reports whether the coder is the fallback.
func (c *Config) OnFallback() bool { return c.onFallback }
