package salvage_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/salvage"
)

const listTrash = `cd "$TRASH"; find . -name .git -prune -print -o -type f -print | LC_ALL=C sort`

func TestRemovedRepositoryLeavesItsIgnoredFilesInTheTrash(t *testing.T) {
	t.Parallel()
	const ignore = `printf '%s\n' .env out node_modules target venv >.git/info/exclude` + "\n"
	for _, c := range []struct{ name, setup, want string }{
		{"files", "mkdir out; echo key >.env; echo data >out/x", "./n/.env\n./n/.git\n./n/out/x"},
		{"caches", "mkdir -p web/node_modules target; touch web/node_modules/x web/app.js target/CACHEDIR.TAG target/x", "./n/.git"},
		{"a file named like a cache", "echo notes >venv", "./n/.git\n./n/venv"},
		{"a repository further in", "git init -q m; cd m;" + ignore + "echo key >.env; echo work >f", "./n/.git\n./n/m/.env\n./n/m/.git"},
		{
			"a committed repository further in",
			"git init -q m; (cd m;" + ignore + "echo key >.env; echo work >f; git add f; git commit -qm work); git add m; git commit -qm m",
			"./n/.git\n./n/m/.env\n./n/m/.git",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, nested+"cd n;"+ignore+c.setup)
			check(t, p.discard(p.door()))
			p.expect("ls", "a\nb\nd")
			p.expect(listTrash, c.want)
			p.expect(`git cat-file -e "$(echo key | git hash-object --stdin)" || echo not in git`, "not in git")
		})
	}
}

func TestIgnoredFilesInTheWayGoToTheTrash(t *testing.T) {
	t.Parallel()
	p := newProject(t, committed+"mkdir z; echo saved | tee x y z/f")
	saved := p.save(p.request())
	p.sh(wipeAll + `; printf '%s\n' x y z >.git/info/exclude; mkdir y; echo ignored | tee x y/f z`)
	check(t, p.restore(saved))
	p.expect("cat x y z/f", "saved\nsaved\nsaved")
	p.expect(`cd "$TRASH"; cat x y/f z`, "ignored\nignored\nignored")
}

func TestDiscardLeavesIgnoredFilesWhereTheyAre(t *testing.T) {
	t.Parallel()
	p := newProject(t, committed+"echo .env >.git/info/exclude; mkdir new; echo key >new/.env; echo work >new/f")
	check(t, p.discard(p.door()))
	p.expect("ls -A new", ".env")
	if p.trash.Used() {
		t.Error("the trash was used")
	}
}

func TestOnlyOldTrashDirArePruned(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	stamp := func(age time.Duration) string { return time.Now().Add(-age).UTC().Format("20060102T150405.000Z") }
	stays := map[string]bool{
		filepath.Base(string(salvage.NewTrash(dir))): true, "notes": true,
		stamp(salvage.TrashAge - time.Hour): true, stamp(salvage.TrashAge + time.Hour): false,
	}
	for name := range stays {
		check(t, os.MkdirAll(filepath.Join(dir, name, "content"), 0o700))
	}
	check(t, salvage.PruneTrash(dir))
	for name, want := range stays {
		if got := salvage.Trash(filepath.Join(dir, name)).Used(); got != want {
			t.Errorf("%s stayed: %t, want %t", name, got, want)
		}
	}
}

func TestEditsInAnIgnoredRepositoryGoToTheTrash(t *testing.T) {
	t.Parallel()
	p := newProject(t, nested+"echo saved | tee n/f n/g")
	saved := p.save(p.request())
	p.sh("echo n >.git/info/exclude; echo unsaved | tee n/f n/g")
	check(t, p.restore(saved))
	p.expect(`cat n/f n/g "$TRASH/n/f" "$TRASH/n/g"`, "saved\nsaved\nunsaved\nunsaved")
}
