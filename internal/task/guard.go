package task

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/fault"
)

// Guard is a check of a task's commits that needs no model.
type Guard string

// The guards.
const (
	Secret          Guard = "secret"
	PrivateFile     Guard = "private_file"
	ConflictMarkers Guard = "conflict_markers"
	Gitlink         Guard = "gitlink"
	LargeFile       Guard = "large_file"
	LostCommits     Guard = "lost_commits"
	ProtectedPath   Guard = "protected_path"
	Tests           Guard = "tests"
)

// AllGuards lists the guards.
func AllGuards() []Guard {
	return []Guard{Secret, PrivateFile, ConflictMarkers, Gitlink, LargeFile, LostCommits, ProtectedPath, Tests}
}

// ParseGuards reads names with commas or spaces between them. It returns each guard once, in the order of [AllGuards].
func ParseGuards(list string) ([]Guard, error) {
	names := strings.Fields(strings.NewReplacer(",", " ", "-", "_").Replace(strings.ToLower(list)))
	for _, name := range names {
		if !slices.Contains(AllGuards(), Guard(name)) {
			return nil, fault.Usage.Errorf("there is no guard %q; use one of %s", name, JoinGuards(AllGuards(), ", "))
		}
	}
	return slices.DeleteFunc(AllGuards(), func(g Guard) bool { return !slices.Contains(names, string(g)) }), nil
}

// JoinGuards is [strings.Join] for guards.
func JoinGuards(guards []Guard, separator string) string {
	names := make([]string, len(guards))
	for i, guard := range guards {
		names[i] = string(guard)
	}
	return strings.Join(names, separator)
}

// Flag is one thing that a guard has found.
type Flag struct {
	Guard Guard `json:"guard"`
	// Path starts at the top of the repository. It is empty for a finding about a push or a message.
	Path    string `json:"path"`
	Message string `json:"message"`
	// Stops says that the task cannot be done while this stands.
	Stops bool `json:"stops,omitempty"`
}

func (f Flag) String() string {
	if f.Path == "" {
		return fmt.Sprintf("%s: %s", f.Guard, f.Message)
	}
	return fmt.Sprintf("%s: %s: %s", f.Guard, f.Path, f.Message)
}

// Stopping returns those of flags that stop their task.
func Stopping(flags []Flag) []Flag {
	return slices.DeleteFunc(slices.Clone(flags), func(f Flag) bool { return !f.Stops })
}

// GuardStop says which guard keeps a commit of which task from being published.
type GuardStop struct {
	Task  ID    `json:"task"`
	Guard Guard `json:"guard"`
}
