package config

import (
	"maps"
	"slices"
	"strings"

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
	// Stored says that belay saves it in the project's store, and not in config.yaml. It is read from both.
	Stored bool
	Secret bool
	// List says that its value has commas between its parts, and may be a list in a file.
	List bool
	// set writes to the Config whose keys method made this Key.
	set setter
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
func Keys() []Key { return newConfig().keys() }

// keys lists every setting, with setters that write to c.
func (c *Config) keys() []Key {
	keys := []Key{
		{Name: Goal, Stored: true, Help: "What the project is for; part of every prompt", set: prose(&c.Goal)},
		{Name: Instructions, Stored: true, Help: "Rules for the agent; part of every prompt", set: prose(&c.Instructions)},
		{Name: Provider, Stored: true, Help: "The agent: " + strings.Join(agent.Names(), ", "), set: choice(&c.Provider, agent.Names())},
		{Name: Model, Stored: true, Help: "Its model; else <provider>.model, else the agent's own default", set: word(&c.Model)},
		{Name: Effort, Stored: true, Help: "Its reasoning effort: " + strings.Join(efforts(), ", "), set: choice(&c.Effort, efforts())},
		{Name: Command, Stored: true, Help: "The shell command of the command provider, or of acp", set: prose(&c.Command)},
		{Name: DoneCommitted, Stored: true, Default: "true", Help: "A task is done only once its work is committed", set: toggle(&c.Committed)},
		{Name: DonePushed, Stored: true, Default: "false", Help: "With done.committed: and pushed", set: toggle(&c.Pushed)},
		{Name: CheckCommand, Stored: true, Help: "A shell command that must pass for a task to be done", set: prose(&c.Check)},
		{Name: CheckTimeout, Stored: true, Default: "30m", Help: "How long the check command may take", set: duration(&c.CheckTimeout)},
		{Name: "agent.exit_grace", Default: "5s", Help: "How long an agent's processes may outlive its answer", set: duration(&c.ExitGrace)},
		{Name: "salvage.checkpoint_every", Default: "60s", Help: "How often changes are snapshotted during a turn",
			set: duration(&c.Salvage.CheckpointEvery)},
		{Name: "salvage.max_file_size", Default: "512MiB", Help: "The largest file that a snapshot saves", set: size(1, &c.Salvage.MaxFile)},
		{Name: "salvage.on_exit", Default: string(Ask), Help: "When an agent dies with work left: ask a person, or recover unattended",
			set: choice(&c.Salvage.OnExit, []string{string(Ask), string(Recover)})},
		{Name: "salvage.push", Default: "false", Help: "Push each recovery ref that a run makes, unreviewed", set: toggle(&c.Salvage.Push)},
	}
	keys = slices.Concat(keys, c.fallbackKeys(), c.vaultKeys(), c.guardKeys(), c.reviewKeys(),
		c.workspaceKeys(), c.executorKeys(), c.fenceKeys(), c.fleetKeys(), c.notifyKeys(), c.watchKeys())
	for _, p := range agent.Providers() {
		if !p.HasCommand() {
			keys = append(keys,
				Key{Name: Name(p + ".model"), Default: p.DefaultModel(), Help: "The default model for " + string(p), set: word(&c.accounts[p].model)},
				Key{Name: Name(p + ".base_url"), Help: "Another server for " + string(p), set: address(&c.accounts[p].baseURL)},
				Key{Name: Name(p + ".api_key"), Secret: true, Help: "Its key, if the environment has none", set: word(&c.accounts[p].apiKey)},
			)
		}
	}
	return keys
}

// Find returns the setting called name, in any case.
func Find(name Name) (Key, error) { return newConfig().find(name) }

func (c *Config) find(name Name) (Key, error) {
	keys := c.keys()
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

// Parse checks new values, and puts them into their canonical spelling. It changes no Config in use.
func Parse(values map[Name]string) ([]Change, error) {
	var changes []Change
	for _, name := range slices.Sorted(maps.Keys(values)) {
		key, err := Find(name)
		if err != nil {
			return nil, err
		}
		value := values[name]
		if value != "" {
			if value, err = key.set(value); err != nil {
				return nil, fault.Usage.Errorf("%s: %w", key.Name, err)
			}
		}
		changes = append(changes, Change{key, value})
	}
	return changes, nil
}
