package reproduce

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/executor/isolated"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

const (
	maxDiff = 1 << 20
	// A shell exits with these for a program that it cannot run, or find.
	notExecutable, notFound = 126, 127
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
	case r.gaveUp:
		r.Verdict, r.Reason = task.Divergent, "the trees differ, and the agent gave up"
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
	r.warnOfHarness(line)
	return r.crossTest(ctx, c, line)
}

// test runs the tests on a side, in a box where no agent has been.
func (r *reproduction) test(ctx context.Context, on task.Tested, s side, line string) (*isolated.Clone, task.TestRun, error) {
	whose := map[task.Tested]string{task.OnOriginal: "the original", task.OnReplay: "the reproduction"}[on]
	c, install := r.clone(string(on), s, nil, r.original.flat), r.install
	if c.CacheCopy = r.testCache; on == task.OnOriginal {
		install = r.installAndPart
	}
	if err := install(ctx, c, s, whose); err != nil {
		return nil, task.TestRun{}, err
	}
	r.testCache = c.CacheCopy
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
		err = undecidedf("the test command could not run on %s: %s %s: %s; to use another: belay require-check CMD", whose, text.Line(line, 200), exit, ending(output))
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
