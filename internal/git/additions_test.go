package git_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/testkit/gittest"
)

func additionsOfHead(t *testing.T, r *gittest.Repo) (added []git.Addition, touched []git.Touch) {
	t.Helper()
	repo, err := git.Open(t.Context(), r.Dir)
	if err == nil {
		touched, err = repo.EachAddition(t.Context(), []git.OID{git.OID(r.Git("rev-parse", "HEAD"))}, func(a git.Addition) error {
			added = append(added, a)
			return nil
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	return added, touched
}

func TestACommitAddsJustItsNewLines(t *testing.T) {
	for name, c := range map[string]struct{ script, added, touched string }{
		"edits":           {`sed -i '2s/.*/two/; 5a six' list`, `list:2:"two\n" list:6:"six\n"`, "list"},
		"like headers":    {`printf '++ b/x\n@@ -1 +1 @@\n:1\ndiff --git a b' >>list`, `list:10:"++ b/x\n@@ -1 +1 @@\n:1\ndiff --git a b\n"`, "list"},
		"odd name":        {`echo one >"$(printf 'a b\t"c')"`, "a b\t\"c:1:\"one\\n\"", "a b\t\"c"},
		"rename":          {`git mv list moved`, "", "list>moved"},
		"called a binary": {`echo 'list -diff' >.git/info/attributes; echo ten >>list`, `list:10:"ten\n"`, "list"},
		"binary":          {`head -c 100 /dev/zero >zeros`, "", "zeros"},
		"merge": {
			`git switch -qc side; sed -i '1s/.*/side/' list; git commit -qam side; git switch -q -; sed -i '9s/.*/main/' list; git commit -qam main
			git merge -q --no-commit side; sed -i '5s/.*/evil/' list`, `list:5:"evil\n"`, "list",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := gittest.New(t)
			r.Sh("mkdir -p .git/info; seq 9 >list; git add -A; git commit -qm list\n" + c.script + "\ngit add -A; git commit -qm change")
			additions, touches := additionsOfHead(t, r)
			var added, touched []string
			for _, a := range additions {
				added = append(added, fmt.Sprintf("%s:%d:%q", a.Path, a.Line, a.Text))
			}
			for _, touch := range touches {
				touched = append(touched, strings.TrimPrefix(string(touch.RenamedFrom+">"+touch.Path), ">"))
			}
			if got := strings.Join(added, " "); got != c.added || strings.Join(touched, " ") != c.touched {
				t.Errorf("got %s in %q, want %s in %q", got, touched, c.added, c.touched)
			}
		})
	}
}

func TestLongAdditionsComeInPiecesThatOverlap(t *testing.T) {
	r := gittest.New(t)
	r.Sh("seq 200000 >lines; seq -s , 200000 >line; git add -A; git commit -qm long")
	additions, _ := additionsOfHead(t, r)
	for _, a := range additions {
		if _, rest, _ := strings.Cut(a.Text, "\n"); len(a.Text) > 400<<10 || a.Path == "lines" && !strings.HasPrefix(rest, fmt.Sprintln(a.Line+1)) {
			t.Fatalf("a piece of %s has %d bytes, and starts at line %d with %.20q", a.Path, len(a.Text), a.Line, a.Text)
		}
	}
	for n := 1; n < 200000; n += 997 {
		if run := fmt.Sprintf("%d,%d,%d", n, n+1, n+2); !slices.ContainsFunc(additions, func(a git.Addition) bool { return strings.Contains(a.Text, run) }) {
			t.Fatalf("no piece has %s", run)
		}
	}
}
