package donecheck_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/testkit/gittest"
)

func TestMain(m *testing.M) { gittest.Main(m) }

// verbs are the shell functions that every script may use.
const verbs = `
commit() { for name; do echo "$name" >>"$name"; git add "$name"; git commit -qm "$name" "$name"; done; }
remote() { git init -q --bare --template= --object-format=$(git rev-parse --show-object-format) ../remote; git remote add origin ../remote; git push -qu origin HEAD; }
theirs() { git clone -q --template= ../remote ../theirs; (cd ../theirs; commit "$@"; git push -q); }
submodule() { git init -q --template= ../lib; (cd ../lib; commit code); git submodule -q add ../lib lib; git commit -qm lib; }
conflict() { git switch -qc side; echo side >a; git commit -qam side; git switch -q main; echo main >a; git commit -qam main; }
fails() { if "$@"; then exit 1; fi; }
`

// story is one attempt in a repository that has the files a, b and sub/c.
type story struct {
	// before runs ahead of the baseline, and during is the attempt.
	before, during string
	// dir is the task's directory. The scripts run at the top all the same.
	dir    string
	pushed bool
	// held prints the commits that wait for a review.
	held string
	// want is the report as describe puts it.
	want string
}

func tell(t *testing.T, stories map[string]story) {
	t.Parallel()
	for name, s := range stories {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s.tell(t, seeded(t))
		})
	}
}

// tell also holds every story to two promises: the baseline survives JSON, and
// nothing is written.
func (s story) tell(t *testing.T, r *gittest.Repo) {
	r.Sh(verbs + s.before)
	var b *donecheck.Baseline
	unwritten(t, r, func() { b = take(t, r.Path(s.dir), nil) })
	r.Sh(verbs + s.during)
	opts := donecheck.Options{Pushed: s.pushed, Held: strings.Fields(r.Sh(s.held))}
	unwritten(t, r, func() { expect(t, check(t, throughJSON(t, b), opts), s.want) })
}

func seeded(t *testing.T, args ...string) *gittest.Repo {
	r := gittest.New(t, args...)
	r.Sh("mkdir sub; echo a >a; echo b >b; echo c >sub/c; git add .; git commit -qm first")
	return r
}

func take(t *testing.T, dir string, carry *donecheck.Carry) *donecheck.Baseline {
	t.Helper()
	b, err := donecheck.Take(t.Context(), dir, carry)
	must(t, err)
	return b
}

func check(t *testing.T, b *donecheck.Baseline, opts donecheck.Options) *donecheck.Report {
	t.Helper()
	rep, err := donecheck.Check(t.Context(), b, opts)
	must(t, err)
	return rep
}

func must(t gittest.Failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

func expect(t *testing.T, rep *donecheck.Report, want string) {
	t.Helper()
	equal(t, "report", describe(rep), want)
	equal(t, "outstanding, with the summary "+rep.Summary(), rep.Outstanding(), rep.Summary() != "")
}

func throughJSON[T any](t gittest.Failer, value *T) *T {
	t.Helper()
	data, err := json.Marshal(value)
	must(t, err)
	decoded := new(T)
	must(t, json.Unmarshal(data, decoded))
	return decoded
}

// describe is a report on one line. A space in a status code becomes a dot.
func describe(rep *donecheck.Report) string {
	var parts []string
	for _, change := range rep.Uncommitted {
		part := strings.ReplaceAll(change.Code, " ", ".") + " " + change.Path
		if slices.Contains(rep.Hidden, change.Path) {
			part += " hidden"
		}
		if slices.Contains(rep.Mixed, change.Path) {
			part += " mixed"
		}
		parts = append(parts, part)
	}
	if rep.Operation != "" {
		parts = append(parts, "unfinished "+rep.Operation)
	}
	for _, stash := range rep.Stashes {
		parts = append(parts, "stash "+stash.Subject)
	}
	for _, stray := range rep.Stray {
		parts = append(parts, "stray "+stray.Subject+"@"+stray.Branch)
	}
	for _, commit := range rep.Unpushed {
		parts = append(parts, "unpushed "+commit.Subject)
	}
	if rep.Pending > 0 {
		parts = append(parts, fmt.Sprint("pending ", rep.Pending))
	}
	return strings.Join(append(parts, rep.Notes...), "; ")
}

// unwritten fails if fn changes anything in or beside the repository. A lock
// that came and went shows in the time of its directory.
func unwritten(t *testing.T, r *gittest.Repo, fn func()) {
	t.Helper()
	list := func() map[string]string {
		files := map[string]string{}
		must(t, filepath.Walk(r.Path(".."), func(path string, info fs.FileInfo, err error) error {
			// Any git that reads a split index renews the time of its shared part.
			if err == nil && strings.HasPrefix(info.Name(), "sharedindex.") {
				files[path] = fmt.Sprint(info.Size())
			} else if err == nil {
				files[path] = fmt.Sprint(info.Mode(), info.Size(), info.ModTime())
			}
			return err
		}))
		return files
	}
	before := list()
	fn()
	after := list()
	maps.DeleteFunc(after, func(path, state string) bool { return before[path] == state })
	if len(after) > 0 {
		t.Errorf("written to: %q", slices.Sorted(maps.Keys(after)))
	}
}
