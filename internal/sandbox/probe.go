package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/sandbox/bwrap"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

const probeTimeout = 2 * time.Minute

// Probe implements [Backend]. It starts an empty sandbox.
func (Local) Probe(ctx context.Context, s *Sandbox) error {
	_, needed := s.programs()
	s.unresolved = nil
	for {
		outcome, err := s.probe(ctx, needed)
		if err != nil {
			return err
		}
		s.AgentVersion = text.Line(outcome.AgentVersion, 200)
		if !slices.Contains(needed, outcome.Lacking) || !s.ofProject(outcome.Lacking) {
			return cmp.Or(s.startError(outcome), s.checkVersion())
		}
		// The clone may have the program. If the policy sets PATH, it could be anywhere there, so it is not checked later.
		if _, set := s.policyPath(); !set {
			s.unresolved = append(s.unresolved, outcome.Lacking)
		}
		needed = slices.DeleteFunc(needed, func(name string) bool { return name == outcome.Lacking })
	}
}

func (s *Sandbox) checkVersion() error {
	if s.AgentVersion == "" {
		return nil
	}
	err := providers.CheckVersion(s.Agent.Provider, s.AgentVersion)
	if err != nil && s.Kind == task.Container {
		return fmt.Errorf("in the image, %w; or build a new image with: belay sandbox image", err)
	}
	return err
}

func (s *Sandbox) probe(ctx context.Context, programs []string) (outcome box.Outcome, err error) {
	err = WithScratch(ctx, s.Dir, func(dir string) error {
		limited, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		b := &box.Box{Dir: filepath.Join(dir, "probe")}
		op, err := s.configure(s.op(true, io.Discard), s.Dir.Cache(string(TaskCache)), s.Policy.Network.Allow)
		if err != nil {
			return err
		}
		op.Request.Probe = programs
		if err := b.Prepare(ctx); err != nil {
			return err
		}
		outcome, err = b.Run(limited, op)
		return errors.Join(err, context.Cause(ctx))
	})
	return outcome, err
}

var deniedByHost = text.Pattern(`(?i)permission denied|selinux`)

// startError explains why a sandbox failed before anything ran in it, or returns nil.
func (s *Sandbox) startError(outcome box.Outcome) error {
	for _, m := range s.Policy.Mounts {
		// bubblewrap ends the name of a mount point that it cannot make with a colon.
		if outcome.EarlyExit != nil && strings.Contains(outcome.EarlyExit.Stderr, " "+m.Target+": ") {
			return fault.Usage.Errorf("%s cannot be mounted at %s (%w); in a read-only directory such as /usr the target must exist already, "+
				"so choose another in the mounts of %s", m.Source, m.Target, outcome.EarlyExit, policy.File)
		}
	}
	switch said := text.Line(outcome.Error, 600); {
	case outcome.EarlyExit != nil && s.Kind == task.Container && strings.Contains(outcome.EarlyExit.Stderr, "keep-id requires additional UIDs"):
		return fault.Usage.Errorf("the container does not start (%w); without root, podman needs the uidmap package and a range of ids for you "+
			"in /etc/subuid and /etc/subgid (see: man subuid), or else use: --executor sandbox", outcome.EarlyExit)
	case outcome.EarlyExit != nil && s.Kind == task.Container && deniedByHost().MatchString(outcome.EarlyExit.Stderr):
		return fault.Usage.Errorf("the container does not start (%w); this machine denies it, and not the image. "+
			"With SELinux, as on Fedora, see what was denied with: sudo ausearch -m avc -ts recent; or else use: --executor sandbox", outcome.EarlyExit)
	case outcome.EarlyExit != nil && s.Kind == task.Container:
		return fault.Usage.Errorf("the container does not start (%w); it needs a shell and git: build an image with: belay sandbox image",
			outcome.EarlyExit)
	case outcome.EarlyExit != nil:
		return fault.Usage.Errorf("bubblewrap does not start (%w); %s, or else use: --executor container",
			outcome.EarlyExit, bwrap.Remedy(os.DirFS("/proc/sys"), outcome.EarlyExit.Stderr))
	case outcome.Lacking != "":
		return fault.Usage.Errorf("%s does not run in the sandbox (%s); %s", text.Line(outcome.Lacking, 200), said, s.remedy(outcome.Lacking))
	case said != "":
		return errors.New("in the sandbox: " + said)
	}
	return nil
}

func (s *Sandbox) remedy(program string) string {
	path, err := program, error(nil)
	if !filepath.IsAbs(program) {
		dirs, set := s.policyPath()
		line := fmt.Sprintf("PATH=%s under env in %s", text.Line(dirs, 200), policy.File)
		switch {
		case s.Kind == task.Container && set:
			return "add its directory to " + line + ", or build an image that has it, as with: belay sandbox image"
		case s.Kind == task.Container:
			return "build an image that has it, as with: belay sandbox image"
		case set:
			list := filepath.SplitList(dirs)
			i := slices.IndexFunc(list, func(dir string) bool { return filepath.IsAbs(dir) && In(dir)(program) })
			if i < 0 {
				return line + " replaces the whole PATH; add the program's directory to that entry, or remove it"
			}
			path = filepath.Join(list[i], program)
		default:
			path, err = proc.Find(program)
		}
	}
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return "this machine lacks it too: install it, or correct the command (see: belay config show)"
	}
	dir := filepath.Dir(path)
	if filepath.Base(dir) == "bin" {
		dir = filepath.Dir(dir)
	}
	return fmt.Sprintf("add what it needs to %s, such as: mounts: [%q]", policy.File, dir)
}

// policyPath is the value that the policy gives PATH.
func (s *Sandbox) policyPath() (dirs string, set bool) {
	for _, entry := range s.Policy.Env {
		if value, is := strings.CutPrefix(entry, "PATH="); is {
			dirs, set = value, true
		}
	}
	return dirs, set
}

// interpreter matches the programs whose first argument is a program too.
var interpreter = text.Pattern(`^((ba|da|z)?sh|python[\d.]*|node|ruby|perl|env|exec|time)$`)

var assignment = text.Pattern(`^\w+=`)

// programs lists all programs that the agent and the commands name, and those of them that are certain to run.
func (s *Sandbox) programs() (all, needed []string) {
	needed = []string{"sh"}
	if s.gateway.Program != "" {
		needed = append(needed, s.gateway.Program)
	}
	all = slices.Clone(needed)
	for _, line := range s.lines() {
		named, sure := programsOf(line)
		all, needed = append(all, named...), append(needed, sure...)
	}
	return all, needed
}

// Optional marks one of [Needs.Commands] as a line that may not run, so that its programs are provided and not required.
func Optional(line string) string { return "true || " + line }

func (s *Sandbox) lines() []string { return append([]string{s.Agent.Command}, s.Commands...) }

// ofProject reports whether PATH finds a name in the project's own environment.
func (s *Sandbox) ofProject(name string) bool {
	path, err := proc.Find(name)
	return err == nil && name != s.gateway.Program && !filepath.IsAbs(name) && policy.Within(path, string(s.Checkout.Top))
}

// plainFlag matches an interpreter's flags, but for those after which comes code or a module's name.
var plainFlag = text.Pattern(`^(-[^cm]+|--[\w=-]+)$`)

// programsOf returns the programs that a command line names, as names or absolute paths. Relative paths are left to checkClone.
func programsOf(line string) (all, needed []string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		return nil, nil // The shell says why, when it gets the line.
	}
	first := !strings.Contains(line, "||") && !strings.Contains(line, "PATH=")
	for node := range syntax.Preorder(file) {
		call, ok := node.(*syntax.CallExpr)
		if _, defines := node.(*syntax.FuncDecl); defines {
			first = false
		}
		for i := 0; ok && i < len(call.Args); i++ {
			word, err := expand.Literal(unknownVars(), call.Args[i])
			if i > 0 && err == nil && (assignment().MatchString(word) || plainFlag().MatchString(word) && filepath.Base(all[len(all)-1]) != "env") {
				continue
			}
			bare := !strings.ContainsAny(word, "/=~") && !strings.HasPrefix(word, "-")
			if err != nil || word == "" || strings.Contains(word, "\x00") || !filepath.IsAbs(word) && !bare || wire.Reserved(word) {
				break
			}
			all = append(all, word)
			if first && (i == 0 || !bare) {
				needed = append(needed, word)
			}
			if !interpreter().MatchString(filepath.Base(word)) {
				break
			}
		}
		first = first && !ok
	}
	return all, needed
}

// unknownVars expands every variable to a NUL byte, which marks a word whose value is not known.
func unknownVars() *expand.Config {
	return &expand.Config{Env: expand.FuncEnviron(func(string) string { return "\x00" })}
}
