package proc

import (
	"os"
	"slices"
	"strings"
)

// Env is a process environment: NAME=value entries, the last of a name winning.
type Env []string

// repositoryVars tie git to one repository. git exports them to its hooks, and
// a belay started from a hook must not pass them on.
var repositoryVars = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX",
	"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_GRAFT_FILE", "GIT_SHALLOW_FILE",
	"GIT_NAMESPACE", "GIT_CONFIG",
}

// Environ returns belay's environment for an unattended child: git does not prompt, and is tied to no repository.
func Environ() Env {
	return Untied().With("GIT_TERMINAL_PROMPT=0", "GCM_INTERACTIVE=never", "GIT_EDITOR=true")
}

// Untied returns belay's environment, without what ties git to one repository.
func Untied() Env { return Env(os.Environ()).Without(repositoryVars...).Without("PWD") }

// With returns a copy of e with entries added.
func (e Env) With(entries ...string) Env { return slices.Concat(e, Env(entries)) }

// Without returns a copy of e that lacks the named variables.
func (e Env) Without(names ...string) Env {
	return slices.DeleteFunc(slices.Clone(e), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(names, name)
	})
}

// Get returns the value of name, or "".
func (e Env) Get(name string) string {
	for _, entry := range slices.Backward(e) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// Map returns the value of each name.
func (e Env) Map() map[string]string {
	values := map[string]string{}
	for _, entry := range e {
		name, value, _ := strings.Cut(entry, "=")
		values[name] = value
	}
	return values
}
