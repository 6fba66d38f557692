package salvage_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/text"
)

// gapCase has something that cannot be saved, and a path whose change would destroy it.
type gapCase struct {
	name, setup, gap string
	path             text.Raw
}

func (p *project) refused(err error, gap string) {
	p.t.Helper()
	if fault.KindOf(err) != fault.Refused || !strings.Contains(err.Error(), "INCOMPLETE") || !strings.Contains(err.Error(), gap) {
		p.t.Errorf("the door returned %v, want a refusal that names %s", err, gap)
	}
}

func (c gapCase) run(t *testing.T) {
	t.Parallel()
	p := newProject(t, committed+"echo edit >b\n"+c.setup)
	t.Cleanup(func() { p.sh("chmod -R u+rwX ..") })
	saved := p.save(p.request())
	p.collect()
	p.expect(`git vault show "$1:b"`, "edit", string(saved.Ref))
	p.expect(`git vault log -1 --format=%b "$1" | grep -c "^INCOMPLETE: .*$2"`, "1", string(saved.Ref), c.gap)
	list, err := salvage.List(t.Context(), saved.Repo, salvage.Recovered)
	if err != nil || len(list) != 1 || list[0].Complete {
		t.Errorf("the list is %+v, %v; want one incomplete snapshot", list, err)
	}

	reset := func(plan salvage.Plan) { plan.Reset("b"); plan.Reset(c.path) }
	const look = "ls -lR . 2>&1 || true"
	before, door := p.sh(look), p.door()
	p.refused(p.change(door, reset), c.gap)
	// A decision remembers its snapshot, but not the gaps.
	door.Last = salvage.Snapshot{Repo: saved.Repo, Commit: saved.Commit, Ref: saved.Ref, Digest: saved.Digest}
	p.refused(p.change(door, reset), c.gap)
	p.expect(look, before)

	var recorded string
	door.Force, door.Record = true, func(_ salvage.Snapshot, givenUp []salvage.Gap) error {
		recorded = salvage.DescribeGaps(givenUp)
		return nil
	}
	check(t, p.change(door, reset))
	p.expect("cat b", "two")
	if !strings.Contains(recorded, c.gap) {
		t.Errorf("force gave up %q, want %s", recorded, c.gap)
	}
}

func TestGapsBlockTheDoorUntilForced(t *testing.T) {
	t.Parallel()
	for _, c := range []gapCase{
		{"oversize and untracked", oversize + "big", "big (68 KiB, over the limit of 64 KiB)", "big"},
		{"oversize and tracked", oversize + "a", "a (68 KiB", "a"},
		{"oversize in place of a directory", "rm -r d;" + oversize + "d", "d (68 KiB", "d/c"},
		{"oversize in a nested repository", "git init -q n;" + oversize + "n/big", "n/big (68 KiB", "n/"},
		{"a pipe in place of a file", "rm a; mkfifo a", "a (unreadable", "a"},
		{"a broken nested repository", "git init -q n; echo work >n/f; echo junk >n/.git/index", "repository n/", "n/"},
	} {
		t.Run(c.name, c.run)
	}
}

func TestUnreadableWorkBlocksTheDoorUntilForced(t *testing.T) {
	t.Parallel()
	if rerunUnprivileged(t) {
		return
	}
	for _, c := range []gapCase{
		{"untracked file", "echo work >locked; chmod 0 locked", "locked (permission denied)", "locked"},
		{"tracked file", "echo ONE >a; chmod 0 a", "a (permission denied)", "a"},
		{"directory", "mkdir locked; echo work >locked/f; chmod 0 locked", "locked/", "locked"},
		{"directory in a nested repository", "git init -q n; mkdir n/locked; echo work >n/locked/f; chmod 0 n/locked", "locked/", "n/"},
	} {
		t.Run(c.name, c.run)
	}
	t.Run("directory elsewhere", func(t *testing.T) {
		p := newProject(t, committed+"echo edit >a; mkdir -m 0 locked")
		check(t, p.discard(p.door()))
		p.expect("cat a; rmdir locked", "one")
	})
}

func TestGapElsewhereDoesNotBlockTheDoor(t *testing.T) {
	t.Parallel()
	p := newProject(t, committed+"echo edit >a;"+oversize+"a.big")
	check(t, p.change(p.door(), func(plan salvage.Plan) { plan.Reset("a") }))
	p.expect("cat a; git status --porcelain", "one\n?? a.big")
}

func TestRestoreLeavesWhatWasNotSavedAlone(t *testing.T) {
	t.Parallel()
	p := newProject(t, committed+"echo edit >b;"+oversize+"a")
	want, saved := p.work(), p.save(p.request())
	p.sh("git checkout -q b")
	check(t, p.restore(saved))
	p.same("after the restore", p.work(), want)
}

func TestDoorRecordsARefBeforeItChangesAnything(t *testing.T) {
	t.Parallel()
	p := newProject(t, committed+"echo edit >a")
	door, ref := p.door(), ""
	door.Record = func(saved salvage.Snapshot, _ []salvage.Gap) error {
		ref = string(saved.Ref)
		p.expect(`cat a; git vault show "$1:a"`, "edit\nedit", ref)
		return nil
	}
	check(t, p.discard(door))
	p.collect()
	p.expect(`cat a; git vault show "$1:a"`, "one\nedit", ref)
}

func TestNothingChangesWhenAStepFails(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, setup, want string
		record            error
	}{
		{name: "the ref cannot be written", setup: "git vault update-ref refs/belay/recovered $(git rev-parse HEAD)", want: "could not be saved first"},
		{name: "the record cannot be written", record: errors.New("disk full"), want: "disk full"},
		{name: "the index is locked", setup: "touch .git/index.lock", want: "index.lock"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, committed+"echo edit >a; echo new >n")
			p.save(p.request())
			p.sh(`git vault for-each-ref --format='delete %(refname)' | git vault update-ref --stdin; ` + c.setup)
			want, door := p.work(), p.door()
			door.Force, door.Record = true, func(salvage.Snapshot, []salvage.Gap) error { return c.record }
			if err := p.discard(door); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("the door returned %v, want %q", err, c.want)
			}
			p.same("after the failure", p.work(), want)
		})
	}
}

func TestDoorSavesAgainWhatWasDropped(t *testing.T) {
	t.Parallel()
	p := newProject(t, committed+"echo edit >a")
	door := p.door()
	door.Last = p.save(door.Request)
	p.sh(`git vault update-ref -d "$1"`, string(door.Last.Ref))
	p.collect()
	check(t, p.discard(door))
	p.expect(`cat a; git vault show "$(git vault for-each-ref --format='%(refname)' refs/belay/recovered):a"`, "one\nedit")
}

func TestDoorKeepsACleanDetachedHead(t *testing.T) {
	t.Parallel()
	p := newProject(t, committed+"git switch -q --detach; echo detached >a; git commit -qam detached")
	opened, err := p.door().Open(t.Context(), nil)
	check(t, err)
	p.sh("git switch -q main")
	p.collect()
	p.expect(`git vault show "$1:a"`, "detached", string(opened.Saved.Ref))
}

func TestPlanStaysInTheWorkingTree(t *testing.T) {
	t.Parallel()
	for _, path := range []text.Raw{"../beside", ".git/HEAD"} {
		p := newProject(t, committed+"echo kept >../beside")
		if err := p.change(p.door(), func(plan salvage.Plan) { plan.Reset(path) }); err == nil {
			t.Errorf("%s was accepted", path)
		}
		p.expect("cat ../beside; git symbolic-ref HEAD", "kept\nrefs/heads/main")
	}
}

func TestRestoreWritesThroughNoLink(t *testing.T) {
	t.Parallel()
	p := newProject(t, committed+"echo edit >d/c; mkdir ../beside; echo kept >../beside/c")
	saved := p.save(p.request())
	p.sh("rm -r d; ln -s ../beside d")
	check(t, p.restore(saved))
	p.expect("cat d/c ../beside/c", "edit\nkept")
}

func TestDiscardReturnsASubmoduleToItsCommit(t *testing.T) {
	t.Parallel()
	p := newProject(t, submodule+"cd sub; git switch -q --detach; echo mine >f; git commit -qam mine; echo edit >f; echo new >g; echo key >secret")
	want, saved := p.work(), p.save(p.request())
	check(t, p.discard(p.door()))
	p.expect("git status --porcelain; cat sub/f sub/secret", "lib\nkey")
	p.sh("git -C sub reflog expire --expire=now --all; git -C sub gc -q --prune=now")
	p.collect()
	check(t, p.restore(saved))
	p.same("after the restore", p.work(), want)
}

func TestReturnAcceptsTheSameMoveByAnother(t *testing.T) {
	t.Parallel()
	p := newProject(t, committed+"git commit -q --allow-empty -m second; git commit -q --allow-empty -m third")
	commit := func(name string) git.OID { return git.OID(strings.TrimSpace(p.sh("git rev-parse " + name))) }
	from, to, other := commit("HEAD"), commit("HEAD~"), commit("HEAD~2")
	door := p.door()
	opened, err := door.OpenAll(t.Context())
	check(t, err)
	branch := string(door.State.Branch)
	// As another git would, it locks the branch, and moves it a moment later.
	p.sh(`(printf 'start\nupdate refs/heads/%s %s\nprepare\n' $1 $2; sleep 0.3; echo commit) 2>/dev/null | git update-ref --stdin >../locked 2>&1 &
		until grep -qs prepare ../locked; do sleep 0.01; done`, branch, string(to))
	check(t, opened.Return(t.Context(), branch, from, to))
	if err := opened.Return(t.Context(), branch, from, other); err == nil {
		t.Error("a branch that had moved elsewhere was returned")
	}
	p.expect("git rev-parse HEAD", string(to))
}
