package donecheck_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/testkit/gittest"
	"github.com/belay-run/belay/internal/testkit/suite"
)

var modelPaths = []string{"a", "b", "new", "sub/c", "sub/new"}

// versions is the content of one path in each place. "" is no file.
type versions struct{ head, index, disk string }

// model is a repository reduced to what the blame depends on.
type model struct {
	files map[string]versions
	// commits counts those made so far, and pushed those on the upstream.
	commits, pushed int
}

// step makes one random change to the model and returns the script that makes
// it in the repository. There are few contents, so that edits undo each other.
func (m *model) step(t *rapid.T) string {
	path := rapid.SampledFrom(modelPaths).Draw(t, "path")
	v := m.files[path]
	defer func() { m.files[path] = v }()
	switch rapid.SampledFrom([]string{"write", "stage", "write", "commit", "delete", "unstage", "touch", "push"}).Draw(t, "step") {
	case "write":
		v.disk = rapid.SampledFrom([]string{"x", "y", "a", "b", "c"}).Draw(t, "content")
		return fmt.Sprintf("echo %s >%s", v.disk, path)
	case "delete":
		v.disk = ""
		return "rm -f " + path
	case "touch":
		return "touch -c -t 200001010000 " + path
	case "stage":
		v.index = v.disk
		return "git update-index --add --remove " + path
	case "unstage":
		v.index = v.head
		return "git reset -q -- " + path
	case "push":
		m.pushed = m.commits
		return "git update-ref refs/remotes/origin/main HEAD"
	}
	m.commits++
	for name, other := range m.files {
		m.files[name] = versions{other.index, other.index, other.disk}
	}
	v = m.files[path]
	return fmt.Sprint("git commit -q --allow-empty -m ", m.commits)
}

func (m *model) walk(t *rapid.T, r *gittest.Repo) {
	var script []string
	for range rapid.IntRange(0, 12).Draw(t, "steps") {
		script = append(script, m.step(t))
	}
	r.Sh(strings.Join(script, "\n"))
}

// blamed lists the dirty paths under prefix that are carried, were clean at the
// start, have other content on disk since, or have something new staged.
func (m *model) blamed(start map[string]versions, carried []string, prefix string) (paths []string) {
	dirty := func(v versions) bool { return v.head != v.index || v.index != v.disk }
	for _, path := range modelPaths {
		then, now := start[path], m.files[path]
		changed := !dirty(then) || now.disk != then.disk || now.index != then.index && now.index != now.head
		if name, inside := strings.CutPrefix(path, prefix); inside && dirty(now) && (changed || slices.Contains(carried, name)) {
			paths = append(paths, name)
		}
	}
	return paths
}

func TestAgreesWithTheModel(t *testing.T) {
	given := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { given[f.Name] = true })
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": suite.Pick("10", "40"), "rapid.nofailfile": "true"} {
		if !given[name] {
			must(t, flag.Set(name, value))
		}
	}
	template, scratch, ctx := seeded(t), t.TempDir(), t.Context()
	template.Sh(verbs + "remote")

	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(scratch, "")
		must(t, err)
		must(t, os.CopyFS(dir, os.DirFS(template.Dir)))
		r := gittest.At(t, dir)
		m := &model{files: map[string]versions{"a": {"a", "a", "a"}, "b": {"b", "b", "b"}, "sub/c": {"c", "c", "c"}}}
		prefix := rapid.SampledFrom([]string{"", "", "sub/"}).Draw(t, "prefix")
		m.walk(t, r)
		usersCommits := m.commits

		var carry *donecheck.Carry
		var want []string
		for left := rapid.IntRange(1, 2).Draw(t, "attempts"); left > 0; left-- {
			b, err := donecheck.Take(ctx, r.Path(prefix), carry)
			must(t, err)
			start := maps.Clone(m.files)
			m.walk(t, r)
			// Hiding changes no verdict. It comes last because it would change what git add does.
			if left == 1 && rapid.Bool().Draw(t, "hide") {
				r.Sh("git ls-files | git update-index --assume-unchanged --stdin; echo '*' >>.git/info/exclude")
			}
			rep, err := donecheck.Check(ctx, throughJSON(t, b), donecheck.Options{Pushed: true})
			must(t, err)

			var got []string
			for _, change := range rep.Uncommitted {
				got = append(got, change.Path)
			}
			want = m.blamed(start, want, prefix)
			unpushed := m.commits - max(usersCommits, m.pushed)
			if !slices.Equal(got, want) || rep.UnpushedCount != unpushed || rep.Outstanding() != (len(want)+unpushed > 0) {
				t.Fatalf("the report is %q; the model blames %q and %d commits", describe(rep), want, unpushed)
			}
			carry = throughJSON(t, b.Next(1, rep))
		}
	})
}
