package git_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/testkit/gittest"
)

func TestMain(m *testing.M) { gittest.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, r *gittest.Repo) *git.Repo {
	t.Helper()
	repo, err := git.Open(t.Context(), r.Dir)
	must(t, err)
	return repo
}

func commit(r *gittest.Repo, content string) git.OID {
	r.Write("file", content)
	return git.OID(r.Commit(content))
}

// contents lists every file and directory with its checksum.
func contents(r *gittest.Repo) string {
	return r.Sh("find . | sort; find . -type f -exec cksum {} + | sort")
}

// untouched also fails for a file that fn makes and removes again.
func untouched(t *testing.T, r *gittest.Repo, fn func()) {
	t.Helper()
	r.Sh("touch -t 200101010000 ../mark; find . -exec touch -t 200001010000 {} +")
	fn()
	if changed := r.Sh("find . -newer ../mark"); changed != "" {
		t.Errorf("it wrote to:\n%s", changed)
	}
}

func TestExportWritesNothingToItsSource(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			source := gittest.New(t, "--object-format="+format)
			first := commit(source, "packed")
			source.Git("gc", "--quiet")
			second, later := commit(source, "loose"), commit(source, "later")
			source.Sh(`mv ../repo '../a:"b" é'`)
			source = source.In(`../a:"b" é`)
			repo, lent := open(t, source), source.Path(`../lent:"é"`)
			untouched(t, source, func() {
				must(t, repo.Export(t.Context(), lent, []git.OID{first}, nil))
				must(t, repo.Export(t.Context(), lent, []git.OID{second}, []git.OID{first}))
				must(t, repo.Export(t.Context(), lent, []git.OID{second}, []git.OID{second}))
			})

			clone := source.In("../clone")
			borrower, err := git.Borrower(t.Context(), clone.Dir, lent, repo.SHA256, nil)
			must(t, err)
			must(t, borrower.StartWithRefs([]git.Tip{{Ref: "refs/remotes/origin/z", OID: first}, {Ref: "refs/remotes/origin/b", OID: first}}))
			must(t, borrower.SetRefs(t.Context(), []git.Tip{{Ref: "refs/heads/a", OID: second}, {Ref: "refs/remotes/origin/z", OID: second}}))
			if got := clone.Sh("git show origin/b:file origin/z:file"); got != "packedloose" {
				t.Errorf("the remote-tracking refs lead to %q", got)
			}
			if got := clone.Sh("git fsck --no-dangling; git show a~:file a:file; echo; git cat-file -e " + string(later) + " || echo absent"); got != "packedloose\nabsent" {
				t.Errorf("the borrower has %q", got)
			}
		})
	}
}

func TestAdmitTakesABundle(t *testing.T) {
	t.Parallel()
	target := gittest.New(t)
	base := commit(target, strings.Repeat("base", 300))
	target.Git("clone", "--quiet", ".", "../source")
	source := target.In("../source")
	tip := commit(source, "new")
	var pack bytes.Buffer
	must(t, open(t, source).Bundle(t.Context(), &pack, []git.OID{tip}, []git.OID{base}))
	for range 2 {
		// The room is for the new objects alone.
		_, err := open(t, target).Admit(t.Context(), bytes.NewReader(pack.Bytes()), 1000)
		must(t, err)
	}
	if got := target.Sh("git fsck --no-dangling; find .git -name 'tmp*'; git count-objects -v | grep in-pack; git show " + string(tip) + ":file"); got != "in-pack: 3\nnew" {
		t.Errorf("the target has %q, want just the three new objects", got)
	}
}

func TestAdmitRefusesAndLeavesNothingBehind(t *testing.T) {
	const prelude = `store() { git hash-object -w --literally --stdin -t "$1"; }
		pack() { git pack-objects -q --stdout >../pack; }
		whole() { git rev-list --objects HEAD | pack; }
		`
	for name, c := range map[string]struct{ script, cause string }{
		"a malformed commit": {`printf 'tree %s\nauthor nobody\n\nm\n' $(git rev-parse HEAD:) | store commit | pack`, "missingEmail"},
		"a tree with .git":   {`{ git rev-parse HEAD:file; printf '100644 blob %s\t.git\n' $(git rev-parse HEAD:file) | git mktree; } | pack`, "hasDotgit"},
		"a tree with ..":     {`{ git rev-parse HEAD:file; printf '100644 blob %s\t..\n' $(git rev-parse HEAD:file) | git mktree; } | pack`, "hasDotdot"},
		"a submodule's URL":  {`printf '[submodule "a"]\npath = a\nurl = -u\n' >.gitmodules; git add .; git commit -qm m; whole`, "gitmodulesUrl"},
		"a missing blob":     {`git rev-list --objects HEAD | grep -v $(git rev-parse HEAD:file) | pack`, "did not receive expected object"},
		"a missing parent":   {`git rev-parse HEAD HEAD: HEAD:file | pack`, "did not receive expected object"},
		"a pack cut short":   {`whole; head -c 200 ../pack >../part; mv ../part ../pack`, "EOF"},
		"files that inflate": {`head -c 60000 /dev/zero >a; head -c 60001 /dev/zero >b; git add .; git commit -qm m; whole`, "too large"},
		"no pack":            {`echo 'this is no pack at all' >../pack`, "signature"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source, target := gittest.New(t), gittest.New(t)
			commit(source, "one")
			commit(source, "two")
			commit(target, "own")
			source.Sh(prelude + c.script)
			pack, err := os.ReadFile(source.Path("../pack"))
			must(t, err)
			before := contents(target)
			if _, err := open(t, target).Admit(t.Context(), bytes.NewReader(pack), 100_000); err == nil || !strings.Contains(err.Error(), c.cause) {
				t.Errorf("the error is %v, want %q", err, c.cause)
			}
			if after := contents(target); after != before {
				t.Errorf("the repository had\n%s\nand now has\n%s", before, after)
			}
		})
	}
}

func TestLFSFilesOfACommit(t *testing.T) {
	if _, err := exec.LookPath("git-lfs"); err != nil && os.Getenv("CI") == "" {
		t.Skip("skipped:", err)
	}
	t.Parallel()
	r := gittest.New(t)
	r.Sh("git lfs install --local; git lfs track file; git config lfs.storage elsewhere")
	first := commit(r, "one")
	commit(r, "two")
	id := func(content string) git.LFSID { return git.LFSID(fmt.Sprintf("%x", sha256.Sum256([]byte(content)))) }
	repo := open(t, r)
	untouched(t, r, func() {
		if got, err := repo.LFSFiles(t.Context(), first); err != nil || !slices.Equal(got, []git.LFSID{id("one")}) {
			t.Errorf("the first commit's files are %v (%v)", got, err)
		}
	})
	config, err := repo.Config(t.Context())
	must(t, err)
	store := repo.LFS(config)
	r.Write(".git/elsewhere/objects/aa/bb/incomplete", "")
	if got := store.List(); !slices.Equal(got, []git.LFSID{id("two"), id("one")}) || !store.Has(id("one")) || store.Has(id("three")) {
		t.Errorf("the store has %v", got)
	}
	for filter, want := range map[string]bool{"lfs": true, "crypt": false} {
		if got, err := repo.UsesFilter(t.Context(), filter); err != nil || got != want {
			t.Errorf("that it uses the filter %s is %t (%v)", filter, got, err)
		}
	}
}
