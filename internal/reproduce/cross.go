package reproduce

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/text"
)

// maxOverlay keeps the command from overlayCommand within the system's limit on the length of an argument.
const maxOverlay = 100 << 10

// runnerFiles maps a test runner to the files that tell it what to run.
var runnerFiles = map[string][]string{
	"make":   {"GNUmakefile", "makefile", "Makefile"},
	"npm":    {"package.json"},
	"yarn":   {"package.json"},
	"pnpm":   {"package.json"},
	"just":   {"justfile"},
	"pytest": {"pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini"},
}

// warnOfChangedRunner warns of each file behind the test command that the reproduction changed in its own way.
func (r *reproduction) warnOfChangedRunner(line string) {
	for word := range strings.FieldsSeq(line) {
		for _, name := range append([]string{path.Clean(word)}, runnerFiles[word]...) {
			file := text.Raw(r.prefix + name)
			now := r.replay.files[file]
			if now != r.start.files[file] && now != r.original.files[file] && !isTest(name) {
				r.warn("the reproduction changed %s, which the test command names or reads, "+
					"so the two may not have run the same tests", name)
			}
		}
	}
}

// differingTests returns the original's test files that the reproduction lacks or has in another version.
// changedByOriginal is true if the original added or edited any of them.
func (r *reproduction) differingTests() (paths []string, changedByOriginal bool) {
	for _, file := range slices.Sorted(maps.Keys(r.original.files)) {
		original := r.original.files[file]
		if original.Mode == git.ModeGitlink || !isTest(string(file)) || r.replay.files[file] == original {
			continue
		}
		paths = append(paths, string(file))
		if original != r.start.files[file] {
			changedByOriginal = true
		}
	}
	return paths, changedByOriginal
}

// overlayCommand returns the shell command that checks out the original's version of paths.
// It first removes the tests that only the reproduction has, whose names could clash with the original's.
func (r *reproduction) overlayCommand(paths []string) string {
	var added, pathspecs []string
	for file := range r.replay.files {
		if isTest(string(file)) && r.start.files[file].Mode == "" && r.original.files[file].Mode == "" {
			added = append(added, text.ShellWord(wire.Work+"/"+string(file)))
		}
	}
	for _, file := range paths {
		pathspecs = append(pathspecs, text.ShellWord(":(top,literal)"+file))
	}
	return fmt.Sprintf("rm -f -- %s && git checkout --quiet %s -- %s",
		strings.Join(added, " "), r.original.flat, strings.Join(pathspecs, " "))
}

// crossTest runs the original's tests on the reproduction's code, which so far has passed only its own.
func (r *reproduction) crossTest(ctx context.Context, c *sandbox.Clone, line string) error {
	paths, changedByOriginal := r.differingTests()
	if len(paths) == 0 {
		return nil
	}
	const notRun = "the original's changed tests could not be run on the reproduction: %s"
	overlay := r.overlayCommand(paths)
	if len(overlay) >= maxOverlay {
		r.warn(notRun, "there are too many")
		return nil
	}
	exit, output, err := r.exec(ctx, c, "adding the original's tests", executor.Command{Line: overlay})
	if err != nil {
		return err
	}
	if !exit.Passed() {
		r.warn(notRun, outputTail(output))
		return nil
	}
	exit, output, err = r.exec(ctx, c, "the original's tests on the reproduction", executor.Command{Line: line})
	if err != nil {
		return err
	}
	r.record(record.OnBoth, line, exit, output)
	if exit.Passed() {
		return nil
	}
	names := text.Paths(paths, len(paths))
	if !changedByOriginal {
		// The project had these tests before the task, so they cannot depend on names that the original chose.
		r.decide(record.Divergent, "the reproduction changed or removed tests that the project had (%s), and fails them", names)
		return nil
	}
	warning := fmt.Sprintf("THE ORIGINAL'S TESTS FAIL on the reproduced code (%s), so the two may not behave alike: %s",
		names, outputTail(output))
	r.Reproduction.Warnings = slices.Insert(r.Reproduction.Warnings, 0, warning)
	r.Reason += ", but the original's own tests fail on the reproduced code"
	return nil
}
