package git

import (
	"bufio"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/text"
)

// Each target prints what git would for the fuzzer's names, and wants those names back.

var (
	oidA = OID(strings.Repeat("a", 40))
	oidB = OID(strings.Repeat("b", 40))
	none = strings.Repeat("0", 40)
)

// pathsOf cuts a NUL-separated list into distinct names.
func pathsOf(list string) (paths []text.Raw) {
	for name := range strings.SplitSeq(list, "\x00") {
		if name != "" && !slices.Contains(paths, text.Raw(name)) {
			paths = append(paths, text.Raw(name))
		}
	}
	return paths
}

func FuzzStatus(f *testing.F) {
	f.Add("a.go\x00b c\x00# branch.head x\x00? \xff\n", []byte{0, 1, 2, 3, 4}, "main")
	f.Add("1 .M N... 100644 100644 100644 "+string(oidA+" "+oidA)+" a\x00? b\x00", []byte{3}, "")
	f.Fuzz(func(t *testing.T, list string, kinds []byte, branch string) {
		checkAnyStatus(t, list)
		if strings.ContainsAny(branch, "\x00 ") || branch == "(detached)" || len(kinds) == 0 {
			return
		}
		want, head := Status{Head: oidA, Branch: branch}, branch
		if branch == "" {
			head = "(detached)"
		}
		out, untracked := "# branch.oid "+string(oidA)+"\x00# branch.head "+head+"\x00", ""
		a, b := Object{ModeFile, oidA}, Object{ModeExecutable, oidB}
		var last []Change
		for i, path := range pathsOf(list) {
			switch kinds[i%len(kinds)] % 5 {
			case 0:
				out += fmt.Sprintf("1 M. N... 100644 100755 100755 %s %s %s\x00", oidA, oidB, path)
				want.Changes = append(want.Changes, Change{Path: path, Code: "M ", Head: a, Index: b})
			case 1:
				out += fmt.Sprintf("1 .A N... 000000 000000 100644 %s %s %s\x00", none, none, path)
				want.Changes = append(want.Changes, Change{Path: path, Code: " A"})
			case 2:
				out += fmt.Sprintf("u UD N... 100644 100755 000000 100644 %s %s %s %s\x00", oidA, oidB, none, path)
				want.Changes = append(want.Changes, Change{Path: path, Code: "UD", Stages: [3]Object{a, b}})
			case 3:
				untracked += "? " + string(path) + "\x00"
				last = append(last, Change{Path: path, Code: "??"})
			case 4: // git rm --cached
				out += fmt.Sprintf("1 D. N... 100644 000000 000000 %s %s %s\x00", oidA, none, path)
				untracked += "? " + string(path) + "\x00"
				want.Changes = append(want.Changes, Change{Path: path, Code: "D ", Head: a})
			}
		}
		out, want.Changes = out+untracked, append(want.Changes, last...)
		if got, err := ParseStatus(out); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%q\n got %+v, %v\nwant %+v", out, got, err, want)
		}
		// A listing that is cut at its bound must not yield half a path.
		got, err := ParseStatus(out[:len(out)*int(kinds[0])/256])
		if err != nil || len(got.Changes) > len(want.Changes) || !slices.Equal(got.Changes, want.Changes[:len(got.Changes)]) {
			t.Fatalf("cut short, %q gives %+v, %v", out, got, err)
		}
	})
}

// checkAnyStatus fails if a record is passed over in silence, which would make a dirty tree look clean.
func checkAnyStatus(t *testing.T, out string) {
	got, err := ParseStatus(out)
	if err != nil {
		return
	}
	for _, record := range records(out, "\x00") {
		listed := func(c Change) bool { return c.Path != "" && strings.HasSuffix(record, " "+string(c.Path)) }
		if !strings.HasPrefix(record, "#") && !slices.ContainsFunc(got.Changes, listed) {
			t.Fatalf("%q is neither listed nor refused", record)
		}
	}
}

func FuzzDeltas(f *testing.F) {
	f.Add("a\x00:100644 100644 x y M\x00b\tc\n\xff")
	f.Fuzz(func(t *testing.T, list string) {
		var want []Delta
		var out string
		for _, path := range pathsOf(list) {
			out += fmt.Sprintf(":000000 120000 %s %s A\x00%s\x00", none, oidB, path)
			want = append(want, Delta{Path: path, New: Object{ModeSymlink, oidB}})
		}
		if got := parseDeltas(out); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

// asGitQuotes is quote_c_style under core.quotePath=false.
func asGitQuotes(name string) string {
	var quoted []byte
	for _, c := range []byte(name) {
		if i := strings.IndexByte("\a\b\t\n\v\f\r\"\\", c); i >= 0 {
			quoted = append(quoted, '\\', `abtnvfr"\`[i])
		} else if c < ' ' || c == 0x7f {
			quoted = fmt.Appendf(quoted, `\%03o`, c)
		} else {
			quoted = append(quoted, c)
		}
	}
	if len(quoted) == len(name) {
		return name
	}
	return `"` + string(quoted) + `"`
}

// FuzzPatches checks that no name and no content can hide a file from the reviewer, or pose as another.
func FuzzPatches(f *testing.F) {
	f.Add("a b.go", "x\ndiff --git a/y b/y\n++ b/z\n"+string(oidA), uint16(500))
	f.Add("q\"\t\x01é", strings.Repeat("long ", 100), uint16(30))
	f.Fuzz(func(t *testing.T, path, content string, limit uint16) {
		if path == "" || len(path) > 200 || strings.Contains(path, "\x00") {
			return
		}
		from, to, tab := asGitQuotes("a/"+path), asGitQuotes("b/"+path), ""
		if strings.Contains(path, " ") {
			tab = "\t"
		}
		header := fmt.Sprintf("diff --git %s %s\nindex %s..%s 100644\n--- %s%s\n+++ %s%s\n", from, to, oidA, oidB, from, tab, to, tab)
		hunks := "@@ -0,0 +1 @@\n+" + strings.ReplaceAll(content, "\n", "\n+") + "\n"
		out := string(oidA) + "\n" + header + hunks + string(oidB) + "\n" + header + hunks
		var commits []OID
		err := readPatches(bufio.NewReaderSize(strings.NewReader(out), 1024), int(limit), func(p *Patch) error {
			commits = append(commits, p.Commit)
			if p.Path != path || p.Old != oidA || p.Blob != oidB || string(p.Header) != header {
				t.Errorf("read %q as %q, %s..%s", header, p.Path, p.Old, p.Blob)
			}
			if !strings.HasPrefix(hunks, string(p.Hunks)) || p.Cut != (len(hunks) > int(limit)) || !p.Cut && string(p.Hunks) != hunks {
				t.Errorf("read %q as %q, cut: %t", hunks, p.Hunks, p.Cut)
			}
			return nil
		})
		if err != nil || !slices.Equal(commits, []OID{oidA, oidB}) {
			t.Fatalf("got patches of %q, %v", commits, err)
		}
	})
}

func FuzzRefs(f *testing.F) {
	f.Add("feature/é")
	f.Add("a\u00a1b\u2013c")
	f.Fuzz(func(t *testing.T, name string) {
		ref := BranchRef(name)
		if !ref.Plausible() {
			return
		}
		want := []Tip{{ref, oidA}}
		// for-each-ref prints an empty line for a symbolic ref.
		if got := parseTips(fmt.Sprintf("\n%s %s\n", oidA, ref)); !slices.Equal(got, want) {
			t.Errorf("for-each-ref: got %q, want %q", got, want)
		}
		got := parseListing(fmt.Sprintf("ref: %s\tHEAD\n%s\tHEAD\n%s\t%s\n%s\t%s^{}\n", ref, oidA, oidA, ref, oidB, ref))
		if !slices.Equal(got.Refs, want) || got.Head != ref || got.Peeled[ref] != oidB {
			t.Errorf("ls-remote: got %q, want %q", got, want)
		}
	})
}

func FuzzReflog(f *testing.F) {
	f.Add("commit: a b\n\ncheckout: moving from a to b", uint32(1700000000))
	f.Fuzz(func(t *testing.T, messages string, seconds uint32) {
		var want []Move
		var out string
		for message := range strings.SplitSeq(messages, "\n") {
			out += fmt.Sprintf("%s HEAD@{%d} %s\n", oidA, seconds, message)
			want = append(want, Move{oidA, int64(seconds), strings.ToValidUTF8(message, "?")})
		}
		if got := parseReflog(out); !slices.Equal(got, want) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}

func FuzzConfig(f *testing.F) {
	f.Add("my.remote", "first\nline", "")
	f.Fuzz(func(t *testing.T, name, first, last string) {
		if strings.Contains(name+first+last, "\x00") || strings.Contains(name, "\n") {
			return
		}
		key := "remote." + name + ".url"
		got := parseConfig(key + "\n" + first + "\x00core.bare\x00" + key + "\n" + last + "\x00")
		if !slices.Equal(got.All(key), []string{first, last}) || got.Get(key) != last || !got.Bool("core.bare", false) ||
			!slices.Equal(got.Subsections("remote"), []string{name}) {
			t.Fatalf("got %q", got)
		}
	})
}
