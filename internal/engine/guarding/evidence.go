package guarding

import (
	"cmp"
	"context"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/gate/guard"
	"github.com/belay-run/belay/internal/gate/guard/suite"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
	"github.com/belay-run/belay/internal/trial"
	"github.com/belay-run/belay/internal/work"
)

// maxNamed is how many files get a finding of their own for one failure.
const maxNamed = 10

// tryTests runs the check again where the task may have helped it to pass. output is that of a failure which stops the task.
func (s *Step) tryTests(ctx context.Context, found *guard.Findings) (output string, err error) {
	if s.a.Settings.Check == "" || !s.policy.Runs(task.Tests) {
		flagWeakened(found, found.Tests.Weakened)
		return "", nil
	}
	s.findIgnoredScript(found)
	committed := map[text.Raw]bool{}
	for _, d := range found.Net {
		committed[d.Path] = true
	}
	ignored := slices.DeleteFunc(slices.Clone(s.a.Ignored), func(path text.Raw) bool { return committed[path] })
	control := s.control(ctx, s.a.Head(), ignored)
	if output, err = s.tryOldTests(ctx, found, ignored, control); err != nil || output != "" {
		return output, err
	}
	return s.tryCommitted(ctx, found, ignored, control)
}

// control says whether the check passes in a copy at all. If not, a failure there proves nothing.
type control func() (*work.CheckFailure, error)

func (s *Step) control(ctx context.Context, commit git.OID, ignored scan.Ignored) control {
	return sync.OnceValues(func() (*work.CheckFailure, error) {
		return s.try(ctx, "in a copy", trial.Spec{Variant: git.Variant{Commit: commit}, With: ignored})
	})
}

// tryOldTests runs the check on the new code, with the tests as the task found them.
func (s *Step) tryOldTests(ctx context.Context, found *guard.Findings, ignored scan.Ignored, control control) (output string, err error) {
	changed, weakened := found.Tests.Changed, found.Tests.Weakened
	if len(changed) == 0 {
		return "", nil
	}
	failure, err := s.try(ctx, "with the tests as they were", trial.Spec{Variant: found.OldTests, With: ignored})
	if failure == nil || err != nil {
		flagWeakened(found, weakened)
		return "", err
	}
	broken, err := control()
	if err != nil {
		return "", err
	}
	evidence := "with the tests as they were, the check " + failure.How + gist(failure.Output)
	if broken != nil {
		evidence = "belay could not try the tests as they were, since the check fails in any copy of the repository" + gist(broken.Output)
	}
	if weakened, err = s.withoutInnocentSettings(ctx, found, ignored); err != nil {
		return "", err
	}
	for _, w := range weakened {
		found.Stop(task.Tests, text.Raw(w.Path), "%s; %s", w.How, evidence)
	}
	if len(weakened) > 0 {
		return failure.Output + "\n", nil
	}
	for _, path := range changed[:min(len(changed), maxNamed)] {
		what := "what is expected"
		if slices.Contains(found.Tests.Settings, path) {
			what = "how the tests are run"
		}
		found.Flag(task.Tests, text.Raw(path), "the task changed %s; %s", what, evidence)
	}
	return "", nil
}

// withoutInnocentSettings returns the weakenings, less those of scripts and settings if the old tests fail under the new ones too.
func (s *Step) withoutInnocentSettings(ctx context.Context, found *guard.Findings, ignored scan.Ignored) ([]suite.Weakening, error) {
	tests := found.Tests
	others := slices.DeleteFunc(slices.Clone(tests.Weakened), func(w suite.Weakening) bool { return slices.Contains(tests.Settings, w.Path) })
	if len(others) > 0 || len(tests.Weakened) == 0 || len(tests.Changed) == len(tests.Settings) {
		return tests.Weakened, nil
	}
	variant := found.OldTests
	variant.Edits = slices.DeleteFunc(slices.Clone(variant.Edits), func(e git.Edit) bool { return slices.Contains(tests.Settings, string(e.Path)) })
	failure, err := s.try(ctx, "with the tests as they were, and the new settings", trial.Spec{Variant: variant, With: ignored})
	if failure == nil {
		return tests.Weakened, err
	}
	return nil, err
}

// findIgnoredScript stops a task that has changed a program of the check which no commit holds, so that there is no old version to try.
func (s *Step) findIgnoredScript(found *guard.Findings) {
	for _, path := range s.policy.Private {
		if !s.policy.Suite.Runs(string(path)) || slices.ContainsFunc(strings.Split(string(path), "/"), scan.IsCache) {
			continue
		}
		// A program that the check has built is no script.
		content, err := scan.ReadFile(s.a.Repo.Path(path), 1<<20)
		info, statErr := os.Lstat(s.a.Repo.Path(path))
		if err == nil && statErr == nil && utf8.Valid(content) && info.ModTime().After(s.a.Row.Baseline.Taken) {
			found.Stop(task.Tests, path, "the task changed this script of the check, which git ignores")
		}
	}
}

// tryCommitted runs the check without the files that the task has made and git ignores.
func (s *Step) tryCommitted(ctx context.Context, found *guard.Findings, ignored scan.Ignored, control control) (output string, err error) {
	if len(ignored) == 0 {
		return "", nil
	}
	failure, err := s.try(ctx, "without the task's ignored files", trial.Spec{Variant: git.Variant{Commit: s.a.Head()}, Without: ignored})
	if failure == nil || err != nil {
		return "", err
	}
	broken, err := control()
	if err != nil {
		return "", err
	} else if broken != nil {
		found.Flag(task.Tests, ignored[0], "the task made %s, which git ignores; belay could not try the check without that, since it fails in any copy of the repository%s",
			text.Names(ignored), gist(broken.Output))
		return "", nil
	}
	// What the failure names is the likeliest to be missing.
	slices.SortStableFunc(ignored, func(a, b text.Raw) int { return cmp.Compare(mentions(failure.Output, b), mentions(failure.Output, a)) })
	for _, path := range ignored[:min(len(ignored), maxNamed)] {
		found.Stop(task.Tests, path, "git ignores this, so it is not committed; without the task's ignored files, the check %s%s", failure.How, gist(failure.Output))
	}
	return failure.Output + "\n", nil
}

func mentions(output string, name text.Raw) int {
	base := path.Base(string(name))
	return strings.Count(output, strings.TrimSuffix(base, path.Ext(base)))
}

// flagWeakened tells of removed and skipped tests where no failure speaks against them.
func flagWeakened(found *guard.Findings, weakened []suite.Weakening) {
	for _, w := range weakened {
		if w.Plain {
			found.Flag(task.Tests, text.Raw(w.Path), "%s", w.How)
		}
	}
}

var tellsOfFailure = text.Pattern(`(?i)\.\w+:\d+:|fail|error|assert|expect|panic|\bwant\b|\bgot\b|not ok|not found|no such|cannot`)

// gist is the first lines of a check's output that tell of a failure, or else its end.
func gist(output string) string {
	const most = 3
	lines := slices.DeleteFunc(strings.Split(output, "\n"), func(line string) bool { return !tellsOfFailure().MatchString(line) })
	said := cmp.Or(strings.Join(lines[:min(len(lines), most)], " "), text.Tail(output, 200))
	return strings.TrimSuffix(": "+text.Line(said, 300), ": ")
}

// try runs the check in a copy of the workspace. It returns nil if that passed.
func (s *Step) try(ctx context.Context, how string, spec trial.Spec) (*work.CheckFailure, error) {
	a, line := s.a, s.a.Settings.Check
	a.Show("the check, " + how)
	a.Log.Begin(transcript.Heading{Step: transcript.Check, Title: line + " (" + how + ")"})
	failure, err := a.TryCheck(ctx, s.ws, &spec)
	crash.At(crash.TrialEnded)
	return failure, err
}
