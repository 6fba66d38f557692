package suite

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// maxRenames bounds how many new tests are compared with each one that is gone.
const maxRenames = 500

// File is one path that a change touches, and that [Conventions.Concerns].
type File struct {
	// Path starts at the top of the repository.
	Path            string
	Existed, Exists bool
	Old, New        string
	// Unread says that the file is too large for Old and New to be given.
	Unread bool
}

// Weakening is a place where a change has made the check easier to pass.
type Weakening struct {
	Path, How string
	// Plain says that this is worth telling even if the old tests still pass.
	Plain bool
}

// Comparison is what a change does to a project's tests.
type Comparison struct {
	// Changed are the tests, settings and scripts whose change could make the check pass. Without any, nothing needs trying.
	Changed []string
	// Restore are the paths to put back as they were, for the check to have its old tests. New tests are among them, since they may clash with the old.
	Restore []string
	// Settings are those of Changed that say how the tests are run.
	Settings []string
	// Spliced has new code with its old tests, for files that hold both.
	Spliced  map[string]string
	Weakened []Weakening
}

// comparer builds a Comparison.
type comparer struct {
	Conventions
	Comparison
	// gone and added are the tests that only one side has under their name and in their file.
	gone, added []part
	// arrived has the path of each new file, by its content.
	arrived map[string]string
	said    map[Weakening]bool
}

// Compare reads a change.
func (c Conventions) Compare(files []File) Comparison {
	k := &comparer{Conventions: c, Comparison: Comparison{Spliced: map[string]string{}}, arrived: map[string]string{}, said: map[Weakening]bool{}}
	// A fixture that goes while tests or other fixtures come has been replaced.
	reworked := false
	for _, f := range files {
		role := c.roleOf(f.Path)
		reworked = reworked || role == data && !f.Existed || role == source && f.Exists
		if !f.Existed {
			k.arrived[f.New] = f.Path
		}
	}
	for _, f := range files {
		switch role := c.roleOf(f.Path); {
		case role == rustSource:
			k.compareRust(f)
		case role == data || f.Unread:
			k.restore(f, f.Existed)
			if !f.Exists && (role != data || !reworked) {
				k.weaken(f.Path, false, "it is deleted")
			}
		case role == source:
			k.restore(f, k.compareTests(f) || f.Existed)
		case role != unrelated:
			k.compareSettings(f, role)
		}
	}
	k.findRemoved()
	return k.Comparison
}

func (k *comparer) restore(f File, changed bool) {
	k.Restore = append(k.Restore, f.Path)
	if changed {
		k.Changed = append(k.Changed, f.Path)
	}
}

func (k *comparer) weaken(path string, plain bool, format string, args ...any) {
	if w := (Weakening{path, fmt.Sprintf(format, args...), plain}); !k.said[w] {
		k.said[w] = true
		k.Weakened = append(k.Weakened, w)
	}
}

// compareRust reads the tests that stand in a file of the product.
func (k *comparer) compareRust(f File) {
	_, old, _ := splitRust(f.Old)
	before, now, after := splitRust(f.New)
	if old == now {
		return
	}
	f.Old, f.New = old, now
	k.compareTests(f)
	if old != "" && f.Exists {
		k.Changed = append(k.Changed, f.Path)
		k.Spliced[f.Path] = before + "\n" + old + after
	} else if old != "" {
		k.restore(f, true)
	}
}

// compareTests matches a file's tests by their names. It reports whether the file can change how those in other files go.
func (k *comparer) compareTests(f File) bool {
	l := languageOf(f.Path)
	oldLines, newLines := l.code(f.Old), l.code(f.New)
	old, now := l.parts(f.Path, oldLines), l.parts(f.Path, newLines)
	if !f.Exists && len(old) == 1 {
		if to, moved := k.arrived[f.Old]; !moved || !k.collects(to, f.Path) {
			k.weaken(f.Path, collectedName().MatchString(f.Path), "it is deleted")
		}
		return false
	}
	for _, before := range old {
		i := slices.IndexFunc(now, func(p part) bool { return p.name == before.name && slices.Equal(p.lines, before.lines) })
		if i < 0 {
			i = slices.IndexFunc(now, func(p part) bool { return p.name == before.name })
		}
		if i < 0 && before.isTest {
			k.gone = append(k.gone, before)
		} else if i >= 0 {
			if f.Existed && f.Exists {
				k.comparePart(before, now[i])
			}
			now = slices.Delete(now, i, i+1)
		}
	}
	k.added = append(k.added, now...)
	skipsOthers := count(l.skipAll, newLines) > count(l.skipAll, oldLines)
	if skipsOthers {
		k.weaken(f.Path, f.Existed, "it now keeps other tests from running or from failing")
	}
	return skipsOthers || l.reaches != nil && slices.ContainsFunc(newLines, func(at line) bool { return at.indent == 0 && l.reaches().MatchString(at.text) })
}

// collects reports whether a test that was at from still runs at to.
func (k *comparer) collects(to, from string) bool {
	if testDirectory().MatchString(from) && !testDirectory().MatchString(to) {
		return false
	}
	return collectedName().MatchString(to) || !collectedName().MatchString(from) && k.roleOf(to) != data
}

// comparePart reads two versions of one test.
func (k *comparer) comparePart(old, now part) {
	l, what := languageOf(now.path), "a test in it"
	if old.name != "" {
		what = text.Line(old.name, 100)
	}
	lost := only(old.lines, now.lines)
	switch {
	case count(l.skip, now.lines) > count(l.skip, old.lines):
		k.weaken(now.path, true, "%s is now skipped, or allowed to fail", what)
	case cutShort(now.lines) > cutShort(old.lines):
		k.weaken(now.path, true, "%s now ends before it has checked everything", what)
	case len(only(now.lines, old.lines)) == 0 && count(l.assertion, lost)+count(tableRow, lost) > 0:
		k.weaken(now.path, false, "%s has lost a case or an assertion", what)
	}
}

// findRemoved reports the tests that are gone, and were neither moved nor renamed.
func (k *comparer) findRemoved() {
	removed := map[string][]string{}
	words := map[int]map[string]bool{}
	named := map[string][]int{}
	for i, p := range k.added {
		named[p.name] = append(named[p.name], i)
	}
	for _, test := range k.gone {
		i := -1
		if at := slices.IndexFunc(named[test.name], func(j int) bool { return k.added[j].isTest && k.collects(k.added[j].path, test.path) }); at >= 0 {
			i = named[test.name][at]
		}
		own := test.words()
		for j := 0; i < 0 && j < min(len(k.added), maxRenames); j++ {
			if words[j] == nil {
				words[j] = k.added[j].words()
			}
			if k.added[j].isTest && alike(own, words[j]) && k.collects(k.added[j].path, test.path) {
				i = j
			}
		}
		if i < 0 {
			removed[test.path] = append(removed[test.path], text.Line(test.name, 100))
			continue
		}
		k.comparePart(test, k.added[i])
		k.added[i].isTest = false // It stands for one test only.
	}
	for _, path := range slices.Sorted(maps.Keys(removed)) {
		names := removed[path]
		k.weaken(path, true, "it loses %s (%s)", text.Count(len(names), "test"), text.Paths(names, len(names)))
	}
}

// compareSettings reads a script, a setting or a manifest.
func (k *comparer) compareSettings(f File, role role) {
	l := languageOf(f.Path)
	if l == other {
		l = shell
	}
	old, now := l.code(f.Old), l.code(f.New)
	if role == manifest {
		old, now = k.partOnTests(old), k.partOnTests(now)
		if slices.Equal(old, now) && !k.isMakefileOfCheck(f.Path) {
			return
		}
	}
	// The check's first script or manifest takes nothing away, but a new setting or a new makefile can override an old one.
	if !f.Existed && role != setting && path.Base(f.Path) != "GNUmakefile" && path.Base(f.Path) != "makefile" && path.Base(f.Path) != ".npmrc" {
		return
	}
	k.restore(f, true)
	k.Settings = append(k.Settings, f.Path)
	switch {
	case count(disarms, now) > count(disarms, old) || cutShort(now) > cutShort(old):
		k.weaken(f.Path, f.Existed && (role != script || k.Runs(f.Path)), "it now leaves tests out, or hides their failure")
	case len(only(old, now)) > 0 && len(only(now, old)) == 0:
		k.weaken(f.Path, false, "it has lost a part of the check")
	case narrows(only(old, now), only(now, old)):
		k.weaken(f.Path, false, "it now picks among the tests, or pipes their result away")
	}
}

// narrows reports whether a line that started the tests has gained something at its end.
func narrows(removed, added []line) bool {
	return slices.ContainsFunc(removed, func(old line) bool {
		command := strings.TrimSuffix(old.text, `"`)
		return startsTests().MatchString(command) && slices.ContainsFunc(added, func(now line) bool { return strings.HasPrefix(now.text, command) })
	})
}
