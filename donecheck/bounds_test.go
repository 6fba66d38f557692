package donecheck_test

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/belay-run/belay/donecheck"
)

func TestListsAreCutAndCountsAreNot(t *testing.T) {
	t.Parallel()
	const n = donecheck.MaxListed + 2
	r := seeded(t)
	r.Sh(verbs + "remote")
	b := take(t, r.Dir, nil)
	r.Sh(fmt.Sprintf(`each=$(seq %d); git switch -qc side
		for i in $each; do echo $i >a; git commit -qam $i; done; git switch -q main
		for i in $each; do git commit -q --allow-empty -m $i; touch new$i; done`, n))
	rep := check(t, b, donecheck.Options{Pushed: true})
	for name, got := range map[string][2]int{
		"uncommitted": {len(rep.Uncommitted), rep.UncommittedCount}, "unpushed": {len(rep.Unpushed), rep.UnpushedCount},
		"stray": {len(rep.Stray), rep.StrayCount}, "commits": {len(rep.Commits), rep.CommitCount},
	} {
		equal(t, name, got, [2]int{donecheck.MaxListed, n})
	}
	equal(t, "carried paths", len(b.Next(1, rep).Paths), n)
}

func TestLargeFilesAreKnownBySizeAndTime(t *testing.T) {
	const grow = "grow() { dd if=/dev/null of=$1 bs=1 seek=$2 2>&1; touch -t 200001010000 $1; }; "
	const sizes = grow + "grow read 8388608; grow unread 8388609"
	tell(t, map[string]story{
		"left alone": {before: sizes},
		"touched":    {before: sizes, during: "touch read unread", want: "?? unread mixed"},
		"grown":      {before: sizes, during: grow + "grow unread 8388610", want: "?? unread mixed"},
		"past the budget": {
			before: grow + "for i in $(seq 10 42); do grow f$i 8388608; done", during: "touch f41 f42", want: "?? f42 mixed",
		},
	})
}

func TestDeepNestingIsNoted(t *testing.T) {
	tell(t, map[string]story{
		"five deep": {
			during: "for i in 1 2 3 4 5; do git init -q --template= $i; cd $i; done; echo x >f",
			want:   "?? 1/; not checked: in 1/2/3/4/: the repository 5/: it lies more than 4 repositories deep",
		},
	})
}

func TestAnUnreadableDirectoryIsNoted(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root reads everything")
	}
	t.Parallel()
	r := seeded(t)
	b := take(t, r.Dir, nil)
	r.Sh("mkdir -m 0 locked")
	expect(t, check(t, b, donecheck.Options{}), "not checked: could not open directory 'locked/': Permission denied")
}

func TestAHugeStatusIsCutAndNoted(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs paths of nearly 4096 bytes")
	}
	t.Parallel()
	r := seeded(t)
	deep := strings.Repeat(strings.Repeat("d", 249)+"/", 15)
	r.Sh("mkdir -p " + deep + "; cd " + deep + "; seq 9000 | xargs touch -t 200001010000")
	b := take(t, r.Dir, nil)
	// Deleting the first files brings into view some that the baseline never saw.
	r.Sh("echo x >a; cd " + deep + "; rm 1*")
	expect(t, check(t, b, donecheck.Options{}), ".M a; git status lists too many paths: only the first were checked")
}
