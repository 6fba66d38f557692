package git

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/text"
)

// Trace is a file in which git logs each of its runs, if it is started with the variables from [Trace.Env].
// It tells where an agent's git has worked, which the repository does not.
type Trace string

// Trace is the working tree's own trace. The file need not exist.
func (r *Repo) Trace() Trace { return Trace(r.private("belay-trace")) }

// Start empties the trace. Only the user may read it, since a command line may hold a password.
func (t Trace) Start() error { return os.WriteFile(string(t), nil, 0o600) }

// Remove deletes the trace.
func (t Trace) Remove() error { return os.RemoveAll(string(t)) }

// Env returns the variables that make git write to the trace. A git that cannot write there fails silently.
func (t Trace) Env() proc.Env { return proc.Env{"GIT_TRACE2=" + string(t), "GIT_TRACE2_BRIEF=1"} }

// LastWritten returns when git last wrote to the trace, or the zero time.
func (t Trace) LastWritten() time.Time {
	if info, err := os.Stat(string(t)); err == nil && info.Size() > 0 {
		return info.ModTime()
	}
	return time.Time{}
}

// Traced is the parsed content of a trace.
type Traced struct {
	// runs has the commands that git ran in each working tree, by its top.
	runs map[string]map[string]bool
	// additions are the command lines that added a worktree, by the top where each ran.
	additions map[string][]string
	started   bool
}

// unquoted strips the shell quoting that git adds to a path in a trace.
var unquoted = strings.NewReplacer("'", "", `\`, "")

// Empty reports that git wrote nothing. It may have run all the same, without the trace's variables.
func (t Traced) Empty() bool { return !t.started }

// RanIn reports whether git ran in the working tree at top.
func (t Traced) RanIn(top text.Raw) bool { return t.runs[unquoted.Replace(string(top))] != nil }

// CommittedIn reports whether git ran a command there that makes commits.
func (t Traced) CommittedIn(top text.Raw) bool {
	return t.ran(top, "commit", "merge", "cherry-pick", "revert", "am", "rebase")
}

// StagedIn reports whether git ran a command there that stages changes.
func (t Traced) StagedIn(top text.Raw) bool { return t.ran(top, "add", "rm", "mv") }

// SwitchedIn reports whether git ran a command there that can check out another branch.
func (t Traced) SwitchedIn(top text.Raw) bool {
	return t.ran(top, "checkout", "switch", "rebase", "bisect")
}

// StashedIn reports whether git stash ran there.
func (t Traced) StashedIn(top text.Raw) bool { return t.ran(top, "stash") }

func (t Traced) ran(top text.Raw, commands ...string) bool {
	ran := t.runs[unquoted.Replace(string(top))]
	return slices.ContainsFunc(commands, func(name string) bool { return ran[name] })
}

// Added lists the worktrees in which git ran, after it had added them from one of the working trees at from.
func (t Traced) Added(from []text.Raw) (tops []text.Raw) {
	var lines []string
	for _, top := range from {
		lines = append(lines, t.additions[unquoted.Replace(string(top))]...)
	}
	for _, top := range slices.Sorted(maps.Keys(t.runs)) {
		if slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, filepath.Base(top)) }) {
			tops = append(tops, text.Raw(top))
		}
	}
	return tops
}

// Read parses the trace. A missing file reads as empty.
func (t Trace) Read() (traced Traced, err error) {
	file, err := os.Open(string(t))
	if errors.Is(err, fs.ErrNotExist) {
		return traced, nil
	} else if err != nil {
		return traced, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	traced.runs, traced.additions = map[string]map[string]bool{}, map[string][]string{}
	// Each git writes its command line, then its working tree if it has one, and then its command's name.
	var commandLine, top string
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return traced, nil
		} else if err != nil {
			return traced, err
		}
		switch kind, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " "); kind {
		case "start":
			traced.started = true
			commandLine = unquoted.Replace(rest)
		case "worktree":
			top = unquoted.Replace(rest)
			if traced.runs[top] == nil {
				traced.runs[top] = map[string]bool{}
			}
		case "cmd_name":
			if top == "" {
				continue
			}
			name, _, _ := strings.Cut(rest, " ")
			traced.runs[top][name] = true
			if _, arguments, adds := strings.Cut(commandLine, " worktree add "); adds && name == "worktree" {
				traced.additions[top] = append(traced.additions[top], arguments)
			}
		}
	}
}
