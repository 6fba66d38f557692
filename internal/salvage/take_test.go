package salvage_test

import (
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
)

func TestCleanTreeIsItsHead(t *testing.T) {
	t.Parallel()
	p := newProject(t, committed+"echo secret >.git/info/exclude; echo key >secret; mkdir empty; mkfifo pipe")
	saved := p.save(p.request())
	if !saved.Clean || string(saved.Commit) != p.sh("git rev-parse HEAD") {
		t.Errorf("the snapshot is %+v, want HEAD", saved)
	}
}

func TestSnapshotIsTakenAgainOnlyAfterAChange(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		change string
		again  bool
	}{
		{"touch a", false},
		{"echo EDIT >a", true},
		{"git add a", true},
		{"chmod +x a", true},
		{"echo edit >n/f", true},
		{"git -C n commit -q --allow-empty -m more", true},
	} {
		t.Run(c.change, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, nested+"echo edit >a")
			last := p.save(p.request())
			p.sh(c.change)
			request := p.request()
			request.Last = last
			saved, err := salvage.Take(t.Context(), request)
			check(t, err)
			if again := saved.Ref == ""; again != c.again {
				t.Errorf("taken again: %t, want %t", again, c.again)
			}
		})
	}
}

func TestStrayCommitsOutliveCollection(t *testing.T) {
	t.Parallel()
	p := newProject(t, committed+"echo stray >a; git commit -qam stray")
	stray := p.sh("git rev-parse HEAD; git reset -q --hard HEAD~")
	request := p.request()
	request.Loose = []git.OID{git.OID(stray), request.State.Head, git.OID(strings.Repeat("1", 40))}
	saved := p.save(request)
	p.collect()
	p.expect(`git vault show "$1:a"`, "stray", stray)
	if loose := p.manifest(saved).Loose; len(loose) != 1 || string(loose[0]) != stray {
		t.Errorf("the loose commits are %v, want only %s", loose, stray)
	}
}

func TestCommittedSubmoduleCommitsOutliveTheSubmodule(t *testing.T) {
	t.Parallel()
	p := newProject(t, submodule)
	start := p.scan().Head
	mine := p.sh("echo mine >sub/f; git -C sub commit -qam mine; git commit -qam bump; git -C sub rev-parse HEAD")
	request := p.request()
	request.Since = &start
	saved := p.save(request)
	p.sh("rm -rf sub .git/modules")
	p.collect()
	check(t, p.restore(saved))
	p.expect("git -C sub rev-parse HEAD; cat sub/f; git status --porcelain", mine+"\nmine")
}

func TestShallowCloneThatIsGoneCanBeClonedAgain(t *testing.T) {
	t.Parallel()
	const clone = `git clone -q --depth 1 "file://$PWD/../lib" n`
	p := newProject(t, committed+library+"git -C ../lib commit -q --allow-empty -m second;"+clone+"; echo edit >n/f")
	saved := p.save(p.request())
	p.sh(wipeAll)
	if err := p.restore(saved); err == nil || !strings.Contains(err.Error(), "clone it there again") {
		t.Errorf("the restore returned %v, want the advice to clone", err)
	}
	p.sh(clone)
	check(t, p.restore(saved))
	p.expect("cat n/f", "edit")
}

func TestDiffShowsNestedRepositoriesToo(t *testing.T) {
	t.Parallel()
	p := newProject(t, nested+"echo outer edit >a; echo inner edit >n/f")
	saved := p.save(p.request())
	p.sh(wipeAll)
	p.collect()
	var diff strings.Builder
	check(t, salvage.WriteDiff(t.Context(), &diff, saved.Repo, saved.Commit, nil))
	for _, want := range []string{"+++ b/a\n", "+outer edit\n", "+++ b/n/f\n", "+inner edit\n"} {
		if !strings.Contains(diff.String(), want) {
			t.Errorf("the diff lacks %q:\n%s", want, &diff)
		}
	}
}
