package reproduce

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/executor/isolated"
	"github.com/belay-run/belay/internal/executor/wire"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

const (
	maxDiff = 1 << 20
	// A shell exits with these for a program that it cannot run, or find.
	notExecutable, notFound = 126, 127
	// maxOverlay keeps the command that checks the original's tests out within the system's limit.
	maxOverlay = 100 << 10
)

// judge compares the trees, and lets the tests decide where they differ.
func (r *reproduction) judge(ctx context.Context) (err error) {
	if r.original.tree == r.replay.tree && r.failure == "" {
		r.Verdict, r.Reason = task.Identical, fmt.Sprintf("the reproduction has the same tree (%s), byte for byte", r.replay.tree.Short())
		return nil
	}
	if r.DiffStat, r.Diff, err = r.scratch.Interdiff(ctx, r.original.flat, r.replay.flat, maxDiff); err != nil {
		return err
	}
	switch {
	case r.failure != "":
		return undecided(r.failure)
	case r.replay.tree == r.start.tree:
		r.Verdict, r.Reason = task.Divergent, "the reproduction changed nothing, and the original did"
		return nil
	case r.SkipTests:
		return undecided("the trees differ, and --skip-tests leaves nothing to decide by")
	}
	line, err := r.testCommand(ctx)
	if err != nil {
		return err
	} else if line == "" {
		return undecided("the trees differ, and the project has no test command to decide by; set one with: belay require-check CMD")
	}
	if _, run, err := r.test(ctx, task.OnOriginal, r.original, line); err != nil {
		return err
	} else if !run.Passed {
		return undecidedf("the original fails its own tests: %s %s: %s", text.Line(line, 200), run.How, ending(run.Output))
	}
	c, run, err := r.test(ctx, task.OnReplay, r.replay, line)
	if err != nil || !run.Passed {
		r.Verdict, r.Reason = task.Divergent, fmt.Sprintf("the trees differ, and %s passes on the original and %s on the reproduction", text.Line(line, 200), run.How)
		return err
	}
	r.Verdict, r.Reason = task.Equivalent, fmt.Sprintf("the trees differ, and %s passes on both", text.Line(line, 200))
	return r.crossTest(ctx, c, line)
}

// test runs the tests on a side, in a box where no agent has been.
func (r *reproduction) test(ctx context.Context, on task.Tested, s side, line string) (*isolated.Clone, task.TestRun, error) {
	whose := map[task.Tested]string{task.OnOriginal: "the original", task.OnReplay: "the reproduction"}[on]
	c := r.clone(string(on), isolated.VerifyCache, s, nil, r.original.flat)
	if err := r.install(ctx, c, s, whose); err != nil {
		return nil, task.TestRun{}, err
	}
	exit, output, err := r.exec(ctx, c, "tests of "+whose, executor.Command{Line: line})
	if err != nil {
		return nil, task.TestRun{}, err
	}
	run := r.record(on, line, exit, output)
	switch {
	case exit.Passed():
	case r.lackedPackages(c):
		err = r.unobtainable(c, whose, fmt.Sprintf("%s %s: %s", text.Line(line, 200), exit, ending(output)))
	case exit.Code == notFound || exit.Code == notExecutable:
		err = undecidedf("the test command could not run on %s: %s %s: %s", whose, text.Line(line, 200), exit, ending(output))
	}
	return c, run, err
}

func (r *reproduction) lackedPackages(c *isolated.Clone) bool {
	return slices.ContainsFunc(c.Refused, c.IsRegistry)
}

func (r *reproduction) record(on task.Tested, line string, exit executor.Exit, output string) task.TestRun {
	run := task.TestRun{On: on, Command: line, Passed: exit.Passed(), How: exit.String(), Output: text.Tail(output, 4000)}
	r.Tests = append(r.Tests, run)
	return run
}

// crossTest runs the tests that the original wrote on the reproduction's code, which may only pass its own.
func (r *reproduction) crossTest(ctx context.Context, c *isolated.Clone, line string) error {
	deltas, err := r.scratch.Deltas(ctx, r.start.flat, r.original.flat)
	var paths, words []string
	for _, d := range deltas {
		if d.New.Mode != "" && d.New.Mode != git.ModeGitlink && isTest(string(d.Path)) && r.replay.files[d.Path] != d.New {
			paths, words = append(paths, string(d.Path)), append(words, text.ShellWord(":(top,literal)"+string(d.Path)))
		}
	}
	if err != nil || len(paths) == 0 {
		return err
	}
	// The reproduction's own new tests go, or two of one name would clash.
	var added []string
	for path := range r.replay.files {
		if isTest(string(path)) && r.start.files[path].Mode == "" && r.original.files[path].Mode == "" {
			added = append(added, text.ShellWord(wire.Work+"/"+string(path)))
		}
	}
	overlay := fmt.Sprintf("rm -f -- %s && git checkout --quiet %s -- %s", strings.Join(added, " "), r.original.flat, strings.Join(words, " "))
	exit, output := executor.Exit{Code: 1}, "there are too many"
	if len(overlay) < maxOverlay {
		if exit, output, err = r.exec(ctx, c, "adding the original's tests", executor.Command{Line: overlay}); err != nil {
			return err
		}
	}
	if !exit.Passed() {
		r.warn("the original's changed tests could not be run on the reproduction: %s", ending(output))
		return nil
	}
	if exit, output, err = r.exec(ctx, c, "the original's tests on the reproduction", executor.Command{Line: line}); err != nil {
		return err
	}
	if !r.record(task.OnBoth, line, exit, output).Passed {
		failing := fmt.Sprintf("THE ORIGINAL'S TESTS FAIL on the reproduced code (%s), so the two may not behave alike: %s", text.Paths(paths, len(paths)), ending(output))
		r.Reproduction.Warnings = slices.Insert(r.Reproduction.Warnings, 0, failing)
		r.Reason += ", but the original's own tests fail on the reproduced code"
	}
	return nil
}
