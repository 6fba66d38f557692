package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/task"
)

// TeamFileName is the file at the top of a repository that holds a team's settings.
const TeamFileName = "belay.yaml"

// TeamFile is that file as one commit has it.
type TeamFile struct {
	// Data is nil if the commit has none. Err says why it could not be read.
	Data []byte
	Err  error
	// Rev names the commit, unless that is HEAD.
	Rev string
	// Trusted has the [Value.Digest] of each setting that the user has trusted.
	Trusted []string
}

// Team is what the team's file adds to the settings, beyond the values that are in force.
type Team struct {
	// Sandbox is its policy for sandboxes, as the text of a sandbox.yaml.
	Sandbox string
	// Untrusted are the settings that do not count until the user has trusted them.
	Untrusted []Value
	// Names are all that it sets.
	Names []Name
	rev   string
	err   error
}

// ErrUntrusted is the end of a sentence about settings that do not count yet.
var ErrUntrusted = errors.New("which you have not trusted")

// Ready returns why no task may run and nothing be published: the file is broken, or not all of it counts yet.
func (t Team) Ready() error {
	if t.err != nil || len(t.Untrusted) == 0 {
		return t.err
	}
	var names []string
	for _, value := range t.Untrusted {
		names = append(names, string(value.Key))
	}
	return fault.Usage.Errorf("%s sets %s, %w; read and allow that with: %s",
		TeamFileName, strings.Join(names, ", "), ErrUntrusted, strings.TrimSpace("belay trust "+t.rev))
}

// Broken returns why the file could not be read, or nil.
func (t Team) Broken() error { return t.err }

// IsBroken reports whether there is such a reason.
func (t Team) IsBroken() bool { return t.err != nil }

// Withholds reports whether a setting waits for the user's trust.
func (t Team) Withholds(name Name) bool {
	return slices.ContainsFunc(t.Untrusted, func(v Value) bool { return v.Key == name })
}

// Digest stands for the setting with exactly this value.
func (v Value) Digest() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(string(v.Key)+"\x00"+v.Value)))
}

// readTeam applies a team's file whole or, if it is broken, not at all. Commands that save work then still run.
func (c *Config) readTeam(file TeamFile) {
	c.Team = Team{rev: file.Rev, err: file.Err}
	if file.Data == nil || file.Err != nil {
		return
	}
	values, err := parseTeam(file.Data)
	if err != nil {
		c.Team.err = fault.Usage.Errorf("%w; correct that, and commit it", err)
		return
	}
	for _, value := range values {
		c.Team.Names = append(c.Team.Names, value.Key)
		switch {
		case c.needsTrust(value) && !slices.Contains(file.Trusted, value.Digest()):
			c.Team.Untrusted = append(c.Team.Untrusted, value)
		case value.Key == Sandbox:
			c.Team.Sandbox = value.Value
		default:
			c.Team.err = errors.Join(c.Team.err, c.set(value.Key, value.Value, FromTeam))
		}
	}
}

func parseTeam(data []byte) (values []Value, err error) {
	in, err := readSettings(TeamFileName, data, func(key Key) error {
		if key.IsLocal() {
			return fmt.Errorf("%s names a server, a key or a webhook, which a team's file cannot; each of you sets it with belay config set", key.Name)
		}
		return nil
	})
	given := map[Name]bool{}
	for _, change := range in.Changes {
		if change.Value != "" {
			values = append(values, Value{change.Key.Name, change.Value, FromTeam})
			given[change.Key.Name] = true
		}
	}
	// A command alone stands for the command provider, as it does in a flag.
	for command, provider := range map[Name]Name{Command: Provider, ReviewCommand: ReviewProvider} {
		if given[command] && !given[provider] {
			values = append(values, Value{provider, "command", FromTeam})
		}
	}
	if in.Sandbox != "" {
		values = append(values, Value{Sandbox, in.Sandbox, FromTeam})
	}
	return values, err
}

// IsLocal reports whether the setting names a server, a key or a webhook. A team's file cannot have those.
func (k Key) IsLocal() bool { return k.Secret || strings.HasSuffix(string(k.Name), "url") }

// needsTrust reports whether a team's value would run a command, let a task reach further, or loosen a promise.
func (c *Config) needsTrust(v Value) bool {
	now := c.values[v.Key]
	switch {
	case now.Value == v.Value:
		return false
	case v.Key == ReviewReviewers:
		var parsed Config
		_, err := parsed.setReviewers(v.Value)
		return err != nil || now.Source == FromUser || slices.ContainsFunc(parsed.Review.Reviewers, func(r Reviewer) bool { return r.Command != "" })
	case v.Key == ExecutorKind:
		return v.Value == task.Host.String() || v.Value == task.Fleet.String()
	case v.Key == "fence.enabled", v.Key == ReviewEnabled && now.Source == FromUser:
		return v.Value == "false"
	case v.Key == "executor.allow_host", v.Key == "salvage.push":
		return v.Value == "true"
	case v.Key.Caution() != "", v.Key.isAmong("workspace.root", "forge.remote", "fleet.", "watch.bots", "guards.off", "vault.", "salvage.max_file_size"):
		return true
	default:
		return now.Source == FromUser && v.Key.isAmong("done.", "guards.", "salvage.", "review.")
	}
}

// isAmong reports whether n starts with one of prefixes.
func (n Name) isAmong(prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(string(n), prefix) })
}
