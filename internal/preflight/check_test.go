package preflight

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/record"
)

func TestACheckThatCannotRunIsToldFromOneThatFails(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"Makefile": "test:\n\tfalse\nbuilt: missing.o\n", "plain.sh": "exit 1", "inner.sh": "jestt", "broken.sh": "then", "package.json": `{"scripts": {"test": "exit 1"}}`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for line, want := range map[string]string{
		"pytset -q": "pytset", "./nothing.sh": "./nothing.sh", "./plain.sh": "./plain.sh", "sh nothing.sh": "nothing.sh", "bash nothing.sh": "nothing.sh",
		"true && maek test": "maek", "make tset": "tset", "npm run tset": "tset", "go tset ./...": "tset", "cd nowhere && true": "nowhere",
		"node tset.js": "tset.js", "make -C nodir": "nodir", "make --tset": "--tset", "git dif --check": "dif",
		"echo 'open": "", "sh inner.sh": "inside jestt",
		"false": "runs", "sh broken.sh": "runs", "sh plain.sh": "runs", "make test": "runs", "make built": "runs", "npm test": "runs", "cat nothing.txt": "runs",
		"test -e nothing.txt": "runs", "grep -q x nothing.txt": "runs",
	} {
		var output strings.Builder
		exit, err := proc.Run(t.Context(), proc.Command{Argv: proc.Shell(line), Dir: dir, Env: proc.Environ(), Stdout: &output, Stderr: &output})
		lack, lacks := CheckLacks(line, exit.Code, output.String(), dir)
		got := lack.Name
		if !lacks {
			got = "runs"
		} else if lack.Indirect {
			got = "inside " + got
		}
		if err != nil || exit.Code == 0 || got != want {
			t.Errorf("%s: got %q, want %q (%v)\n%s", line, got, want, err, &output)
		}
	}
}

func TestATaskMayBringWhatTheCheckLacks(t *testing.T) {
	script, inner := Lack{Name: "./ci/check.sh"}, Lack{Name: "jest", Indirect: true}
	writes, other := &record.Task{Title: "Write `ci/check.sh`."}, &record.Task{Title: "Check the parser"}
	if (Lack{Name: "./scripts/parser"}).MayBeMadeBy(other, false) || !script.MayBeMadeBy(writes, false) || script.MayBeMadeBy(other, true) || !inner.MayBeMadeBy(other, true) || inner.MayBeMadeBy(other, false) {
		t.Error("only a task that names it, or a fresh worktree's dependency, is excused")
	}
}
