package e2e

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/belay-run/belay/internal/testkit/suite"
)

// A whole test leaves make test by calling suite.FullOnly. These two tables do
// the same for subtests, which they name as go test -v prints them.

// samples has, for each large matrix, the only cases that make test runs.
var samples = map[string][]string{
	"TestMerges/ungated": {"check", "conflict", "teammate"},
	"TestCheats":         {"shell-exit-0", "shell-expect-the-bug", "shell-fix-and-add", "make-dash-prefix"},
	"TestDyingAtTheDoor": {"index-changed"},
	"TestHalfSetAside":   {"files-set-aside"},
}

// slowStories are left out of make test. Most start a real agent or a toolchain several times.
var slowStories = map[string][]string{
	"TestACP":              {"gemini", "told_gemini"},
	"TestAgents":           {"usage_limit_ends"},
	"TestEachAgent/claude": {"bad_login", "cut_stream", "rate_limit", "usage_limit"},
	"TestEachAgent/codex":  {"bad_login", "cut_stream", "rate_limit", "usage_limit"},
	"TestFence":            {"acp", "tools"},
	"TestMany":             {"team_interrupted"},
	"TestNight":            {"fallback"},
	"TestMCP":              {"inspector", "unpushed"},
	"TestReproduce": {
		"claude", "go_dependency", "inconclusive_run", "inconclusive_tests", "lfs", "no_shortcuts",
		"npm_dependency", "places", "rounds", "submodule", "uncommitted", "weaker_tests",
	},
}

// started has the name of each story and scene that was asked for.
var started sync.Map

// skipUnlessQuick skips what the tables leave to the full suite. Every story and scene starts with it.
func skipUnlessQuick(t testing.TB) {
	started.Store(t.Name(), true)
	for parent, kept := range samples {
		if name, ok := subtestOf(parent, t.Name()); ok && !slices.Contains(kept, name) {
			suite.FullOnly(t)
		}
	}
	for parent, slow := range slowStories {
		if name, ok := subtestOf(parent, t.Name()); ok && slices.Contains(slow, name) {
			suite.FullOnly(t)
		}
	}
}

// subtestOf returns the part of a test's name that comes just after parent.
func subtestOf(parent, test string) (name string, ok bool) {
	rest, ok := strings.CutPrefix(test, parent+"/")
	name, _, _ = strings.Cut(rest, "/")
	return name, ok
}

// staleNames reports the names in the tables that no test has: a renamed sample would leave its matrix with no case.
// It can tell only after a run of every test with every tool, as in CI.
func staleNames() (err error) {
	for _, filter := range []string{"test.run", "test.skip", "test.list"} {
		if flag.Lookup(filter).Value.String() != "" {
			return nil
		}
	}
	if os.Getenv("CI") == "" {
		return nil
	}
	for _, table := range []map[string][]string{samples, slowStories} {
		for parent, names := range table {
			unseen := slices.Clone(names)
			for test := range started.Range {
				if name, ok := subtestOf(parent, test.(string)); ok {
					unseen = slices.DeleteFunc(unseen, func(each string) bool { return each == name })
				}
			}
			if len(unseen) > 0 {
				err = errors.Join(err, fmt.Errorf("%s has no subtests %q; correct e2e/quick_test.go", parent, unseen))
			}
		}
	}
	return err
}
