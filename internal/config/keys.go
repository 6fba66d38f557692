package config

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/fault"
)

// Name is the dotted name of a setting.
type Name string

// The settings that commands other than belay config change.
const (
	Goal          Name = "goal"
	Instructions  Name = "instructions"
	Provider      Name = "provider"
	Model         Name = "model"
	Effort        Name = "effort"
	Command       Name = "command"
	DoneCommitted Name = "done.committed"
	DonePushed    Name = "done.pushed"
	CheckCommand  Name = "check.command"
	CheckTimeout  Name = "check.timeout"
)

// Key describes a setting.
type Key struct {
	Name    Name
	Default string
	Help    string
	// Stored says that it lives in the project's store and not in config.yaml.
	Stored bool
	Secret bool
	set    setter
}

// Show hides the value of a secret.
func (k Key) Show(value string) string {
	if k.Secret && value != "" {
		return "(hidden)"
	}
	return value
}

func efforts() []string { return []string{"minimal", "low", "medium", "high", "xhigh", "max"} }

// Keys lists every setting.
func Keys() []Key {
	keys := []Key{
		{Name: Goal, Stored: true, Help: "What the project is for; part of every prompt", set: prose(func(c *Config) *string { return &c.Goal })},
		{Name: Instructions, Stored: true, Help: "Rules for the agent; part of every prompt", set: prose(func(c *Config) *string { return &c.Instructions })},
		{Name: Provider, Stored: true, Help: "The agent: " + strings.Join(agent.Names(), ", "), set: choice(func(c *Config) *agent.Provider { return &c.Provider }, agent.Names())},
		{Name: Model, Stored: true, Help: "Its model; else <provider>.model, else the agent's own default", set: word(func(c *Config) *string { return &c.Model })},
		{Name: Effort, Stored: true, Help: "Its reasoning effort: " + strings.Join(efforts(), ", "), set: choice(func(c *Config) *string { return &c.Effort }, efforts())},
		{Name: Command, Stored: true, Help: "The shell command of the command provider, or of acp", set: prose(func(c *Config) *string { return &c.Command })},
		{Name: DoneCommitted, Stored: true, Default: "true", Help: "A task is done only once its work is committed", set: toggle(func(c *Config) *bool { return &c.Committed })},
		{Name: DonePushed, Stored: true, Default: "false", Help: "With done.committed: and pushed", set: toggle(func(c *Config) *bool { return &c.Pushed })},
		{Name: CheckCommand, Stored: true, Help: "A shell command that must pass for a task to be done", set: prose(func(c *Config) *string { return &c.Check })},
		{Name: CheckTimeout, Stored: true, Default: "30m", Help: "How long the check command may take", set: duration(func(c *Config) *time.Duration { return &c.CheckTimeout })},
		{Name: "agent.exit_grace", Default: "5s", Help: "How long an agent's processes may outlive its answer", set: duration(func(c *Config) *time.Duration { return &c.ExitGrace })},
		{Name: "salvage.checkpoint_every", Default: "60s", Help: "How often changes are snapshotted during a turn", set: duration(func(c *Config) *time.Duration { return &c.Salvage.CheckpointEvery })},
		{Name: "salvage.max_file_size", Default: "512MiB", Help: "The largest file that a snapshot saves", set: size(1, func(c *Config) *int64 { return &c.Salvage.MaxFile })},
		{Name: "salvage.on_exit", Default: string(Ask), Help: "When an agent dies with work left: ask a person, or recover unattended", set: choice(func(c *Config) *OnExit { return &c.Salvage.OnExit }, []string{string(Ask), string(Recover)})},
		{Name: "salvage.push", Default: "false", Help: "Push each recovery ref that a run makes, unreviewed", set: toggle(func(c *Config) *bool { return &c.Salvage.Push })},
	}
	keys = slices.Concat(keys, reviewKeys(), workspaceKeys(), executorKeys(), fleetKeys(), notifyKeys())
	for _, p := range agent.Providers() {
		if !p.HasCommand() {
			keys = append(keys,
				Key{Name: Name(p + ".model"), Default: p.DefaultModel(), Help: "The default model for " + string(p), set: word(func(c *Config) *string { return &c.account(p).model })},
				Key{Name: Name(p + ".base_url"), Help: "Another server for " + string(p), set: address(func(c *Config) *string { return &c.account(p).baseURL })},
				Key{Name: Name(p + ".api_key"), Secret: true, Help: "Its key, if the environment has none", set: word(func(c *Config) *string { return &c.account(p).apiKey })},
			)
		}
	}
	return keys
}

// Find returns the setting called name, in any case.
func Find(name Name) (Key, error) {
	keys := Keys()
	wanted := Name(strings.ToLower(strings.TrimSpace(string(name))))
	if i := slices.IndexFunc(keys, func(k Key) bool { return k.Name == wanted }); i >= 0 {
		return keys[i], nil
	}
	return Key{}, fault.Usage.Errorf("unknown key %q; see the keys with: belay config show", name)
}

// Change is a checked new value for a setting. An empty value unsets it.
type Change struct {
	Key   Key
	Value string
}

// Parse checks new values, and puts them into their usual spelling.
func Parse(values map[Name]string) ([]Change, error) {
	var changes []Change
	for _, name := range slices.Sorted(maps.Keys(values)) {
		key, err := Find(name)
		if err != nil {
			return nil, err
		}
		value := values[name]
		if value != "" {
			if value, err = key.set(&Config{accounts: map[agent.Provider]*account{}}, value); err != nil {
				return nil, fault.Usage.Errorf("%s: %w", key.Name, err)
			}
		}
		changes = append(changes, Change{key, value})
	}
	return changes, nil
}
