package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/text"
)

// environment is the one directory of a clone that is on PATH.
const environment = ".venv/bin"

// PreflightClone fails if a command needs a program of the project that a clone of HEAD would lack.
// With a set-up only that is checked, since it may create the other programs. Call Probe first.
func (s *Sandbox) PreflightClone(ctx context.Context, setup string) error {
	lines, unresolved := []string{setup}, []string(nil)
	if setup == "" {
		lines, unresolved = s.lines(), s.unresolved
	}
	return s.checkClone(lines, unresolved, func(name string) (bool, error) {
		head, err := s.Checkout.Head(ctx)
		if err != nil {
			return false, err
		}
		var files map[text.Raw]git.Object
		if head.OID != "" {
			if files, err = s.Checkout.Tree(ctx, head.OID); err != nil {
				return false, err
			}
		}
		var included []text.Raw
		if In(string(s.Checkout.Top))(".worktreeinclude") {
			included, err = s.Checkout.Matching(ctx, s.Checkout.Path(".worktreeinclude"))
		}
		// A link or a submodule on the way may hold it.
		for ; name != "."; name = path.Dir(name) {
			if _, committed := files[text.Raw(name)]; committed || slices.Contains(included, text.Raw(name)) {
				return true, err
			}
		}
		return false, err
	})
}

// CheckClone fails if a command needs a program of the project that the task lacks, now that its worktree is set up.
func (s *Sandbox) CheckClone(worktree string) error {
	if s.Backend.Remote() {
		return nil // What the set-up made is on a worker.
	}
	return s.checkClone(s.lines(), s.unresolved, func(name string) (bool, error) {
		return mayHold(worktree, name) || mayHold(filepath.Join(BoxOf(worktree), "work"), name), nil
	})
}

// mayHold reports whether dir may have name. It follows no link, since a link leads elsewhere inside the sandbox.
func mayHold(dir, name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		dir = filepath.Join(dir, part)
		if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
			return !errors.Is(err, fs.ErrNotExist)
		}
	}
	return true
}

// checkClone calls has with each program's path from the top of the clone. It skips a file that the project lacks too: a task may write it.
func (s *Sandbox) checkClone(lines, unresolved []string, has func(name string) (bool, error)) error {
	prefix, err := s.Checkout.Prefix(s.Dir.Root)
	if err != nil {
		return err
	}
	for _, line := range lines {
		for _, word := range relativePrograms(line) {
			if info, err := os.Stat(filepath.Join(s.Dir.Root, word)); err != nil || info.IsDir() {
				continue
			}
			name, shown := path.Join(prefix, word), text.Line(word, 200)
			if inside := path.Join(wire.Work, name); !filepath.IsLocal(name) {
				if besideClone(inside) && !slices.ContainsFunc(s.mounts, func(m policy.Mount) bool { return policy.Within(inside, m.Target) }) {
					return fault.Usage.Errorf("a command names %s, which is outside the repository and so not in the sandbox; "+
						"give its absolute path (see: belay config show)", shown)
				}
			} else if found, err := has(name); err != nil {
				return err
			} else if !found {
				return notInClone(shown)
			}
		}
	}
	for _, program := range unresolved {
		if found, err := has(path.Join(prefix, environment, program)); err != nil {
			return err
		} else if file, _ := proc.Find(program); !found && file == filepath.Join(s.Dir.Root, environment, program) {
			return notInClone(text.Line(program+" (here "+path.Join(environment, program)+")", 200))
		} else if !found {
			return fault.Usage.Errorf("a command names %s, which is %s here, and of a sandbox's clone only %s is on PATH; name it by its path, "+
				"or make it there with: belay config set workspace.setup CMD", text.Line(program, 200), text.Path(file), environment)
		}
	}
	return nil
}

func notInClone(program string) error {
	return fault.Usage.Errorf("a command names %s, which the sandbox's clone lacks; commit it, list it in .worktreeinclude if git ignores it, "+
		"give its absolute path, or make it with: belay config set workspace.setup CMD", program)
}

// relativePrograms gives the program and the script that a line surely starts with, where they are relative paths.
func relativePrograms(line string) (paths []string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil || len(file.Stmts) == 0 || strings.Contains(line, "||") {
		return nil
	}
	first := file.Stmts[0].Cmd
	for both, ok := first.(*syntax.BinaryCmd); ok; both, ok = first.(*syntax.BinaryCmd) {
		first = both.X.Cmd
	}
	call, ok := first.(*syntax.CallExpr)
	if !ok {
		return nil
	}
	script := false
	for _, arg := range call.Args {
		word, err := expand.Literal(unknownVars(), arg)
		if err != nil || strings.ContainsAny(word, "\x00~") || strings.HasPrefix(word, "-") {
			break
		} else if assignment().MatchString(word) {
			continue
		}
		if !filepath.IsAbs(word) && (script || strings.Contains(word, "/")) {
			paths = append(paths, word)
		}
		if script || !interpreter().MatchString(filepath.Base(word)) {
			break
		}
		script = !slices.Contains([]string{"env", "exec", "time"}, filepath.Base(word))
	}
	return paths
}
