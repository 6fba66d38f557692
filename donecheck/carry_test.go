package donecheck_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/testkit/gittest"
)

// retry ends the attempt that b began and starts the next, with a carry that
// has been through a file.
func retry(t *testing.T, b *donecheck.Baseline) *donecheck.Baseline {
	t.Helper()
	path := filepath.Join(t.TempDir(), "new", "7"+donecheck.CarrySuffix)
	must(t, donecheck.WriteCarry(path, b.Next(7, check(t, b, donecheck.Options{Pushed: true}))))
	carry, err := donecheck.ReadCarry(path, 7)
	must(t, err)
	return take(t, b.Dir, carry)
}

func TestCarryKeepsTheBlame(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ before, dir, first, last, want string }{
		"paths":               {before: "echo u >notes", first: "echo x | tee a new", want: ".M a; ?? new"},
		"paths, committed":    {first: "echo x | tee a new", last: "commit a new; git push -q"},
		"a mixed path":        {before: "echo u >a", first: "echo x >a", want: ".M a mixed"},
		"in a subdirectory":   {dir: "sub", first: "echo x | tee a sub/c", want: ".M c"},
		"unpushed commits":    {before: "commit mine", first: "commit a", last: "commit b", want: "unpushed b; unpushed a"},
		"a stash":             {first: "echo x >a; git stash -qm half", want: "stash On main: half"},
		"a merge":             {before: "conflict", first: "git merge -s ours --no-commit side", want: "unfinished merge"},
		"a stray commit":      {first: "git switch -qc side; commit a; git switch -q main", want: "stray a@side"},
		"that commit, merged": {first: "git switch -qc side; commit a; git switch -q main", last: "git merge -q side; git push -q"},
		"a detached HEAD":     {first: "git switch -q --detach; commit a", want: "stray a@; HEAD is detached and has no upstream: the push was not checked"},
		"a detached commit, named and amended": {
			first: "git switch -q --detach; commit a", last: "git switch -qc side; echo more >a; git commit -qa --amend -m again; git push -qu origin side",
		},
		"an excluded file": {first: "echo new >>.git/info/exclude; echo x >new", want: "?? new hidden"},
		"the user's branch": {
			before: "git switch -qc side; git push -qu origin side; commit mine; git switch -q main",
			first:  "git switch -q side; commit a", want: "unpushed a",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := seeded(t)
			r.Sh(verbs + "remote; " + c.before)
			b := take(t, r.Path(c.dir), nil)
			r.Sh(verbs + c.first)
			// The attempt in between does nothing, and must pass the blame on.
			third := retry(t, retry(t, b))
			equal(t, "head", third.Head, b.Head)
			r.Sh(verbs + c.last)
			expect(t, check(t, third, donecheck.Options{Pushed: true}), c.want)
		})
	}
}

func TestCarryFromAnUnbornHead(t *testing.T) {
	t.Parallel()
	r := gittest.New(t)
	b := take(t, r.Dir, nil)
	r.Commit("first")
	b = retry(t, b)
	equal(t, "head", b.Head, "")
	equal(t, "commits", check(t, b, donecheck.Options{}).CommitCount, 1)
}

func TestTakeJudgesTheCarry(t *testing.T) {
	t.Parallel()
	r := seeded(t)
	r.Write("left", "x")
	const gone = "?? left; the commit that an earlier attempt started at is gone: commits are counted from this attempt's start"
	for name, c := range map[string]struct {
		carry donecheck.Carry
		want  string
	}{
		"made by hand":         {donecheck.Carry{Top: r.Dir}, "?? left"},
		"another repository's": {donecheck.Carry{Top: r.Dir + "2"}, ""},
		"too old":              {donecheck.Carry{Top: r.Dir, At: time.Now().Add(-donecheck.CarryMaxAge - time.Hour)}, ""},
		"an unknown head":      {donecheck.Carry{Top: r.Dir, Head: strings.Repeat("1", 40)}, gone},
		"a head that is no id": {donecheck.Carry{Top: r.Dir, Head: "--all"}, gone},
	} {
		t.Run(name, func(t *testing.T) {
			c.carry.Paths = []string{"left", "a", "../outside"}
			expect(t, check(t, take(t, r.Dir, &c.carry), donecheck.Options{}), c.want)
		})
	}
}

func TestNextFromADecodedReport(t *testing.T) {
	t.Parallel()
	r := seeded(t)
	b := take(t, r.Path("sub"), nil)
	r.Write("sub/c", "x")
	carry := b.Next(7, throughJSON(t, check(t, b, donecheck.Options{})))
	equal(t, "carry", fmt.Sprintln(carry.TaskID, carry.Top, carry.Head, carry.Paths), fmt.Sprintln(7, r.Dir, b.Head, "[sub/c]"))
}

func TestReadCarry(t *testing.T) {
	t.Parallel()
	aged := func(age time.Duration) string {
		data, err := json.Marshal(donecheck.Carry{Format: 1, TaskID: 7, Paths: []string{"a"}, At: time.Now().Add(-age)})
		must(t, err)
		return string(data)
	}
	good := aged(0)
	const found, none, refused = "found", "none", "refused"
	for name, c := range map[string]struct{ content, then, want string }{
		"fresh":             {content: good, want: found},
		"nearly too old":    {content: aged(donecheck.CarryMaxAge - time.Hour), want: found},
		"a byte order mark": {content: "\ufeff" + good + "\r\n", want: found},
		"UTF-16":            {content: "\xff\xfe" + strings.Join(strings.Split(good, ""), "\x00") + "\x00", want: found},
		"too old":           {content: aged(donecheck.CarryMaxAge + time.Hour), want: none},
		"another task's":    {content: `{"format":1,"task_id":8}`, want: none},
		"missing":           {then: "rm carry", want: none},
		"empty":             {want: refused},
		"garbage":           {content: "\x00\xc3(", want: refused},
		"cut short":         {content: good[:20], want: refused},
		"null":              {content: "null", want: refused},
		"a newer format":    {content: `{"format":2,"task_id":7}`, want: refused},
		"a stash by option": {content: `{"format":1,"task_id":7,"more":{"stashes":["--all"]}}`, want: refused},
		"a link":            {content: good, then: "mv carry real; ln -s real carry", want: refused},
		"a pipe":            {then: "rm carry; mkfifo carry", want: refused},
		"a directory":       {then: "rm carry; mkdir carry", want: refused},
		"too large":         {content: good, then: "head -c 67108864 /dev/zero | tr '\\0' ' ' >>carry", want: refused},
	} {
		t.Run(name, func(t *testing.T) {
			dir := gittest.At(t, t.TempDir())
			dir.Write("carry", c.content)
			dir.Sh(c.then)
			got := none
			carry, err := donecheck.ReadCarry(dir.Path("carry"), 7)
			if err != nil {
				got = refused
				equal(t, "the error names the file", strings.Contains(err.Error(), dir.Path("carry")), true)
			}
			if carry != nil {
				got = found
				equal(t, "paths", fmt.Sprint(carry.Paths), "[a]")
			}
			equal(t, "outcome", got, c.want)
		})
	}
}

func TestWriteAndClearCarry(t *testing.T) {
	t.Parallel()
	dir := gittest.At(t, t.TempDir())
	dir.Sh("echo mine >target; ln -s target carry")
	must(t, donecheck.WriteCarry(dir.Path("carry"), &donecheck.Carry{TaskID: 7}))
	carry, err := donecheck.ReadCarry(dir.Path("carry"), 7)
	must(t, err)
	equal(t, "it is dated", carry.At.IsZero(), false)
	equal(t, "the link's target", dir.Sh("cat target"), "mine")
	equal(t, "nil is refused", donecheck.WriteCarry(dir.Path("carry"), nil) != nil, true)

	must(t, donecheck.ClearCarry(dir.Path("carry")))
	must(t, donecheck.ClearCarry(dir.Path("carry")))
	equal(t, "files", dir.Sh("ls -A"), "target")
}

func TestPruneCarries(t *testing.T) {
	t.Parallel()
	dir := gittest.At(t, t.TempDir())
	dir.Sh(`s=_uncommitted.json; printf abc | tee 1$s 22$s x$s $s notes; mkdir 3$s; ln -s notes 4$s
		touch -h -t 200001010000 *; touch 5$s`)
	prune := func(path string, dryRun bool) string {
		count, size, err := donecheck.PruneCarries(path, time.Now().Add(-time.Hour), dryRun)
		must(t, err)
		entries, err := os.ReadDir(dir.Dir)
		must(t, err)
		return fmt.Sprintf("%d carries, %d bytes, %d files left", count, size, len(entries))
	}
	equal(t, "no directory", prune(dir.Path("missing"), false), "0 carries, 0 bytes, 8 files left")
	equal(t, "dry run", prune(dir.Dir, true), "2 carries, 6 bytes, 8 files left")
	equal(t, "real run", prune(dir.Dir, false), "2 carries, 6 bytes, 6 files left")
	equal(t, "kept", dir.Sh("echo [0-9]*"), "3_uncommitted.json 4_uncommitted.json 5_uncommitted.json")
}
