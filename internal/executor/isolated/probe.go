package isolated

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/belay-run/belay/internal/executor/box"
	"github.com/belay-run/belay/internal/executor/policy"
	"github.com/belay-run/belay/internal/executor/wire"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

const probePatience = 2 * time.Minute

// Probe starts an empty sandbox, to find what would stop a task. Its error names the fix.
func (s *Sandbox) Probe(ctx context.Context) error {
	return WithScratch(ctx, s.Dir, func(dir string) error {
		limited, cancel := context.WithTimeout(ctx, probePatience)
		defer cancel()
		b := &box.Box{Dir: filepath.Join(dir, "probe")}
		op, err := s.op(TaskCache, nil, io.Discard)
		if _, op.Request.Probe = s.programs(); err == nil {
			err = b.Begin(ctx)
		}
		if err != nil {
			return err
		}
		outcome, err := b.Run(limited, op)
		if err = errors.Join(err, context.Cause(ctx)); err != nil {
			return err
		}
		s.AgentVersion = text.Line(outcome.AgentVersion, 200)
		return s.unfit(outcome)
	})
}

// unfit explains a sandbox that failed before anything ran in it.
func (s *Sandbox) unfit(outcome box.Outcome) error {
	switch said := text.Line(outcome.Error, 600); {
	case outcome.Death != nil && s.Kind == task.Container:
		return fault.Usage.Errorf("the container does not start (%w); it needs a shell and git: build an image with: belay sandbox image", outcome.Death)
	case outcome.Death != nil:
		return fault.Usage.Errorf("bubblewrap does not start (%w); it needs version 0.8 or later and unprivileged user namespaces, or else use: --executor container", outcome.Death)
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
		if s.Kind == task.Container {
			return "build an image that has it, as with: belay sandbox image"
		}
		path, err = proc.Find(program)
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

// interpreter matches the programs whose first argument is a program too.
var interpreter = regexp.MustCompile(`^((ba|da|z)?sh|python[\d.]*|node|ruby|perl|env|exec|time)$`)

var assignment = regexp.MustCompile(`^\w+=`)

// programs lists those that the agent and the commands name, and those of them that are surely needed.
func (s *Sandbox) programs() (all, needed []string) {
	needed = []string{"sh"}
	if s.gateway.Program != "" {
		needed = append(needed, s.gateway.Program)
	}
	all = slices.Clone(needed)
	for _, line := range append([]string{s.Agent.Command}, s.Commands...) {
		named, sure := programsOf(line)
		all, needed = append(all, named...), append(needed, sure...)
	}
	// One of the project's own environment is made by the set-up.
	return all, slices.DeleteFunc(needed, func(name string) bool {
		path, err := proc.Find(name)
		return err == nil && name != s.gateway.Program && !filepath.IsAbs(name) && policy.Within(path, string(s.Checkout.Top))
	})
}

// plainFlag matches an interpreter's flags, but for those after which comes code or a module's name.
var plainFlag = regexp.MustCompile(`^(-[^cm]+|--[\w=-]+)$`)

// programsOf gives names and absolute paths. A relative path is a matter of the clone.
func programsOf(line string) (all, needed []string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		return nil, nil // The shell says why, when it gets the line.
	}
	unknown := &expand.Config{Env: expand.FuncEnviron(func(string) string { return "\x00" })}
	first := !strings.Contains(line, "||") && !strings.Contains(line, "PATH=")
	for node := range syntax.Preorder(file) {
		call, ok := node.(*syntax.CallExpr)
		if _, defines := node.(*syntax.FuncDecl); defines {
			first = false
		}
		for i := 0; ok && i < len(call.Args); i++ {
			word, err := expand.Literal(unknown, call.Args[i])
			if i > 0 && err == nil && (assignment.MatchString(word) || plainFlag.MatchString(word) && filepath.Base(all[len(all)-1]) != "env") {
				continue
			}
			bare := !strings.ContainsAny(word, "/=~") && !strings.HasPrefix(word, "-")
			if err != nil || word == "" || strings.Contains(word, "\x00") || !filepath.IsAbs(word) && !bare || wire.Reserved(word) {
				break
			}
			if all = append(all, word); first && (i == 0 || !bare) {
				needed = append(needed, word)
			}
			if !interpreter.MatchString(filepath.Base(word)) {
				break
			}
		}
		first = first && !ok
	}
	return all, needed
}
