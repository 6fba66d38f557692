package donecheck_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"testing"
	"time"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/testkit/gittest"
)

func TestBaselineFields(t *testing.T) {
	t.Parallel()
	r := seeded(t)
	start := time.Now()
	for dir, prefix := range map[string]string{"": "", "sub": "sub/"} {
		b := throughJSON(t, take(t, r.Path(dir), nil))
		equal(t, "fields", [4]string{b.Dir, b.Top, b.Prefix, b.Head}, [4]string{r.Path(dir), r.Dir, prefix, r.Git("rev-parse", "HEAD")})
		equal(t, "taken since the test began", b.Taken.Before(start), false)
	}
}

func TestTakeErrors(t *testing.T) {
	t.Parallel()
	r := seeded(t)
	r.Git("init", "--quiet", "--bare", "../bare")
	for dir, want := range map[string]error{
		"..": donecheck.ErrNotRepository, "../bare": donecheck.ErrNotRepository, ".git": donecheck.ErrNotRepository, "missing": fs.ErrNotExist,
	} {
		if _, err := donecheck.Take(t.Context(), r.Path(dir), nil); !errors.Is(err, want) {
			t.Errorf("Take in %s: got %v, want %v", dir, err, want)
		}
	}
}

func TestCancelled(t *testing.T) {
	t.Parallel()
	b := take(t, seeded(t).Dir, nil)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := donecheck.Take(ctx, b.Dir, nil)
	equal(t, "Take is cancelled", errors.Is(err, context.Canceled), true)
	_, err = donecheck.Check(ctx, b, donecheck.Options{})
	equal(t, "Check is cancelled", errors.Is(err, context.Canceled), true)
}

func TestWhatCannotBeCheckedNeverPasses(t *testing.T) {
	t.Parallel()
	broken := func(script string) *donecheck.Baseline {
		r := seeded(t)
		b := take(t, r.Dir, nil)
		r.Sh(script)
		return b
	}
	for name, b := range map[string]*donecheck.Baseline{
		"nil": nil, "made by hand": {Dir: "."}, "no repository": broken("rm -rf .git"), "a damaged index": broken("echo x >.git/index"),
	} {
		if rep, err := donecheck.Check(t.Context(), b, donecheck.Options{}); err == nil {
			t.Errorf("%s: no error, and the report %q", name, describe(rep))
		}
	}
	for _, data := range []string{`{}`, `[]`, `{"format":1}`, `{"format":2,"state":{"repo":{}}}`} {
		equal(t, data+" is refused", json.Unmarshal([]byte(data), new(donecheck.Baseline)) != nil, true)
	}
}

func TestCommitsAndNoPush(t *testing.T) {
	t.Parallel()
	r := seeded(t)
	r.Sh(verbs + "remote")
	b := take(t, r.Dir, nil)
	equal(t, "changed at first", check(t, b, donecheck.Options{}).Changed(), false)
	head := r.Commit("work")

	rep := check(t, b, donecheck.Options{Pushed: true})
	equal(t, "branches", rep.Branch+" "+rep.Upstream, "main origin/main")
	equal(t, "unpushed", rep.Unpushed[0], donecheck.Commit{SHA: head, Subject: "work"})
	equal(t, "short", rep.Unpushed[0].Short(), head[:12])

	rep = check(t, b, donecheck.Options{Pushed: true, NoPush: "it is a draft"})
	expect(t, rep, "the push was not checked: it is a draft")
	equal(t, "changed, outstanding", [2]bool{rep.Changed(), rep.Outstanding()}, [2]bool{true, false})
}

func TestSummary(t *testing.T) {
	t.Parallel()
	files := []donecheck.Change{{Path: "a.go"}, {Path: "b.go"}, {Path: "c.md"}}
	for want, rep := range map[string]*donecheck.Report{
		"":                          {Pending: 1, Notes: []string{"a note"}},
		"1 uncommitted path (a.go)": {Uncommitted: files[:1], UncommittedCount: 1},
		"3 uncommitted paths (a.go, b.go, c.md) and 1 commit not on origin/main": {Uncommitted: files, UncommittedCount: 3, UnpushedCount: 1, Upstream: "origin/main"},
		"50 uncommitted paths (a.go, b.go, c.md and 47 more)":                    {Uncommitted: files, UncommittedCount: 50},
		"an unfinished merge and 2 stashes (half)":                               {Operation: "merge", Stashes: []donecheck.Commit{{Subject: "half"}}, StashCount: 2},
		"2 commits left on branch side":                                          {Stray: []donecheck.Stray{{Branch: "side"}}, StrayCount: 2},
		"1 commit left on a detached HEAD":                                       {Stray: []donecheck.Stray{{}}, StrayCount: 1},
	} {
		equal(t, "summary", rep.Summary(), want)
		equal(t, "outstanding", rep.Outstanding(), want != "")
	}
}

func TestExcuse(t *testing.T) {
	t.Parallel()
	r := seeded(t)
	b := take(t, r.Dir, nil)
	r.Sh("echo agent >own")
	rep := check(t, b, donecheck.Options{})
	r.Sh("echo suite | tee a own cover.out")
	excused, paths, err := b.Excuse(t.Context(), rep)
	must(t, err)
	equal(t, "excused", fmt.Sprint(paths, excused.Excused()), "[a cover.out] [a cover.out]")
	expect(t, check(t, throughJSON(t, excused), donecheck.Options{}), "?? own")
	expect(t, check(t, b, donecheck.Options{}), ".M a; ?? cover.out; ?? own")

	r.Sh("echo again | tee a cover.out")
	expect(t, check(t, excused, donecheck.Options{}), ".M a; ?? own")

	_, _, err = b.Excuse(t.Context(), throughJSON(t, rep))
	equal(t, "a decoded report is refused", err != nil, true)
}

func TestExcusing(t *testing.T) {
	t.Parallel()
	r := seeded(t)
	r.Sh("echo suite | tee a cover.out")
	b, present := take(t, r.Dir, nil).Excusing([]string{"a", "cover.out", "new"})
	equal(t, "present", fmt.Sprint(present), "[cover.out]")
	r.Sh("echo again | tee a cover.out new")
	expect(t, check(t, b, donecheck.Options{}), ".M a mixed; ?? new")
}

func TestAnInheritedRepositoryIsIgnored(t *testing.T) {
	r, other := seeded(t), gittest.New(t)
	// A hook that calls the package is started with these.
	t.Setenv("GIT_DIR", other.Path(".git"))
	t.Setenv("GIT_INDEX_FILE", other.Path(".git/index"))
	b := take(t, r.Dir, nil)
	r.Write("a", "x")
	expect(t, check(t, b, donecheck.Options{}), ".M a")
}
