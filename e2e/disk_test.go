package e2e

import (
	"os"
	"os/exec"
	"testing"
)

// onSmallDisk runs script in a new repository on a tmpfs, which ends with its namespace. The user's state directory is there too.
// There, fill uses up the disk, and fails requires exit status 1 and prints the error.
// fillsAt WORDS COMMAND... has the disk full from a git with those words until the command has failed.
func (s scene) onSmallDisk(script string) string {
	s.Helper()
	const unshare = "unshare --user --map-root-user --mount "
	if out, err := exec.Command("sh", "-c", unshare+"true").CombinedOutput(); err != nil && os.Getenv("CI") == "" {
		s.Skipf("skipped: no mount namespace is available: %v: %s", err, out)
	}
	s.check(os.WriteFile(s.path("script"), []byte(`
		mkdir "$WORK/disk"; mount -t tmpfs -o size=4m,nr_inodes=300 tmpfs "$WORK/disk"; mkdir "$WORK/disk/repo"; cd "$WORK/disk/repo"
		export XDG_STATE_HOME=$WORK/disk/state
		git init -q; git commit -q --allow-empty -m start
		fill() { ! cat /dev/zero >.git/ballast; }
		fails() { code=0; "$@" 2>&1 >/dev/null || code=$?; test $code = 1; }
		fillsAt() {
			mkdir "$WORK/shim"
			printf '#!/bin/sh\ncase "$*" in *" %s "*) cat /dev/zero >"$WORK/disk/repo/.git/ballast" 2>/dev/null;; esac\nexec %s "$@"\n' "$1" "$(command -v git)" >"$WORK/shim/git"
			chmod +x "$WORK/shim/git"; shift
			if PATH=$WORK/shim:$PATH "$@" >/dev/null; then exit 1; fi
			rm .git/ballast
		}
		`+script), 0o644))
	return s.sh(unshare + `sh -e "$WORK/script"`)
}

func TestAFullDiskIsNamed(t *testing.T) {
	const (
		project = `belay init --command 'echo TASK_DONE' >/dev/null; belay task add One >/dev/null; `
		goesOn  = `; rm .git/ballast*; belay run >/dev/null; belay task list | grep -q done`
		isGone  = `; test ! -e .belay; test "$(grep -c belay .git/info/exclude)" = 0`
		advice  = `cannot write in \S*/\.belay, most likely because its disk is full .*nothing is lost: make room there`
	)
	for name, tt := range map[string]struct{ script, pattern string }{
		"reading":      {project + `fill; fails belay status` + goesOn, advice},
		"no file left": {project + `n=0; while touch .git/ballast$n; do n=$((n+1)); done; fails belay run` + goesOn, advice},
		"during a run": {project + `belay config set command '[ -e "$WORK/once" ] || cat /dev/zero >.git/ballast; touch "$WORK/once"; echo TASK_DONE' >/dev/null; fails belay run` + goesOn, advice},
		"a worktree's lock": {project + `belay run -j 2 >/dev/null; belay task add Two >/dev/null
			fillsAt 'worktree list' belay run -j 2; test ! -e .git/worktrees/w1/locked; belay run -j 2`, `2 +Two +done`},
		"a new feature": {project + `echo a >a; git add a; git commit -qm a
			fillsAt read-tree belay feature new search --task Inner; belay feature new search --task Inner >/dev/null; belay -C .belay/features/search run`, `1 +Inner +done`},
		"init, in git":   {`fill; fails belay init --command true` + isGone, `create \S*/\.belay: .*\na disk is full; make room there`},
		"init, in store": {`fill; truncate -s -60K .git/ballast; fails belay init --command true` + isGone, advice},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "")
			s.matches(s.onSmallDisk(tt.script), tt.pattern)
		})
	}
}
