package diffview

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/testkit/gittest"
)

func TestMain(m *testing.M) { gittest.Main(m) }

// read gives the patch to the reader in pieces of random sizes.
func read(t *testing.T, patch string, window Window) *Diff {
	t.Helper()
	r := rand.New(rand.NewPCG(1, uint64(window.FirstRow)))
	diff, err := Read(func(w io.Writer) error {
		for rest := patch; rest != ""; {
			n := min(len(rest), 1+r.IntN(20_000))
			if _, err := io.WriteString(w, rest[:n]); err != nil {
				return err
			}
			rest = rest[n:]
		}
		return nil
	}, window)
	if err != nil {
		t.Fatal(err)
	}
	return diff
}

func patchOf(t *testing.T, before, after string) string {
	t.Helper()
	return gittest.New(t).Sh(before+"; git add -A; git commit -q --allow-empty -m before; "+after+"; git add -A; git diff --cached --find-renames") + "\n"
}

var everything = Window{Files: 100, Room: 1000, RoomPerFile: 1000}

func TestTheWindowsOfAFileAddUpToIt(t *testing.T) {
	long := strings.Repeat("dü€", 10_000)
	patch := patchOf(t, "true", "echo a >a; seq 700 >b; echo '"+long+"' >>b; echo 'diff --git a/x b/x' >>b; echo '# no remark' >>b; echo c >c")
	var got, want strings.Builder
	for n := range 700 {
		fmt.Fprintf(&want, "\n%d:%[1]d", n+1)
	}
	want.WriteString("\n701:" + long + "\n702:diff --git a/x b/x\n703:# no remark")
	for next, left := 0, 1; left > 0; {
		diff := read(t, patch, Window{FirstFile: 1, Files: 1, FirstRow: next, Room: 100, RoomPerFile: 100})
		if !slices.Equal(diff.Names, []string{"a", "b", "c"}) || len(diff.Files[0].Rows) > 100 || diff.Added != 705 {
			t.Fatalf("the window at row %d has %d rows of %v, +%d", next, len(diff.Files[0].Rows), diff.Names, diff.Added)
		}
		for _, row := range diff.Files[0].Rows {
			if row.New > 0 {
				fmt.Fprintf(&got, "\n%d:", row.New)
			}
			if row.Kind == Added {
				got.WriteString(row.Text)
			}
		}
		next, left = diff.Files[0].Next, diff.Files[0].Left
	}
	if got.String() != want.String() {
		t.Errorf("the windows have %d bytes, want %d", got.Len(), want.Len())
	}
}

func TestWhatIsNotInTheLinesIsNoted(t *testing.T) {
	diff := read(t, patchOf(t, `printf '\0' >gone; echo x >mode; echo x >crlf; seq 9 >old`,
		`rm gone; chmod +x mode; printf 'x\r\ny' >crlf; mv old renamed; ln -s x link; echo >run; chmod +x run`), everything)
	var got []string
	for _, file := range diff.Files {
		got = append(got, file.Name+": "+strings.Join(file.Notes, ", "))
	}
	want := []string{"crlf: ", "gone: deleted, binary", "link: new, symbolic link", "mode: mode 100644 → 100755", "renamed: was old", "run: new, executable"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if rows := diff.Files[0].Rows; rows[1].CR || !rows[2].CR || rows[2].Text != "x" || rows[4].Kind != Note {
		t.Errorf("the line endings are not told apart: %+v", rows)
	}
}

func TestAFindingIsPlacedHoweverItsPathIsWritten(t *testing.T) {
	patch := patchOf(t, "true", "mkdir src b; seq 3 >src/x.go; seq 3 >x.go; seq 3 >b/y.go; seq 3 >src/z.go")
	for written, want := range map[string]string{
		"x.go": "x.go", "./src/x.go": "src/x.go", "b/src/x.go": "src/x.go", "b/x.go": "x.go", "b/y.go": "b/y.go",
		"/home/me/project/src/x.go": "src/x.go", "z.go": "src/z.go", "other/x.go": "", "": "",
	} {
		diff := read(t, patch, everything)
		diff.Place([]task.Finding{{File: written, Line: 2}, {File: written, Line: 99}})
		var got string
		for _, file := range diff.Files {
			if len(file.Rows[2].Findings) == 1 && len(file.Findings) == 1 {
				got += file.Name
			}
		}
		if got != want {
			t.Errorf("the findings on %q are in %q, want %q", written, got, want)
		}
	}
}
