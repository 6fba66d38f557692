// Package policy reads .belay/sandbox.yaml, which says what a sandbox may see,
// reach and use.
package policy

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	// File is how messages name the file.
	File             = ".belay/sandbox.yaml"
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
	// Branches are the patterns of the branches that may be pushed to, in place of the default ones.
	Branches []string `json:"branches,omitzero"`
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

// Limits bound what runs inside. Zero means no bound, except that WriteBack has a default.
type Limits struct {
	Memory    Size  `json:"memory,omitempty"`
	Processes Count `json:"processes,omitempty"`
	// Time bounds each command, and each stretch of the agent's turns.
	Time Duration `json:"time,omitempty"`
	// WriteBack bounds the bundle and the LFS objects of one snapshot.
	WriteBack Size `json:"write_back,omitempty"`
}

// MaxWriteBack is the bound in force.
func (l Limits) MaxWriteBack() int64 { return int64(cmp.Or(l.WriteBack, defaultWriteBack)) }

// OwnThreads is how many threads belay keeps for itself in a sandbox that limits processes.
const OwnThreads = 16

// MaxPIDs is the container's limit on processes and threads: limits.processes plus OwnThreads. Zero means no limit.
func (l Limits) MaxPIDs() int {
	if l.Processes == 0 {
		return 0
	}
	return int(l.Processes) + OwnThreads
}

// Within is the shorter of timeout and the limit on time, where zero is none.
func (l Limits) Within(timeout time.Duration) time.Duration {
	if timeout == 0 || l.Time == 0 {
		return max(timeout, time.Duration(l.Time))
	}
	return min(timeout, time.Duration(l.Time))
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
	for _, branch := range slices.Compact(slices.Clone(own)) {
		// Braces are the only pattern characters that a branch's name can have.
		patterns = append(patterns, strings.NewReplacer("{", `\{`, "}", `\}`).Replace(branch))
	}
	return append(patterns, "belay/**")
}

// Matches reports whether one of the patterns covers a branch.
func Matches(patterns []string, branch string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, branch) })
}
