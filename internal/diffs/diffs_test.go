package diffs

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/testkit/gittest"
)

func statOf(t *testing.T, r *gittest.Repo, changes ...record.Change) Stat {
	t.Helper()
	repo, err := git.Open(t.Context(), r.Dir)
	if err != nil {
		t.Fatal(err)
	}
	stat, err := Count(func(w io.Writer) error { return Write(t.Context(), w, repo, changes...) })
	if err != nil {
		t.Fatal(err)
	}
	return stat
}

// commit writes a file, and returns the change of the commit that has it.
func commit(r *gittest.Repo, name, content string) record.Change {
	base := git.OID(r.Git("rev-parse", "HEAD"))
	r.Write(name, content)
	return record.Change{Base: base, Head: git.OID(r.Commit("change")), Commits: 1}
}

func TestCountReadsEveryKindOfFile(t *testing.T) {
	r := gittest.New(t)
	r.Write("old name", strings.Repeat("kept\n", 20))
	r.Write("gone", "-- a/x\ny\n")
	r.Write("script", "true\n")
	r.Commit("start")
	r.Sh(`git mv 'old name' 'né w'; rm gone; chmod +x script; printf '\0\1' >image`)
	r.Write("a b/c\td", "++ b/x\n@@\ndiff --git a/y b/y\n")
	got := statOf(t, r, commit(r, "long", strings.Repeat("x", 2*maxLine)))
	want := Stat{{Path: "a b/c\td", Added: 3}, {Path: "gone", Removed: 2}, {Path: "image", Binary: true}, {Path: "long", Added: 1}, {Path: "né w"}, {Path: "script"}}
	if !slices.Equal(got, want) || got.String() != "6 files, +4 -2" {
		t.Errorf("got %#v, want %#v", []File(got), []File(want))
	}
}

func TestOtherPeoplesCommitsAreLeftOut(t *testing.T) {
	r := gittest.New(t)
	r.Commit("start")
	first := commit(r, "one", "1\n")
	commit(r, "users", "u\n")
	second := commit(r, "two", "2\n")
	want := Stat{{Path: "one", Added: 1}, {Path: "two", Added: 1}}
	if got := statOf(t, r, first, second); !slices.Equal(got, want) {
		t.Errorf("between two changes: got %#v", []File(got))
	}
	both := record.Change{Base: first.Base, Head: second.Head, Commits: 2, Own: []git.OID{first.Head, second.Head}}
	if got := statOf(t, r, both); !slices.Equal(got, want) {
		t.Errorf("within one change: got %#v", []File(got))
	}
}

func TestChangesInARowMakeOneDiff(t *testing.T) {
	r := gittest.New(t)
	r.Commit("start")
	a, b, c := commit(r, "file", "a\n"), commit(r, "file", "b\n"), commit(r, "file", "c\n")
	if got := statOf(t, r, InOrder([]record.Change{c, {}, a, b})...); !slices.Equal(got, Stat{{Path: "file", Added: 1}}) {
		t.Errorf("got %#v", []File(got))
	}
}
