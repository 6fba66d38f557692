package salvage_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// The plain names are few, so that paths collide and files swap with directories.
var (
	plainNames = rapid.SampledFrom([]string{"a", "b", "d"})
	oddNames   = rapid.SampledFrom([]string{
		"with space ", "new\nline", "tab\t", `"quoted"`, `back\slash`, "-dash", ":(top)*", "é☃", "cr\r", "a.b", strings.Repeat("long", 63),
	})
	paths = rapid.Map(rapid.SliceOfN(rapid.OneOf(plainNames, plainNames, oddNames), 1, 2), func(names []string) string { return strings.Join(names, "/") })
	// Each form takes a serial number, since git sees no change in line endings alone.
	contents = rapid.SampledFrom([]string{"%d\n", "%d", "%d\r\ncrlf\r\n", "%d\r\nmixed\n", "\x00\xff%d\r\n", "done\ndata %d\n"})
)

// dirtier makes random changes to a project.
type dirtier struct {
	*project
	random *rapid.T
	used   []string
	serial int
}

// dirtyProject has a random commit and random changes on top of it.
func dirtyProject(t *rapid.T) *project {
	d := &dirtier{project: newProject(t, "git init -qb main --template=; echo '* text=auto' >.gitattributes"), random: t}
	for range rapid.IntRange(0, 6).Draw(t, "committed") {
		d.create(d.path(), false)
	}
	// The checkout leaves each file as git would write it again.
	d.sh("git add -A; git commit -qm base; git rm -qrf .; git reset -q --hard")
	for range rapid.IntRange(3, 14).Draw(t, "changes") {
		d.step()
	}
	// This comes last: once its file is changed or gone, git status cannot describe the empty entry.
	if rapid.Bool().Draw(t, "intend to add") {
		path := d.path()
		d.create(path, true)
		d.sh(`git --literal-pathspecs add -N -- "$1"`, path)
	}
	return d.project
}

func (d *dirtier) path() string {
	if len(d.used) > 0 && rapid.IntRange(0, 2).Draw(d.random, "reuse") > 0 {
		return rapid.SampledFrom(d.used).Draw(d.random, "path")
	}
	d.used = append(d.used, paths.Draw(d.random, "path"))
	return d.used[len(d.used)-1]
}

func (d *dirtier) step() {
	path := d.path()
	at := filepath.Join(d.dir, path)
	action := rapid.SampledFrom([]string{"write", "stage and write", "delete", "stage all", "chmod", "untrack"}).Draw(d.random, "action")
	switch action {
	case "write":
		d.create(path, true)
	case "stage and write":
		d.create(path, false)
		d.sh(`git --literal-pathspecs add -- "$1"`, path)
		d.create(path, true)
	case "delete":
		d.clear(path)
	case "stage all":
		d.sh("git add -A")
	case "chmod":
		if info, err := os.Lstat(at); err == nil && info.Mode().IsRegular() && info.Mode()&0o044 != 0 {
			check(d.t, os.Chmod(at, info.Mode()^0o111))
		}
	case "untrack":
		d.sh(`git --literal-pathspecs rm -qrf --cached --ignore-unmatch -- "$1"`, path)
	}
}

// clear removes what is at path, and a file or link that stands for its directory.
func (d *dirtier) clear(path string) string {
	at := filepath.Join(d.dir, path)
	if info, err := os.Lstat(filepath.Dir(at)); err == nil && !info.IsDir() {
		check(d.t, os.Remove(filepath.Dir(at)))
	}
	check(d.t, os.RemoveAll(at))
	return at
}

// create puts a file or link at path. Only a change may have what a commit cannot hold.
func (d *dirtier) create(path string, change bool) {
	at := d.clear(path)
	check(d.t, os.MkdirAll(filepath.Dir(at), 0o777))
	d.serial++
	content, perm := fmt.Sprintf(contents.Draw(d.random, "content"), d.serial), fs.FileMode(0o666)
	switch kind := rapid.SampledFrom([]string{"file", "executable", "link", "private", "empty"}).Draw(d.random, "kind"); {
	case kind == "link":
		check(d.t, os.Symlink(rapid.SampledFrom([]string{"a", "d", ".", "no\nwhere"}).Draw(d.random, "target"), at))
		return
	case kind == "executable":
		perm = 0o777
	case kind == "private" && change:
		perm = 0o600
	case kind == "empty":
		content = ""
	}
	check(d.t, os.WriteFile(at, []byte(content), perm))
}

func TestRestoreReturnsAnyDirtyState(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		p := dirtyProject(t)
		want := p.work()
		saved := p.save(p.request())
		p.sh("git read-tree --empty; git clean -qffdx; git reset -q --hard")
		p.collect()
		check(t, p.restore(saved))
		p.same("after the restore", p.work(), want)
		check(t, p.restore(saved))
		p.same("after a second restore", p.work(), want)
	})
}

func TestDiscardThenRestoreReturnsAnyDirtyState(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		p := dirtyProject(t)
		want := p.work()
		saved := p.save(p.request())
		check(t, p.discard(p.door()))
		p.expect("git status --porcelain -uall", "")
		check(t, p.restore(saved))
		p.same("after the restore", p.work(), want)
	})
}

func TestSnapshotChangesNothing(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		p := dirtyProject(t)
		want := p.everything()
		saved := p.save(p.request())
		p.same("after the snapshot", p.everything(), want)
		p.expect("git for-each-ref --format='%(refname)'", "refs/heads/main")
		p.expect("git vault for-each-ref --format='%(refname)'", string(saved.Ref))
	})
}
