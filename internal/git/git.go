// Package git is belay's only way to the git binary. Its commands never
// prompt, have a deadline, and run none of the repository's hooks or monitors
// unless they say so.
package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay-run/belay/internal/disk"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/text"
)

const (
	// defaultTimeout bounds most commands, and longTimeout those that move many files or objects.
	defaultTimeout = 10 * time.Minute
	longTimeout    = time.Hour
	// maxOutput bounds the output that is read into memory.
	maxOutput = 64 << 20
)

// errFull stops a command whose output passed its bound.
var errFull = errors.New("too much output")

// Error is a git command that exited with a failure.
type Error struct {
	Command string
	Code    int
	Stderr  string
}

func (e *Error) Error() string {
	if e.Stderr == "" {
		return fmt.Sprintf("git %s: exit status %d", e.Command, e.Code)
	}
	return fmt.Sprintf("git %s: %s", e.Command, text.Line(text.Tail(e.Stderr, 600), 600))
}

func exitedWith(err error, code int) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Code == code
}

// noPrograms overrides the settings that may name a program in the working tree.
var noPrograms = []string{"core.fsmonitor=false", "core.hooksPath=" + os.DevNull}

// DurableConfig has the settings of every git that belay or an agent runs. By itself, git syncs no new object, ref or index,
// so a power cut can break the repository. It also gives up on a ref's lock after 100 ms, which the git of another task,
// or of a belay that was just killed, may hold for longer.
var DurableConfig = Config{
	{"core.fsync", "added"}, {"core.fsyncMethod", "batch"},
	{"core.filesRefLockTimeout", "3000"}, {"core.packedRefsTimeout", "3000"}, {"reftable.lockTimeout", "10000"},
}

// inert overrides the settings by which a repository runs programs, hides
// changes or gets written to during a read.
var inert = []string{
	"core.useReplaceRefs=false", "core.splitIndex=false",
	"core.trustctime=true", "core.checkStat=default", "core.ignoreStat=false", "core.quotePath=false",
	"status.showUntrackedFiles=all", "log.showSignature=false", "i18n.logOutputEncoding=UTF-8",
	"color.ui=false", "gc.auto=0", "maintenance.auto=false",
}

// call is one run of git.
type call struct {
	args   []string
	config []string
	env    []string
	stdin  io.Reader
	stdout io.Writer
	stderr io.Writer
	// asUser leaves the repository's settings and hooks in force.
	asUser bool
	// noHooks switches the hooks off even with asUser.
	noHooks bool
	// namedHooks are the hooks in git's settings that are to be switched off.
	namedHooks []string
	// writesFiles says that the working tree is half changed until the command ends.
	writesFiles bool
	// syncsFiles says that the files which it writes must be on the disk before belay goes on.
	syncsFiles bool
	// filtersOff says that the filters which a task has changed are switched off.
	filtersOff bool
	timeout    time.Duration
}

func command(args ...string) call { return call{args: args} }

func (c call) withEnv(entries ...string) call {
	c.env = slices.Concat(c.env, entries)
	return c
}

func (c call) withConfig(settings ...string) call {
	c.config = slices.Concat(c.config, settings)
	return c
}

func (c call) withTimeout(timeout time.Duration) call {
	c.timeout = timeout
	return c
}

func (c call) input(s string) call {
	c.stdin = strings.NewReader(s)
	return c
}

func (c call) environment() proc.Env {
	env := proc.Environ().Without("DISPLAY", "WAYLAND_DISPLAY", "GPG_TTY", "GIT_DIFF_OPTS",
		"GIT_GLOB_PATHSPECS", "GIT_ICASE_PATHSPECS", "GIT_NOGLOB_PATHSPECS").
		With("LANGUAGE=C", "LC_MESSAGES=C", "GIT_OPTIONAL_LOCKS=0", "SSH_ASKPASS_REQUIRE=never")
	if !c.asUser {
		// An empty GIT_GRAFT_FILE switches grafts off.
		env = env.With("GIT_NO_LAZY_FETCH=1", "GIT_GRAFT_FILE=", "GIT_LITERAL_PATHSPECS=1")
	}
	if len(c.namedHooks) > 0 {
		env = env.With(falseVariable + "=false")
	}
	return env.With(c.env...)
}

func (c call) run(ctx context.Context, dir string, location ...string) error {
	argv := append([]string{"git"}, location...)
	var settings []string
	for _, setting := range DurableConfig {
		settings = append(settings, setting.Key+"="+setting.Value)
	}
	if !c.asUser {
		settings = append(settings, inert...)
	}
	if c.hooksOff() {
		settings = append(settings, noPrograms...)
	}
	for _, setting := range append(settings, c.config...) {
		argv = append(argv, "-c", setting)
	}
	for _, name := range c.namedHooks {
		// Unlike -c, this option can carry a name that contains an equals sign.
		argv = append(argv, "--config-env=hook."+name+".enabled="+falseVariable)
	}
	c.timeout = cmp.Or(c.timeout, defaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, c.timeout, fmt.Errorf("%w within %s", errSilent, c.timeout))
	defer cancel()
	if c.writesFiles {
		// Count the process as the run's, not the attempt's, so that recovery waits for it instead of killing it.
		ctx = proc.WithFirstTag(ctx)
	}

	stderr := &text.TailBuffer{Limit: 16 << 10}
	process := proc.Command{
		Argv: append(argv, c.args...), Dir: dir, Env: c.environment(),
		Stdin: c.stdin, Stdout: c.stdout, Stderr: stderr,
	}
	if c.asUser && forCaller(ctx) {
		process.Env, process.KeepsTerminal = proc.Untied().With("LANGUAGE=C", "LC_MESSAGES=C").With(c.env...), true
	}
	if c.stderr != nil {
		process.Stderr = io.MultiWriter(stderr, c.stderr)
	}
	exit, err := proc.Run(ctx, process)
	if err != nil {
		return fmt.Errorf("git %s: %w", c.args[0], err)
	}
	if exit.Code != 0 {
		return &Error{Command: c.args[0], Code: exit.Code, Stderr: strings.TrimSpace(stderr.String())}
	}
	if c.syncsFiles {
		return disk.Sync(dir)
	}
	return nil
}

// output returns what the command printed, also when it failed. Past limit
// bytes it returns the start and errFull.
func (c call) output(ctx context.Context, limit int, dir string, location ...string) (string, error) {
	out := &boundedBuffer{limit: limit}
	c.stdout = out
	err := c.run(ctx, dir, location...)
	if out.full {
		err = fmt.Errorf("git %s: %w (over %d bytes)", c.args[0], errFull, limit)
	}
	return out.data.String(), err
}

type boundedBuffer struct {
	data  bytes.Buffer
	limit int
	full  bool
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if room := b.limit - b.data.Len(); len(p) > room {
		b.full = true
		b.data.Write(p[:room])
		return room, errFull
	}
	return b.data.Write(p)
}

// records splits output whose records each end in sep. An unfinished last
// record is left out.
func records(out, sep string) []string {
	parts := strings.Split(out, sep)
	return parts[:len(parts)-1]
}

// joined ends each item with sep, for a command that reads records.
func joined[S ~string](items []S, sep string) string {
	var b strings.Builder
	for _, item := range items {
		b.WriteString(string(item) + sep)
	}
	return b.String()
}

// withTempDir runs fn with a private directory outside the repository.
func withTempDir(fn func(dir string) error) error {
	dir, err := os.MkdirTemp("", "belay-git-")
	if err != nil {
		return err
	}
	return errors.Join(fn(dir), os.RemoveAll(dir))
}

// Together runs independent reads concurrently and waits for them all. It returns the first error in argument order.
func Together(reads ...func() error) error {
	errs := make([]error, len(reads))
	var running sync.WaitGroup
	for i, read := range reads {
		running.Go(func() { errs[i] = read() })
	}
	running.Wait()
	return cmp.Or(errs...)
}
