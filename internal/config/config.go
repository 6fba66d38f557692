// Package config reads a project's settings from their four layers: belay's
// defaults, the user's own file, the project's file and the project's store.
package config

import (
	"cmp"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/fault"
)

// Config is the settings in force.
type Config struct {
	Goal         string
	Instructions string

	Provider agent.Provider
	Model    string
	Effort   string
	Command  string
	// ExitGrace is how long processes may outlive an agent's answer.
	ExitGrace time.Duration
	accounts  map[agent.Provider]*account

	// Pushed counts only with Committed, and is remembered without it.
	Committed, Pushed bool
	Check             string
	CheckTimeout      time.Duration

	Salvage   Salvage
	Review    Review
	Workspace Workspace
	Executor  Executor
	Fleet     Fleet
	Forge     Forge
	Notify    Notify
	// MaxJobs is 0 for no bound.
	MaxJobs int

	values map[Name]Value
}

// Salvage says how work is saved.
type Salvage struct {
	CheckpointEvery time.Duration
	MaxFile         int64
	OnExit          OnExit
	// Push publishes each recovery ref that a run makes.
	Push bool
}

// OnExit is what happens to the work of an agent that crashed or gave up.
type OnExit string

// The choices.
const (
	Ask     OnExit = "ask"
	Recover OnExit = "recover"
)

// account is how this machine reaches one provider.
type account struct{ model, baseURL, apiKey string }

// Source is the layer that a value came from.
type Source string

// The layers, from weakest to strongest.
const (
	FromDefault Source = "default"
	FromUser    Source = "user"
	FromFile    Source = "config.yaml"
	FromStore   Source = "project"
)

// Value is one setting as it may be shown.
type Value struct {
	Key    Name   `json:"key"`
	Value  string `json:"value"`
	Source Source `json:"source"`
}

// Load reads the user's file, then the project's at path, then stored.
func Load(path string, stored map[string]string) (*Config, error) {
	c := &Config{accounts: map[agent.Provider]*account{}, values: map[Name]Value{}}
	for _, key := range Keys() {
		if err := c.apply(key, key.Default, FromDefault); err != nil {
			return nil, err
		}
	}
	if err := c.readFile(userFile(), FromUser); err != nil {
		return nil, err
	}
	if err := c.readFile(path, FromFile); err != nil {
		return nil, err
	}
	for _, key := range Keys() {
		if value, ok := stored[string(key.Name)]; ok {
			if err := c.apply(key, value, FromStore); err != nil {
				return nil, fault.Usage.Errorf("%w; correct it with: belay config set %s VALUE", err, key.Name)
			}
		}
	}
	return c, nil
}

// With applies changes that are not stored yet.
func (c *Config) With(changes ...Change) error {
	for _, change := range changes {
		if err := c.apply(change.Key, cmp.Or(change.Value, change.Key.Default), FromStore); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) apply(key Key, value string, from Source) error {
	value, err := key.set(c, value)
	if err != nil {
		return fault.Usage.Errorf("%s: %w", key.Name, err)
	}
	c.values[key.Name] = Value{key.Name, key.Show(value), from}
	return nil
}

// Get returns one setting. A secret's value is hidden.
func (c *Config) Get(name Name) Value { return c.values[name] }

// Values returns every setting, in the order of Keys.
func (c *Config) Values() []Value {
	var values []Value
	for _, key := range Keys() {
		values = append(values, c.values[key.Name])
	}
	return values
}

// Coder is the agent that does the project's tasks.
func (c *Config) Coder() agent.Config {
	return c.Agent(agent.Config{Provider: c.Provider, Model: c.Model, Effort: c.Effort, Command: c.Command})
}

// Agent completes a choice of agent with this machine's account for it.
func (c *Config) Agent(choice agent.Config) agent.Config {
	choice = choice.Resolved()
	account := cmp.Or(c.accounts[choice.Provider], &account{})
	choice.Model, choice.BaseURL, choice.APIKey = cmp.Or(choice.Model, account.model), account.baseURL, account.apiKey
	return choice
}

// account adds the provider if it is new, so only a setter may call it: settings are read from many goroutines.
func (c *Config) account(provider agent.Provider) *account {
	if c.accounts[provider] == nil {
		c.accounts[provider] = &account{}
	}
	return c.accounts[provider]
}

// Secrets lists the configured keys, for masking.
func (c *Config) Secrets() []string {
	secrets := []string{c.Notify.Webhook}
	for _, account := range c.accounts {
		secrets = append(secrets, account.apiKey)
	}
	return secrets
}

// Requirement is what done means.
type Requirement string

// The requirements.
const (
	RequireNothing   Requirement = "off"
	RequireCommitted Requirement = "committed"
	RequirePushed    Requirement = "pushed"
)

// Requirement is what done means in this project.
func (c *Config) Requirement() Requirement {
	switch {
	case !c.Committed:
		return RequireNothing
	case c.Pushed:
		return RequirePushed
	}
	return RequireCommitted
}

// Changes are the settings that put r in force.
func (r Requirement) Changes() ([]Change, error) {
	switch r {
	case RequireNothing:
		return Parse(map[Name]string{DoneCommitted: "false"})
	case RequireCommitted:
		return Parse(map[Name]string{DoneCommitted: "true", DonePushed: "false"})
	case RequirePushed:
		return Parse(map[Name]string{DoneCommitted: "true", DonePushed: "true"})
	}
	return nil, fault.Usage.Errorf("done cannot mean %q; use committed, pushed or off", r)
}
