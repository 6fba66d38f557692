// Package config reads a project's settings from their five layers: belay's defaults,
// the user's own file, the team's file, the project's store and the project's file.
package config

import (
	"cmp"
	"maps"
	"slices"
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
	// Fallback takes over while that agent is unavailable. onFallback says that it has.
	Fallback   agent.Config
	onFallback bool
	// reviewModel is the project's model, where a task has its own.
	reviewModel *string
	// OwnCheck says that the check command is a task's own.
	OwnCheck bool
	// ExitGrace is how long processes may outlive an agent's answer.
	ExitGrace time.Duration
	accounts  map[agent.Provider]*account

	// Pushed has an effect only with Committed, but keeps its value without it.
	Committed, Pushed bool
	Check             string
	CheckTimeout      time.Duration

	Salvage   Salvage
	Vault     Vault
	Guards    Guards
	Review    Review
	Workspace Workspace
	Executor  Executor
	Fence     Fence
	Fleet     Fleet
	Forge     Forge
	Notify    Notify
	Watch     Watch
	// MaxJobs is 0 for no bound.
	MaxJobs int
	Team    Team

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
	FromTeam    Source = TeamFileName
	FromStore   Source = "project"
	FromFile    Source = "config.yaml"
)

// Value is one setting as it may be shown.
type Value struct {
	Key    Name   `json:"key"`
	Value  string `json:"value"`
	Source Source `json:"source"`
}

// Load is [LoadWithTeam] where there is no team's file, or where none has a say.
func Load(path string, stored map[string]string) (*Config, error) {
	return LoadWithTeam(path, stored, TeamFile{})
}

// LoadWithTeam reads the user's file, then the team's, then stored, then the project's file at path.
func LoadWithTeam(path string, stored map[string]string, team TeamFile) (*Config, error) {
	c := newConfig()
	keys := c.keys()
	for _, key := range keys {
		if err := c.apply(key, key.Default, FromDefault); err != nil {
			return nil, err
		}
	}
	if err := c.readFile(userFile(), FromUser); err != nil {
		return nil, err
	}
	c.readTeam(team)
	for _, key := range keys {
		if value, ok := stored[string(key.Name)]; ok {
			if err := c.apply(key, value, FromStore); err != nil {
				return nil, fault.Usage.Errorf("%w; correct it with: belay config set %s VALUE", err, key.Name)
			}
		}
	}
	if err := c.readFile(path, FromFile); err != nil {
		return nil, err
	}
	// What the project has set for itself needs no trust, since the team's value would not count anyway.
	c.Team.Untrusted = slices.DeleteFunc(c.Team.Untrusted, func(v Value) bool { return c.Get(v.Key).Source.IsProjects() })
	return c, nil
}

// IsProjects reports whether a value was set for this project on this machine.
func (s Source) IsProjects() bool { return s == FromStore || s == FromFile }

func newConfig() *Config {
	c := &Config{accounts: map[agent.Provider]*account{}, values: map[Name]Value{}}
	for _, provider := range slices.DeleteFunc(agent.Providers(), agent.Provider.HasCommand) {
		c.accounts[provider] = &account{}
	}
	return c
}

// With applies changes that are not stored yet.
func (c *Config) With(changes ...Change) error {
	for _, change := range changes {
		if err := c.override(change.Key.Name, change.Value); err != nil {
			return err
		}
	}
	return nil
}

// WithOwn applies a task's own settings. A model of its own does not change who reviews it, unless it has its own provider too.
func (c *Config) WithOwn(own map[string]string) error {
	c.OwnCheck = own[string(CheckCommand)] != ""
	if own[string(Model)] != "" && own[string(Provider)] == "" {
		c.reviewModel = new(c.Model)
	}
	for _, name := range slices.Sorted(maps.Keys(own)) {
		if err := c.override(Name(name), own[name]); err != nil {
			return err
		}
	}
	return nil
}

// override sets one value as if it came from the store. An empty value means the default.
func (c *Config) override(name Name, value string) error { return c.set(name, value, FromStore) }

func (c *Config) set(name Name, value string, from Source) error {
	key, err := c.find(name)
	if err != nil {
		return err
	}
	return c.apply(key, cmp.Or(value, key.Default), from)
}

// apply sets one value, and records its source. The key must come from c.keys.
func (c *Config) apply(key Key, value string, from Source) error {
	value, err := key.set(value)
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
	if c.onFallback {
		return c.fallback()
	}
	return c.Agent(agent.Config{Provider: c.Provider, Model: c.Model, Effort: c.Effort, Command: c.Command})
}

// Agent fills in a choice of agent with this machine's default model, base URL and key for its provider.
func (c *Config) Agent(choice agent.Config) agent.Config {
	choice = choice.Resolved()
	account := cmp.Or(c.accounts[choice.Provider], &account{})
	choice.Model = cmp.Or(choice.Model, account.model)
	choice.BaseURL, choice.APIKey = account.baseURL, account.apiKey
	return choice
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

// Notify says where notices go. An empty field is off.
type Notify struct {
	Command string
	// Webhook is a secret: whoever has the URL can post to it.
	Webhook string
}

func (c *Config) notifyKeys() []Key {
	return []Key{
		{Name: "notify.command", set: prose(&c.Notify.Command),
			Help: "A shell command that is told when a run ends, pauses, waits on a usage limit or opens a decision"},
		{Name: "notify.webhook", Secret: true, Help: "A URL that gets the same notices as a JSON POST; never printed", set: address(&c.Notify.Webhook)},
	}
}
