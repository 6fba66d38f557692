package salvage_test

import (
	"io/fs"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
)

func (p *project) become(want salvage.Manifest, branch string) (before salvage.Snapshot, err error) {
	p.t.Helper()
	opened, err := p.door().OpenAll(p.t.Context())
	check(p.t, err)
	return opened.Saved, opened.Become(p.t.Context(), want, branch, "commit: become")
}

func TestAnyTreeBecomesAnySnapshot(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		model, p := dirtyProject(t), dirtyProject(t)
		saved, own := model.save(model.request()), p.work()
		want, branch := model.manifest(saved), rapid.SampledFrom([]string{"main", "other", ""}).Draw(t, "branch")
		check(t, want.Vet())
		p.sh(`git fetch -q "$1/.git/belay/vault" "$2:refs/model"`, model.dir, string(saved.Commit))

		before, err := p.become(want, branch)
		check(t, err)
		p.same("once it has become the snapshot", p.work(), model.work())
		p.expect("git rev-parse HEAD; git symbolic-ref -q --short HEAD || echo", string(want.Head)+"\n"+branch)

		_, err = p.become(p.manifest(before), "main")
		check(t, err)
		p.same("once it has become what it was", p.work(), own)
	})
}

func TestBecomeStaysInTheTree(t *testing.T) {
	t.Parallel()
	for _, path := range []text.Raw{"../outside", ".git/hooks/pre-commit", "d/.GIT/config", "link/outside"} {
		p := newProject(t, committed+"ln -s .. link; git add link; git commit -qm link; echo new >new")
		want := p.manifest(p.save(p.request()))
		want.Items[0].Path = path
		_, err := p.become(want, "main")
		if err == nil && path != "link/outside" {
			t.Errorf("%s was taken for a path in the tree", path)
		}
		p.expect("find .. -name pre-commit -o -name .GIT; test ! -e ../outside", "")
	}
}

func TestOntoKeepsTheChangesAndDropsTheRestOfTheHistory(t *testing.T) {
	t.Parallel()
	p := newProject(t, committed+`echo answer >a; git stash -q; git init -q nested; git -C nested commit -qm inner --allow-empty
		echo staged >a; git add a; echo edited >a; rm b; echo new >new`)
	work, saved := p.work(), p.save(p.request())
	whole := p.manifest(saved)
	v, err := vault.Of(t.Context(), saved.Repo)
	check(t, err)
	onto, err := salvage.Onto(t.Context(), v.Repo, whole, whole.Head)
	check(t, err)
	const reachesStash = `git vault merge-base --is-ancestor $(git rev-parse stash) "$1" && echo yes || echo no`
	p.expect(reachesStash, "yes", string(saved.Commit))
	p.expect(reachesStash, "no", string(onto))

	elsewhere := newProject(t, committed)
	elsewhere.sh(`git -C "$1" update-ref refs/onto "$2"; git fetch -q "$1" refs/onto:refs/onto`, v.Dir(), string(onto))
	_, err = elsewhere.become(elsewhere.manifest(salvage.Snapshot{Repo: elsewhere.scan().Repo, Commit: onto}), "main")
	check(t, err)
	elsewhere.same("in another repository", elsewhere.work(), work)
	elsewhere.expect("git -C nested log --format=%s", "inner")

	if onto, err = salvage.Onto(t.Context(), v.Repo, salvage.Manifest{Loose: whole.Loose}, whole.Head); err != nil || onto != whole.Head {
		t.Errorf("no changes give %s (%v), want HEAD itself", onto, err)
	}
}

func TestVetRefusesWhatTakeCannotHaveWritten(t *testing.T) {
	t.Parallel()
	p := newProject(t, committed+`echo stashed >a; git stash -q; echo edited >a
		git init -q nested; cd nested; echo 1 >x; git add x; git commit -qm inner; git tag v1; echo 2 >x; git stash -q; echo 3 >x`)
	saved := p.save(p.request())
	check(t, p.manifest(saved).Vet())
	const option = "--output=file"
	for name, spoil := range map[string]func(m *salvage.Manifest, file *salvage.Item, nested *salvage.Nested){
		"head":   func(m *salvage.Manifest, _ *salvage.Item, _ *salvage.Nested) { m.Head = option },
		"loose":  func(m *salvage.Manifest, _ *salvage.Item, _ *salvage.Nested) { m.Loose[0] = "HEAD" },
		"branch": func(m *salvage.Manifest, _ *salvage.Item, _ *salvage.Nested) { m.Branch = "a\nb" },
		"code":   func(_ *salvage.Manifest, f *salvage.Item, _ *salvage.Nested) { f.Code = "" },
		"path":   func(_ *salvage.Manifest, f *salvage.Item, _ *salvage.Nested) { f.Path = "a\x00b" },
		"setuid": func(_ *salvage.Manifest, f *salvage.Item, _ *salvage.Nested) { f.File.Perm |= fs.ModeSetuid },
		"mode":   func(_ *salvage.Manifest, f *salvage.Item, _ *salvage.Nested) { f.Index.Mode = "040000" },
		"object": func(_ *salvage.Manifest, f *salvage.Item, _ *salvage.Nested) { f.Saved.OID += "\n" },
		"stage":  func(_ *salvage.Manifest, f *salvage.Item, _ *salvage.Nested) { f.Stages[2].OID = option },
		"pack":   func(_ *salvage.Manifest, _ *salvage.Item, n *salvage.Nested) { n.Pack = option },
		"stash":  func(_ *salvage.Manifest, _ *salvage.Item, n *salvage.Nested) { n.Manifest.Stashes[0].OID = option },
		"ref": func(_ *salvage.Manifest, _ *salvage.Item, n *salvage.Nested) {
			n.Manifest.Refs[0].Ref = "refs/replace/a"
		},
		"inner": func(_ *salvage.Manifest, _ *salvage.Item, n *salvage.Nested) { n.Manifest.Items[0].Code = "M" },
	} {
		m := p.manifest(saved)
		spoil(&m, &m.Items[0], m.Items[1].Nested)
		if err := m.Vet(); err == nil || !strings.Contains(err.Error(), "malformed") {
			t.Errorf("with a bad %s the error is %v", name, err)
		}
	}
}
