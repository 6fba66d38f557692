// Package policy reads .belay/sandbox.yaml, which says what a sandbox may see,
// reach and use.
package policy

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/goccy/go-yaml"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

const (
	// File is how messages name the file.
	File             = ".belay/sandbox.yaml"
	maxFile          = 1 << 20
	defaultWriteBack = 2 << 30
)

// Policy is the file's content. The zero Policy is that of a project without one.
type Policy struct {
	// Image and Engine are for the container executor.
	Image  string  `json:"image,omitempty"`
	Engine Engine  `json:"engine,omitempty"`
	Mounts []Mount `json:"mounts,omitempty"`
	// Env has NAME, for the host's value, or NAME=value.
	Env     []string `json:"env,omitempty"`
	Network Network  `json:"network,omitzero"`
	Limits  Limits   `json:"limits,omitzero"`
	// Branches are the patterns of those that may be pushed to, in place of the usual ones.
	Branches []string `json:"branches,omitempty"`
}

// Engine is a program that runs containers.
type Engine string

// The engines, in the order that they are looked for.
const (
	Podman Engine = "podman"
	Docker Engine = "docker"
)

// Network says what may be reached, apart from the agent's provider.
type Network struct {
	Allow      []Host     `json:"allow,omitempty"`
	Registries Registries `json:"registries,omitempty"`
}

// Registries says when the package registries may be reached.
type Registries string

// The choices. Without one it is DuringSetup.
const (
	DuringSetup Registries = "setup"
	Always      Registries = "always"
	Never       Registries = "never"
)

// Limits bound what runs inside. Zero is no bound, but for WriteBack.
type Limits struct {
	Memory    Size `json:"memory,omitempty"`
	Processes int  `json:"processes,omitempty"`
	// Time bounds each command, and each stretch of the agent's turns.
	Time Duration `json:"time,omitempty"`
	// WriteBack bounds the bundle and the LFS objects of one snapshot.
	WriteBack Size `json:"write_back,omitempty"`
}

// MaxWriteBack is the bound in force.
func (l Limits) MaxWriteBack() int64 { return int64(cmp.Or(l.WriteBack, defaultWriteBack)) }

// Within is the shorter of timeout and the limit on time, where zero is none.
func (l Limits) Within(timeout time.Duration) time.Duration {
	if timeout == 0 || l.Time == 0 {
		return max(timeout, time.Duration(l.Time))
	}
	return min(timeout, time.Duration(l.Time))
}

var (
	variable = regexp.MustCompile(`^[A-Za-z_]\w*(=[^\x00]*)?$`)
	image    = regexp.MustCompile(`^\w[\w./:@+-]*$`)
)

// Load reads the file at path. Where there is none, the policy is the zero one.
func Load(path string) (p Policy, err error) {
	var data []byte
	target, err := filepath.EvalSymlinks(path)
	if err == nil {
		data, err = scan.ReadFile(target, maxFile)
	} else if errors.Is(err, fs.ErrNotExist) {
		return p, nil
	}
	var content string
	if err == nil {
		content, err = text.Decode(data)
	}
	if err == nil {
		err = yaml.UnmarshalWithOptions([]byte(content), &p, yaml.Strict())
	}
	if broken, ok := errors.AsType[yaml.Error](err); ok && broken.GetToken() != nil {
		// The library's own message quotes the file, which may hold a secret.
		return Policy{}, fault.Usage.Errorf("%s:%d: %s; correct that line (the keys are image, engine, mounts, env, network, limits and branches)",
			path, broken.GetToken().Position.Line, explain(broken))
	}
	if err == nil {
		err = p.check()
	}
	if err != nil {
		return Policy{}, fault.Usage.Errorf("%s: %w", path, err)
	}
	return p, nil
}

// explain keeps Go's names for types from the user.
func explain(broken yaml.Error) string {
	if mismatch, ok := broken.(*yaml.TypeError); ok {
		return "expected a value of kind " + mismatch.DstType.Kind().String()
	}
	return broken.GetMessage()
}

func (p *Policy) check() error {
	p.Engine, p.Network.Registries = Engine(strings.ToLower(string(p.Engine))), Registries(strings.ToLower(string(p.Network.Registries)))
	switch {
	case p.Image != "" && !image.MatchString(p.Image):
		return fmt.Errorf("image: %q is not the name of an image", p.Image)
	case !slices.Contains([]Engine{"", Podman, Docker}, p.Engine):
		return fmt.Errorf("engine: unknown value %q; use podman or docker", p.Engine)
	case !slices.Contains([]Registries{"", DuringSetup, Always, Never}, p.Network.Registries):
		return fmt.Errorf("network.registries: unknown value %q; use setup, always or never", p.Network.Registries)
	case p.Limits.Processes < 0:
		return errors.New("limits.processes cannot be negative")
	case slices.Contains(p.Mounts, Mount{}) || slices.Contains(p.Network.Allow, Host{}):
		return errors.New("a list has an empty entry; remove it")
	}
	for _, entry := range p.Env {
		if name, _, _ := strings.Cut(entry, "="); !variable.MatchString(entry) {
			return fmt.Errorf("env: %q is not the name of a variable; write NAME or NAME=value", name)
		} else if name == "HOME" {
			return errors.New("env: a sandbox has a HOME of its own; remove that entry")
		}
	}
	for _, pattern := range p.Branches {
		if pattern == "" || strings.HasPrefix(pattern, "refs/") || !doublestar.ValidatePattern(pattern) {
			return fmt.Errorf("branches: %q is not a pattern of branch names, such as release/*", pattern)
		}
	}
	return nil
}

// Hash is the same for two files that say the same.
func (p Policy) Hash() string {
	data, _ := json.Marshal(p) // It is plain data.
	return fmt.Sprintf("sha256:%x", sha256.Sum256(data))
}

// PushableBranches are the patterns in force for a run on the given branches.
func (p Policy) PushableBranches(own ...string) []string {
	if p.Branches != nil {
		return p.Branches
	}
	var patterns []string
	for _, branch := range slices.Compact(own) {
		// These are the only marks of a pattern that a branch's name can have.
		patterns = append(patterns, strings.NewReplacer("{", `\{`, "}", `\}`).Replace(branch))
	}
	return append(patterns, "belay/**")
}

// Matches reports whether one of the patterns covers a branch.
func Matches(patterns []string, branch string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, branch) })
}
