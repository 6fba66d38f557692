package reproduce

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/executor/isolated"
	"github.com/belay-run/belay/internal/executor/wire"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// maxOverlay keeps the command that checks the original's tests out within the system's limit.
const maxOverlay = 100 << 10

// runners are the files that say what a program's tests are.
var runners = map[string][]string{
	"make": {"GNUmakefile", "makefile", "Makefile"}, "npm": {"package.json"}, "yarn": {"package.json"}, "pnpm": {"package.json"},
	"just": {"justfile"}, "pytest": {"pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini"},
}

// warnOfHarness names the files that define the test command, where the reproduction has its own version.
func (r *reproduction) warnOfHarness(line string) {
	for word := range strings.FieldsSeq(line) {
		for _, name := range append([]string{path.Clean(word)}, runners[word]...) {
			file := text.Raw(r.prefix + name)
			if now := r.replay.files[file]; now != r.start.files[file] && now != r.original.files[file] && !isTest(name) {
				r.warn("the reproduction changed %s, which the test command names or reads, so the two may not have run the same tests", name)
			}
		}
	}
}

// crossTest runs the original's tests on the reproduction's code, which may only pass its own.
func (r *reproduction) crossTest(ctx context.Context, c *isolated.Clone, line string) (err error) {
	var paths, words []string
	var rewritten bool
	for _, file := range slices.Sorted(maps.Keys(r.original.files)) {
		if was := r.original.files[file]; was.Mode != git.ModeGitlink && isTest(string(file)) && r.replay.files[file] != was {
			paths, words = append(paths, string(file)), append(words, text.ShellWord(":(top,literal)"+string(file)))
			rewritten = rewritten || was != r.start.files[file]
		}
	}
	if len(paths) == 0 {
		return nil
	}
	// The reproduction's own new tests go, or two of one name would clash.
	var added []string
	for file := range r.replay.files {
		if isTest(string(file)) && r.start.files[file].Mode == "" && r.original.files[file].Mode == "" {
			added = append(added, text.ShellWord(wire.Work+"/"+string(file)))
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
	switch passed := r.record(task.OnBoth, line, exit, output).Passed; {
	case passed:
	case !rewritten:
		// These are the project's own, so no difference in naming explains it.
		r.Verdict, r.Reason = task.Divergent, fmt.Sprintf("the reproduction changed or removed tests that the project had (%s), and fails them", text.Paths(paths, len(paths)))
	default:
		failing := fmt.Sprintf("THE ORIGINAL'S TESTS FAIL on the reproduced code (%s), so the two may not behave alike: %s", text.Paths(paths, len(paths)), ending(output))
		r.Reproduction.Warnings = slices.Insert(r.Reproduction.Warnings, 0, failing)
		r.Reason += ", but the original's own tests fail on the reproduced code"
	}
	return nil
}
