package reproduce

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/sandbox"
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
		r.decide(record.Identical, "the reproduction has the same tree (%s), byte for byte", r.replay.tree.Short())
		return nil
	}
	r.DiffStat, r.Diff, err = r.scratch.Interdiff(ctx, r.original.flat, r.replay.flat, maxDiff)
	if err != nil {
		return err
	}
	switch {
	case r.failure != "":
		return undecided(r.failure)
	case r.replay.tree == r.start.tree:
		r.decide(record.Divergent, "the reproduction changed nothing, and the original did")
		return nil
	case r.gaveUp:
		r.decide(record.Divergent, "the trees differ, and the agent gave up")
		return nil
	case r.SkipTests:
		return undecided("the trees differ, and --skip-tests leaves nothing to decide by")
	}
	return r.judgeByTests(ctx)
}

// judgeByTests runs the project's tests on both sides.
func (r *reproduction) judgeByTests(ctx context.Context) error {
	line, err := r.testCommand(ctx)
	if err != nil {
		return err
	}
	if line == "" {
		return undecided("the trees differ, and the project has no test command to decide by; set one with: belay require-check CMD")
	}
	shown := text.Line(line, 200)
	_, run, err := r.test(ctx, record.OnOriginal, r.original, line)
	if err != nil {
		return err
	}
	if !run.Passed {
		return undecidedf("the original fails its own tests: %s %s: %s", shown, run.How, outputTail(run.Output))
	}
	c, run, err := r.test(ctx, record.OnReplay, r.replay, line)
	if err != nil {
		return err
	}
	if !run.Passed {
		r.decide(record.Divergent, "the trees differ, and %s passes on the original and %s on the reproduction", shown, run.How)
		return nil
	}
	r.decide(record.Equivalent, "the trees differ, and %s passes on both", shown)
	r.warnOfChangedRunner(line)
	return r.crossTest(ctx, c, line)
}

// decide sets the verdict and its reason.
func (r *reproduction) decide(verdict record.Likeness, format string, args ...any) {
	r.Verdict = verdict
	r.Reason = fmt.Sprintf(format, args...)
}

// test runs the tests on a side, in a new clone that no agent has touched.
func (r *reproduction) test(ctx context.Context, on record.Tested, s side, line string) (*sandbox.Clone, record.TestRun, error) {
	whose, install := "the reproduction", r.install
	if on == record.OnOriginal {
		whose, install = "the original", r.installAndCopyCache
	}
	c := r.clone(string(on), s, nil, r.original.flat)
	c.CacheCopy = r.testCache
	if err := install(ctx, c, s, whose); err != nil {
		return nil, record.TestRun{}, err
	}
	r.testCache = c.CacheCopy
	exit, output, err := r.exec(ctx, c, "tests of "+whose, executor.Command{Line: line})
	if err != nil {
		return nil, record.TestRun{}, err
	}
	run := r.record(on, line, exit, output)
	switch {
	case exit.Passed():
	case r.lackedPackages(c):
		err = r.missingDependencies(c, whose, fmt.Sprintf("%s %s: %s", text.Line(line, 200), exit, outputTail(output)))
	case exit.Code == notFound || exit.Code == notExecutable:
		err = undecidedf("the test command could not run on %s: %s %s: %s; to use another: belay require-check CMD",
			whose, text.Line(line, 200), exit, outputTail(output))
	}
	return c, run, err
}

// lackedPackages reports whether the sandbox refused c a connection to a package registry.
func (r *reproduction) lackedPackages(c *sandbox.Clone) bool {
	return slices.ContainsFunc(c.Refused, c.IsRegistry)
}

// record adds a run of the tests to the result.
func (r *reproduction) record(on record.Tested, line string, exit executor.Exit, output string) record.TestRun {
	run := record.TestRun{On: on, Command: line, Passed: exit.Passed(), How: exit.String(), Output: text.Tail(output, 4000)}
	r.Tests = append(r.Tests, run)
	return run
}
