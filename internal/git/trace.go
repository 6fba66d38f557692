package git

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/text"
)

// Trace is a file in which git logs each of its runs, for the processes that have Env.
// It tells where an agent's git has worked, which the repository does not.
type Trace string

// Trace is the working tree's own trace. The file need not exist.
func (r *Repo) Trace() Trace { return Trace(r.private("belay-trace")) }

// Start makes the trace empty. It may come to hold a password that was on git's command line.
func (t Trace) Start() error { return os.WriteFile(string(t), nil, 0o600) }

// Remove deletes the trace.
func (t Trace) Remove() error { return os.RemoveAll(string(t)) }

// Env has git write to the trace. A git that cannot do so says nothing.
func (t Trace) Env() proc.Env { return proc.Env{"GIT_TRACE2=" + string(t), "GIT_TRACE2_BRIEF=1"} }

// LastWritten is the zero time if nothing was.
func (t Trace) LastWritten() time.Time {
	if info, err := os.Stat(string(t)); err == nil && info.Size() > 0 {
		return info.ModTime()
	}
	return time.Time{}
}

// Traced is what a trace says.
type Traced struct {
	// Any says that git ran at all, and Added that it added a worktree.
	Any, Added bool
	tops       map[string]bool
}

// unquoted drops what git adds to a path in a trace.
var unquoted = strings.NewReplacer("'", "", `\`, "")

// RanIn reports whether git ran in the working tree at top.
func (t Traced) RanIn(top text.Raw) bool { return t.tops[unquoted.Replace(string(top))] }

// Read reads the trace. A missing one says nothing.
func (t Trace) Read() (traced Traced, err error) {
	file, err := os.Open(string(t))
	if errors.Is(err, fs.ErrNotExist) {
		return traced, nil
	} else if err != nil {
		return traced, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	traced.tops = map[string]bool{}
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return traced, nil
		} else if err != nil {
			return traced, err
		}
		switch kind, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " "); kind {
		case "start":
			traced.Any = true
			traced.Added = traced.Added || strings.Contains(rest, " worktree add ")
		case "worktree":
			traced.tops[unquoted.Replace(rest)] = true
		}
	}
}
