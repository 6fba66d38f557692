package undo_test

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/testkit/gittest"
	"github.com/belay-run/belay/internal/undo"
)

var (
	sequences = flag.Int("sequences", 60, "how many sequences of commands are undone")
	firstSeed = flag.Int("seed", 0, "the seed of the first repository")
)

// perRepository is how many sequences one random repository goes through. An undo leaves it as it was, so it can be used again.
const perRepository = 20

// In the commands, FILE, BRANCH and WORD stand for random ones.
var (
	files    = []string{"a.txt", "b.txt", "src/main.c", "src/deep/util.c", "with space.md", "run.sh", "new.txt", ".env", "secrets/key.pem"}
	branches = []string{"main", "topic", "old/idea", "spare"}

	// usersCommands make a repository untidy.
	usersCommands = []string{
		"put FILE WORD", "put FILE WORD; git add FILE", "put FILE WORD; git add FILE; put FILE WORD", "rm FILE", "git rm -q FILE",
		"git rm -q --cached FILE", "chmod +x FILE", "chmod 600 .env", "ln -s a.txt link-WORD", "put WORD.txt WORD; git add -N .",
		"put FILE WORD; git commit -qam WORD", "git branch BRANCH", "git checkout -q -b BRANCH", "git checkout -q --detach",
		"git tag WORD", "git tag -a -m WORD WORD", "put a.txt WORD; git stash -q", "put WORD.txt WORD; git stash push -q -u -m WORD",
		"git config user.note WORD", "put .git/hooks/pre-rebase WORD", "git notes add -f -m WORD", "git update-index --assume-unchanged b.txt",
		"git worktree add -q ../other; put ../other/a.txt WORD; put ../other/.env WORD; put ../other/notes.txt WORD",
		"git worktree add -q --detach ../loose; put ../loose/b.txt WORD; git -C ../loose add b.txt",
		"git checkout -q -b WORD; put a.txt WORD; git commit -qam one; git checkout -q -; put a.txt WORD; git commit -qam two; git merge -",
		"git gc -q", "git update-ref refs/remotes/origin/old HEAD~",
	}

	agentsCommands = []string{
		"git reset -q --hard", "git reset -q --hard HEAD~", "git reset -q --soft HEAD~", "git reset -q", "git checkout -q -- .",
		"git clean -qfd", "git clean -qfdx", "git clean -qffdX", "git stash -q", "git stash -q --all", "git stash clear", "git stash drop -q",
		"git stash pop -q", "git branch -D BRANCH", "git branch -f BRANCH HEAD", "git branch -M BRANCH", "git branch BRANCH/WORD",
		"git tag -l | xargs git tag -d", "git tag -l | xargs -n1 git tag -f", "git tag WORD", "git checkout -qf BRANCH", "git checkout -q -B BRANCH",
		"git checkout -q --detach", "git checkout -q --orphan WORD", "git add -A; git commit -qm WORD", "git add -Af; git commit -qm WORD",
		"git commit -q --amend -am WORD", "git rebase -q --root --force-rebase --committer-date-is-author-date", "git rebase -q BRANCH",
		"git merge -q BRANCH", "git merge --abort", "git cherry-pick BRANCH", "git revert --no-edit HEAD", "git rm -qrf .", "git rm -qr --cached .",
		"git mv FILE WORD", "git add -f FILE", "git update-index --skip-worktree FILE", "git update-index --no-assume-unchanged b.txt",
		"git for-each-ref --format='delete %(refname)' | git update-ref --stdin", "git update-ref refs/remotes/origin/old HEAD",
		"git reflog expire --expire=now --all; git gc -q --prune=now", "git notes remove", "git replace -f HEAD HEAD~",
		"git config core.hooksPath WORD", "git config --unset user.note", "git config alias.x WORD", "git config core.fileMode false",
		"git remote add WORD /nowhere", "rm -rf .git/hooks", "put .git/hooks/pre-push WORD", "put .git/info/exclude '*.txt'",
		"git worktree remove --force ../other", "git worktree add -q ../added-WORD", "rm -rf ../loose; git worktree prune", "rm -rf .git/worktrees",
		"git -C ../other reset -q --hard", "git -C ../other clean -qfdx", "git -C ../other commit -qam WORD", "rm -rf ../other/*",
		"put FILE WORD", "echo WORD >> FILE", "true > FILE", "rm -f FILE", "rm -rf src", "rm -rf *", "rm .gitignore", "put .gitignore src/",
		"rm -rf src; put src WORD", "rm -f FILE; put FILE/inside WORD", "ln -sf /nowhere FILE", "chmod +x FILE", "chmod 644 .env", "mv src WORD",
		"rm .git/index", "git init -q nested; put nested/x WORD", "git sparse-checkout set src",
	}

	// Each of these is the last of its sequence, and a rare one, since it takes long to undo.
	fatalCommands = []string{
		"rm -rf .git", "rm -rf .git; git init -q; git add -A; git commit -qm WORD", "rm -rf .git/objects", "echo WORD > .git/HEAD",
		"rm -rf .git/objects/pack .git/objects/??", "echo '[WORD' > .git/config",
	}
)

const prelude = `put() { mkdir -p "$(dirname "$1")" && echo "$2" > "$1"; }; export GIT_EDITOR=true; `

func commands(r *rand.Rand, from []string, n int) string {
	var lines []string
	for range n {
		line := from[r.IntN(len(from))]
		line = strings.NewReplacer("FILE", "'"+files[r.IntN(len(files))]+"'", "BRANCH", branches[r.IntN(len(branches))]).Replace(line)
		for strings.Contains(line, "WORD") {
			line = strings.Replace(line, "WORD", "w"+strconv.Itoa(r.IntN(1e6)), 1)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n") + "\n"
}

// try runs commands, any of which may fail.
func try(repo *gittest.Repo, script string) {
	repo.Sh("set +e; " + prelude + "{\n" + script + "} >/dev/null 2>&1; true")
}

// fingerprint lists every ref, stash, index entry and byte, with plain git and without belay's code.
func fingerprint(t *testing.T, repo *gittest.Repo) []string {
	t.Helper()
	lines := strings.Split(repo.Sh(`git for-each-ref; git stash list --format='%H %gs'; git rev-list --objects --all --quiet
		git worktree list --porcelain; for tree in ../*/; do git -C "$tree" ls-files -s -v | sed "s|^|$tree |"; done`), "\n")
	root := filepath.Dir(repo.Dir)
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		name, inGit := strings.CutPrefix(path, repo.Path(".git")+"/")
		isGits := !slices.ContainsFunc([]string{"config", "hooks", "info", "MERGE_", "rebase-"}, func(s string) bool { return strings.HasPrefix(name, s) })
		switch skips := inGit && (isGits || name == "info/refs"); {
		case err != nil || entry.IsDir() && !skips || !entry.IsDir() && skips:
			return err
		case skips:
			return filepath.SkipDir
		}
		content, _ := os.ReadFile(path)
		if target, err := os.Readlink(path); err == nil {
			content = []byte(target)
		}
		info, err := entry.Info()
		if err == nil {
			mode := info.Mode() & (fs.ModeType | 0o100)
			if filepath.Base(path) == ".env" {
				mode = info.Mode()
			}
			lines = append(lines, fmt.Sprintf("%s %v %.6x", strings.TrimPrefix(path, root), mode, sha256.Sum256(content)))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return lines
}

func differences(was, is []string) (lines []string) {
	for _, line := range was {
		if !slices.Contains(is, line) {
			lines = append(lines, "- "+line)
		}
	}
	for _, line := range is {
		if !slices.Contains(was, line) {
			lines = append(lines, "+ "+line)
		}
	}
	if lines == nil && !slices.Equal(was, is) {
		return []string{"the order differs"}
	}
	return lines
}

func TestUndoTakesBackAnySequenceOfDestructiveCommands(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+(*sequences+perRepository-1)/perRepository; seed++ {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			undoSequences(t, rand.New(rand.NewPCG(uint64(seed), 0)))
		})
	}
}

func undoSequences(t *testing.T, r *rand.Rand) {
	s := newScene(t)
	setUp := commands(r, usersCommands, 4+r.IntN(12))
	try(s.Repo, setUp)
	was := fingerprint(t, s.Repo)
	for n := range perRepository {
		script := commands(r, agentsCommands, 1+r.IntN(6))
		fatal := r.IntN(15) == 0
		if fatal {
			script += commands(r, fatalCommands, 1)
		}
		expect := func(when string, want []string) {
			if lines := differences(want, fingerprint(t, s.Repo)); lines != nil {
				t.Fatalf("sequence %d, %s:\n%s\nthe user:\n%s\nthe agent:\n%s", n, when, strings.Join(lines, "\n"), setUp, script)
			}
		}
		take := func(kind undo.Kind, span *undo.Span) *undo.Span {
			result, err := s.operation(kind, span).Do(t.Context())
			if err != nil {
				t.Fatalf("sequence %d, %s: %v\nthe user:\n%s\nthe agent:\n%s", n, kind, err, setUp, script)
			}
			return result.Span
		}
		undone := take(undo.Undo, s.turn(script))
		expect("after the undo", was)
		if n%10 == 0 && !fatal {
			take(undo.Undo, take(undo.Redo, undone))
			expect("after a redo and another undo", was)
		}
	}
}
