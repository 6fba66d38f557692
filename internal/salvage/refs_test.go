package salvage_test

import (
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
)

const origin = "git init -q --bare ../origin; git remote add origin ../origin\n"

func TestRecoveryRefsNeverMove(t *testing.T) {
	t.Parallel()
	p := newProject(t, committed+"echo first >a")
	first := p.save(p.request())
	if want := git.Ref("refs/belay/recovered/1/task-2/" + first.Commit[:12]); first.Ref != want {
		t.Errorf("the ref is %s, want %s", first.Ref, want)
	}
	p.sh("echo second >a")
	second := p.save(p.request())
	if _, err := salvage.Keep(t.Context(), second, first.Ref); err == nil {
		t.Error("another snapshot was put on the same ref")
	}
	again, err := salvage.Recover(t.Context(), first, salvage.Scope{Run: 9})
	if err != nil || again.Ref != first.Ref {
		t.Errorf("recovering it again gave %s, %v; want %s", again.Ref, err, first.Ref)
	}
	p.collect()
	p.expect(`git vault show "$1:a" "$2:a"`, "first\nsecond", string(first.Ref), string(second.Ref))

	list, err := salvage.List(t.Context(), first.Repo, salvage.Recovered)
	if err != nil || len(list) != 2 {
		t.Fatalf("the list is %+v, %v; want both", list, err)
	}
	for _, saved := range list {
		if !saved.Complete || saved.Subject != "test" || saved.TaskID == nil || *saved.TaskID != 2 {
			t.Errorf("listed as %+v", saved)
		}
	}
}

func TestFailedPushKeepsTheRef(t *testing.T) {
	t.Parallel()
	p := newProject(t, committed+"echo edit >a")
	saved := p.save(p.request())
	tip := git.Tip{Ref: saved.Ref, OID: saved.Commit}
	for _, setup := range []string{"", "git remote add origin ../origin"} {
		p.sh(setup)
		if _, err := salvage.Push(t.Context(), saved.Repo, tip); err == nil {
			t.Errorf("after %q, a push to nowhere succeeded", setup)
		}
	}
	p.sh("git init -q --bare ../origin")
	where, err := salvage.Push(t.Context(), saved.Repo, tip)
	check(t, err)
	p.expect(`git vault show "$1:a"; git -C ../origin show "${2#origin/}:a"`, "edit\nedit", string(saved.Ref), where)
}

func TestUnpushedFallsBack(t *testing.T) {
	t.Parallel()
	const history = committed + origin + "git switch -qc topic; for n in 1 2; do git commit -q --allow-empty -m $n; done\n"
	for _, c := range []struct {
		name, setup, against string
		count                int
	}{
		{"the assigned branch", "git push -q origin main topic~:refs/heads/topic", "origin/topic", 1},
		{"the base branch", "git push -q origin main", "origin/main", 2},
		{"the default branch", "git push -q origin main:trunk; git remote set-head origin trunk", "origin/HEAD", 2},
		{"the newest 200", `seq 200 | while read n; do printf 'commit refs/heads/topic\ncommitter t <t> 1 +0000\ndata 0\n'
[ $n != 1 ] || echo 'from topic^0'; done | git fast-import --quiet`, "", 200},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			state := newProject(t, history+c.setup).scan()
			commits, against, err := salvage.Unpushed(t.Context(), state.Repo, state.Head, "topic", "main")
			if err != nil || against.Short() != c.against || len(commits) != c.count {
				t.Errorf("got %d commits against %q, %v; want %d against %q", len(commits), against, err, c.count, c.against)
			}
		})
	}
}

func TestBranchHoldsTheWorkingFiles(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, setup, want string }{
		{"changes", committed + "echo edit >a; rm b; chmod +x d/c; ln -s a n", "M a D b M d/c A n"},
		{"a conflict settled by deleting", diverged + "git merge -q side || rm a", "D a A e"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, c.setup)
			want, saved := p.work(), p.save(p.request())
			manifest := p.manifest(saved)
			_, err := salvage.Branch(t.Context(), saved.Repo, manifest, manifest.Items, "rescue", "Rescued")
			check(t, err)
			p.expect("git diff --name-status main rescue | xargs", c.want)
			p.same("after branching", p.work(), want)
			if _, err := salvage.Branch(t.Context(), saved.Repo, manifest, manifest.Items, "main", "Rescued"); err == nil || !strings.Contains(err.Error(), "exists") {
				t.Errorf("branching onto main returned %v, want a refusal", err)
			}
		})
	}
}
